"""Checks the single values of an `enum` or `const` against the keywords beside it."""

from typing import Any

from goodform.grammar.lowering.numbers import bounds
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.conjunction import Conjunction, InternalKeyword
from goodform.schema.validation import has_format, is_multiple

_KINDS = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value)) or ("integer" if value == int(value) else "number")


def scalar_fits(branch: Conjunction, value: Any) -> bool:
    kind, types = kind_of(value), branch.types()
    if kind not in types and not (kind == "integer" and "number" in types):
        return False
    if any(identity(value) in forbidden for forbidden in branch.values(InternalKeyword.NOT_ENUM)):
        return False
    if kind == "string":
        shortest, longest = branch.counts("Length")
        return (
            shortest <= len(value) <= (len(value) if longest is None else longest)
            and all(has_format(name, value) for name in branch.values("format"))
            and all(pattern(source).matches(value) for source in branch.values("pattern"))
            and not any(
                pattern(source).matches(value)
                for source in branch.values(InternalKeyword.NOT_PATTERN)
            )
        )
    if kind in ("integer", "number"):
        return (
            all(bound.allows(value) for bound in bounds(branch))
            and all(is_multiple(value, step) for step in branch.values("multipleOf"))
            and not (kind == "integer" and branch.values(InternalKeyword.NOT_INTEGER))
        )
    return True
