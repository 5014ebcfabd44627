"""An index of the tokens that hold a double quote."""

import bisect
from collections.abc import Iterator, Sequence


class QuoteIndex:
    """Finds the tokens that can end a key, which are those with a quote."""

    def __init__(self, tokens: Sequence[bytes]) -> None:
        self._sorted = sorted((written, n) for n, written in enumerate(tokens) if b'"' in written)
        self._holding: dict[bytes, list[tuple[bytes, int]]] = {}
        for written, token in self._sorted:
            for inner in written.split(b'"')[1:-1]:
                self._holding.setdefault(inner, []).append((written, token))

    def starting_with(self, start: bytes) -> Iterator[int]:
        index = bisect.bisect_left(self._sorted, (start, 0))
        while index < len(self._sorted) and self._sorted[index][0].startswith(start):
            yield self._sorted[index][1]
            index += 1

    def holding(self, key: bytes) -> list[tuple[bytes, int]]:
        """Tokens with the whole of this key between two quotes."""
        return self._holding.get(key, [])
