"""Streams JSON that is not one object a line: arrays, and objects that are indented."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from goodform.documents.readers import decoding, jsonl, limits, rows
from goodform.documents.readers.content import Content
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import Pending

# Unlike streaming parsers, this one takes the NaN and the half emoji that real exports have.
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_SIGNIFICANT = re.compile(r"[^\s\ufeff\x1a]")
_LONGEST_TOKEN = 16


class _Cursor:
    def __init__(self, content: Content) -> None:
        self._pieces = decoding.decode(content.blocks())
        self._text = ""
        self._at = 0
        self._damage: UnreadableError | None = None

    def _more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        if self._damage:
            raise self._damage
        rest, added = self._text[self._at :], ""
        if len(rest) > limits.ROW_CHARACTERS:
            raise too_large("one JSON value", limits.ROW_CHARACTERS)
        try:
            for piece in self._pieces:
                if len(added := added + piece) > min(len(rest), limits.ROW_CHARACTERS - len(rest)):
                    break
        except UnreadableError as damage:
            self._damage = damage
        self._text, self._at = rest + added, 0
        return bool(added or self._damage)

    def peek(self) -> str:
        while not (found := _SIGNIFICANT.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[Any, str]:
        if not self.peek():
            raise UnreadableError("corrupt_file", "its JSON is cut short")
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as cause:
                near_end = cause.pos > len(self._text) - _LONGEST_TOKEN
                if (near_end or cause.msg.startswith("Unterminated")) and self._more():
                    continue
                near = cause.doc[max(cause.pos - 20, 0) : cause.pos + 20]
                reason = f"its JSON is broken ({cause.msg.removesuffix(' at')} near {near!r})"
                raise UnreadableError("corrupt_file", reason) from None
            except RecursionError:
                raise UnreadableError("corrupt_file", "its JSON is nested too deeply") from None
            text = self._text[self._at : end]
            # A number may go on in the next piece.
            if text[-1].isdigit() and end > len(self._text) - 3 and self._more():
                continue
            self._at += len(text)
            return value, text

    def items(self) -> Iterator[tuple[Any, str]]:
        """Of an array whose bracket has been taken."""
        while not self.take("]"):
            yield self.value()
            self.take(",")


def read(content: Content, label: str, columns: Columns) -> Iterator[Pending]:
    if _is_lines(content, columns):
        return jsonl.read(content, label, columns)
    find = partial(_numbered, content, columns)
    return jsonl.read_objects(find, label, columns, "a JSON array of objects", "item")


def _is_lines(content: Content, columns: Columns) -> bool:
    start = decoding.to_text(content.head[:4096]).lstrip()
    if re.match(r"\[\s*\{", start) and not re.match(r".*\]\s*\n\s*\{", start):
        return False
    first, second, *_ = [line for _, line in itertools.islice(jsonl.lines(content), 2)] + ["", ""]
    if first.startswith("["):
        return second.startswith("{") and not first.endswith(",")
    if not first.startswith("{"):
        return True
    if not second:
        return _envelope(content, columns) is None
    return not first.endswith(("{", "[", ",")) or (second.startswith("{") and first[-1] != "[")


def _envelope(content: Content, columns: Columns) -> str | None:
    """The key under which a lone object, such as {"data": [...]}, holds the rows."""
    cursor = _Cursor(content)
    lists: dict[str, bool] = {}
    # Damage is reported when the rows are read.
    with contextlib.suppress(UnreadableError):
        if not cursor.take("{"):
            return None
        while not cursor.take("}"):
            key = str(cursor.value()[0])
            if rows.alike([key], columns.text) or not cursor.take(":"):
                return None
            if not cursor.take("["):
                cursor.value()
            else:
                for item, _ in cursor.items():
                    if isinstance(item, dict) and not lists.get(key):
                        lists[key] = bool(rows.alike(item, columns.text))
            cursor.take(",")
        if cursor.peek():
            return None
    keys = [key for key, has_text in lists.items() if has_text] or list(lists)
    return keys[0] if len(keys) == 1 else None


def _numbered(content: Content, columns: Columns) -> jsonl.Numbered:
    key = _envelope(content, columns)
    return enumerate(_texts(_Cursor(content), key), 1)


def _texts(cursor: _Cursor, key: str | None) -> Iterator[str]:
    if key is None:
        while cursor.peek():
            found = cursor.items() if cursor.take("[") else [cursor.value()]
            yield from (text for _, text in found)
            cursor.take(",")
        return
    cursor.take("{")
    while not cursor.take("}"):
        wanted = cursor.value()[0] == key
        cursor.take(":")
        if cursor.take("["):
            yield from (text for _, text in cursor.items() if wanted)
        else:
            cursor.value()
        cursor.take(",")
