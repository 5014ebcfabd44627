"""The values that a document spells, of each kind, and their conversion to the schema's form."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import regex

from goodform import abandonment
from goodform.audit.grounding.dates import order_described
from goodform.audit.grounding.scales import is_scale_described
from goodform.audit.grounding.signs import sign_described
from goodform.audit.grounding.stated import stated_dates, stated_numbers
from goodform.contracts.locales import Conventions
from goodform.documents.document import Span
from goodform.extraction.field_kinds import Kind, sample_units
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.phrases import phrases_in
from goodform.extraction.staged.questions import Question

_CURRENCY_BEFORE = regex.compile(r"(?:\p{Sc}|\b\p{Lu}\p{L}{1,2}) ?$")
_SIGN = regex.compile(r"^[-\u2212(]\s?|\s?[-)]$")
_UNIT_AFTER = regex.compile(r"(?:\s?\(\d+\))?\)?[\s-]?(\p{L}+)")


@dataclass(frozen=True)
class Candidate:
    """A value at one place in a document."""

    span: Span
    value: Any
    spellings: tuple[str, ...]
    """The ways in which the model may write it. The first is the document's."""


class Candidates:
    """Finds each kind of value once, however many fields want it."""

    def __init__(self, lines: Lines, locale: Conventions) -> None:
        self.lines = lines
        self._text = lines.text
        self._locale = locale
        self._numbers = functools.cache(lambda: stated_numbers(self._text, locale))
        self._dates = functools.cache(functools.partial(stated_dates, self._text))

    def of(self, question: Question) -> list[Candidate]:
        """In the order of the text, those that the field's schema accepts."""
        if question.kind is Kind.TEXT:
            found = (self.text_at(span, question) for span in self._phrases)
            return [candidate for candidate in found if candidate]
        if question.kind is Kind.NUMBER:
            return list(self._number_candidates(question))
        if question.kind is Kind.DATE:
            return list(self._date_candidates(question))
        return list(self._measure_candidates(question))

    def text_at(self, span: Span, question: Question) -> Candidate | None:
        """The text on one line, and in the case and punctuation that a `pattern` may want."""
        spelling = self._spelling(span)
        forms = [self._text[span[0] : span[1]]]
        if not question.is_exact:
            forms = [spelling]
        if question.has_pattern and not question.is_exact:
            forms += [spelling.replace(" ", ""), regex.sub(r"[\W_]", "", spelling)]
            forms += [*map(str.upper, forms), *map(str.lower, forms)]
        value = next(filter(question.accepts, dict.fromkeys(forms)), None)
        if not value:
            return None
        # Models put a comma between the lines of an address.
        with_commas = regex.sub(r",?\s*\n\s*", ", ", self._text[span[0] : span[1]])
        spellings = [spelling, " ".join(with_commas.split())]
        if spelling.isupper():
            spellings += list(map(str.title, spellings))
        return Candidate(span, value, tuple(dict.fromkeys(spellings)))

    @functools.cached_property
    def _phrases(self) -> list[Span]:
        """A date is one of them, and no part of a date is."""
        dates = [date.span for date in self._dates(self._locale)]
        in_dates = {offset for span in dates for offset in range(*span)}
        phrases = (
            span for span in phrases_in(self.lines) if not {span[0], span[1] - 1} <= in_dates
        )
        return sorted({*phrases, *dates})

    def _number_candidates(self, question: Question) -> Iterator[Candidate]:
        sign = sign_described(question.description)
        drops_scale = is_scale_described(f"{question.wording} {question.description}")
        for number in self._numbers():
            values = list(number.values)
            if drops_scale:
                digits = regex.sub(r"(?<=\d)\s*\p{L}+", "", self._spelling(number.span))
                values = [
                    *(bare.values[0] for bare in stated_numbers(digits, self._locale)),
                    *values,
                ]
            if question.is_whole and not self._locale.decimal_mark:
                # Nobody writes a whole number with three decimals.
                values.sort(key=abs, reverse=True)
            signed = [sign * abs(value) for value in values] if sign else values
            value = next(filter(question.accepts, signed), None)
            if value is None:
                continue
            spellings = [self._spelling(number.span)]
            # A model often passes over a sign, which the conversion then puts back.
            spellings.append(_SIGN.sub("", spellings[0]))
            start = number.span[0]
            if currency := _CURRENCY_BEFORE.search(self._text[max(start - 5, 0) : start]):
                spellings.append(currency[0] + spellings[0])
            yield Candidate(number.span, value, tuple(dict.fromkeys(spellings)))

    def _date_candidates(self, question: Question) -> Iterator[Candidate]:
        order = self._locale.date_order or order_described(question.description)
        for date in self._dates(replace(self._locale, date_order=order)):
            if value := next(filter(question.accepts, date.values), None):
                yield Candidate(date.span, value, (self._spelling(date.span),))

    def _measure_candidates(self, question: Question) -> Iterator[Candidate]:
        """`two (2) years` gives `2 years`."""
        units = sample_units(question.description)
        reached = 0
        for number in self._numbers():
            found = _UNIT_AFTER.match(self._text, number.span[1])
            if not found or number.span[0] < reached:
                continue
            size = abs(number.values[0])
            unit = _unit_like(found[1], units, is_one=size == 1)
            if unit and question.accepts(value := f"{size} {unit}"):
                reached = found.end()
                span = number.span[0], reached
                yield Candidate(span, value, tuple(dict.fromkeys([self._spelling(span), value])))

    def _spelling(self, span: Span) -> str:
        abandonment.check()
        return " ".join(self._text[span[0] : span[1]].split())


_UNITS_OF_TIME = ("seconds", "minutes", "hours", "days", "weeks", "months", "years")


def _unit_like(word: str, samples: tuple[str, ...], *, is_one: bool) -> str | None:
    """The word as the description's samples would write it, or None if it is no such unit."""
    units = {sample.casefold().removesuffix("s"): sample for sample in samples}
    times = {unit.removesuffix("s"): unit for unit in _UNITS_OF_TIME}
    stem = word.casefold().removesuffix("s")
    if stem in times and not units.keys().isdisjoint(times):
        return stem if is_one else times[stem]
    return units.get(stem)
