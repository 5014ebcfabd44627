"""Ends JSON that was cut off, in the least that its schema allows, and changes none of it.

Say that an object needs a string "name" and a nullable "total". Then `{"name": "Al` gets the ending
`", "total": null}`, whose fields are "/name", which was cut short, and "/total", which was made up.

The text is parsed against the schema's shapes. Where it runs out, the parser goes on as if each
shape's shortest text came next, and what it had to suppose is the ending.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from goodform import jsontext
from goodform.grammar.lowering.number_spellings import MAX_DIGITS
from goodform.grammar.lowering.shapes import (
    NULL,
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    OtherKeys,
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
_THIS_VALUE = ("",)
"""As an ending's fields, the pointer to the value that the ending finishes."""


@dataclass(frozen=True)
class Ending:
    """Text that finishes a value."""

    text: str = ""
    fields: tuple[str, ...] = ()
    """Pointers to the values that were cut short or filled in."""

    def __add__(self, other: "Ending") -> "Ending":
        return Ending(self.text + other.text, self.fields + other.fields)

    def under(self, step: str | int) -> "Ending":
        """The same ending, as seen from the object or array that holds the value at this step."""
        base = json_pointer.join([step])
        return Ending(self.text, tuple(base + field for field in self.fields))


class _ParsedValue(NamedTuple):
    """Where a value ends in the text, and what finishes it if the text ends first."""

    end: int
    ending: Ending


class _ParsedToken(NamedTuple):
    """Where a JSON token ends in the text, and the rest of it if the text ends first."""

    end: int
    missing: str


class Closer:
    """Finds endings for the answers of one schema."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._least_values = _least_values(shapes)

    def close(self, text: str) -> Ending | None:
        """None if no ending is found. An ending may still break a deferred keyword."""
        try:
            parsed = _CutTextParser(self._shapes, self._least_values, text).value(ROOT, 0)
        except RecursionError:
            return None
        return parsed.ending if parsed and parsed.end == len(text) else None


def _least_values(shapes: Shapes) -> dict[int, Ending]:
    """For each rule, the value to write where the text has none of it: the ending of no text."""
    least: dict[int, Ending] = {}
    parser = _CutTextParser(shapes, least, "")
    # Rules are recursive, so each pass may find a value for a few more.
    changed = True
    while changed:
        changed = False
        for rule in reversed(shapes):
            parsed = parser.value(rule, 0)
            if parsed and (rule not in least or len(parsed.ending.text) < len(least[rule].text)):
                least[rule] = parsed.ending
                changed = True
    return least


class _CutTextParser:
    """Each method parses from a position, and returns None if the text there does not fit."""

    def __init__(self, shapes: Shapes, least_values: dict[int, Ending], text: str) -> None:
        self._shapes = shapes
        self._least_values = least_values
        self._text = text
        self._end = len(text)
        self._reader = Reader()
        self._quoted = functools.cache(quoted)
        self._cached_value = functools.cache(self.value)

    def value(self, rule: int, position: int) -> _ParsedValue | None:
        """The alternative that reads furthest, and of those the one with the shortest ending."""
        shapes = self._shapes[rule]
        if position == self._end and NULL in shapes:
            # Null claims nothing, so it beats even a shorter value.
            shapes = [NULL]
        parses = [self._shape(shape, position) for shape in shapes]
        best = min(
            filter(None, parses),
            key=lambda parsed: (-parsed.end, len(parsed.ending.text)),
            default=None,
        )
        return best if best and len(best.ending.text) <= MAX_ADDED_CHARACTERS else None

    def _inner_value(self, rule: int, position: int) -> _ParsedValue | None:
        if position < self._end:
            return self._cached_value(rule, position)
        if rule in self._least_values:
            return _ParsedValue(position, self._least_values[rule])
        return None

    def _shape(self, shape: Shape, position: int) -> _ParsedValue | None:
        match shape:
            case Exactly():
                return self._scalar(lang.text(shape.text), position)
            case Text():
                return self._scalar(self._quoted(shape.language), position)
            case Number():
                return self._number(shape, position)
        opener = self._token(lang.text("[" if isinstance(shape, Array) else "{"), position)
        if not opener:
            return None
        if isinstance(shape, Array):
            inside = self._array(shape, opener.end)
        else:
            inside = self._object(shape, opener.end)
        if not inside or not opener.missing:
            return inside
        # The whole value is made up, so it is named itself if nothing in it is.
        fields = inside.ending.fields or _THIS_VALUE
        return _ParsedValue(inside.end, Ending(opener.missing + inside.ending.text, fields))

    def _token(self, language: Language, position: int) -> _ParsedToken | None:
        end, rest = self._reader.read(language, self._text, position)
        if end < self._end:
            return _ParsedToken(end, "") if rest.has_empty else None
        if rest.lengths[0] > MAX_ADDED_CHARACTERS:
            return None
        missing = self._reader.shortest(rest)
        return _ParsedToken(end, missing) if isinstance(missing, str) else None

    def _comma(self, members_before: int, position: int) -> _ParsedToken | None:
        return self._token(lang.text(", " if members_before else ""), position)

    def _scalar(self, language: Language, position: int) -> _ParsedValue | None:
        token = self._token(language, position)
        if not token:
            return None
        # Only what follows a number shows that the model had finished it.
        is_cut = bool(token.missing) or (token.end == self._end and self._text[-1].isdigit())
        return _ParsedValue(token.end, Ending(token.missing, _THIS_VALUE if is_cut else ()))

    def _number(self, shape: Number, position: int) -> _ParsedValue | None:
        parsed = self._scalar(shape.language, position)
        if not parsed or not shape.step:
            return parsed
        written = self._text[position : parsed.end]
        endings = [""] if parsed.end < self._end else _endings_of_multiple(shape, written)
        for digits in endings:
            number = written + digits
            if matches(shape.language, number) and int(number) % shape.step == 0:
                return _ParsedValue(parsed.end, Ending(digits, parsed.ending.fields))
        return None

    def _array(self, shape: Array, position: int) -> _ParsedValue | None:
        """From after the opening bracket."""
        ending = Ending()
        unused = list(shape.distinct or ())
        for index in itertools.count():
            may_end = index >= shape.min_items
            if self._text.startswith("]", position):
                return _ParsedValue(position + 1, ending) if may_end else None
            if position == self._end and may_end:
                # The list itself is named too, since it may have had more items.
                return _ParsedValue(position, Ending("", _THIS_VALUE) + ending + Ending("]"))
            rule = shape.prefix[index] if index < len(shape.prefix) else shape.rest
            comma = self._comma(index, position)
            if rule is None or index == shape.max_items or not comma:
                break
            if shape.distinct:
                item = self._scalar(lang.either(*unused), comma.end)
            else:
                item = self._inner_value(rule, comma.end)
            if not item or len(ending.text) > MAX_ADDED_CHARACTERS:
                break
            if shape.distinct:
                unused.remove(self._text[comma.end : item.end] + item.ending.text)
            position = item.end
            ending += Ending(comma.missing) + item.ending.under(index)
        return None

    def _object(self, shape: Object, position: int) -> _ParsedValue | None:
        """From after the opening brace."""
        ending = Ending()
        remaining = list(shape.properties)
        seen: list[str] = []
        while len(ending.text) <= MAX_ADDED_CHARACTERS:
            owed = len([declared for declared in remaining if declared.required])
            may_end = not owed and len(seen) >= shape.min_keys
            if self._text.startswith("}", position):
                return _ParsedValue(position + 1, ending) if may_end else None
            if position == self._end and may_end:
                may_have_more = (remaining or shape.others) and not ending.fields
                brace = Ending("}", _THIS_VALUE if may_have_more else ())
                return _ParsedValue(position, ending + brace)
            options = list(self._next_members(shape, remaining, seen, position))
            if len(seen) + owed < shape.min_keys:
                # Optional keys are needed too, and to skip one might leave too few.
                options = options[:1]
            elif position == self._end:
                options = [(member, parsed) for member, parsed in options if member.required]
            if not options:
                return None
            member, parsed = min(options, key=_required_then_shortest)
            if member in remaining:
                remaining = remaining[remaining.index(member) + 1 :]
            elif not shape.mixed:
                remaining = []
            seen.append(member.name)
            position = parsed.end
            ending += parsed.ending
        return None

    def _next_members(
        self, shape: Object, remaining: list[Property], seen: list[str], position: int
    ) -> Iterator[tuple[Property, _ParsedValue]]:
        """Each member that can come next and fits the text, parsed from its comma on."""
        if len(seen) == shape.max_keys:
            return
        comma = self._comma(len(seen), position)
        if not comma:
            return
        for member, keys in self._next_keys(shape, remaining, seen, comma.end):
            key = self._token(keys, comma.end)
            if not key:
                continue
            colon = self._token(lang.text(": "), key.end)
            if not colon:
                continue
            value = self._inner_value(member.rule, colon.end)
            if not value:
                continue
            name = jsontext.loads(self._text[comma.end : key.end] + key.missing)
            if isinstance(member, OtherKeys):
                member = Property(name, member.rule, required=False)
            before_value = Ending(comma.missing + key.missing + colon.missing)
            yield member, _ParsedValue(value.end, before_value + value.ending.under(name))

    def _next_keys(
        self, shape: Object, remaining: list[Property], seen: list[str], position: int
    ) -> list[tuple[Property | OtherKeys, Language]]:
        """The members whose key may stand here, each with the language of its key in quotes."""
        whole_key = _STRING.match(self._text, position)
        written = jsontext.loads(whole_key[0]) if whole_key else None
        candidates: list[tuple[Property | OtherKeys, Language]] = []
        for declared in remaining:
            if written is None or written == declared.name:
                candidates.append((declared, lang.text(jsontext.dumps(declared.name))))
            if declared.required:
                break
        if shape.mixed or not any(declared.required for declared in remaining):
            # A key that is finished here must not turn into one that the object already has.
            unseen = lang.ANYTHING if whole_key else lang.other_than(lang.either(*seen))
            for kind in shape.others:
                candidates.append((kind, self._quoted(lang.both(kind.keys, unseen))))
        return candidates


def _required_then_shortest(option: tuple[Property, _ParsedValue]) -> tuple[bool, int]:
    member, parsed = option
    return not member.required, len(parsed.ending.text)


def _endings_of_multiple(shape: Number, written: str) -> Iterator[str]:
    """Digits that may make `written` a multiple in range, shortest first. The caller checks them.

    For multiples of 7 from 100 up, "1" gives "" and then "05", which makes 105.
    """
    assert shape.step
    low, high = int(shape.low or 0), int(shape.high or 0)
    if written == "":
        yield str(min(max(0, low), high))
        return
    if written == "-":
        yield str(-min(high, -shape.step))
        return
    yield ""
    digits = written.lstrip("-")
    least_in_range = -high if written.startswith("-") else low
    for added in range(1, MAX_DIGITS):
        least = max(int(digits) * 10**added, least_in_range)
        rounded_up = least + (-least % shape.step)
        yield str(rounded_up).removeprefix(digits)
