"""Checks the single values of an `enum` or `const` against the keywords beside it."""

from typing import Any

from goodform.grammar.lowering.numbers import bounds
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.conjunction import Conjunction, InternalKeyword
from goodform.schema.validation import has_format, is_multiple

_KINDS = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}


def kind_of(value: Any) -> str:
    """The JSON Schema type of a value. 1.0 is an integer."""
    if type(value) in _KINDS:
        return _KINDS[type(value)]
    return "integer" if value == int(value) else "number"


def scalar_fits(branch: Conjunction, value: Any) -> bool:
    """Whether the value satisfies the branch, apart from its `enum`, `const` and conditions."""
    kind = kind_of(value)
    types = branch.types()
    if kind not in types and not (kind == "integer" and "number" in types):
        return False
    if any(identity(value) in forbidden for forbidden in branch.values(InternalKeyword.NOT_ENUM)):
        return False
    if kind == "string":
        return _string_fits(branch, value)
    if kind == "integer" and branch.values(InternalKeyword.NOT_INTEGER):
        return False
    if kind in ("integer", "number"):
        return _number_fits(branch, value)
    return True


def _string_fits(branch: Conjunction, value: str) -> bool:
    shortest, longest = branch.counts("Length")
    if len(value) < shortest or (longest is not None and len(value) > longest):
        return False
    forbidden = branch.values(InternalKeyword.NOT_PATTERN)
    return (
        all(has_format(name, value) for name in branch.values("format"))
        and all(pattern(source).matches(value) for source in branch.values("pattern"))
        and not any(pattern(source).matches(value) for source in forbidden)
    )


def _number_fits(branch: Conjunction, value: float) -> bool:
    if not all(bound.allows(value) for bound in bounds(branch)):
        return False
    return all(is_multiple(value, step) for step in branch.values("multipleOf"))
