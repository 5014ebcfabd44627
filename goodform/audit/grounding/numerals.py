"""Reads and finds numbers, in any script's digits and with any usual separators."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

import regex

from goodform import abandonment, text_caches
from goodform.audit.grounding.currencies import CURRENCY
from goodform.audit.grounding.digits import document_in_ascii, in_ascii
from goodform.audit.grounding.number_words import number_words_in
from goodform.audit.grounding.scales import scale_of
from goodform.audit.grounding.signs import sign_of
from goodform.audit.grounding.written_dates import NO_MONTHS, Months, written_dates
from goodform.contracts.locales import Conventions
from goodform.documents.document import Span

# `regex` may know digits of a newer Unicode than `Decimal` does, and `re` never does.
_DIGIT_RUN = re.compile(r"\d+(?:[.,]\d+)*|(?<![\w.])\.\d+")
_DIGITS = re.compile(r"\d+")
# A space, or the comma of a Chinese or Arabic sentence, may part two numbers or group one.
_SPACED_NUMBER = re.compile(
    r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u2009\u202f'\u2019\u02bc\uff0c\u060c]\d{3})+(?:[.,]\d+)?(?!\d)"
)
# An apostrophe or a special space only ever groups, and no second number starts with 0.
_SURELY_GROUPED = re.compile(r"\d+(?:(?:[\u00a0\u2009\u202f'\u2019\u02bc]| (?=0))\d+)+")
# Full-width and Arabic marks don't swap their roles from one country to the next.
_ONE_WAY_MARK = re.compile("[\uff0c\uff0e\u066b\u066c]")
_OTHER_MARK = {".": ",", ",": "."}
# By decimal mark. Groups of two digits are Indian usage: 1,20,000.
_WELL_FORMED = {
    decimal: regex.compile(
        rf"(?:[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group}]\d{{3}})+|\d*)([{decimal}]\d+)?"
    )
    for decimal, group in _OTHER_MARK.items()
}
_DATE_TIME_OR_CODE = regex.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{2,4}|\d\d?(?::\d\d)+|[A-Z]\d+(?=[A-Z])"
)
# Such as a telephone number. Two numbers with a dash between them are a range.
_DIGIT_CHAIN = regex.compile(r"(?<![\d.,])\d++(?:-\d++){2,}(?![.,]\d)")
_PAGE = "page|pg|seite|blatt|pagina|página|pág|side|sida|sivu|strona|strana|sayfa|halaman|стр"
_PAGE_COUNTER = regex.compile(
    rf"(?i)\b(?:{_PAGE})\b[.:]? {{0,3}}\d{{1,3}}(?![.,]?\d)"
    r"(?: {0,3}(?:/|of|von|de|sur|van|di|av|af|z|из) {0,3}\d{1,3}(?![.,]?\d))?"
    r"(?<!per page.{1,8})|第 ?\d+ ?[页頁]|共 ?\d+ ?[页頁]|\d{1,3} ?/ ?\d{1,3} ?ページ"
)
_DOTTED_DATE_OR_ADDRESS = regex.compile(
    r"\d{1,4}\.\d\d?\.\d{2,4}|(?<!\d)\d+(?:\.\d+){3}(?<!\.\d{3})"
)
_CLEAR_FRACTION = regex.compile(r"\d([.,])\d\d?(?![.,]?\d)|(?<![\d.,])0([.,])\d")
_CLEAR_GROUPS = regex.compile(r"\d([.,])\d{3}\1\d{3}")

# A currency may stand between the sign and the digits. A dash right after a letter joins a code.
_DASH = r"[-\u2010-\u2015\u2212\uff0d]"
_MINUS_BEFORE = regex.compile(
    rf"(?:^{_DASH} ?|(?<![\p{{L}}\p{{Pd}}]){_DASH}|{CURRENCY} ?{_DASH} ?|(?i:\bminus ))"
    rf"(?:{CURRENCY} ?)?$"
)
_MINUS_AFTER = regex.compile(rf" ?(?:{CURRENCY} ?)?{_DASH}(?: ?{CURRENCY})?")
_BRACKET_BEFORE = regex.compile(rf"\( ?(?:{CURRENCY} ?)?$")
_ABBREVIATION_DOT = re.compile(r"(?<=[^\W\d])\.")
# As in €,50. Without the symbol, the comma is more likely a sentence's.
_BARE_FRACTION = regex.compile(r"(?<=\p{Sc}|^-?),(?=\d)")
# A letter that OCR may have read for a digit, or a k that may mean thousands.
_DOUBTFUL_LETTER = regex.compile(r"(?<!\p{L})[lIOoSB]+\d|\d[lIOoSBkK]+(?!\p{L})")
LONGEST_NUMBER = 100
_YEAR = re.compile(r"[12]\d{3}")


def read_number(text: str, conventions: Conventions) -> int | float | None:
    """The one number in a short text, or None if there is none or there are several.

    A percentage is read as it is written. `1.234` is 1234, unless the decimal mark is a point.
    """
    text = " ".join(_ABBREVIATION_DOT.sub(" ", text).split())
    text = _BARE_FRACTION.sub("0,", text)
    plain = in_ascii(text)
    token = _only_token(text, plain)
    if token is None or _DOUBTFUL_LETTER.search(plain):
        return None
    (start, end), readings = token
    if not readings or end - start > LONGEST_NUMBER:
        return None
    size = readings.get(conventions.decimal_mark or "", max(readings.values()))
    scale = scale_of(plain, (start, end))
    if scale.factors[0] > 1:
        size = readings.get(conventions.decimal_mark or "", min(readings.values()))
        size *= scale.factors[0]
    number = int(size) if size == int(size) else float(size)
    if sign_of(plain, scale.span).factors[0] < 0:
        return -number
    # A person who selects a doubtful dash or brackets means them as a sign.
    before = plain[:start]
    is_bracketed = _BRACKET_BEFORE.search(before) and plain.endswith(")")
    has_dash = _MINUS_BEFORE.search(before) or _MINUS_AFTER.fullmatch(plain, scale.span[1])
    return -number if is_bracketed or has_dash else number


def find_number(value: float, text: str, months: Months = NO_MONTHS) -> Iterator[Span]:
    """Where the text has a number of this size, first in digits and then in English words."""
    yield from _spans_by_meaning(text, months).get(_size(value), ())


def readings_in(text: str) -> Iterator[tuple[Span, dict[str, Decimal]]]:
    """Each number in the text with its size, by decimal mark."""
    plain = document_in_ascii(text)
    inside_one: set[int] = set()
    for span, readings in _spaced_numbers(text, plain):
        if not readings:
            continue
        yield span, readings
        for grouped in _SURELY_GROUPED.finditer(plain, *span):
            inside_one.update(range(*grouped.span()))
        # A quantity may stand before a grouped price, as in `2 150 000`.
        rest = plain.find(" ", *span) + 1
        if rest and rest - 1 not in inside_one and _SPACED_NUMBER.fullmatch(plain, rest, span[1]):
            yield (rest, span[1]), _ungrouped(text, plain, (rest, span[1]))
    for span, readings in _digit_runs(text, plain):
        if span[0] in inside_one:
            continue
        if readings:
            yield span, readings
        elif "." not in plain[span[0] : span[1]]:
            # No number is written like 1,2,3, so this is several. But 4.1.2 is a reference.
            for part in _DIGITS.finditer(plain, *span):
                yield part.span(), {".": Decimal(part[0])}


def numbers_in(text: str) -> Iterator[tuple[Span, set[Decimal]]]:
    """Each number in the text with all that its digits may mean: 15.000 is 15 or 15000."""
    plain = document_in_ascii(text)
    for span, readings in readings_in(text):
        meanings = set(readings.values())
        if plain.startswith(("%", " %"), span[1]):
            meanings |= {meaning / 100 for meaning in meanings}
        yield span, meanings


def not_amounts(text: str) -> list[Span]:
    """The numeric dates, times, codes and page counters, whose digits count nothing."""
    plain = document_in_ascii(text)
    patterns = _DATE_TIME_OR_CODE, _DIGIT_CHAIN
    spans = [found.span() for pattern in patterns for found in pattern.finditer(plain)]
    return spans + page_counters(text)


@text_caches.cached(16)
def page_counters(text: str) -> list[Span]:
    return [found.span() for found in _PAGE_COUNTER.finditer(document_in_ascii(text))]


@text_caches.cached(16)
def amounts_in(text: str, months: Months = NO_MONTHS) -> list[tuple[Span, set[Decimal]]]:
    """The numbers outside dates, times and codes. A year stays, as a field may want it.

    Each has the span of its digits, and its sizes both with and without any scale word.
    """
    plain = document_in_ascii(text)
    others = not_amounts(text) + [date.span for date in written_dates(text, months)]
    taken = {offset for span in others for offset in range(*span)}
    amounts = []
    for span, meanings in numbers_in(text):
        abandonment.check()
        if span[0] not in taken or _YEAR.fullmatch(plain, *span):
            factors = [factor for factor in scale_of(plain, span).factors if factor > 1]
            scaled = {meaning * factor for meaning in meanings for factor in factors}
            amounts.append((span, meanings | scaled))
    return amounts


def sizes_of(spelling: str) -> set[Decimal]:
    """What the digits and separators of one number may mean."""
    return set(_ungrouped(spelling, in_ascii(spelling), (0, len(spelling))).values())


def means(value: float, meanings: set[Decimal]) -> bool:
    return _size(value) in meanings


def readings_of(spelling: str) -> dict[str, Decimal]:
    """By decimal mark, what a run of digits and marks means. Empty for any other text."""
    digits = in_ascii(spelling)
    return _readings(digits, spelling) if _DIGIT_RUN.fullmatch(digits) else {}


def decimal_marks_in(text: str) -> set[str]:
    """The decimal marks of those numbers in the text that have only one reading."""
    amounts = _DOTTED_DATE_OR_ADDRESS.sub(" ", document_in_ascii(text))
    marks = {found[1] or found[2] for found in _CLEAR_FRACTION.finditer(amounts)}
    return marks | {_OTHER_MARK[found[1]] for found in _CLEAR_GROUPS.finditer(amounts)}


def _spaced_numbers(text: str, plain: str) -> Iterator[tuple[Span, dict[str, Decimal]]]:
    for found in _SPACED_NUMBER.finditer(plain):
        yield found.span(), _ungrouped(text, plain, found.span())


def _ungrouped(text: str, plain: str, span: Span) -> dict[str, Decimal]:
    digits = re.sub(r"[^\d.,]", "", plain[span[0] : span[1]])
    return _readings(digits, text[span[0] : span[1]]) if digits else {}


def _digit_runs(text: str, plain: str) -> Iterator[tuple[Span, dict[str, Decimal]]]:
    for found in _DIGIT_RUN.finditer(plain):
        yield found.span(), _readings(found[0], text[found.start() : found.end()])


def _only_token(text: str, plain: str) -> tuple[Span, dict[str, Decimal]] | None:
    """The number that takes in all of the text's digits, as 1 234 takes in 1 and 234."""
    tokens = [*_spaced_numbers(text, plain), *_digit_runs(text, plain)]
    if not tokens:
        return None
    (start, end), _ = tokens[0]
    is_alone = all(start <= span[0] and span[1] <= end for span, _ in tokens)
    return tokens[0] if is_alone else None


def _readings(digits: str, spelling: str) -> dict[str, Decimal]:
    """`digits` is the document's `spelling` in ASCII, without spaces."""
    marks = "." if _ONE_WAY_MARK.search(spelling) else ".,"
    return {
        mark: Decimal(digits.replace(_OTHER_MARK[mark], "").replace(",", "."))
        for mark in marks
        if _WELL_FORMED[mark].fullmatch(digits)
    }


def _size(value: float) -> Decimal:
    # The sign is judged apart, so that a value with the wrong one still has its span.
    return Decimal(str(value)).copy_abs()


@text_caches.cached(16)
def _spans_by_meaning(text: str, months: Months) -> dict[Decimal, list[Span]]:
    plain = document_in_ascii(text)
    spans = defaultdict(list)
    for span, meanings in amounts_in(text, months):
        scale = scale_of(plain, span)
        unscaled = sizes_of(text[span[0] : span[1]]) if scale.span != span else meanings
        for meaning in meanings:
            spans[meaning].append(span if meaning in unscaled else scale.span)
    for span, value in number_words_in(text):
        spans[Decimal(value)].append(span)
    return spans
