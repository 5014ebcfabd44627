"""The stored form of each page's size and words, from which a span's boxes are derived.

A page is {"size": [width, height], "words": text, "crc": number}. `words` is base64 of zlib of six
columns of little-endian integers: the words' starts and ends in 32 bits, and their left, top, right
and bottom edges in 16. Each entry is the difference from the one before, which compresses well.
"""

import base64
import functools
import itertools
import struct
import zlib
from array import array
from collections.abc import Sequence
from typing import Any

from goodform.documents.page import EDGE_STEPS, Page, WordArrays, Words

WORD_BOXES_KEY = "_word_boxes"
"""Private to goodform: its form may change, and HTTP replies leave it out."""

_WORD_BYTES = 2 * 4 + 4 * 2
_COLUMNS = 6


class StoredWords(Words):
    """Words that are unpacked when they are first used, since most readers of a run never do."""

    def __init__(self, packed: str, most_words: int, source: str) -> None:
        self.packed = packed
        self._most_words = most_words
        self._source = source

    @functools.cached_property
    def arrays(self) -> WordArrays:
        """Raises ValueError."""
        try:
            return _unpacked(self.packed, self._most_words)
        except (ValueError, OverflowError, struct.error, zlib.error):
            raise _damaged(self._source) from None


def page_to_json(page: Page) -> dict[str, Any]:
    words = page.words
    packed = words.packed if isinstance(words, StoredWords) else _packed(words.arrays)
    return {"size": list(page.size) if page.size else None, "words": packed, "crc": _crc(packed)}


def stored_words(pages: Sequence[Any], page_count: int, text: str, source: str) -> list[Words]:
    """Raises ValueError. The checksums find damage now, at little cost, and not at first use."""
    if len(pages) != page_count or any(_crc(page["words"]) != page["crc"] for page in pages):
        raise _damaged(source)
    return [StoredWords(page["words"], len(text), source) for page in pages]


def _damaged(source: str) -> ValueError:
    return ValueError(f"{source} has a wrong or missing value at /{WORD_BOXES_KEY}")


def _crc(packed: str) -> int:
    return zlib.crc32(packed.encode(errors="replace"))


def _layout(count: int) -> str:
    return f"<{2 * count}i{4 * count}h"


def _packed(arrays: WordArrays) -> str:
    columns = [arrays.starts, arrays.ends, *(arrays.edges[side::4] for side in range(4))]
    differences = [
        after - before for column in columns for before, after in itertools.pairwise([0, *column])
    ]
    raw = struct.pack(_layout(len(arrays.starts)), *differences)
    return base64.b64encode(zlib.compress(raw)).decode()


def _unpacked(packed: str, most_words: int) -> WordArrays:
    inflater = zlib.decompressobj()
    raw = inflater.decompress(base64.b64decode(packed), (most_words + 1) * _WORD_BYTES)
    if not inflater.eof:
        raise ValueError("cut short, or more words than the text has characters")
    count = len(raw) // _WORD_BYTES
    differences = struct.unpack(_layout(count), raw)
    starts, ends, *sides = (
        itertools.accumulate(differences[column * count : (column + 1) * count])
        for column in range(_COLUMNS)
    )
    edges = array("H", itertools.chain.from_iterable(zip(*sides, strict=True)))
    if max(edges, default=0) > EDGE_STEPS:
        raise ValueError("a box is off the page")
    return WordArrays(array("I", starts), array("I", ends), edges)
