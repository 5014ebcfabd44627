"""Signals for a list: lines that no item took, and items that lack their values."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from goodform.audit.grounding import numerals
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.schema import json_pointer
from goodform.schema.fields import Field

LINES_SKIPPED = Signal("lines_skipped", 2.0, Reason.ITEMS_MISSING)
EMPTY_ITEM = Signal("empty_item", 2.0, Reason.EMPTY_ITEM, Outright.ALWAYS)

_LARGEST_SUMMED = 1e15
_LINE = regex.compile(r"[^\n]+")
_NUMBER_OR_WORD = regex.compile(r"\d[\d.,]*|\p{L}+")


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    lists = [field for field in answer.fields if isinstance(field.value, list) and field.value]
    if not lists:
        return
    for field in _gaps_in_items(answer.fields):
        supports[field.pointer].note(EMPTY_ITEM)
    lines = _LineLayouts(answer)
    for field in lists:
        # A line such as `Total 9.90` is laid out like an item, but is another field's.
        skipped = lines.skipped_by(field.pointer)
        unnamed = [line for line in skipped if not answer.labelled.field_named_by(line)]
        if not all(_states_a_sum(line, field.value) for line in unnamed):
            supports[field.pointer].note(LINES_SKIPPED)


def _states_a_sum(line: str, items: list[Any]) -> bool:
    """Whether the line ends in what one member of several items adds up to."""
    sums: dict[str, float] = defaultdict(float)
    for item in items:
        for pointer, value in json_pointer.walk(item):
            if isinstance(value, int | float) and abs(value) < _LARGEST_SUMMED:
                sums[pointer] += value
    numbers = list(numerals.numbers_in(line))
    if len(items) < 2 or not numbers:
        return False
    return any(numerals.means(round(total, 6), numbers[-1][1]) for total in sums.values())


def _gaps_in_items(fields: Sequence[Field]) -> list[Field]:
    """The required values that items lack, and all those of an object that has no value at all."""
    with_values = {field.item for field in fields if field.value is not None}
    gaps = []
    for field in fields:
        if field.item is None or field.value is not None:
            continue
        # An item that is itself null is one that the schema allows, unless it needs a value.
        is_in_empty_object = field.pointer != field.item and field.item not in with_values
        if field.needs_value or is_in_empty_object:
            gaps.append(field)
    return gaps


class _LineLayouts:
    """The lines of a document that are not empty, with their layouts and who took them."""

    def __init__(self, answer: GroundedAnswer) -> None:
        lines = list(_LINE.finditer(answer.text))
        self._texts = [line[0] for line in lines]
        self._layouts = [_layout(text) for text in self._texts]
        numbers = {line.start(): number for number, line in enumerate(lines)}
        # By the pointer of each list or object, the numbers of the lines that its values are on.
        self._taken: dict[str, set[int]] = defaultdict(set)
        for (start, _), fields in answer.assignment.fields.items():
            number = numbers.get(answer.line_start(start))
            pointer = fields[0].pointer
            while pointer and number is not None:
                pointer = json_pointer.parent(pointer)
                self._taken[pointer].add(number)

    def skipped_by(self, list_pointer: str) -> list[str]:
        """The free lines among or next to a list's that are laid out as one of its lines is."""
        taken = self._taken[list_pointer]
        layouts = {self._layouts[number] for number in taken if "9" in self._layouts[number]}
        if not layouts:
            return []
        near = range(max(min(taken) - 1, 0), min(max(taken) + 2, len(self._texts)))
        taken_by_any = self._taken[""]
        return [
            self._texts[number]
            for number in near
            if self._layouts[number] in layouts and number not in taken_by_any
        ]


def _layout(line: str) -> str:
    """`2 Green tea 4.50` gives `9a9`."""
    kinds = ("9" if word[0].isdigit() else "a" for word in _NUMBER_OR_WORD.findall(line))
    return "".join(kind for kind, _ in itertools.groupby(kinds))
