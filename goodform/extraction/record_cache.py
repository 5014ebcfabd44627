"""Remembers recent records, so that a repeated document is extracted only once."""

import asyncio
import contextlib
import hashlib
import weakref
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace

from cachetools import LRUCache

from goodform import text_caches
from goodform.documents.document import Document
from goodform.engine.language_model import LanguageModel
from goodform.records.record import Record

# About 100 MiB of records, which all the extractors on one model share.
_MOST_FIELDS = 200_000
_RECORDS: weakref.WeakKeyDictionary[LanguageModel, LRUCache[Hashable, Record]] = (
    weakref.WeakKeyDictionary()
)
_NO_DOCUMENT = Document("", "", "")


@text_caches.register
def _forget_records() -> None:
    for records in _RECORDS.values():
        records.clear()


class RecordCache:
    """One extractor's records, by all that the model and the audit saw of their documents."""

    def __init__(self, model: LanguageModel) -> None:
        self._records = _RECORDS.setdefault(model, LRUCache(_MOST_FIELDS, _size_in_fields))
        self._namespace = object()
        self._locks: weakref.WeakValueDictionary[Hashable, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    async def get(
        self,
        document: Document,
        extract: Callable[[Document], Awaitable[Record]],
        file_digest: bytes = b"",
    ) -> Record:
        """`file_digest` is a hash of the document's file, if the model is shown its pages."""
        key = self._namespace, _digest(document), file_digest
        # A repeat waits for the first, and takes over if that one fails or is cancelled.
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key in self._records:
                return replace(self._records[key], document=document)
            record = await extract(document)
            if not record.error:
                # The cache refuses a record that is larger than all of it.
                with contextlib.suppress(ValueError):
                    self._records[key] = replace(record, document=_NO_DOCUMENT)
            return record


def _digest(document: Document) -> bytes:
    """Of the text, and of what the audit knows of how well that was read."""
    reading = bool(document.unread_pages), document.unread_pictures, document.uncertain_words
    digest = hashlib.sha256(f"{reading!r}\n".encode())
    digest.update(document.text.encode(errors="surrogatepass"))
    return digest.digest()


def _size_in_fields(record: Record) -> int:
    written = sum(len(attempt.text) for attempt in record.attempts)
    return len(record.fields) + written // 200 + 4
