"""What the user says about how to read their files."""

from dataclasses import dataclass
from typing import Self

from goodform.settings import OcrMode, Settings


@dataclass(frozen=True)
class Columns:
    """In a file of rows, the columns that hold each document's text and its id."""

    text: str = "text"
    id: str = "id"


@dataclass(frozen=True)
class OcrOptions:
    mode: OcrMode = "auto"


@dataclass(frozen=True)
class ReadOptions:
    columns: Columns = Columns()
    encoding: str | None = None
    """Of every text file. None has each file's encoding detected."""
    ocr: OcrOptions = OcrOptions()
    whole_files: bool = False
    """Whether a file of rows is one document."""
    opens_archives: bool = True
    """False for a file that was counted, as one document, before zip and .msg files were read."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        columns = Columns(settings.text_column, settings.id_column)
        return cls(columns, settings.encoding, OcrOptions(settings.ocr), settings.whole_files)
