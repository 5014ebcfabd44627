"""Writes shapes as grammar rules, with the separators of `json.dumps`.

For example, an Object with a required "a" and an optional "b" becomes `"{" members "}"`, where
`members` is either `"a": A, "b": B` or `"a": A`, and A and B are the rules for the two values.

Every terminal is one whole JSON token. llguidance's lexer never backs up, so a terminal that ran
on into the next token would shut out the alternatives that don't.
"""

import functools
from typing import NamedTuple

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

_MAX_INLINE_SYMBOLS = 32


class _Members(NamedTuple):
    """The symbols for one or more keys with their values, and whether an object must have them."""

    symbols: Option
    required: bool


def add_json(rules: Rules, shapes: Shapes) -> str:
    """Return the name of the rule for the root's values."""
    # Rules that are alike, as most for scalars are, share a name.
    distinct = {tuple(alternatives): rules.add() for alternatives in shapes.values()}
    names = {number: distinct[tuple(alternatives)] for number, alternatives in shapes.items()}
    writer = _ShapeWriter(rules, names)
    for alternatives, name in distinct.items():
        texts = [shape.text for shape in alternatives if isinstance(shape, Exactly)]
        literals = lang.either(*texts)
        options = [writer.option(shape) for shape in alternatives if not isinstance(shape, Exactly)]
        rules.table[name] = options if literals is NOTHING else [(literals,), *options]
    return names[ROOT]


class _ShapeWriter:
    """Gives the symbols for a shape, and adds the rules that they need."""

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
                return self._multiples(step, low, high)
            case Number():
                return (shape.language,)
            case Array():
                return lang.text("["), *self._items(shape), lang.text("]")
        assert isinstance(shape, Object)
        return lang.text("{"), *self._members(shape), lang.text("}")

    def _one_of(self, *options: Option) -> Option:
        return (self._rules.add(*options),)

    def _optional(self, symbols: Option) -> Option:
        return self._one_of(symbols, ())

    def _multiples(self, step: int, low: int, high: int) -> Option:
        """llguidance's multiples are never negative, so the minus is written apart."""
        options: list[Option] = []
        if high >= 0:
            options.append((Multiples(step, max(low, 0), high),))
        if low < 0:
            options.append((lang.text("-"), Multiples(step, max(-high, step), -low)))
        return self._one_of(*options)

    def _items(self, shape: Array) -> Option:
        """Built from the last item back, since an item can come only after all those before it."""
        if shape.distinct:
            most = min(shape.max_items or len(shape.distinct), len(shape.distinct))
            some = (Distinct(shape.distinct, shape.min_items, most),)
            return some if shape.min_items else self._optional(some)
        prefix = [self._names[rule] for rule in shape.prefix[: shape.max_items]]
        items: Option = ()
        if shape.rest is not None:
            items = self._list_of(
                self._names[shape.rest], len(prefix), shape.min_items, shape.max_items
            )
        for index in reversed(range(len(prefix))):
            items = (*_comma(index), prefix[index], *items)
            items = self._one_of(items) if index < shape.min_items else self._optional(items)
        return items

    def _list_of(self, item: str, before: int, fewest: int, most: int | None) -> Option:
        """Items with their commas, after `before` others. `fewest` and `most` count those too."""
        if most == before:
            return ()
        if before:
            room = None if most is None else most - before
            return (Repeated(self._rules.add((COMMA, item)), max(fewest - before, 0), room),)
        some = item, *self._list_of(item, 1, fewest, most)
        return some if fewest > 0 else self._optional(some)

    def _members(self, shape: Object) -> Option:
        kinds = [(self._quoted(kind.keys), COLON, self._names[kind.rule]) for kind in shape.others]
        undeclared = self._rules.add(*kinds) if kinds else None
        members = [
            _Members((_key(declared.name), COLON, self._names[declared.rule]), declared.required)
            for declared in shape.properties
        ]
        if shape.min_keys > 1 or shape.max_keys is not None:
            return self._counted_members(shape, members, undeclared)
        if undeclared:
            members = self._with_undeclared(members, undeclared, mixed=shape.mixed)
        if not members:
            return ()
        some = self._some_in_order(members)
        return some.symbols if some.required or shape.min_keys else self._optional(some.symbols)

    def _with_undeclared(
        self, members: list[_Members], undeclared: str, *, mixed: bool
    ) -> list[_Members]:
        """Undeclared keys come last. If `mixed`, they come first and after each declared key."""
        run = _Members(self._list_of(undeclared, before=0, fewest=1, most=None), required=False)
        if not mixed:
            return [*members, run]
        trailing = self._list_of(undeclared, before=1, fewest=0, most=None)
        followed = [_Members(member.symbols + trailing, member.required) for member in members]
        return [run, *followed]

    def _some_in_order(self, members: list[_Members]) -> _Members:
        """One or more of these in order, the required ones among them. Halving keeps it shallow."""
        if len(members) == 1:
            return members[0]
        half = len(members) // 2
        left = self._some_in_order(members[:half])
        right = self._some_in_order(members[half:])
        both = (*left.symbols, COMMA, *right.symbols)
        # A short run stays inline, since llguidance has room for only 65,000 symbols.
        if left.required and right.required and len(both) < _MAX_INLINE_SYMBOLS:
            return _Members(both, required=True)
        options = [both]
        if not right.required:
            options.append(left.symbols)
        if not left.required:
            options.append(right.symbols)
        return _Members(self._one_of(*options), left.required or right.required)

    def _counted_members(
        self, shape: Object, members: list[_Members], undeclared: str | None
    ) -> Option:
        """For an object whose keys must be counted. It is built from the last key back.

        `following[count]` is what may follow the current key once `count` keys are written. A count
        that can't lead to a valid object is missing.
        """
        most = shape.max_keys
        # With no maximum, all counts from the minimum up are alike.
        cap = shape.min_keys if most is None else most
        following: dict[int, Option] = {}
        for count in range(min(cap, len(members)) + 1):
            if undeclared:
                following[count] = self._list_of(undeclared, count, shape.min_keys, most)
            elif count >= shape.min_keys:
                following[count] = ()
        for index, member in reversed(list(enumerate(members))):
            from_here: dict[int, Option] = {}
            for count in range(min(index, cap) + 1):
                next_count = min(count + 1, cap) if most is None else count + 1
                options = []
                if next_count in following:
                    options.append((*_comma(count), *member.symbols, *following[next_count]))
                if not member.required and count in following:
                    options.append(following[count])
                if options:
                    from_here[count] = self._one_of(*options)
            following = from_here
        return following[0]


def _key(name: str) -> Language:
    return lang.text(jsontext.dumps(name))


def _comma(before: int) -> Option:
    return (COMMA,) if before else ()
