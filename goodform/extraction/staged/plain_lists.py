"""Reads a list of plain values: the model picks items, and all that look like them are added."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from goodform.documents.document import Span
from goodform.extraction.concurrency import run_together
from goodform.extraction.field_kinds import Kind
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.enumerations import enumerated
from goodform.extraction.staged.field_reader import FieldReader
from goodform.extraction.staged.mentions import words_in
from goodform.extraction.staged.passages import Passage
from goodform.extraction.staged.ranking import Option, PassageAnswer, overlap

_MOST_ASKED_ITEMS = 40
_MOST_PASSAGES = 20
# A list is longer than one value, so its passage is too.
_PASSAGE_LENGTH = 2
# In log-odds.
_NEARLY_AS_GOOD = 2.0
_LISTED = 2.0
_ITEMS_SHOWN_BEFORE = 3
_PLACES_THAT_VOTE = 12


@dataclass(frozen=True)
class ListAnswer:
    items: list[list[Option]]
    """The ranked options for each, in the order of the text."""
    is_complete: bool
    """Whether no place that could hold a further item was passed over."""
    probability: float | None = None
    """The model's, that the list ends here."""


def can_read_list(reader: FieldReader) -> bool:
    """Otherwise nothing singles out a passage, and all of the document must be shown."""
    return bool(reader.candidates) and reader.priors.mentions.is_mentioned


async def read_list(reader: FieldReader) -> ListAnswer:
    enumeration = enumerated(reader.lines.text, reader.priors.mentions)
    parts = [_candidates_in(reader, span) for span in enumeration.items]
    if not any(parts):
        return await _read_one_by_one(reader)
    items = await _read_enumerated(reader, [item for part in parts for item in part])
    return ListAnswer(items, is_complete=enumeration.has_clear_end and all(parts))


async def _read_one_by_one(reader: FieldReader) -> ListAnswer:
    """Begins at the best passage, and goes on to every other that has as likely a place."""
    found = _ChosenItems(reader)
    goes_on = await found.read_on_from(_first_passage(reader))
    for _ in range(_MOST_PASSAGES):
        if found.is_full or not (place := found.next_likely_place()):
            break
        line = max(reader.lines.number_at(place.span[0]) - 1, 0)
        passage = reader.passage([place.span, *reader.lines.spans[line:]], _PASSAGE_LENGTH)
        await found.read_on_from(passage)
    in_order = sorted(zip(found.chosen, found.items, strict=True), key=lambda pair: pair[0].span)
    is_complete = not reader.unseen and not found.is_full
    probability = round(1 - goes_on, 4) if found.items else None
    return ListAnswer([ranked for _, ranked in in_order], is_complete, probability)


class _ChosenItems:
    """The items of a list so far, in the order in which they were found."""

    def __init__(self, reader: FieldReader) -> None:
        self.items: list[list[Option]] = []
        self.chosen: list[Candidate] = []
        self._reader = reader
        self._asked = 0

    @property
    def is_full(self) -> bool:
        return self._asked >= _MOST_ASKED_ITEMS

    def next_likely_place(self) -> Candidate | None:
        """The likeliest that the model has not seen, if it looks about as good as the items."""
        priors = self._reader.priors
        place = next((each for each in self._reader.unseen if _is_new(each, self.chosen)), None)
        floor = priors.of(self.chosen[0]) - _NEARLY_AS_GOOD if self.chosen else priors.of_null()
        return place if place and priors.of(place) >= floor else None

    async def read_on_from(self, passage: Passage) -> float:
        """Until the list ends there. Returns the model's probability that it does not."""
        reader, chosen = self._reader, self.chosen
        goes_on = 0.0
        while not self.is_full:
            free = [each for each in reader.candidates if _is_new(each, chosen)]
            shown = [candidate for candidate in free if passage.holds(candidate.span)]
            reader.take_shown(passage)
            earlier = tuple(each.spellings[0] for each in chosen if passage.holds(each.span))
            options = await reader.ask(passage, shown, earlier, allows_runs=not chosen)
            ranked = sorted(options, key=lambda option: -option.score)
            best = ranked[0]
            if not best.candidate or best.score < self._bar(goes_on):
                break
            self._add(ranked, best.candidate, free)
            so_far = (*earlier, best.candidate.spellings[0])
            goes_on = await reader.list_goes_on(best.answer.prompts, so_far)
            last_line = reader.lines.number_at(best.candidate.span[0])
            if last_line == max(passage.numbers) < len(reader.lines) - 1:
                passage = _passage_from(reader, last_line)
        return goes_on

    def _bar(self, goes_on: float) -> float:
        """A small model ends a list too early or too late, so it only moves the bar for an item."""
        return self.items[0][0].score - _NEARLY_AS_GOOD * (1 + goes_on) if self.items else -math.inf

    def _add(self, ranked: list[Option], item: Candidate, free: Sequence[Candidate]) -> None:
        self._asked += 1
        self.items.append(ranked)
        self.chosen.append(item)
        for alike in _look_alikes(self._reader, item, free):
            if _is_new(alike, self.chosen):
                self.items.append([replace(ranked[0], candidate=alike, answer=_unasked(ranked[0]))])
                self.chosen.append(alike)


def _candidates_in(reader: FieldReader, span: Span) -> list[Candidate]:
    """The part itself if the schema accepts it, or else the longest values inside it."""
    if reader.question.kind is Kind.TEXT and (whole := reader.text_at(span)):
        return [whole]
    inside = [each for each in reader.candidates if span[0] <= each.span[0] < span[1]]
    kept: list[Candidate] = []
    for candidate in sorted(inside, key=lambda each: (each.span[0], -each.span[1])):
        if not (kept and overlap(kept[-1].span, candidate.span)):
            kept.append(candidate)
    return kept


async def _read_enumerated(reader: FieldReader, listed: Sequence[Candidate]) -> list[list[Option]]:
    """The document has made the list. The model is asked only how likely each item is."""

    async def ask(index: int) -> list[Option]:
        item, before = listed[index], listed[max(index - _ITEMS_SHOWN_BEFORE, 0) : index]
        passage = reader.passage([each.span for each in (item, *reversed(before))])
        earlier = tuple(each.spellings[0] for each in before if passage.holds(each.span))
        null, option = await reader.ask(passage, [item], earlier, allows_runs=False)
        return [replace(option, score=max(option.score, null.score) + _LISTED), null]

    return await run_together(map(ask, range(len(listed))))


def _unasked(option: Option) -> PassageAnswer:
    return replace(option.answer, unconstrained=None, independent=None)


def _first_passage(reader: FieldReader) -> Passage:
    """Of those that begin at a likely place, the one that holds the most likely places."""
    likely = reader.candidates[:_PLACES_THAT_VOTE]
    first_lines = {max(reader.lines.number_at(each.span[0]) - 1, 0) for each in likely}

    def merit(passage: Passage) -> float:
        priors = (reader.priors.of(each) for each in likely if passage.holds(each.span))
        return sum(math.exp(prior / 3) for prior in priors)

    return max((_passage_from(reader, line) for line in sorted(first_lines)), key=merit)


def _passage_from(reader: FieldReader, first_line: int) -> Passage:
    return reader.passage(reader.lines.spans[first_line:], _PASSAGE_LENGTH)


def _is_new(candidate: Candidate, chosen: Sequence[Candidate]) -> bool:
    """A shorter form of a name, as `Oak` for `Oak Tools`, is no new item. A number may recur."""
    words = words_in(candidate.spellings[0])
    is_name = not regex.search(r"\d", candidate.spellings[0])
    return not any(
        overlap(candidate.span, other.span)
        or (isinstance(candidate.value, str) and candidate.value == other.value)
        or (is_name and words <= words_in(other.spellings[0]))
        for other in chosen
    )


def _look_alikes(
    reader: FieldReader, item: Candidate, candidates: Sequence[Candidate]
) -> Iterator[Candidate]:
    """Anywhere in the document, those with the item's label, or with the shape of its code."""
    label, shape = _label(reader, item), _shape(item)
    is_code = bool(regex.search(r"9.*\W|\W.*9|[Aa]9|@", shape)) and " " not in shape
    for candidate in candidates:
        has_label = bool(label) and _label(reader, candidate) == label
        if has_label or (is_code and _shape(candidate) == shape):
            yield candidate


def _label(reader: FieldReader, candidate: Candidate) -> str:
    """All before it on its line, without digits, if that ends as a label does."""
    start = candidate.span[0]
    lead = reader.lines.text[reader.lines.spans[reader.lines.number_at(start)][0] : start]
    is_label = regex.search(r"\p{L}.*[:|#]\s*$", lead)
    return regex.sub(r"\d+", "", lead) if is_label else ""


def _shape(candidate: Candidate) -> str:
    """`AB-1042` gives `A-9`, and any e-mail address `@`."""
    spelling = candidate.spellings[0]
    if "@" in spelling:
        return regex.sub(r"\S+@\S+", "@", spelling)
    return regex.sub(r"\d+", "9", regex.sub(r"\p{L}+", "A", spelling))
