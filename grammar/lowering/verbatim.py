"""Narrows a schema's shapes, so that chosen values can only be copied from a text."""

from dataclasses import replace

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
_CHUNK = regex.compile(r"(?:[\p{Lu}\p{Ll}]\p{M}*)+|\d+|.", regex.DOTALL)

_Places = tuple[tuple[tuple[str, ...], bool], ...]


def chunks(text: str) -> tuple[str, ...]:
    """The least pieces of a copy, as JSON writes them."""
    return tuple(jsontext.dumps(chunk)[1:-1] for chunk in _CHUNK.findall(text))


def narrowed(shapes: Shapes, verbatim: Verbatim) -> Shapes:
    """Empty if the text can't supply a value that the schema needs."""
    # Of two that name one place, the later wins: an index goes after `*`.
    given = sorted(verbatim.places, key=lambda place: -place[0].count("*"))
    places = tuple((tuple(json_pointer.steps(at)), on) for at, on in given)
    narrowing = _Narrowing(shapes, verbatim)
    narrowing.rule(ROOT, places, copied=False)
    return without_dead_ends(narrowing.shapes)


class _Narrowing:
    """A rule that several places share gets a copy for each way in which they differ."""

    def __init__(self, shapes: Shapes, verbatim: Verbatim) -> None:
        self.shapes: Shapes = {}
        self._original = shapes
        self._verbatim = verbatim
        self._numbers: dict[tuple[int, _Places, bool], int] = {}

    def rule(self, rule: int, places: _Places, *, copied: bool) -> int:
        copied = next((on for steps, on in reversed(places) if not steps), copied)
        if (key := (rule, places, copied)) not in self._numbers:
            self._numbers[key] = number = len(self._numbers)
            options = self._original[rule]
            self.shapes[number] = [s for o in options for s in self._shapes(o, places, copied)]
        return self._numbers[key]

    def _shapes(self, shape: Shape, places: _Places, copied: bool) -> list[Shape]:
        def below(rule: int, *names: str) -> int:
            rest = tuple((steps[1:], on) for steps, on in places if steps and steps[0] in names)
            return self.rule(rule, rest, copied=copied)

        match shape:
            case Object(properties, others):
                own = tuple(replace(p, rule=below(p.rule, p.name)) for p in properties)
                rest = tuple(replace(kind, rule=below(kind.rule)) for kind in others)
                return [replace(shape, properties=own, others=rest)]
            case Array(prefix, item):
                first = tuple(below(rule, "*", str(n)) for n, rule in enumerate(prefix))
                item = None if item is None else below(item, "*")
                if shape.distinct and item is not None:
                    left = tuple(t for t in shape.distinct if Exactly(t) in self.shapes[item])
                    if len(left) < shape.min_items:
                        return []
                    shape = replace(shape, distinct=left or None)
                return [replace(shape, prefix=first, rest=item)]
            case Text() if copied:
                return [replace(shape, copied=True)]
            case Number(language, step=step) if copied:
                fitting = (n for n in self._verbatim.numbers if matches(language, n))
                return [Exactly(n) for n in fitting if not (step and int(n) % step)]
            case Exactly(text) if copied and isinstance(value := jsontext.loads(text), str):
                return [shape] * (value in self._verbatim.text)
            case Exactly(text) if copied and text[-1].isdigit():
                return [shape] * (text in self._verbatim.numbers)
        return [shape]
