"""The numbers of OpenDocument list items and headings. The file holds only their rules."""

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from goodform.documents.readers.office import numerals, symbols
from goodform.documents.readers.office.package import attribute

_STYLES = {
    "": "none",
    "a": "lowerLetter",
    "A": "upperLetter",
    "i": "lowerRoman",
    "I": "upperRoman",
    "01": "decimalZero",
    "1st": "ordinal",
    "One": "cardinalText",
    "First": "ordinalText",
    "①": "decimalEnclosedCircle",
    "一": "chineseCounting",
    "甲": "ideographTraditional",
    "\N{CYRILLIC SMALL LETTER A}": "russianLower",
    "\N{CYRILLIC CAPITAL LETTER A}": "russianUpper",
}


@dataclass
class ListCounter:
    """Counts the items of a list and of the lists that continue it, or a file's headings."""

    counts: dict[int, int] = field(default_factory=dict)
    """The latest number at each level. The outermost level is 1."""

    def next_label(self, style: Element | None, depth: int, start: str | None = None) -> str:
        levels = {} if style is None else {int(level.get("level", 1)): level for level in style}
        if start:
            self.counts[depth] = int(start)
        elif depth in self.counts:
            self.counts[depth] += 1
        self.counts = {other: count for other, count in self.counts.items() if other <= depth}
        for other, level in levels.items():
            if other <= depth:
                self.counts.setdefault(other, int(level.get("start-value", 1)))
        if depth not in levels:
            return ""
        level = levels[depth]
        if level.tag.endswith(("-bullet", "-image")):
            font = attribute(level, "text-properties", "font-name")
            return symbols.bullet(level.get("bullet-char", "•"), font)

        def number(match: re.Match[str]) -> str:
            other = int(match[1])
            if other > depth or other not in levels:
                return ""
            if level.get("is-legal") == "true":
                return str(self.counts[other])
            return _spell(self.counts[other], levels[other])

        return re.sub(r"%(\d+)%", number, _pattern(levels, depth)).strip()


def _pattern(levels: dict[int, Element], depth: int) -> str:
    """As LibreOffice has it, such as "%1%.%2%)". Other programs give only the ends."""
    level = levels[depth]
    if pattern := level.get("num-list-format"):
        return pattern
    first = depth - int(level.get("display-levels", 1)) + 1
    shown = [other for other in sorted(levels) if first <= other <= depth]
    numbers = ".".join(f"%{other}%" for other in shown if levels[other].get("num-format"))
    return level.get("num-prefix", "") + numbers + level.get("num-suffix", "")


def _spell(number: int, level: Element) -> str:
    style = _STYLES.get(level.get("num-format", "").partition(",")[0], "decimal")
    if style.endswith("Letter") and level.get("num-letter-sync") != "true" and 26 < number <= 702:
        # After z come aa and ab.
        first, second = divmod(number - 1, 26)
        return numerals.spell(first, style) + numerals.spell(second + 1, style)
    return numerals.spell(number, style)
