"""What a local path and an S3 URL can both do. Every failure is a StorageError."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO, Self


@dataclass(frozen=True)
class FileEntry:
    """A file, as a listing shows it."""

    name: str
    """Its path from the folder that was listed, with `/` as the separator."""
    size: int
    stamp: str
    """Changes whenever the file does, and perhaps at other times."""


class StoragePath(ABC):
    """A file or folder, which need not exist. Get one from `storage_path`."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def entry(self) -> FileEntry | None:
        """This file's entry, or None if this is not a file."""

    @abstractmethod
    def entries(self) -> Iterator[FileEntry]:
        """Every file below this folder, sorted by name. Empty if there is no such folder."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """Opens the file for reading and seeking."""

    @abstractmethod
    def fingerprint(self, entry: FileEntry) -> str:
        """A value to keep, by which `has_content` knows the file's content again."""

    def has_content(self, entry: FileEntry, fingerprint: str) -> bool:
        """Whether the file holds what it held when it gave this fingerprint. It may be read."""
        return self.fingerprint(entry) == fingerprint

    @abstractmethod
    def read(self) -> tuple[bytes, str] | None:
        """A small file's content and version, or None if there is no such file."""

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Writes the file, which appears whole or not at all."""

    @abstractmethod
    def swap(self, version: str | None, content: bytes) -> str | None:
        """Writes only if the file is at this version, where None means that it does not exist.

        Returns the new version, or None if nothing was written.
        """

    def swap_fault(self) -> str | None:
        """Why two writers could both succeed in `swap`, if so. May write and delete this file."""
        return None

    @abstractmethod
    def writing(self) -> AbstractContextManager[BinaryIO]:
        """Writes a large file, which appears once the block has ended without an error."""

    @abstractmethod
    def delete(self) -> None: ...

    def delete_folder(self) -> None:
        """Deletes all that is below this folder, if there is one."""
        for entry in self.entries():
            (self / entry.name).delete()

    def tidied(self) -> AbstractContextManager[None]:
        """After the block, removes this folder and its parents if they are new and empty."""
        return nullcontext()
