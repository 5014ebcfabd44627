"""Follows the quotes of a CSV row that is too long to keep, to find where it ends."""

import re

_QUOTED_TEXT = r'(?:[^"]++|"")*+'


class QuoteScanner:
    """Takes a row in pieces, and reads its quotes as a strict `csv.reader` does."""

    def __init__(self, separator: str, *, spaced: bool) -> None:
        self.cells = 1
        self.is_broken = False
        """Whether a quote within a quoted cell was not doubled."""
        self._spaced = spaced
        # The shortest text that leaves a parser where the last, unfinished cell has left it.
        self._last_cell = ""
        opening = ' *"' if spaced else '"'
        mark = re.escape(separator)
        whole_cell = f'(?:{opening}{_QUOTED_TEXT}"|(?!{opening})[^{mark}]*+){mark}'
        self._whole_cell = re.compile(whole_cell)
        self._whole_cells = re.compile(f"(?:{whole_cell})*+")
        self._quoted_cell = re.compile(f'{opening}{_QUOTED_TEXT}("?)')

    @property
    def is_in_quotes(self) -> bool:
        return self._last_cell == '"'

    def take(self, piece: str) -> None:
        if self.is_broken or (self.is_in_quotes and '"' not in piece):
            return
        text = self._last_cell + piece
        whole = self._whole_cells.match(text)
        assert whole
        self.cells += self._whole_cell.subn("", whole[0])[1]
        last = text[whole.end() :]
        if quoted := self._quoted_cell.match(last):
            self.is_broken = quoted.end() < len(last)
            self._last_cell = '"' + quoted[1]
        else:
            self._last_cell = (last.lstrip(" ") if self._spaced else last)[:1]
