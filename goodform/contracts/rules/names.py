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
from goodform.schema.conjunction import Conjunction, declared_for
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

_CALLABLE = FUNCTIONS | LENIENT_FUNCTIONS


def fields_read(tree: Tree[Any], schema: SchemaDocument) -> tuple[str, ...]:
    """As pointers, with `*` for any index. Raises ContractError for a name that is unknown."""
    root = _FieldReference(SchemaNode.root(schema))
    resolver = _NameResolver(root)
    resolver.read(tree, {ROOT: [root]})
    return tuple(dict.fromkeys(resolver.pointers_read))


def refuse_undeclared(pointer: str, schema: SchemaDocument) -> None:
    """Raises ContractError unless a pointer in a rule's `fields` names a field of the schema."""
    if pointer and not pointer.startswith("/"):
        raise ContractError(f"'{pointer}' in `fields` is not a JSON Pointer, such as /{pointer}")
    field = _FieldReference(SchemaNode.root(schema))
    for step in json_pointer.steps(pointer):
        is_index = (step == "*" or step.isdecimal()) and field.may_be_list()
        field = field.item(step) if is_index else field.member(step)


@dataclass(frozen=True)
class _FieldReference:
    """A field that an expression may stand for."""

    node: SchemaNode
    list_depth: int = 0
    """How many lists the rule itself has built around the field, as with `map`."""

    def may_be_list(self) -> bool:
        return self.list_depth > 0 or bool(self.node.of_type("array"))

    def in_list(self) -> "_FieldReference":
        return _FieldReference(self.node, self.list_depth + 1)

    def item(self, step: str) -> "_FieldReference":
        if self.list_depth:
            return _FieldReference(self.node, self.list_depth - 1)
        arrays = self.node.of_type("array")
        if step == "*":
            return _FieldReference(arrays.any_item())
        return _FieldReference(arrays.step(step, lambda branch: branch.item_schemas(int(step))))

    def member(self, name: str) -> "_FieldReference":
        """Raises ContractError unless the schema has such a field."""
        objects = self.node.of_type("object")
        holders = objects.where(lambda branch: _may_have_key(objects.document, branch, name))
        if holders and not self.list_depth:
            return _FieldReference(holders.member(name))
        where = f" in {self.node.pointer}" if self.node.pointer else ""
        raise ContractError(f"the schema has no field '{name}'{where}{self._advice(name)}")

    def _advice(self, unknown_name: str) -> str:
        objects = self.node.of_type("object")
        if self.list_depth or (self.may_be_list() and not objects):
            list_name = ".".join(json_pointer.steps(self.node.pointer)) or ROOT
            return f"; that is a list, so write as in {list_name}.all(x, x.{unknown_name} > 0)"
        names = objects.property_names()
        advice = _suggestion(unknown_name, names)
        if advice and not all(name.isidentifier() for name in names):
            advice += f' Reach a name that is not an identifier as {ROOT}["unit price"]'
        return advice


def _may_have_key(document: SchemaDocument, branch: Conjunction, name: str) -> bool:
    """An undeclared key counts only in a map, so that a misspelt name is refused."""
    declared = [*branch.property_names(), *branch.conditional_names(document)]
    if name in declared or any(declared_for(part, name) for part in branch.parts):
        return True
    others = branch.values("additionalProperties")
    if False in others:
        return False
    return not declared or any(isinstance(schema, dict) for schema in others)


_Scope = dict[str, list[_FieldReference]]
"""The fields that each variable may stand for."""


class _NameResolver:
    """Goes through a parsed rule, checking each name and noting each field whose value is used."""

    def __init__(self, root: _FieldReference) -> None:
        self._root = root
        self.pointers_read: list[str] = []

    def read(self, tree: Tree[Any], scope: _Scope) -> None:
        """For an expression whose value is used as a whole."""
        fields = self._resolve(tree, scope)
        self.pointers_read += [field.node.pointer for field in fields]

    def _resolve(self, tree: Tree[Any], scope: _Scope) -> list[_FieldReference]:
        """The fields that an expression may stand for. Empty if its value is computed."""
        children: list[Any] = tree.children
        match tree.data:
            case "primary" | "paren_expr":
                return self._resolve(children[0], scope)
            case "ident":
                name = str(children[0])
                return scope[name] if name in scope else [self._root.member(name)]
            case "member_dot":
                owners = self._resolve(children[0], scope)
                return [owner.member(str(children[1])) for owner in owners]
            case "member_index":
                return self._index(children[0], children[1], scope)
            case "member_dot_arg" if children[1] in MACROS:
                return self._macro(children[0], children[1], _arguments(children[2:]), scope)
            case "member_dot_arg":
                _check_call(children[1], [children[0], *_arguments(children[2:])])
            case "ident_arg":
                arguments = _arguments(children[1:])
                if children[0] != "has" or len(arguments) != 1:
                    _check_call(children[0], arguments)
            case "literal":
                _checked_literal(children[0])
            case "member_object" | "dot_ident" | "dot_ident_arg":
                raise ContractError(f"syntax error at column {tree.meta.column}")
        for child in children:
            if isinstance(child, Tree):
                self.read(child, scope)
        return []

    def _index(self, owner: Tree[Any], index: Tree[Any], scope: _Scope) -> list[_FieldReference]:
        fields = self._resolve(owner, scope)
        key = _literal_in(index)
        self.read(index, scope)
        if isinstance(key, str):
            return [field.member(key) for field in fields]
        return self._items(fields, str(key) if str(key).isdecimal() else "*")

    def _items(self, fields: list[_FieldReference], step: str) -> list[_FieldReference]:
        """The items of those that are lists. Any other, such as a map, is read as a whole."""
        self.pointers_read += [field.node.pointer for field in fields if not field.may_be_list()]
        return [field.item(step) for field in fields if field.may_be_list()]

    def _macro(
        self, owner: Tree[Any], name: Token, arguments: list[Any], scope: _Scope
    ) -> list[_FieldReference]:
        variable = _macro_variable(name, arguments)
        fields = self._resolve(owner, scope)
        inner_scope = {**scope, variable: self._items(fields, "*")}
        if name == "map":
            *tests, result = arguments[1:]
            for test in tests:
                self.read(test, inner_scope)
            return [field.in_list() for field in self._resolve(result, inner_scope)]
        self.read(arguments[1], inner_scope)
        return fields if name == "filter" else []


def _macro_variable(name: Token, arguments: list[Any]) -> str:
    """The `x` of `list.all(x, ...)`. Raises ContractError for a macro written in any other form."""
    allowed_counts = (2, 3) if name == "map" else (2,)
    if len(arguments) in allowed_counts and arguments[0].data == "primary":
        variable = arguments[0].children[0]
        if variable.data == "ident":
            return str(variable.children[0])
    raise ContractError(f"write {name} (column {name.column}) as in list.{name}(x, ...)")


def _arguments(after_name: list[Any]) -> list[Any]:
    """A call without arguments has no node for them."""
    return list(after_name[0].children) if after_name else []


def _checked_literal(token: Token) -> Any:
    try:
        return literal(token)
    except (KeyError, ValueError, ArithmeticError):
        raise ContractError(f"{token[:40]} (column {token.column}) can't be used") from None


def _literal_in(tree: Any) -> Any:
    """The value of an expression that is a single literal, or else None."""
    inner = tree.children[0]
    is_literal = tree.data == "primary" and inner.data == "literal"
    return _checked_literal(inner.children[0]) if is_literal else None


def _check_call(name: Token, arguments: list[Any]) -> None:
    column = f"(column {name.column})"
    if name in MACROS or name == "has":
        form = "has(field)" if name == "has" else f"list.{name}(x, ...)"
        raise ContractError(f"write {name} {column} as in {form}")
    if name not in _CALLABLE:
        means_size = name in ("len", "length", "count")
        advice = "; use size" if means_size else _suggestion(name, _CALLABLE)
        raise ContractError(f"there is no function '{name}' {column}{advice}")
    try:
        inspect.signature(_CALLABLE[name]).bind(*arguments)
        if name == "matches" and isinstance(source := _literal_in(arguments[1]), str):
            pattern(source)
    except (TypeError, ValueError) as cause:
        raise ContractError(f"{name} {column}: {one_line(cause)}") from None


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(name), list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""
