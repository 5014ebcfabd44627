"""Writes shapes as xgrammar's EBNF, with the separators of `json.dumps`.

xgrammar's own schema converter drops keywords in silence and confuses similar subschemas, so it
is trusted only with single numeric ranges and patterns.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import xgrammar

from goodform import jsontext
from goodform.grammar.schema.shapes import (
    MASKED_FORMATS,
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    Shape,
    Shapes,
    Text,
)

# A cap on digits ends the run of zeros that a small model can fall into.
_COMMON = r"""
hex ::= [0-9a-fA-F]
escape ::= ["\\/bfnrt] | "u" [0-9a-cA-CefEF] hex hex hex | "u" [dD] [0-7] hex hex | pair
pair ::= "u" [dD] [89abAB] hex hex "\\u" [dD] [c-fC-F] hex hex
tail ::= "\"" | [^\0-\x1f"\\] tail | "\\" escape tail
string ::= "\"" tail
integer ::= "0" | "-"? [1-9] [0-9]{0,29}
number ::= "-"? ("0" | [1-9] [0-9]{0,29}) ("." [0-9]{1,30})? ([eE] [+-]? [0-9]{1,2})?
year ::= [1-9] [0-9]{3} | "0" ([1-9] [0-9] [0-9] | "0" [1-9] [0-9] | "00" [1-9])
fourth ::= "0" [48] | [2468] [048] | [13579] [26]
leap_year ::= [0-9] [0-9] fourth | fourth "00"
month ::= "0" [1-9] | "1" [0-2]
early_day ::= month "-" ("0" [1-9] | "1" [0-9] | "2" [0-8])
late_day ::= ("0" [13-9] | "1" [0-2]) "-" ("29" | "30") | ("0" [13578] | "1" [02]) "-31"
date ::= year "-" (early_day | late_day) | leap_year "-02-29"
clock ::= ([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9]
time ::= clock ":" [0-5] [0-9] ("." [0-9]{1,9})? ("Z" | [+-] clock)
date_time ::= date "T" time
uuid ::= hex{8} "-" hex{4} "-" hex{4} "-" hex{4} "-" hex{12}
"""
_QUOTE = r'"\""'
_COMMA = '", "'
_LITERAL_OR_NAME = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|[\w-]+')


def to_ebnf(shapes: Shapes, usable: Callable[[str], bool] = bool) -> tuple[str, set[str]]:
    """Return the grammar, and the keywords that xgrammar turned out unable to take.

    `usable` is asked about the grammar of each pattern and range on its own.
    """
    writer = _Writer(usable)
    for rule, alternatives in shapes.items():
        writer.lines.append(f"r{rule} ::= {' | '.join(map(writer.shape, alternatives))}")
    return "\n".join([f"root ::= r{ROOT}", *writer.lines, _COMMON]), writer.dropped


class _Writer:
    def __init__(self, usable: Callable[[str], bool]) -> None:
        self.lines: list[str] = []
        self.dropped: set[str] = set()
        self._usable = usable
        self._written: dict[Shape, str] = {}
        self._tails: dict[tuple[int, int | None], str] = {}

    def shape(self, shape: Shape) -> str:
        if shape not in self._written:
            self._written[shape] = self._expression(shape)
        return self._written[shape]

    def _expression(self, shape: Shape) -> str:
        match shape:
            case Exactly():
                return _literal(shape.text)
            case Text():
                return self._text(shape)
            case Number():
                return self._number(shape)
            case Array():
                return self._array(shape)
            case Object():
                return self._object(shape)

    def _named(self, body: str) -> str:
        name = f"p{len(self.lines)}"
        self.lines.append(f"{name} ::= {body}")
        return name

    def _text(self, shape: Text) -> str:
        if shape.format in MASKED_FORMATS:
            return f"{_QUOTE} {shape.format.replace('-', '_')} {_QUOTE}"
        if shape.pattern:
            return self._borrowed("string", {"pattern": shape.pattern})
        return f"{_QUOTE} {self._tail(shape.min_length, shape.max_length)}"

    def _tail(self, fewest: int, most: int | None) -> str:
        """One rule a counted character. With `{m,n}`, filling a mask takes 1,000 times longer."""
        if most == 0:
            return _QUOTE
        if (fewest, most) == (0, None):
            return "tail"
        if (fewest, most) not in self._tails:
            rest = self._tail(max(fewest - 1, 0), most and most - 1)
            more = rf'[^\0-\x1f"\\] {rest} | "\\" escape {rest}'
            self._tails[fewest, most] = self._named(more if fewest else f"{_QUOTE} | {more}")
        return self._tails[fewest, most]

    def _number(self, shape: Number) -> str:
        kind = "integer" if shape.integer else "number"
        if not shape.bounds:
            return kind
        options = [self._borrowed(kind, dict(shape.bounds))]
        # xgrammar stops at six decimals. More are safe wherever a whole unit is in range.
        for sign, wholes in () if shape.integer else _whole_units(shape):
            options.append(f'"{sign}" {self._borrowed("integer", wholes)} "." [0-9]{{7,15}}')
        return " | ".join(options)

    def _borrowed(self, kind: str, keywords: dict[str, Any]) -> str:
        try:
            grammar = xgrammar.Grammar.from_json_schema(jsontext.dumps({"type": kind, **keywords}))
        except (RuntimeError, ValueError):
            grammar = None
        if grammar is None or not self._usable(str(grammar)):
            self.dropped.update(keywords)
            return kind
        prefix = f"x{len(self.lines)}_"
        names = {line.partition(" ")[0] for line in str(grammar).splitlines()}
        rules = _LITERAL_OR_NAME.sub(
            lambda found: prefix + found[0] if found[0] in names else found[0], str(grammar)
        )
        self.lines.append(rules)
        return prefix + "root"

    def _array(self, shape: Array) -> str:
        prefix = shape.prefix[: shape.max_items]
        room = None if shape.max_items is None else shape.max_items - len(prefix)
        rest = shape.rest if room != 0 else None
        if not prefix:
            if rest is None:
                return '"[]"'
            prefix, room = (rest,), None if room is None else room - 1
        items = '""'
        if rest is not None:
            fewest = max(shape.min_items - len(prefix), 0)
            items = _repeat(self._named(f"{_COMMA} r{rest}"), fewest, room)
        for index in reversed(range(len(prefix))):
            body = f"{_COMMA if index else ''} r{prefix[index]} {items}"
            items = self._named(body if index < shape.min_items else f'{body} | ""')
        return f'"[" {items} "]"'

    def _object(self, shape: Object) -> str:
        # Built from the last key back: what may follow a member, and what may come first.
        after = first = '""'
        if shape.extra is not None:
            member = self._named(f'string ": " r{shape.extra}')
            after = self._named(f"({_COMMA} {member})*")
            first = self._named(f'{member} {after} | ""')
        for item in reversed(shape.properties):
            key = jsontext.dumps(item.name) + ": "
            leading = f"{_literal(key)} r{item.rule} {after}"
            following = f"{_literal(', ' + key)} r{item.rule} {after}"
            first = self._named(leading if item.required else f"{leading} | {first}")
            after = self._named(following if item.required else f"{following} | {after}")
        return f'"{{" {first} "}}"'


def _whole_units(shape: Number) -> Iterator[tuple[str, dict[str, int]]]:
    """For each sign, the range of whole parts after which any decimals are in bounds."""
    for sign, near, far in (("", "inimum", "aximum"), ("-", "aximum", "inimum")):
        wholes = {"minimum": 0}
        for name, limit in shape.bounds:
            limit = -limit if sign else limit
            if near in name:
                first = math.floor(limit) + 1 if "exclusive" in name else math.ceil(limit)
                wholes["minimum"] = max(first, 0)
            elif far in name:
                wholes["maximum"] = math.floor(limit) - 1
        if wholes["minimum"] <= wholes.get("maximum", math.inf):
            yield sign, wholes


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _repeat(name: str, fewest: int, most: int | None) -> str:
    return '""' if most == 0 else f"{name}{{{fewest},{'' if most is None else most}}}"
