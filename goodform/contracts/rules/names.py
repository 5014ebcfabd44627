"""Checks the names in a rule against the schema, and finds the fields that the rule reads."""

import difflib
import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lark import Token, Tree

from goodform.contracts.rules.evaluator import literal
from goodform.contracts.rules.functions import FUNCTIONS, LENIENT_FUNCTIONS, MACROS, ROOT, pattern
from goodform.errors import ContractError, one_line
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches, declared_for
from goodform.schema.document import SchemaDocument

_CALLABLE = FUNCTIONS | LENIENT_FUNCTIONS


def fields_read(tree: Tree[Any], schema: SchemaDocument) -> tuple[str, ...]:
    """As pointers, with `*` for any index. Raises ContractError for a name that is unknown."""
    reader = _Reader(schema)
    reader.use(tree, {ROOT: [_root(schema)]})
    return tuple(reader.read)


def refuse_undeclared(pointer: str, schema: SchemaDocument) -> None:
    if pointer and not pointer.startswith("/"):
        raise ContractError(f"'{pointer}' in `fields` is not a JSON Pointer, such as /{pointer}")
    place = _root(schema)
    for step in json_pointer.steps(pointer):
        indexed = (step == "*" or step.isdecimal()) and place.may_be("array")
        place = place.item(step) if indexed else place.member(step)


@dataclass(frozen=True)
class _Place:
    """A field that a value may be."""

    schema: SchemaDocument
    pointer: str
    options: list[Conjunction]
    gathered: int = 0
    """How many lists of the rule's own making, as by `map`, are around it."""

    def may_be(self, kind: str) -> list[Conjunction]:
        return [option for option in self.options if kind in option.types()]

    def wrapped(self, by: int) -> "_Place":
        return _Place(self.schema, self.pointer, self.options, self.gathered + by)

    def item(self, step: str = "*") -> "_Place":
        if self.gathered:
            return self.wrapped(-1)
        schemas = [
            option.item_schemas(index)
            for option in self.may_be("array")
            for index in (range(option.prefix_length() + 1) if step == "*" else [int(step)])
        ]
        return self._below(step, schemas)

    def member(self, name: str) -> "_Place":
        objects = [] if self.gathered else self.may_be("object")
        if found := [o.property_schemas(name) for o in objects if self._has(o, name)]:
            return self._below(name, found)
        advice = _closest(name, (n for option in objects for n in option.property_names()))
        if not objects and (self.gathered or self.may_be("array")):
            advice = f"; that is a list, so write as in {self._as_name()}.all(x, x.{name} > 0)"
        elif advice and not all(n.isidentifier() for o in objects for n in o.property_names()):
            advice += f' Reach a name that is not an identifier as {ROOT}["unit price"]'
        place = f" in {self.pointer}" if self.pointer else ""
        raise ContractError(f"the schema has no field '{name}'{place}{advice}")

    def _as_name(self) -> str:
        return ".".join(json_pointer.steps(self.pointer)) or ROOT

    def _has(self, option: Conjunction, name: str) -> bool:
        declared = [*option.property_names(), *option.conditional_names(self.schema)]
        if name in declared or any(declared_for(part, name) for part in option.parts):
            return True
        others = option.values("additionalProperties")
        return False not in others and (not declared or any(isinstance(x, dict) for x in others))

    def _below(self, step: str, schemas: list[list[Any]]) -> "_Place":
        options = [branch for parts in schemas for branch in branches(self.schema, parts)]
        return _Place(self.schema, json_pointer.join([step], self.pointer), options)


_Scope = dict[str, list[_Place]]


def _root(schema: SchemaDocument) -> _Place:
    return _Place(schema, "", branches(schema, [schema.root]))


class _Reader:
    def __init__(self, schema: SchemaDocument) -> None:
        self._root = _root(schema)
        self.read: dict[str, None] = {}

    def use(self, tree: Tree[Any], scope: _Scope) -> None:
        self._note(self._places(tree, scope))

    def _note(self, places: list[_Place]) -> None:
        self.read.update((place.pointer, None) for place in places)

    def _places(self, tree: Tree[Any], scope: _Scope) -> list[_Place]:
        """The fields that this part of the rule may stand for. None if it is worked out."""
        parts: list[Any] = tree.children
        match tree.data:
            case "primary" | "paren_expr":
                return self._places(parts[0], scope)
            case "ident":
                name = str(parts[0])
                return scope[name] if name in scope else [self._root.member(name)]
            case "member_dot":
                return [place.member(str(parts[1])) for place in self._places(parts[0], scope)]
            case "member_index":
                return self._index(parts[0], parts[1], scope)
            case "member_dot_arg" if parts[1] in MACROS:
                return self._macro(parts[0], parts[1], _arguments(parts[2:]), scope)
            case "member_dot_arg":
                _check_call(parts[1], [parts[0], *_arguments(parts[2:])])
            case "ident_arg":
                if parts[0] != "has" or len(_arguments(parts[1:])) != 1:
                    _check_call(parts[0], _arguments(parts[1:]))
            case "literal":
                _constant(parts[0])
            case "member_object" | "dot_ident" | "dot_ident_arg":
                raise ContractError(f"syntax error at column {tree.meta.column}")
        for part in parts:
            if isinstance(part, Tree):
                self.use(part, scope)
        return []

    def _index(self, owner: Tree[Any], index: Tree[Any], scope: _Scope) -> list[_Place]:
        places, key = self._places(owner, scope), _literal_in(index)
        self.use(index, scope)
        if isinstance(key, str):
            return [place.member(key) for place in places]
        return self._items(places, str(key) if str(key).isdecimal() else "*")

    def _items(self, places: list[_Place], step: str = "*") -> list[_Place]:
        lists = [place for place in places if place.gathered or place.may_be("array")]
        self._note([place for place in places if place not in lists])
        return [place.item(step) for place in lists]

    def _macro(
        self, owner: Tree[Any], name: Token, arguments: list[Any], scope: _Scope
    ) -> list[_Place]:
        variable = arguments and arguments[0].data == "primary" and arguments[0].children[0]
        counts = (2, 3) if name == "map" else (2,)
        if len(arguments) not in counts or not variable or variable.data != "ident":
            raise ContractError(f"write {name} (column {name.column}) as in list.{name}(x, ...)")
        places = self._places(owner, scope)
        items = self._items(places)
        inner = {**scope, str(variable.children[0]): items}
        for test in arguments[1:-1] if name == "map" else arguments[1:]:
            self.use(test, inner)
        if name == "map":
            return [place.wrapped(1) for place in self._places(arguments[-1], inner)]
        return places if name == "filter" else []


def _arguments(rest: list[Any]) -> list[Any]:
    return list(rest[0].children) if rest else []


def _constant(token: Token) -> Any:
    try:
        return literal(token)
    except (KeyError, ValueError, ArithmeticError):
        raise ContractError(f"{token[:40]} (column {token.column}) can't be used") from None


def _literal_in(tree: Any) -> Any:
    inner = tree.children[0]
    is_literal = tree.data == "primary" and inner.data == "literal"
    return _constant(inner.children[0]) if is_literal else None


def _check_call(name: Token, arguments: list[Any]) -> None:
    place = f"(column {name.column})"
    if name in MACROS or name == "has":
        form = "has(field)" if name == "has" else f"list.{name}(x, ...)"
        raise ContractError(f"write {name} {place} as in {form}")
    if name not in _CALLABLE:
        advice = "; use size" if name in ("len", "length", "count") else _closest(name, _CALLABLE)
        raise ContractError(f"there is no function '{name}' {place}{advice}")
    try:
        inspect.signature(_CALLABLE[name]).bind(*arguments)
        if name == "matches" and isinstance(source := _literal_in(arguments[1]), str):
            pattern(source)
    except (TypeError, ValueError) as cause:
        raise ContractError(f"{name} {place}: {one_line(cause)}") from None


def _closest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(name), list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""
