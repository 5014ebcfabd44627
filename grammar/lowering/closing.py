"""Ends JSON that was cut off, in the least that its schema allows, and changes none of it."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.grammar.lowering.numbers import MAX_DIGITS
from goodform.grammar.lowering.shapes import (
    NULL,
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    Property,
    Shape,
    Shapes,
    Text,
)
from goodform.regular import language as lang
from goodform.regular.language import Language
from goodform.regular.quoting import quoted
from goodform.regular.search import Reader, matches
from goodform.schema import json_pointer

MAX_ADDED_CHARACTERS = 100_000

_STRING = re.compile(r'"(?:\\.|[^"\\])*+"')


@dataclass(frozen=True)
class Ending:
    text: str = ""
    fields: tuple[str, ...] = ()
    """Pointers to the values that were cut short or filled in."""

    def __add__(self, other: "Ending") -> "Ending":
        return Ending(self.text + other.text, self.fields + other.fields)

    def under(self, step: str | int) -> "Ending":
        base = json_pointer.join([step])
        return Ending(self.text, tuple(base + field for field in self.fields))


_Read = tuple[int, Ending]
"""Where a value ends. If the text ends first, what finishes the value."""


class Closer:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._least: dict[int, Ending] = {}
        # Rules are recursive, so each pass may find a way for a few more.
        changed = True
        nothing = _Reading(shapes, self._least, "")
        while changed:
            changed = False
            for rule in reversed(shapes):
                found = nothing.value(rule, 0)
                known = self._least.get(rule)
                if found and (not known or len(found[1].text) < len(known.text)):
                    self._least[rule], changed = found[1], True

    def close(self, text: str) -> Ending | None:
        try:
            found = _Reading(self._shapes, self._least, text).value(ROOT, 0)
        except RecursionError:
            return None
        return found[1] if found and found[0] == len(text) else None


class _Reading:
    def __init__(self, shapes: Shapes, least: dict[int, Ending], text: str) -> None:
        self._shapes = shapes
        self._least = least
        self._text = text
        self._reader = Reader()
        self._quoted = functools.cache(quoted)
        self._inner = functools.cache(self.value) if text else self._filled

    def value(self, rule: int, position: int) -> _Read | None:
        shapes = self._shapes[rule]
        if position == len(self._text) and NULL in shapes:
            shapes = [NULL]
        found = (read for shape in shapes if (read := self._shape(shape, position)))
        best = min(found, key=lambda read: (-read[0], len(read[1].text)), default=None)
        return best if best and len(best[1].text) <= MAX_ADDED_CHARACTERS else None

    def _member(self, rule: int, position: int) -> _Read | None:
        return (
            self._filled(rule, position)
            if position == len(self._text)
            else self._inner(rule, position)
        )

    def _filled(self, rule: int, position: int) -> _Read | None:
        return (position, self._least[rule]) if rule in self._least else None

    def _shape(self, shape: Shape, position: int) -> _Read | None:
        match shape:
            case Exactly():
                return self._scalar(lang.text(shape.text), position)
            case Text():
                return self._scalar(self._quoted(shape.language), position)
            case Number():
                return self._number(shape, position)
        opener = "[" if isinstance(shape, Array) else "{"
        if not (opened := self._token(lang.text(opener), position)):
            return None
        inside = self._array if isinstance(shape, Array) else self._object
        found = inside(shape, opened[0])  # type: ignore[arg-type]
        if found and opened[1] and not found[1].fields:
            return found[0], Ending(opener + found[1].text, ("",))
        return found and (found[0], Ending(opened[1]) + found[1])

    def _token(self, language: Language, position: int) -> tuple[int, str] | None:
        end, rest = self._reader.read(language, self._text, position)
        if end < len(self._text):
            return (end, "") if rest.has_empty else None
        missing = rest.lengths[0] <= MAX_ADDED_CHARACTERS and self._reader.shortest(rest)
        return (end, missing) if isinstance(missing, str) else None

    def _scalar(self, language: Language, position: int) -> _Read | None:
        if not (found := self._token(language, position)):
            return None
        end, missing = found
        # Only what follows a number shows that the model had finished it.
        cut = missing or (end == len(self._text) and self._text[-1].isdigit())
        return end, Ending(missing, ("",) if cut else ())

    def _number(self, shape: Number, position: int) -> _Read | None:
        found = self._scalar(shape.language, position)
        if not found or not shape.step:
            return found
        written = self._text[position : found[0]]
        options = [""] if found[0] < len(self._text) else _endings_of_multiple(shape, written)
        for digits in options:
            if (
                matches(shape.language, written + digits)
                and int(written + digits) % shape.step == 0
            ):
                return found[0], Ending(digits, found[1].fields)
        return None

    def _array(self, shape: Array, position: int) -> _Read | None:
        ending, unused = Ending(), list(shape.distinct or ())
        for index in itertools.count():
            if position < len(self._text) and self._text[position] == "]":
                return (position + 1, ending) if index >= shape.min_items else None
            if position == len(self._text) and index >= shape.min_items:
                # The list itself is named too, since it may have had more items.
                return position, Ending("", ("",)) + ending + Ending("]")
            rule = shape.prefix[index] if index < len(shape.prefix) else shape.rest
            comma = self._token(lang.text(", " if index else ""), position)
            if rule is None or index == shape.max_items or not comma:
                break
            start = comma[0]
            item = (
                self._scalar(lang.either(*unused), start)
                if shape.distinct
                else self._member(rule, start)
            )
            if not item or len(ending.text) > MAX_ADDED_CHARACTERS:
                break
            if shape.distinct:
                unused.remove(self._text[start : item[0]] + item[1].text)
            position, ending = item[0], ending + Ending(comma[1]) + item[1].under(index)
        return None

    def _object(self, shape: Object, position: int) -> _Read | None:
        ending, left = Ending(), list(shape.properties)
        seen: list[str] = []
        while len(ending.text) <= MAX_ADDED_CHARACTERS:
            owed = sum(item.required for item in left)
            complete = not owed and len(seen) >= shape.min_keys
            if position < len(self._text) and self._text[position] == "}":
                return (position + 1, ending) if complete else None
            if position == len(self._text) and complete:
                may_have_more = (left or shape.others) and not ending.fields
                return position, ending + Ending("}", ("",) if may_have_more else ())
            options = list(self._members(shape, left, seen, position))
            if position == len(self._text) and len(seen) + owed >= shape.min_keys:
                options = [option for option in options if option[0].required]
            elif len(seen) + owed < shape.min_keys:
                options = options[:1]
            if not options:
                return None
            item, (position, more) = min(
                options, key=lambda o: (not o[0].required, len(o[1][1].text))
            )
            left = left[left.index(item) + 1 :] if item in left else left * shape.mixed
            seen.append(item.name)
            ending += more
        return None

    def _members(
        self, shape: Object, left: list[Property], seen: list[str], position: int
    ) -> Iterator[tuple[Property, _Read]]:
        """Each member that can come next and fits the text."""
        if len(seen) == shape.max_keys or not (
            comma := self._token(lang.text(", " * bool(seen)), position)
        ):
            return
        start = comma[0]
        whole = _STRING.match(self._text, start)
        written = jsontext.loads(whole[0]) if whole else None
        candidates: list[tuple[Any, Language]] = []
        for item in left:
            if written in (None, item.name):
                candidates.append((item, lang.text(jsontext.dumps(item.name))))
            if item.required:
                break
        if shape.mixed or not any(item.required for item in left):
            unseen = lang.other_than(lang.either(*() if whole else seen))
            candidates += [(o, self._quoted(lang.both(o.keys, unseen))) for o in shape.others]
        for item, keys in candidates:
            key = self._token(keys, start)
            colon = key and self._token(lang.text(": "), key[0])
            if key and colon and (found := self._member(item.rule, colon[0])):
                name = jsontext.loads(self._text[start : key[0]] + key[1])
                lead = Ending(comma[1] + key[1] + colon[1])
                member = item if isinstance(item, Property) else Property(name, item.rule, False)
                yield member, (found[0], lead + found[1].under(name))


def _endings_of_multiple(shape: Number, written: str) -> Iterator[str]:
    """For each length, the first multiple in range that begins as written."""
    assert shape.step
    low, high = int(shape.low or 0), int(shape.high or 0)
    if written in ("", "-"):
        yield str(min(max(0, low), high) if not written else -min(high, -shape.step))
        return
    nearest = -high if written[0] == "-" else low
    for size in range(MAX_DIGITS):
        least = max(abs(int(written)) * 10**size, nearest)
        yield str(least + -least % shape.step).removeprefix(written.lstrip("-")) if size else ""
