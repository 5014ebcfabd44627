"""What a local path and an S3 URL can both do. Every failure is a StorageError."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO, Self


@dataclass(frozen=True)
class Entry:
    name: str
    """From the folder that was listed, with `/` between its steps."""
    size: int
    stamp: str
    """Changes whenever the file does, and perhaps at other times."""


class StoragePath(ABC):
    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def entry(self) -> Entry | None:
        """None unless this is a file."""

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Every file below this folder, sorted by name. None if there is no such folder."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """For reading and seeking."""

    @abstractmethod
    def fingerprint(self, entry: Entry) -> str:
        """Changes only with the file's content."""

    @abstractmethod
    def read(self) -> tuple[bytes, str] | None:
        """A small file's content and version, or None if there is no such file."""

    @abstractmethod
    def write(self, content: bytes) -> None:
        """A file appears whole or not at all."""

    @abstractmethod
    def swap(self, version: str | None, content: bytes) -> str | None:
        """Write only over this version, or over no file. Return the new version if it did."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[BinaryIO]:
        """For a large file, which appears once the block has ended without an error."""

    @abstractmethod
    def delete(self) -> None: ...

    def tidied(self) -> AbstractContextManager[None]:
        """Afterwards, folders made on the way to this one are gone if nothing is in them."""
        return nullcontext()
