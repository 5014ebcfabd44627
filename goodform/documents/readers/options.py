"""What the user says about how to read their files."""

import os
from dataclasses import dataclass
from typing import Protocol, Self

from goodform.documents.ocr import is_installed
from goodform.errors import SettingsError
from goodform.settings import OcrMode, Settings

MOST_OCR_THREADS = 8


@dataclass(frozen=True)
class Columns:
    """In a file of rows, the columns that hold each document's text and its id."""

    text: str = "text"
    id: str = "id"


class SavedOcr(Protocol):
    """Keeps what OCR found in each image, so that a job that resumes need not read it again."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class OcrOptions:
    mode: OcrMode = "auto"
    most_pages: int = 1000
    """Of one document. More scans refuse it, and more pictures are left unread."""
    threads: int | None = None
    """How many images this process reads at once. None takes the machine's cores, up to eight."""
    saved: SavedOcr | None = None

    @property
    def is_on(self) -> bool:
        return self.mode != "never" and is_installed()

    @property
    def threads_here(self) -> int:
        return self.threads or min(os.cpu_count() or 1, MOST_OCR_THREADS)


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
        if settings.ocr == "always" and not is_installed():
            raise SettingsError("`ocr` is 'always', but goodform's `ocr` extra is not installed")
        columns = Columns(settings.text_column, settings.id_column)
        return cls(
            columns,
            settings.encoding,
            OcrOptions(settings.ocr, threads=settings.ocr_threads),
            settings.whole_files,
        )
