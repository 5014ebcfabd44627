"""What a document's text says for and against each value that was read from it."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex
from rapidfuzz import fuzz

from goodform.audit.grounding import ambiguity, dates, digits, field_labels, numerals, search
from goodform.audit.grounding.span_assignment import SpanAssignment, Vacancies
from goodform.audit.grounding.text_index import TextIndex
from goodform.contracts.locales import Conventions, of_locale
from goodform.contracts.options import Example
from goodform.documents.document import Span
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import Field, list_fields

_MOST_PLACES = 60
_MOST_CHOICES = 100
_MOST_LABELS = 400
_NEARLY = 80
_DENIAL = regex.compile(r"(?i)\b(?:no|not|non|never|without|isn.t|doesn.t|don.t|false)\b")
_CLAUSE = regex.compile(r"[^.,;\n]+")
_PERCENT = regex.compile(" *%")


@dataclass
class Support:
    span: Span | None = None
    signals: dict[str, float] = field(default_factory=dict)
    """Each from 0 to 1. Those at 0 are left out."""

    def note(self, **signals: float) -> None:
        self.signals |= {name: float(value) for name, value in signals.items() if value > 0}


class ExampleStats:
    """What the examples show of each field, by its pattern."""

    def __init__(
        self, schema: SchemaDocument, examples: Sequence[Example], months: dates.Months
    ) -> None:
        self.values: dict[str, list[Any]] = defaultdict(list)
        self.labels: dict[str, list[str]] = defaultdict(list)
        self._found: dict[str, list[bool]] = defaultdict(list)
        self._nulls: set[str] = set()
        for example in examples:
            for own in list_fields(schema, example.data):
                if own.value is None:
                    self._nulls.add(own.pattern)
                elif search.can_be_found(own.value):
                    spans = list(search.find_all(own.value, example.text, months))
                    self.values[own.pattern].append(own.value)
                    self._found[own.pattern].append(bool(spans))
                    if len(spans) == 1 and not isinstance(own.value, str):
                        self.labels[own.pattern].append(
                            field_labels.label_before(example.text, spans[0])
                        )

    def is_always_stated(self, own: Field) -> bool:
        return len(self.values.get(own.pattern, ())) > 1 and own.pattern not in self._nulls

    def is_quoted(self, own: Field) -> bool | None:
        """Whether documents spell its value out. A sentiment, say, is a judgement instead."""
        found = self._found.get(own.pattern)
        return any(found) if found else None


class Reader:
    """Holds what is the same for every document of a contract."""

    def __init__(
        self,
        schema: SchemaDocument,
        examples: Sequence[Example],
        locale: str | None,
        shown: Sequence[Example] = (),
    ) -> None:
        """`shown` are examples that were made up for the prompt, and so tell nothing of habits."""
        self.locale = of_locale(locale) if locale else Conventions()
        self.habits = ExampleStats(schema, examples, self.locale.months)
        self.in_prompt = ExampleStats(schema, shown, self.locale.months) if shown else self.habits
        self.cues_for = functools.lru_cache(64)(self._cues_for)

    def supports(
        self, text: str, fields: Sequence[Field], placed: Mapping[str, Span | None] | None = None
    ) -> dict[str, Support]:
        """`placed` has spans that are already known to be the right ones."""
        return _Reading(self, text, fields, placed or {}).supports

    def _cues_for(
        self, labels: tuple[tuple[str, str, str], ...]
    ) -> dict[str, field_labels.FieldLabels]:
        names = {pattern: name for pattern, name, _ in labels}
        descriptions = {pattern: description for pattern, _, description in labels}
        return field_labels.distinctive(names, descriptions, self.habits.labels)


class _Reading:
    def __init__(
        self, reader: Reader, text: str, fields: Sequence[Field], placed: Mapping[str, Span | None]
    ) -> None:
        self._reader, self._text, self._fields = reader, text, fields
        labels = dict.fromkeys((own.pattern, own.name, own.description) for own in fields)
        self._cues = reader.cues_for(tuple(labels)[:_MOST_LABELS])
        self._cues = defaultdict(lambda: field_labels.FieldLabels({}), self._cues)
        self._labelled = [(p, c) for p, c in self._cues.items() if "/*" not in p]
        self._claims, self._sieve = SpanAssignment(), TextIndex(text)
        self._owner = functools.cache(self._owner_of)
        self._find = functools.cache(self._places)
        self._open_places = functools.cache(self._open_places_of)
        self._is_denied = functools.cache(self._is_denied_in_text)
        self._is_nearly_there = functools.cache(self._has_near_miss)
        self._repeats = Counter(f.value for f in fields if search.can_be_found(f.value))
        self.supports = {own.pointer: Support() for own in fields}
        self._place(placed)
        for own in fields:
            support = self.supports[own.pointer]
            if own.value is None:
                self._weigh_null(own, support)
            elif isinstance(own.value, bool):
                self._weigh_boolean(own, support)
            elif isinstance(own.value, list):
                self._weigh_list(own, support)
            elif search.can_be_found(own.value):
                self._weigh_value(own, support)

    def _places(self, value: str | float) -> list[Span]:
        found = search.find_all(value, self._text, self._reader.locale.months, self._sieve)
        # A long list may hold one value, such as a quantity of 1, on every line.
        return list(itertools.islice(found, max(_MOST_PLACES, 2 * self._repeats[value])))

    def _place(self, placed: Mapping[str, Span | None]) -> None:
        """Gives each value its best place: a free one, by its label, and in the list's order."""
        findable = [own for own in self._fields if search.can_be_found(own.value)]
        loose = sorted((f for f in findable if f.item is None), key=lambda f: -len(str(f.value)))
        cursors: dict[str, int] = defaultdict(int)
        vacancies = functools.cache(lambda value: Vacancies(self._find(value), self._claims.fields))
        for own in (*loose, *(f for f in findable if f.item is not None)):
            known = placed.get(own.pointer)
            if not (spans := [known] if known else self._find(own.value)):
                continue
            if own.item is None:
                span = max(spans, key=functools.partial(self._fitness, own))
            else:
                line = self._text.rfind("\n", 0, cursors[own.item.rpartition("/")[0]]) + 1
                span = known or vacancies(own.value).best(line)
                if isinstance(own.value, str) or own.item == own.pointer:
                    cursors[own.item.rpartition("/")[0]] = span[0]
            self._claims.add(span, own)
            self.supports[own.pointer].span = span

    def _fitness(self, own: Field, span: Span) -> tuple[bool, bool, float]:
        label = field_labels.label_before(self._text, span)
        is_own = not isinstance(own.value, str) and self._owner(label) == own.pattern
        return is_own, not any(self._claims.around(span)), self._cues[own.pattern].cover(label)

    def _owner_of(self, label: str) -> str | None:
        cover, pattern = max(((c.cover(label), p) for p, c in self._labelled), default=(0, None))
        return pattern if cover >= 1.5 else None

    @functools.cached_property
    def _amounts(self) -> dict[str | None, list[tuple[Span, set[Any]]]]:
        """The document's numbers, by the field that their label names."""
        amounts, years = defaultdict(list), {end for _, end in self._dates}
        plain = digits.document_in_ascii(self._text)
        for span, meanings in numerals.amounts_in(self._text)[: 10 * _MOST_LABELS]:
            if span[1] not in years and not _PERCENT.match(plain, span[1]):
                amounts[self._owner(field_labels.label_before(self._text, span))].append(
                    (span, meanings)
                )
        return amounts

    @functools.cached_property
    def _has_spare_amount(self) -> bool:
        """Whether one that no field took ends a line among, or just after, those with labels."""
        known = [span for owner, own in self._amounts.items() if owner for span, _ in own]
        if not known:
            return False
        after = regex.match(r"[^\n]*\n?[^\n]*", self._text, pos=max(known)[1])
        first, last = min(known)[0], after.end() if after else 0
        return any(
            first < span[0] < last
            and self._text[span[1] : span[1] + 1] in ("", "\n")
            and any(meanings)
            and span not in self._claims.fields
            for span, meanings in self._amounts.get(None, ())
        )

    @functools.cached_property
    def _dates(self) -> list[Span]:
        found = dates.dates_in(self._text, self._reader.locale.months)
        return list(itertools.islice(found, _MOST_PLACES))

    @functools.cached_property
    def _spare_date(self) -> Span | None:
        return next(filter(self._claims.is_free, self._dates), None)

    @functools.cached_property
    def _has_free_number(self) -> bool:
        return any(self._claims.is_free(span) for own in self._amounts.values() for span, _ in own)

    @functools.cached_property
    def _conventions(self) -> Conventions:
        return ambiguity.conventions_in(self._text)

    def _named_choice(self, own: Field) -> Span | None:
        """Where the document names another of its choices, and no other field accounts for it."""
        # A number, or a code of a letter or two, turns up in most documents by chance.
        words = (c for c in own.choices if isinstance(c, str) and len(c) > 2 and c != own.value)
        places = map(self._open_places, itertools.islice(words, _MOST_CHOICES))
        return next(filter(None, (p.get(None) or p.get(own.pointer) for p in places)), None)

    def _open_places_of(self, word: str) -> dict[str | None, Span]:
        """By pointer, the first that only this field takes in. By None, the first free one."""
        places: dict[str | None, Span] = {}
        for span in self._find(word):
            holders = [f.pointer for f in itertools.islice(self._claims.around(span), 2)]
            if len(holders) < 2:
                places.setdefault(holders[0] if holders else None, span)
        return places

    def _mention(self, own: Field) -> float:
        return self._cues[own.pattern].strength(self._text) if own.item is None else 0

    def _weigh_null(self, own: Field, support: Support) -> None:
        support.note(null=1, null_unusual=self._reader.habits.is_always_stated(own))
        if span := self._named_choice(own):
            support.span = span
            support.note(null_choice_named=1)
        elif own.is_numeric and (amounts := self._amounts.get(own.pattern)):
            support.span = amounts[-1][0]
            support.note(null_labelled_number=1)
        elif own.is_date and own.item is None and self._spare_date:
            support.span = self._spare_date
            support.note(null_spare_date=1)
        else:
            is_spare = own.is_numeric and own.item is None and self._has_spare_amount
            support.note(null_mentioned=self._mention(own), null_spare_number=is_spare)

    def _weigh_boolean(self, own: Field, support: Support) -> None:
        denied = self._is_denied(own.pattern)
        support.note(boolean=1, unmentioned=denied is None, polarity_differs=denied == own.value)

    def _is_denied_in_text(self, pattern: str) -> bool | None:
        """None where no clause speaks of the field."""
        words = self._cues[pattern]
        clauses = [c for c in _CLAUSE.findall(self._text)[:_MOST_LABELS] if words.strength(c)]
        return bool(_DENIAL.search(max(clauses, key=words.cover))) if clauses else None

    @functools.cached_property
    def _lines(self) -> list[tuple[int, str, str]]:
        """The start, layout and text of each that is not empty."""
        return [(m.start(), _layout(m[0]), m[0]) for m in regex.finditer(r"[^\n]+", self._text)]

    @functools.cached_property
    def _line_numbers(self) -> dict[int, int]:
        return {start: number for number, (start, _, _) in enumerate(self._lines)}

    @functools.cached_property
    def _claimed_lines(self) -> dict[str, set[int]]:
        """By the pointer of each list or object, the starts of the lines that its values are on."""
        lines = defaultdict(set)
        for (start, _), fields in self._claims.fields.items():
            at, line = fields[0].pointer, self._text.rfind("\n", 0, start) + 1
            while at:
                lines[at := at.rpartition("/")[0]].add(line)
        return lines

    def _weigh_list(self, own: Field, support: Support) -> None:
        """Looks for lines that are laid out as the items' are, and that no item took."""
        if not own.value:
            return support.note(null=1, null_mentioned=self._mention(own))
        lines, claimed = self._lines, self._claimed_lines[""]
        starts = self._claimed_lines[own.pointer]
        taken = [self._line_numbers[start] for start in starts if start in self._line_numbers]
        layouts = {layout for number in taken if "9" in (layout := lines[number][1])}
        near = lines[max(min(taken) - 1, 0) : max(taken) + 2] if layouts else []
        alike = (line for start, layout, line in near if layout in layouts and start not in claimed)
        return support.note(lines_skipped=not all(map(self._owner, alike)))

    def _weigh_value(self, own: Field, support: Support) -> None:
        reader, span, is_choice = self._reader, support.span, own.value in own.choices
        is_judgement = reader.habits.is_quoted(own) is False
        if is_choice and not is_judgement:
            support.note(other_choice=self._named_choice(own) is not None)
        if not span:
            return support.note(judgement=1) if is_judgement else self._weigh_unfound(own, support)
        # The items of a list may well repeat what heads it, as one line's amount does the total.
        support.note(shared_span=self._claims.count_around(span, own.item) > 1)
        spelling = self._text[span[0] : span[1]]
        if isinstance(own.value, str) and not is_choice:
            inner = self._claims.inside(span)
            takes_in = any(f is not own and isinstance(f.value, str) for f in inner)
            # The longer a passage, the less sure are its two ends.
            support.note(holds_span=takes_in, long_text=min((len(spelling.split()) - 1) / 10, 1))
        conventions = reader.locale, self._conventions
        if isinstance(own.value, str):
            verdict = ambiguity.of_date(own.value, spelling, *conventions)
        else:
            verdict = ambiguity.of_number(own.value, spelling, *conventions, is_whole=own.is_whole)
        if verdict:
            support.note(**{verdict: 1})
        if not isinstance(own.value, str) and own.item is None:
            owner = self._owner(field_labels.label_before(self._text, span))
            labelled = self._amounts.get(own.pattern, ())
            differs = any(not numerals.means(own.value, meanings) for _, meanings in labelled)
            if owner == own.pattern:
                support.note(own_label=1, several_labelled=differs)
            elif owner and not self._is_text_elsewhere(owner, span):
                support.note(other_label=1, label_elsewhere=differs)
            else:
                # In prose few numbers have a label, and the only one left needs none.
                support.note(no_label=self._has_free_number, label_elsewhere=differs)
        return None

    def _is_text_elsewhere(self, pattern: str, span: Span) -> bool:
        """As with `Invoice` in `Invoice A-1 comes to 9.50`, a label that has had its value."""
        others = (f for own, fields in self._claims.fields.items() if own != span for f in fields)
        return any(f.pattern == pattern and isinstance(f.value, str) for f in others)

    def _weigh_unfound(self, own: Field, support: Support) -> None:
        is_copy = own.value in self._reader.in_prompt.values.get(own.pattern, ())
        if own.value in own.choices:
            nearly = self._is_nearly_there(str(own.value))
            support.note(choice_not_in_text=1, unmentioned=not (nearly or self._mention(own)))
        else:
            nearly = isinstance(own.value, str) and self._is_nearly_there(own.value)
            support.note(not_in_text=1, from_example=is_copy and not nearly)
        support.note(nearly_in_text=nearly)

    def _has_near_miss(self, value: str) -> bool:
        if len(value) <= 3:
            return False
        # The cutoff spares most of the work. It is lower so that rounding decides nothing.
        ratio = fuzz.partial_ratio(value.casefold(), self._folded, score_cutoff=_NEARLY - 1)
        return ratio >= _NEARLY

    @functools.cached_property
    def _folded(self) -> str:
        return self._text.casefold()


def _layout(line: str) -> str:
    """`2 Green tea 4.50` gives `9a9`."""
    kinds = ("9" if word[0].isdigit() else "a" for word in regex.findall(r"\d[\d.,]*|\p{L}+", line))
    return "".join(kind for kind, _ in itertools.groupby(kinds))
