"""Lists a document's identifiers, dates, numbers and names, each with its label.

A label here is whatever words lead up to a value, so no language or subject needs to be known.
"""

import enum
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from goodform import text_caches
from goodform.audit.grounding.numerals import amounts_in
from goodform.audit.grounding.written_dates import Months, written_dates
from goodform.documents.document import Span
from goodform.schema.fields import Field

_MOST_VALUES = 5000
_LONGEST_LEAD = 160
_LABEL_WORDS = 4

_DATE_TEXT = regex.compile(r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_DECIMAL_TEXT = regex.compile(r"\P{L}*\d[.,]\d\d\P{L}?")
_IDENTIFIER = regex.compile(r"(?=.{3,40}$)(?=.*\d)\S+(?: [^\s\p{Ll}]+){0,2}")
_CODE = regex.compile(r"[\p{LC}\d]++(?:[-/._][\p{LC}\d]++)*+")
_PART_OF_A_NUMBER = regex.compile(r"\d[\d.,]{0,20}(?:[.,]\d\d(?![./-]?\d)| ?%)|(?<=\d[,:])\d")
_PERCENT = regex.compile(" ?%")
_DATE_IN_ANY_LANGUAGE = regex.compile(
    r"(?<![\w/.-])[0-3]?\d\.? (?:\p{L}{2} )?\p{L}{3,12}\.? (?:\p{L}{2} )?[12]\d{3}(?![-/.]?\d)"
)
# What follows a separator and is not itself a label, or capitalised words inside a sentence.
_NAME = regex.compile(
    r"(?<=[:\uff1a|][ \t]?)\p{L}[^\n|:\uff1a,;.]*+(?![:\uff1a])"
    r"|(?<=\p{Ll}\s)\p{Lu}\p{L}+(?: \p{Lu}\p{L}+)*"
)

_DIGIT = regex.compile(r"\d")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_ASIDE = regex.compile(r"\([^()]*\d[^()]*\)|\d[\d.,]* ?%")
_TRAILING_MARKS = regex.compile(r"(?r)[^\p{L}\p{M}\d]*\Z")
# A label begins after a number, a cell, a clause or a sentence.
_LABEL_START = regex.compile(
    r"(?r)\d\p{LC}*|[|\t,;\u3001\u3002\uff0c]|  |(?<=\p{Ll}{4}|\p{Lu}{3})[.!?] (?=\p{Lu})"
)


class Shape(enum.Enum):
    IDENTIFIER = enum.auto()
    DATE = enum.auto()
    NUMBER = enum.auto()
    NAME = enum.auto()


class Likeness(enum.IntEnum):
    """How alike two labels are."""

    NONE = 0
    FAINT = 1
    """They end in the same short word, as many labels of numbers and dates do."""
    SIMILAR = 2
    SAME = 3


@dataclass(frozen=True)
class Label:
    words: tuple[str, ...]
    column: int | None = None
    """Set if the words are those of the line above."""

    def likeness(self, other: "Label") -> Likeness:
        if self.words and self == other:
            return Likeness.SAME
        shorter, longer = sorted((self.words, other.words), key=len)
        # An abbreviation for "number", or a currency, may follow a label or be left out.
        if shorter and longer[:-1] == shorter and len(longer[-1]) <= 2:
            return Likeness.SAME
        shared = set(self.words).intersection(other.words)
        if any(len(word) > 3 or not word.isascii() for word in shared):
            return Likeness.SIMILAR
        if shared and self.words[-1] == other.words[-1]:
            return Likeness.FAINT
        return Likeness.NONE


@dataclass(frozen=True)
class Statement:
    """A value in the text, with the words that lead up to it."""

    span: Span
    label: Label
    key: str
    """The same for two statements of one value."""


def shape_of(field: Field) -> Shape:
    if not isinstance(field.value, str):
        return Shape.NUMBER
    if field.is_date or _DATE_TEXT.fullmatch(field.value):
        return Shape.DATE
    if _DECIMAL_TEXT.fullmatch(field.value):
        return Shape.NUMBER
    return Shape.IDENTIFIER if _IDENTIFIER.fullmatch(field.value) else Shape.NAME


# A text is weighed again after each repair of its answer.
@text_caches.cached(16)
def statements_in(text: str, shape: Shape, months: Months) -> list[Statement]:
    """In the order of the text."""
    finders = {
        Shape.IDENTIFIER: _identifiers,
        Shape.DATE: _dates,
        Shape.NUMBER: _numbers,
        Shape.NAME: _names,
    }
    values = itertools.islice(finders[shape](text, months), _MOST_VALUES)
    return [Statement(span, _label_at(text, span[0]), key) for span, key in values]


def _identifiers(text: str, months: Months) -> Iterator[tuple[Span, str]]:
    in_dates = {offset for span, _ in _dates(text, months) for offset in range(*span)}
    for code in _CODE.finditer(text):
        if not _IDENTIFIER.fullmatch(code[0]) or code.start() in in_dates:
            continue
        if not _PART_OF_A_NUMBER.match(text, code.start()):
            yield code.span(), code[0].casefold()


def _dates(text: str, months: Months) -> Iterator[tuple[Span, str]]:
    by_form = _DATE_IN_ANY_LANGUAGE.finditer(text)
    dates = {date.start(): (date.span(), date[0]) for date in by_form}
    for date in written_dates(text, months):
        dates[date.span[0]] = date.span, next(iter(date.readings.values()))
    return iter(sorted(dates.values()))


def _numbers(text: str, months: Months) -> Iterator[tuple[Span, str]]:
    for span, meanings in amounts_in(text, months):
        if any(meanings) and not _PERCENT.match(text, span[1]):
            yield span, str(float(max(meanings)))


def _names(text: str, _months: Months) -> Iterator[tuple[Span, str]]:
    for name in _NAME.finditer(text):
        yield name.span(), name[0].strip().casefold()


def _label_at(text: str, offset: int) -> Label:
    *above, lead = text[max(offset - _LONGEST_LEAD, 0) : offset].split("\n")
    bare = _TRAILING_MARKS.sub("", _ASIDE.sub("", lead), count=1)
    start = _LABEL_START.search(bare)
    if words := _WORD.findall(bare[start.end() if start else 0 :].casefold()):
        return Label(tuple(words[-_LABEL_WORDS:]))
    if above and not _DIGIT.search(above[-1]):
        return Label(tuple(_WORD.findall(above[-1].casefold())), column=lead.count("|"))
    return Label(())
