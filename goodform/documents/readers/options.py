"""What the user says about how to read their files."""

from dataclasses import dataclass
from typing import Self

from goodform.settings import Settings


@dataclass(frozen=True)
class Columns:
    """In a file of rows, the columns that hold each document's text and its id."""

    text: str = "text"
    id: str = "id"


@dataclass(frozen=True)
class ReadOptions:
    columns: Columns = Columns()
    encoding: str | None = None
    """Of every text file. None has each file's encoding detected."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(Columns(settings.text_column, settings.id_column), settings.encoding)
