"""Marks pictures and superscripts in text that is being put together, and resolves them at the end.

The marks are control characters, which XML can't hold. They travel with their text, so a reader
may reorder it or drop a repeat without keeping count.
"""

import re
from collections.abc import Iterable, Sequence

from goodform.documents.readers import limits, table
from goodform.documents.readers.file_text import PICTURE_MARK, FileText

Size = tuple[float, float]
"""Width and height as shown, in points. Zero if the file doesn't say."""

UNKNOWN_SIZE: Size = (0, 0)

# About one word in small print. Icons, bullets and rules are smaller.
_MIN_SHORT_SIDE = 6
_MIN_LONG_SIDE = 24
_POINTS = {"pt": 1, "pc": 12, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "px": 0.75}
_LENGTH = re.compile(rf"\s*(\d*\.?\d+)({'|'.join(_POINTS)})")
_PICTURE = re.compile("\x01([0-9]+)\x02")
_RAISED = re.compile("\x0e([^\x0e\x0f]*)\x0f")
# Ordinal endings, and signs such as an asterisk.
_STAYS_JOINED = re.compile(r"st|nd|rd|th|er|re|ère|e|ème|[oºª°]|\W+", re.IGNORECASE)
_NUMBER_END = re.compile(r"\d[.,]?\Z")
_RAISED_NUMBER = re.compile("[-+]?[0-9]+")
_SUPERSCRIPTS = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")


class Pictures:
    """The image files behind the marks in one file's text."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def mark(self, image: bytes, size: Size = UNKNOWN_SIZE) -> str:
        """Empty for a picture that is shown too small to hold text."""
        if all(size) and (min(size) < _MIN_SHORT_SIDE or max(size) < _MIN_LONG_SIDE):
            return ""
        return f"\x01{self._numbers.setdefault(image, len(self._numbers))}\x02"

    def unread(self) -> str:
        """The mark for content that can't be had, which the record then reports."""
        return self.mark(b"")

    def adopt(self, inner: FileText) -> str:
        """The text of a file that lies within this one."""
        images = iter(inner.pictures)
        text = without_controls(inner.text)
        return re.sub(PICTURE_MARK, lambda _: self.mark(next(images, b"")), text)

    def to_file_text(self, blocks: Iterable[str]) -> FileText:
        text = "\n\n".join(block.strip() for block in blocks if block.strip())
        limits.check_text_length(len(text))
        # One superscript is often split over several runs.
        text = text.replace(PICTURE_MARK, "").replace("\x0f\x0e", "")
        text = _RAISED.sub(_set_apart, text)
        images = list(self._numbers)
        pictures = tuple(images[int(number)] for number in _PICTURE.findall(text))
        return FileText(without_controls(_PICTURE.sub(PICTURE_MARK, text)), pictures=pictures)


def raised(text: str) -> str:
    return f"\x0e{text}\x0f" if text.strip() else text


def _set_apart(match: re.Match[str]) -> str:
    """As in a PDF, 340 with a raised 2 becomes `340 ²`, but m² and 9th stay whole."""
    text = match[1]
    before = match.string[max(match.start() - 2, 0) : match.start()]
    after = match.string[match.end() : match.end() + 1]
    stays_joined = _STAYS_JOINED.fullmatch(text.strip())
    if _NUMBER_END.search(before) and not text[:1].isspace() and not stays_joined:
        text = f" {text}"
    if text[-1:].isalnum() and after.isalnum():
        text += " "
    return _RAISED_NUMBER.sub(lambda number: number[0].translate(_SUPERSCRIPTS), text)


def without_controls(text: str) -> str:
    """For text that is not from XML, and so could pass for a mark."""
    return re.sub("[\0-\x08\x0e-\x1f]", "", text)


def without_repeats(blocks: Iterable[str]) -> list[str]:
    """Headers and footers often repeat one another, or just one another's logo."""
    seen: set[str] = set()

    def first_only(match: re.Match[str]) -> str:
        is_repeat = match[0] in seen
        seen.add(match[0])
        return "" if is_repeat else match[0]

    return [_PICTURE.sub(first_only, block) for block in dict.fromkeys(map(str.strip, blocks))]


def labelled(label: str, text: str) -> str:
    """A paragraph or a note with its number. A number alone counts, as in a table's first cell."""
    if not label or (not text.strip() and not any(map(str.isalnum, label))):
        return text
    return f"{label} {text.lstrip()}".rstrip(" ")


def comment(text: str) -> str:
    return f"Comment: {text.strip()}" if text.strip() else ""


def table_row(cells: Sequence[str], *, holds_table: bool = False) -> str:
    """With its line break. A row that holds a table, or has one cell, only lays the page out."""
    if holds_table or len(cells) == 1:
        line = "\n".join(cell.strip() for cell in cells if cell.strip())
    else:
        line = table.to_line(cells)
    return f"{line}\n" if line else ""


def points(length: str | None) -> float:
    """Of a length such as "2.5cm", or zero."""
    match = _LENGTH.match(length or "")
    return float(match[1]) * _POINTS[match[2]] if match else 0
