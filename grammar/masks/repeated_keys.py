"""Keeps a key from coming twice in one JSON object, which no context-free grammar can."""

import copy
import re

from goodform.grammar.backends.quote_index import QuoteIndex

_QUOTE, _BACKSLASH = b'"\\'
_MARK = re.compile(rb'["\\{}\[\],]')


class KeyTracker:
    """Tracks the keys of the open objects, in JSON that a grammar has already allowed."""

    def __init__(self, index: QuoteIndex) -> None:
        self._index = index
        self._open: list[frozenset[bytes] | None] = []
        """The keys of each open object. None stands for an array."""
        self._key: bytes | None = None
        """The key that is being written, so far."""
        self._in_string = False
        self._escaped = False
        self._key_is_due = False
        self._whole_key_tokens: list[tuple[bytes, int]] = []
        """Tokens that hold, with both its quotes, a key that has been written."""

    def feed(self, written: bytes) -> bool:
        """Return whether these bytes complete a key that its object already has."""
        if self._key is None and not self._escaped and not _MARK.search(written):
            return False
        repeated = False
        for byte in written:
            if not self._in_string:
                self._outside_string(byte)
            elif byte != _QUOTE or self._escaped:
                self._escaped = byte == _BACKSLASH and not self._escaped
                if self._key is not None:
                    self._key += bytes([byte])
            else:
                self._in_string = False
                if self._key is not None and self._add_key(self._key):
                    repeated = True
                self._key = None
        return repeated

    def banned(self) -> list[int]:
        """The tokens that would complete a key that its object already has."""
        tokens = [token for written, token in self._whole_key_tokens if self.copy().feed(written)]
        if self._key is not None:
            for seen in self._open[-1] or ():
                if seen.startswith(self._key):
                    tokens += self._index.starting_with(seen[len(self._key) :] + b'"')
        elif self._key_is_due:
            # A token may also hold the opening quote, and a key that has an escaped one.
            for seen in self._open[-1] or ():
                tokens += self._index.starting_with(b'"%s"' % seen)
        return tokens

    def _add_key(self, key: bytes) -> bool:
        """Return whether the innermost object had it already."""
        seen = self._open[-1]
        if seen is None:
            return False
        self._open[-1] = seen | {key}
        # A new list, because copies of this tracker share the old one.
        self._whole_key_tokens = list({*self._whole_key_tokens, *self._index.holding(key)})
        return key in seen

    def _outside_string(self, byte: int) -> None:
        if byte == _QUOTE:
            self._in_string = True
            self._key = b"" if self._key_is_due else None
            self._key_is_due = False
        elif byte in b"{[":
            self._key_is_due = byte in b"{"
            self._open.append(frozenset() if self._key_is_due else None)
        elif byte in b"}]":
            del self._open[-1:]
            self._key_is_due = False
        elif byte in b"," and self._open:
            self._key_is_due = self._open[-1] is not None

    def copy(self) -> "KeyTracker":
        twin = copy.copy(self)
        twin._open = list(self._open)
        return twin
