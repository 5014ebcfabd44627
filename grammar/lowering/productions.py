"""Writes shapes as grammar rules, with the separators of `json.dumps`.

Every terminal is one whole JSON token. llguidance's lexer never backs up, so a terminal that ran
on into the next token would shut out the alternatives that don't.
"""

import functools

from goodform import jsontext
from goodform.grammar.lowering.shapes import (
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    Shape,
    Shapes,
    Text,
)
from goodform.grammar.rules import Distinct, Excerpt, Multiples, Option, Repeated, Rules
from goodform.regular import language as lang
from goodform.regular.language import NOTHING, Language
from goodform.regular.quoting import quoted

COMMA, COLON = lang.text(", "), lang.text(": ")

_MAX_RUN = 32

_Member = tuple[Option, bool]
"""Keys with their values, and whether they are required."""


def add_json(rules: Rules, shapes: Shapes) -> str:
    """Return the name of the rule for the root's values."""
    # Rules that are alike, as most for scalars are, share a name.
    distinct = {tuple(alternatives): rules.add() for alternatives in shapes.values()}
    names = {number: distinct[tuple(alternatives)] for number, alternatives in shapes.items()}
    writer = _ShapeWriter(rules, names)
    for alternatives, name in distinct.items():
        literals = lang.either(*(s.text for s in alternatives if isinstance(s, Exactly)))
        options = [writer.option(s) for s in alternatives if not isinstance(s, Exactly)]
        rules.table[name] = options if literals is NOTHING else [(literals,), *options]
    return names[ROOT]


class _ShapeWriter:
    def __init__(self, rules: Rules, names: dict[int, str]) -> None:
        self._rules = rules
        self._names = names
        self._quoted = functools.cache(quoted)

    def option(self, shape: Shape) -> Option:
        match shape:
            case Text(copied=True):
                return (Excerpt(self._quoted(shape.language)),)
            case Text():
                return (self._quoted(shape.language),)
            case Number(low=int(low), high=int(high), step=int(step)):
                # llguidance's multiples are never negative.
                up = [(Multiples(step, max(low, 0), high),)] * (high >= 0)
                down = [(lang.text("-"), Multiples(step, max(-high, step), -low))] * (low < 0)
                return (self._rules.add(*up, *down),)
            case Number():
                return (shape.language,)
            case Array():
                return lang.text("["), *self._items(shape), lang.text("]")
        assert isinstance(shape, Object)
        return lang.text("{"), *self._members(shape), lang.text("}")

    def _items(self, shape: Array) -> Option:
        most: int | None
        if shape.distinct:
            most = min(shape.max_items or len(shape.distinct), len(shape.distinct))
            some = (Distinct(shape.distinct, shape.min_items, most),)
            return some if shape.min_items else (self._rules.add(some, ()),)
        prefix = [self._names[rule] for rule in shape.prefix[: shape.max_items]]
        items: Option = ()
        if shape.rest is not None:
            most = None if shape.max_items is None else shape.max_items - len(prefix)
            rest = self._names[shape.rest]
            items = self._further_items(rest, len(prefix), shape.min_items - len(prefix), most)
        for index in reversed(range(len(prefix))):
            items = (*_comma(index), prefix[index], *items)
            items = (
                self._rules.add(items) if index < shape.min_items else self._rules.add(items, ()),
            )
        return items

    def _further_items(self, item: str, before: int, fewest: int, most: int | None) -> Option:
        """Further items, after `before` others."""
        if most == 0:
            return ()
        if before:
            return (Repeated(self._rules.add((COMMA, item)), max(fewest, 0), most),)
        some = item, *self._further_items(item, 1, fewest - 1, most and most - 1)
        return some if fewest > 0 else (self._rules.add(some, ()),)

    def _members(self, shape: Object) -> Option:
        kinds = [(self._quoted(o.keys), COLON, self._names[o.rule]) for o in shape.others]
        other = self._rules.add(*kinds) if kinds else None
        members: list[_Member] = [
            ((_key(p.name), COLON, self._names[p.rule]), p.required) for p in shape.properties
        ]
        if shape.min_keys > 1 or shape.max_keys is not None:
            return self._counted_members(shape, members, other)
        if other:
            others = self._further_items(other, 0, 1, None)
            if shape.mixed:
                after = self._further_items(other, 1, 0, None)
                members = [(others, False), *(((*m, *after), required) for m, required in members)]
            else:
                members.append((others, False))
        if not members:
            return ()
        some, required = self._some_in_order(members)
        return some if required or shape.min_keys else (self._rules.add(some, ()),)

    def _some_in_order(self, members: list[_Member]) -> _Member:
        """One or more of these in order, the required ones among them. Halving keeps it shallow."""
        if len(members) == 1:
            return members[0]
        half = len(members) // 2
        (left, needs_left), (right, needs_right) = map(
            self._some_in_order, (members[:half], members[half:])
        )
        options = [(*left, COMMA, *right), *[left] * (not needs_right), *[right] * (not needs_left)]
        # A short run stays inline, since llguidance has room for only 65,000 symbols.
        if len(options) == 1 and len(options[0]) < _MAX_RUN:
            return options[0], True
        return (self._rules.add(*options),), needs_left or needs_right

    def _counted_members(self, shape: Object, members: list[_Member], other: str | None) -> Option:
        """Built from the last key back: what may follow, for each count of keys so far."""
        most = shape.max_keys
        cap = shape.min_keys if most is None else most
        following: dict[int, Option] = {}
        for count in range(min(cap, len(members)) + 1):
            if other:
                room = None if most is None else most - count
                following[count] = self._further_items(other, count, shape.min_keys - count, room)
            elif count >= shape.min_keys:
                following[count] = ()
        for index, (member, required) in reversed(list(enumerate(members))):
            here: dict[int, Option] = {}
            for count in range(min(index, cap) + 1):
                options = []
                then = following.get(min(count + 1, cap) if most is None else count + 1)
                if then is not None:
                    options.append((*_comma(count), *member, *then))
                if not required and count in following:
                    options.append(following[count])
                if options:
                    here[count] = (self._rules.add(*options),)
            following = here
        return following[0]


def _key(name: str) -> Language:
    return lang.text(jsontext.dumps(name))


def _comma(before: int) -> Option:
    return (COMMA,) if before else ()
