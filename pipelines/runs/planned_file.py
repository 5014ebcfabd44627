"""An input file as a run's plan holds it, and the way from there to its documents."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self, TypeVar

from goodform.abandonment import abandoned_when
from goodform.documents.document import Document, Failure
from goodform.documents.readers import (
    ReadOptions,
    file_of,
    find_documents,
    is_one_document,
    may_hold_pictures,
    read_document,
    read_documents,
)
from goodform.documents.readers.options import OcrOptions
from goodform.errors import DiskFullError, FileError, OutageError, RunError, StorageError, one_line
from goodform.storage import storage_path
from goodform.storage.read_ahead import read_ahead

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class PlannedFile:
    label: str
    """Its path as the user would write it."""
    location: str
    stamp: str
    """Cheap to get, and changes whenever the file is touched."""
    fingerprint: str
    """Changes only with the content."""
    rows: int
    """How many records it gives."""
    picked: list[int] | None = None
    """In a sample, which of its documents those are."""
    failure: Failure | None = None
    """Set for a file that can't be read at all, which gives one record."""
    opens_archives: bool = False
    """False in a plan of format 1, which counted a zip or .msg file as one document."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        failure = Failure(**stored["failure"]) if stored["failure"] else None
        fields: dict[str, Any] = stored | {"failure": failure}
        return cls(**fields)

    def documents(self, read_options: ReadOptions, patience: float = 0) -> Iterator[Document]:
        """Exactly `rows` of them. Those that can't be read are documents with a failure."""
        for document in self._rows(read_documents, read_options, patience):
            if document.pages:
                reference = DocumentReference(self, document.source, read_options, patience)
                document = replace(document, file=reference)
            yield document

    def find(
        self, read_options: ReadOptions, patience: float = 0
    ) -> Iterator["Document | DocumentReference"]:
        """Like `documents`, but with a reference in place of each that may need OCR."""
        if self.failure or not may_hold_pictures(self.label, read_options):
            yield from self.documents(read_options, patience)
        elif is_one_document(self.label, read_options):
            yield DocumentReference(self, self.label, read_options, patience)
        else:
            for found in self._rows(find_documents, read_options, patience):
                if isinstance(found, str):
                    yield DocumentReference(self, found, read_options, patience)
                else:
                    yield found

    def open(self, patience: float) -> BinaryIO:
        """Raises RunError if it has changed since it was counted."""
        path = storage_path(self.location, patience)
        entry = path.entry()
        if entry and entry.stamp != self.stamp and not path.has_content(entry, self.fingerprint):
            raise RunError(f"{self.label} changed while the job was running")
        return path.open()

    def as_counted(self, read_options: ReadOptions) -> ReadOptions:
        return replace(read_options, opens_archives=self.opens_archives)

    def _rows(
        self,
        read: Callable[[BinaryIO, str, ReadOptions], Iterator[_Row]],
        read_options: ReadOptions,
        patience: float,
    ) -> Iterator[_Row | Document]:
        if self.failure:
            yield from self._unread(0, self.failure)
            return
        count = 0
        failure = Failure(FileError.code, "the file has fewer rows than were counted")
        try:
            with self.open(patience) as stream:
                for row in self._chosen(read(stream, self.label, self.as_counted(read_options))):
                    count += 1
                    yield row
        except (OutageError, DiskFullError):
            raise
        except (FileError, StorageError) as cause:
            failure = Failure(FileError.code, one_line(cause))
        yield from self._unread(count, failure)

    def _chosen(self, rows: Iterator[_Row]) -> Iterator[_Row]:
        if self.picked is not None:
            picked = set(self.picked)
            rows = (row for index, row in enumerate(rows) if index in picked)
        return itertools.islice(rows, self.rows)

    def _unread(self, rows_read: int, failure: Failure) -> Iterator[Document]:
        for number in range(rows_read + 1, self.rows + 1):
            source = self.label if self.rows == 1 else f"{self.label}#unread-{number}"
            yield Document(source, source, "", failure=failure)


@dataclass(frozen=True)
class DocumentReference:
    """The way to a document that is a file, or lies within one. It is a DocumentFile."""

    file: PlannedFile
    source: str
    read_options: ReadOptions
    patience: float

    def document(self, ocr: OcrOptions) -> Document:
        """One that can't be read has a failure."""
        options = self.file.as_counted(replace(self.read_options, ocr=ocr))
        try:
            with self.file.open(self.patience) as stream:
                document = read_document(stream, self.file.label, self.source, options)
        except (OutageError, DiskFullError):
            raise
        except (FileError, StorageError) as cause:
            failure = Failure(FileError.code, one_line(cause))
            return Document(self.source, self.source, "", failure=failure)
        return replace(document, file=self) if document.pages else document

    def read(self) -> bytes:
        options = self.file.as_counted(self.read_options)
        with self.file.open(self.patience) as stream:
            return file_of(stream, self.file.label, self.source, options)[1]


def documents_in(files: Iterable[PlannedFile], read_options: ReadOptions) -> Iterator[Document]:
    """In order. Files of one document are read several at once, and the others are streamed."""
    stop = threading.Event()

    def read(file: PlannedFile) -> Iterable[Document]:
        documents = file.documents(read_options)
        if not is_one_document(file.label, read_options):
            return documents
        with abandoned_when(stop):
            return list(documents)

    try:
        for documents in read_ahead(read, files, read_options.ocr.threads_here):
            yield from documents
    finally:
        # Otherwise Ctrl-C would wait for every page of the files that are being read.
        stop.set()
