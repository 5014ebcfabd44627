"""Finds a value in a document, under the spellings that documents use."""

import calendar
import datetime
import functools
import unicodedata
from collections.abc import Iterator
from typing import Any, TypeAlias

import regex

from goodform.audit.grounding.numerals import document_in_ascii, spans_of
from goodform.audit.grounding.text_index import TextIndex
from goodform.documents.document import Span

Months: TypeAlias = tuple[tuple[str, ...], ...]
"""Each month's names beside its English ones."""

_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_NUMBER_WORDS: dict[float, str] = dict(enumerate(_SMALL_NUMBERS.split()))
_UNITS = "|".join(_SMALL_NUMBERS.split()[1:10])
_SCALES = "hundred|thousand|million|billion"
_ISO_DATE = regex.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d).*)?")
_ISO_TIME = regex.compile(r"(\d\d:\d\d):\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")
# A symbol or a sign changes what a value means, as in C++, $5 and A-. Punctuation does not.
_MEANINGFUL = regex.compile(r"[^\W_]+|[\p{S}#%]|^-(?=\d)|(?<=\w)-$")
_NO_MONTHS = ((),) * 12
_CASED = r"[\p{Lu}\p{Ll}]"


def can_be_found(value: Any) -> bool:
    """Booleans, nulls and containers are judgements about a text, not parts of it."""
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def find(value: str | float, text: str) -> Span | None:
    return next(find_all(value, text), None)


def find_all(
    value: str | float, text: str, months: Months = _NO_MONTHS, sieve: TextIndex | None = None
) -> Iterator[Span]:
    """The closest spellings come first. The text's `sieve` only makes many searches faster."""
    if not isinstance(value, str):
        return _find_number(value, text)
    date = _ISO_DATE.fullmatch(value)
    if date and (spans := [*_find_date(date[1], text, months, sieve)]):
        has_time = date[2] in (None, "00:00") or any(_find_time(date[2], text, sieve))
        return iter(spans if has_time else ())
    if time := _ISO_TIME.fullmatch(value):
        return _find_time(time[1], text, sieve)
    return _find_words(value, text, sieve)


def dates_in(text: str, months: Months) -> Iterator[Span]:
    """Those with a day, a month and a year."""
    english = (name[:size] for name in calendar.month_name[1:] for size in (None, 4, 3))
    month = "|".join(map(regex.escape, [*english, *(name for own in months for name in own)]))
    day, gap = r"\d\d?(?:st|nd|rd|th)?", r"[-/.,\s]{1,3}(?:(?:of|de)\s)?"
    named = rf"(?:{day}{gap}(?:{month})|\b(?:{month}){gap}{day}){gap}(?:\d\d){{1,2}}"
    numeric = r"\d\d?([-/.])\d\d?\1(?:\d\d){1,2}|\d{4}(?:[-/.年]|년 ?)\d\d?(?:[-/.月]|월 ?)\d\d?"
    return _search(rf"(?i)(?<![\d.])(?:{named}|{numeric})(?!\.?\d)", document_in_ascii(text))


def meaningful_parts(text: str) -> list[str]:
    return _MEANINGFUL.findall(text)


def _find_number(value: float, text: str) -> Iterator[Span]:
    yield from spans_of(value, text)
    if word := _NUMBER_WORDS.get(abs(value)):
        yield from _search(rf"(?i)(?<!-|\bno )\b{word}\b(?!-(?:{_UNITS})\b| (?:{_SCALES}))", text)


def _find_words(value: str, text: str, sieve: TextIndex | None) -> Iterator[Span]:
    """Case, spacing and punctuation may differ. Letters and digits may not."""
    value = value.strip()
    if not value:
        return
    seen: set[int] = set()
    for form in dict.fromkeys([value, *(unicodedata.normalize(f, value) for f in ("NFC", "NFD"))]):
        words, within = meaningful_parts(form), sieve.for_words(form) if sieve else None
        loose = ""
        for before, word in zip(["", *words], words, strict=False):
            between_digits = before[-1:].isdigit() and word[0].isdigit()
            gap = "" if not before else r"[\W_]{1,12}" if between_digits else r"[\W_]{0,80}"
            loose += gap + regex.escape(word)
        start, end = (_edge(word, side) for word, side in ((form, 0), (form, -1)))
        patterns = [f"{start}{regex.escape(form)}{end}"]
        if words:
            patterns.append(f"(?if){_edge(words[0], 0)}{loose}{_edge(words[-1], -1)}")
        for pattern in patterns:
            for low, high in _search(pattern, text, within):
                if seen.isdisjoint(range(low, high)):
                    seen.update(range(low, high))
                    yield low, high


def _edge(word: str, side: int) -> str:
    """Keeps `pub` out of `public`, and `5` out of `5.99`. Scripts without case have no edges."""
    if word[side].isdigit():
        return r"(?<!\d[.,]?)" if side == 0 else r"(?![.,]?\d)"
    if regex.match(_CASED, word[side]):
        return f"(?<!{_CASED})" if side == 0 else f"(?!{_CASED})"
    return ""


def _find_date(iso: str, text: str, months: Months, sieve: TextIndex | None) -> Iterator[Span]:
    try:
        date = datetime.date.fromisoformat(iso)
    except ValueError:
        return iter(())
    name = calendar.month_name[date.month]
    day = rf"0?{date.day}(?:st|nd|rd|th)?"
    names = "|".join(map(regex.escape, (name, name[:4], name[:3], *months[date.month - 1])))
    month = rf"(?:0?{date.month}|{names})"
    year = rf"(?:{date.year}|'?{date.year % 100:02})"
    gap = r"(?:[-/.,年月년월\s]{1,3}(?:(?:of|de)\s)?|(?<=[a-z])|(?=[a-z]))"
    orders = [(day, month, year), (month, day, year), (str(date.year), month, day)]
    spellings = [*(gap.join(order) for order in orders), iso.replace("-", "")]
    digits = (
        spelling
        for m in (date.month, name, *months[date.month - 1])
        for y in (date.year, date.year % 100)
        for spelling in (f"{date.day}{m}{y}", f"{m}{date.day}{y}", f"{date.year}{m}{date.day}")
    )
    pattern = rf"(?i)(?<!\d)(?:{'|'.join(spellings)})(?!\d)"
    return _search(pattern, document_in_ascii(text), sieve.for_digits(digits) if sieve else None)


def _find_time(clock: str, text: str, sieve: TextIndex | None) -> Iterator[Span]:
    hour, minute = int(clock[:2]), clock[3:]
    minutes = f"(?:[:.]{minute})" + ("?" if minute == "00" else "")
    other_half = rf"(?::\d\d)?\s?{'a' if hour >= 12 else 'p'}\.?m\b"
    twelve_hour = rf"0?{hour % 12 or 12}{minutes}\s?{'p' if hour >= 12 else 'a'}\.?m\b"
    pattern = rf"(?i)(?<!\d)(?:{twelve_hour}|0?{hour}[:.h]{minute}(?!\d|{other_half}))"
    digits = clock, f"{hour % 12 or 12}{minute}"
    return _search(pattern, document_in_ascii(text), sieve.for_digits(digits) if sieve else None)


def _search(pattern: str, text: str, within: list[Span] | None = None) -> Iterator[Span]:
    for start, end in [(0, len(text))] if within is None else within:
        yield from (found.span() for found in _compiled(pattern).finditer(text, start, end))


@functools.lru_cache(2048)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, cache_pattern=False)
