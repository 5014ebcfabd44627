"""Has child processes read images by OCR: several at once, and none that was read before."""

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache
from pydantic import TypeAdapter, ValidationError

from goodform import abandonment, text_caches
from goodform.documents.ocr.lines import ImageText
from goodform.documents.readers import isolation
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import OcrOptions

OcrCall = Callable[[], ImageText]
"""Run in a child process, so it must be one that can be pickled."""

# A letterhead comes on every page of every file from its sender.
_MOST_LETTERHEAD_LINES = 20
_recent: LRUCache[str, ImageText] = LRUCache(256)
_recent_lock = threading.Lock()


@text_caches.register
def _forget_recent() -> None:
    with _recent_lock:
        _recent.clear()


def recognise(
    calls: Mapping[str, OcrCall], ocr: OcrOptions
) -> dict[str, ImageText | UnreadableError]:
    """`calls` are keyed by a digest of their images. An image that fails gives its error."""
    threads = ocr.threads_here

    def read(key: str) -> ImageText | UnreadableError:
        try:
            return _recalled(key, ocr) or _read(key, calls[key], ocr, _turns(threads))
        except UnreadableError as cause:
            return cause

    pool = ThreadPoolExecutor(threads, "ocr")
    try:
        # The context tells each thread when the document has been abandoned.
        readings = {key: pool.submit(contextvars.copy_context().run, read, key) for key in calls}
        return {key: reading.result() for key, reading in readings.items()}
    finally:
        pool.shutdown(cancel_futures=True)


def check_page_count(count: int, ocr: OcrOptions) -> None:
    if count > ocr.most_pages:
        reason = f"it has {count:,} pages for OCR, and the limit is {ocr.most_pages:,}"
        raise UnreadableError("too_large", reason)


@functools.cache
def _turns(threads: int) -> threading.Semaphore:
    """Shared by all the documents that this process is reading."""
    return threading.Semaphore(threads)


@functools.cache
def _saved_form() -> TypeAdapter[ImageText]:
    return TypeAdapter(ImageText)


def _recalled(key: str, ocr: OcrOptions) -> ImageText | None:
    with _recent_lock:
        if recent := _recent.get(key):
            return recent
    if ocr.saved and (content := ocr.saved.get(key)):
        # What a killed job left half written is read again.
        with contextlib.suppress(ValidationError):
            return _saved_form().validate_json(content)
    return None


def _read(key: str, call: OcrCall, ocr: OcrOptions, turns: threading.Semaphore) -> ImageText:
    with turns:
        abandonment.check()
        found = isolation.call(call)
    if ocr.saved:
        ocr.saved.put(key, _saved_form().dump_json(found))
    if len(found.lines) <= _MOST_LETTERHEAD_LINES:
        with _recent_lock:
            _recent[key] = found
    return found
