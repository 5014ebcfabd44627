"""Narrows a schema's shapes, so that chosen values can only be copied from a text.

Say that the text is "Total 12.50" and everything is to be copied. Then a string must be a run of
the text's chunks, such as "Total", an enum keeps only the values that the text holds, and a number
becomes a list of the numbers that the text states. Null and booleans stay as they are.
"""

from dataclasses import dataclass, replace

import regex

from goodform import jsontext
from goodform.grammar.constraints import Verbatim
from goodform.grammar.lowering.shapes import (
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    Shape,
    Shapes,
    Text,
    without_dead_ends,
)
from goodform.regular.search import matches
from goodform.schema import json_pointer

# A copy begins and ends between words. Scripts without case have no spaces to tell them by.
CHUNK = regex.compile(r"(?:[\p{Lu}\p{Ll}]\p{M}*)+|\d+|.", regex.DOTALL)


@dataclass(frozen=True)
class _Switch:
    """Turns copying on or off for the value at these steps, and for all inside it."""

    steps: tuple[str, ...]
    copied: bool


_Switches = tuple[_Switch, ...]


def chunks(text: str) -> tuple[str, ...]:
    """The words, numbers and other characters that a copy is a run of, as JSON writes them."""
    return tuple(jsontext.dumps(chunk)[1:-1] for chunk in CHUNK.findall(text))


def narrowed(shapes: Shapes, verbatim: Verbatim) -> Shapes:
    """Empty if the text can't supply a value that the schema needs."""
    # Of two pointers to one value the later wins, so an index goes after `*`.
    given = sorted(verbatim.pointers, key=lambda switch: -switch[0].count("*"))
    switches = tuple(_Switch(tuple(json_pointer.steps(pointer)), on) for pointer, on in given)
    narrowing = _Narrowing(shapes, verbatim)
    narrowing.rule(ROOT, switches, copied=False)
    return without_dead_ends(narrowing.shapes)


class _Narrowing:
    """Builds the new shapes. A rule that several fields share is split where they differ."""

    def __init__(self, shapes: Shapes, verbatim: Verbatim) -> None:
        self.shapes: Shapes = {}
        self._original = shapes
        self._verbatim = verbatim
        self._rule_numbers: dict[tuple[int, _Switches, bool], int] = {}

    def rule(self, original: int, switches: _Switches, *, copied: bool) -> int:
        """The new rule's number. The switches' steps start from the rule's value."""
        for switch in switches:
            if not switch.steps:
                copied = switch.copied
        key = original, switches, copied
        if key not in self._rule_numbers:
            number = len(self._rule_numbers)
            self._rule_numbers[key] = number
            alternatives = []
            for shape in self._original[original]:
                alternatives += self._shapes(shape, switches, copied)
            self.shapes[number] = alternatives
        return self._rule_numbers[key]

    def _shapes(self, shape: Shape, switches: _Switches, copied: bool) -> list[Shape]:
        def below(rule: int, *steps: str) -> int:
            """The new rule for a member that any of these steps leads to."""
            inner = tuple(
                _Switch(switch.steps[1:], switch.copied)
                for switch in switches
                if switch.steps and switch.steps[0] in steps
            )
            return self.rule(rule, inner, copied=copied)

        match shape:
            case Object(properties, others):
                properties = tuple(
                    replace(declared, rule=below(declared.rule, declared.name))
                    for declared in properties
                )
                others = tuple(replace(kind, rule=below(kind.rule)) for kind in others)
                return [replace(shape, properties=properties, others=others)]
            case Array(prefix, rest):
                prefix = tuple(below(rule, "*", str(index)) for index, rule in enumerate(prefix))
                rest = None if rest is None else below(rest, "*")
                return self._with_distinct_narrowed(replace(shape, prefix=prefix, rest=rest))
        return self._copies(shape) if copied else [shape]

    def _with_distinct_narrowed(self, shape: Array) -> list[Shape]:
        """Keep only those of its distinct items that the narrowed rule for items still has."""
        if not shape.distinct or shape.rest is None:
            return [shape]
        items = self.shapes[shape.rest]
        left = tuple(text for text in shape.distinct if Exactly(text) in items)
        if len(left) < shape.min_items:
            return []
        return [replace(shape, distinct=left or None)]

    def _copies(self, scalar: Shape) -> list[Shape]:
        """What the text can supply of a scalar shape."""
        match scalar:
            case Text(language, format="date") if self._verbatim.dates is not None:
                dates = (date for date in self._verbatim.dates if matches(language, date))
                return [Exactly(jsontext.dumps(date)) for date in dates]
            case Text():
                return [replace(scalar, copied=True)]
            case Number(language, step=step):
                fitting = (number for number in self._verbatim.numbers if matches(language, number))
                return [
                    Exactly(number) for number in fitting if not step or int(number) % step == 0
                ]
            case Exactly(text) if text.startswith('"'):
                return [scalar] if jsontext.loads(text) in self._verbatim.text else []
            case Exactly(text) if text[-1].isdigit():
                return [scalar] if text in self._verbatim.numbers else []
        return [scalar]
