"""Files and folders on a disk."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from goodform.errors import DiskFullError, StorageError, is_disk_full
from goodform.storage.path import FileEntry, StoragePath


@dataclass(frozen=True)
class LocalPath(StoragePath):
    on_disk: Path

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.on_disk / name)

    def __str__(self) -> str:
        return str(self.on_disk)

    def entry(self) -> FileEntry | None:
        with (
            self._as_storage_error("read"),
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
        ):
            status = self.on_disk.stat()
            return _entry(self.on_disk.name, status) if stat.S_ISREG(status.st_mode) else None
        return None

    def entries(self) -> Iterator[FileEntry]:
        with self._as_storage_error("list"):
            if self.on_disk.is_dir():
                yield from _walk(self.on_disk, "", {self.on_disk.resolve()})

    def open(self) -> BinaryIO:
        with self._as_storage_error("read"):
            return self.on_disk.open("rb")

    def fingerprint(self, entry: FileEntry) -> str:
        with self._as_storage_error("read"), self.on_disk.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self) -> tuple[bytes, str] | None:
        with self._as_storage_error("read"), contextlib.suppress(FileNotFoundError):
            content = self.on_disk.read_bytes()
            return content, _version(content)
        return None

    def write(self, content: bytes) -> None:
        with self.writing() as file:
            file.write(content)

    def swap(self, version: str | None, content: bytes) -> str | None:
        with self._draft() as (file, draft):
            file.write(content)
            _sync_to_disk(file)
            folder = os.open(self.on_disk.parent, os.O_RDONLY)
            try:
                # Some network file systems can't lock a folder. The comparison still helps there.
                with contextlib.suppress(OSError):
                    fcntl.flock(folder, fcntl.LOCK_EX)
                current = self.read()
                current_version = current[1] if current else None
                if current_version != version:
                    return None
                draft.replace(self.on_disk)
            finally:
                os.close(folder)
        return _version(content)

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with self._draft() as (file, draft):
            yield file
            _sync_to_disk(file)
            draft.replace(self.on_disk)

    def delete(self) -> None:
        with self._as_storage_error("delete"):
            self.on_disk.unlink(missing_ok=True)

    def delete_folder(self) -> None:
        with self._as_storage_error("delete"), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.on_disk)

    @contextlib.contextmanager
    def tidied(self) -> Iterator[None]:
        made = [path for path in (self.on_disk, *self.on_disk.parents) if not path.exists()]
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                for path in made:
                    path.rmdir()

    @contextlib.contextmanager
    def _draft(self) -> Iterator[tuple[BinaryIO, Path]]:
        """A temporary file beside this one, which the caller can rename over it."""
        draft = self.on_disk.with_name(f".{uuid.uuid4().hex}.tmp")
        with self._as_storage_error("write"):
            self.on_disk.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("w+b") as file:
                    yield file, draft
            finally:
                draft.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _as_storage_error(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as cause:
            error = DiskFullError if is_disk_full(cause) else StorageError
            raise error(f"can't {verb} {self}: {cause.strerror or cause}") from None


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[FileEntry]:
    """`above` holds the real paths of the enclosing folders, so that a link can't make a loop."""
    # With a slash after each folder, the order is that of S3's keys.
    names = [f"{found.name}/" if found.is_dir() else found.name for found in os.scandir(folder)]
    for name in sorted(names):
        path = folder / name
        if name.endswith("/"):
            real = path.resolve()
            if real not in above:
                yield from _walk(path, prefix + name, above | {real})
        else:
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if stat.S_ISREG(status.st_mode):
                    yield _entry(prefix + name, status)


def _entry(name: str, status: os.stat_result) -> FileEntry:
    return FileEntry(name, status.st_size, f"{status.st_size}:{status.st_mtime_ns}")


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _sync_to_disk(file: BinaryIO) -> None:
    if not file.closed:
        file.flush()
        os.fsync(file.fileno())
