"""Steps through streamed JSON a value at a time, in bounded memory.

ijson would stop for good at a NaN, a raw tab or a bad byte, all of which real exports have.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from goodform.documents.readers import limits
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.documents.readers.lines import LongLine

_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_SIGNIFICANT = re.compile(r"[^\s\ufeff\x1a]")
_LONGEST_TOKEN = 16
_STRING_TEXT = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_UP_TO_A_MARK = re.compile(r'[^"\[\]{}]*+')


class JsonCursor:
    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._text = ""
        self._position = 0
        self._damage: UnreadableError | None = None

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        if self._damage:
            raise self._damage
        rest = self._text[self._position :]
        if len(rest) > limits.ROW_CHARACTERS:
            raise too_large("one JSON value", limits.ROW_CHARACTERS)
        wanted = min(len(rest), limits.ROW_CHARACTERS - len(rest))
        added = ""
        try:
            for block in self._blocks:
                added += block
                if len(added) > wanted:
                    break
        except UnreadableError as damage:
            self._damage = damage
        self._text = rest + added
        self._position = 0
        return bool(added or self._damage)

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _SIGNIFICANT.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        """Steps over `mark` if it comes next."""
        if self.peek() != mark:
            return False
        self._position += 1
        return True

    def value(self) -> tuple[Any, str]:
        """The next value, and its text. One over the limit gives None and a LongLine."""
        if not self.peek():
            raise UnreadableError("corrupt_file", "its JSON is cut short")
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as cause:
                near_end = cause.pos > len(self._text) - _LONGEST_TOKEN
                if near_end or cause.msg.startswith("Unterminated"):
                    if len(self._text) - self._position > limits.ROW_CHARACTERS:
                        return None, self._skip_value()
                    if self._read_more():
                        continue
                near = cause.doc[max(cause.pos - 20, 0) : cause.pos + 20]
                reason = f"its JSON is broken ({cause.msg.removesuffix(' at')} near {near!r})"
                raise UnreadableError("corrupt_file", reason) from None
            except RecursionError:
                raise UnreadableError("corrupt_file", "its JSON is nested too deeply") from None
            text = self._text[self._position : end]
            # A number may go on in the next block.
            if text[-1].isdigit() and end > len(self._text) - 3 and self._read_more():
                continue
            self._position += len(text)
            return value, text

    def _skip_value(self) -> LongLine:
        """Steps over a string, an array or an object, by its quotes and brackets alone."""
        start = LongLine.starting(self._text[self._position :])
        depth = 0
        is_in_string = False
        while True:
            pattern = _STRING_TEXT if is_in_string else _UP_TO_A_MARK
            passed = pattern.match(self._text, self._position)
            assert passed
            self._position = passed.end()
            mark = self._text[self._position : self._position + 1]
            # What a backslash escapes may be in the next block.
            if mark in ("", "\\"):
                if not self._read_more():
                    raise too_large("one JSON value, which never ends,", limits.ROW_CHARACTERS)
                continue
            self._position += 1
            if mark == '"':
                is_in_string = not is_in_string
            else:
                depth += 1 if mark in "[{" else -1
            if not depth and not is_in_string:
                return start

    def items(self) -> Iterator[tuple[Any, str]]:
        """The values of an array whose bracket has been taken."""
        while not self.take("]"):
            yield self.value()
            self.take(",")

    def members(self) -> Iterator[tuple[str, Iterator[tuple[Any, str]]]]:
        """Each key of an object whose brace has been taken, with its items if it holds an array."""
        while not self.take("}"):
            key = str(self.value()[0])
            if not self.take(":"):
                raise ValueError("a key has no colon after it")
            items = self._items_if_array()
            yield key, items
            # The caller need not read them.
            for _ in items:
                pass
            self.take(",")

    def _items_if_array(self) -> Iterator[tuple[Any, str]]:
        if self.take("["):
            yield from self.items()
        else:
            self.value()
