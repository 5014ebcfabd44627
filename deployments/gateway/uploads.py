"""Reads an uploaded file as a job would, in threads that nothing else in the gateway needs."""

import asyncio
import contextlib
import io
import itertools
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from goodform.abandonment import abandoned_when
from goodform.deployments.protocols.failures import bad_request
from goodform.documents import readers
from goodform.documents.document import Document, Failure
from goodform.documents.readers import ReadOptions
from goodform.errors import ColumnError, FileError, HttpError
from goodform.settings import Settings

Upload = tuple[str, bytes]
"""A file's name and its content."""

MOST_OCR_PAGES = 100
_THREADS = 4
# Each upload that waits holds its content in memory.
_MOST_WAITING = 64
_COLUMN_ADVICE = re.compile(r"; (try|choose one with) --(text|id)-column .*", re.DOTALL)
_LARGE_BYTES = 256 << 10
_WHOLE_FILE_ADVICE = "to read the whole file as one document, set `whole_files` to true"


@dataclass(frozen=True)
class FileInMemory:
    """The PDF or image of an upload, on its way to a model that sees."""

    content: bytes = field(repr=False)

    def read(self) -> bytes:
        return self.content


class UploadReader:
    """Reads a few uploads at once, and lets a limited number wait. Use it in one event loop."""

    def __init__(self, max_queued: int, threads: int = _THREADS) -> None:
        self._pool = ThreadPoolExecutor(threads, "read-upload")
        # Uploads wait here, since the pool's own queue would keep those that were abandoned.
        self._free_threads = asyncio.Semaphore(threads)
        # One thread is kept for small files.
        self._threads_for_large = asyncio.Semaphore(max(threads - 1, 1))
        self._free_places = min(max_queued, _MOST_WAITING)

    async def read(self, upload: Upload, settings: Settings) -> Document:
        """Raises HttpError. If it is cancelled, parsing and OCR stop."""
        stop = threading.Event()
        async with contextlib.AsyncExitStack() as held:
            with self._waiting():
                if len(upload[1]) > _LARGE_BYTES:
                    await held.enter_async_context(self._threads_for_large)
                await self._free_threads.acquire()
            held.callback(stop.set)
            reading = asyncio.get_running_loop().run_in_executor(
                self._pool, _document_of, upload, settings, stop
            )
            # A thread stays taken until its reading ends, which may be after its request has.
            reading.add_done_callback(self._give_back_the_thread)
            return await asyncio.shield(reading)

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        if not self._free_places:
            raise HttpError(429, "overloaded", "too many uploads wait to be read; try again")
        self._free_places -= 1
        try:
            yield
        finally:
            self._free_places += 1

    def _give_back_the_thread(self, reading: asyncio.Future[Document]) -> None:
        self._free_threads.release()
        # Otherwise asyncio would log the error of an upload that nobody waits for any more.
        if not reading.cancelled():
            reading.exception()


def _document_of(upload: Upload, settings: Settings, stop: threading.Event) -> Document:
    options = ReadOptions.of(settings)
    options = replace(options, ocr=replace(options.ocr, most_pages=MOST_OCR_PAGES))
    try:
        with abandoned_when(stop):
            document = _read(upload, options, vision=settings.vision)
    except FileError as cause:
        reason = _in_the_forms_words(cause.code, str(cause))
        raise HttpError(400, cause.code, reason, "file") from None
    if failure := document.failure:
        reason = _in_the_forms_words(failure.code, failure.message)
        return replace(document, failure=Failure(failure.code, reason))
    return document


def _read(upload: Upload, options: ReadOptions, *, vision: bool) -> Document:
    name, content = upload
    found = _only_item(upload, options)
    if isinstance(found, Document):
        return found
    document = readers.read_document(io.BytesIO(content), name, found, options)
    if vision and document.pages:
        _, paged = readers.file_of(io.BytesIO(content), name, found, options)
        return replace(document, file=FileInMemory(paged))
    return document


def _in_the_forms_words(code: str, message: str) -> str:
    """The readers' advice names the flags of a command, which an HTTP caller can't pass."""
    if code == ColumnError.code:
        return f"{_COLUMN_ADVICE.sub('', message)}; {_WHOLE_FILE_ADVICE}"
    return message.replace("with --encoding", "in the field `encoding`")


def _only_item(upload: Upload, options: ReadOptions) -> Document | str:
    """The file's one row, or the source of its one document, which has not been parsed yet."""
    name, content = upload
    items = readers.find_documents(io.BytesIO(content), name, options)
    found = list(itertools.islice(items, 2))
    if not found:
        raise bad_request("the file holds no document", "file")
    if len(found) > 1:
        reason = "the file holds several documents; send each alone"
        if all(isinstance(item, Document) for item in found):
            reason += f"; {_WHOLE_FILE_ADVICE}"
        raise bad_request(reason, "file")
    return found[0]
