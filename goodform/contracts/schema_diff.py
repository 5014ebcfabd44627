"""Compares two versions of a schema by the values that they allow, however they are written."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from goodform import jsontext
from goodform.contracts.union_matching import describe_branch, match_branches
from goodform.grammar.lowering.numbers import Bound, bounds
from goodform.grammar.lowering.scalars import kind_of
from goodform.jsontext import identity
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES
from goodform.schema.walker import SchemaNode

Breaks = Literal["consumers", "contract"] | None

# The JSON types that are compared one by one. An integer counts as a number.
_KINDS = ("string", "number", "boolean", "array", "object")
_COUNTED = {"string": "Length", "array": "Items", "object": "Properties"}
_CONDITIONS = ("not", "if", "then", "else")
_CONSTRAINTS = {
    "string": ("pattern", "format"),
    "number": ("multipleOf",),
    "boolean": (),
    "array": ("uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
    "object": ("patternProperties", "propertyNames", "unevaluatedProperties", *DEPENDENCIES),
}
_ANNOTATIONS = ("description", "title", "examples", "$comment")
_LEADING_KEYWORDS = {"$ref", "anyOf", "oneOf", "allOf", *_ANNOTATIONS}
_MAX_CHOICES_SHOWN = 8
_MAX_VISITS = 20
"""To one pair of definitions. Those that use each other have too many pointers to list them all."""

_BranchPair = tuple[str, tuple[int, ...], tuple[int, ...]]
"""A kind, and the identities of an old branch and a new one."""


@dataclass(frozen=True)
class ContractChange:
    """One difference between two versions of a contract."""

    code: str
    pointer: str
    message: str
    breaks: Breaks
    """`consumers` if they may get what they never got, `contract` if it refuses what it took."""


def schema_changes(old: Any, new: Any) -> list[ContractChange]:
    old_root = SchemaNode.root(SchemaDocument(old))
    new_root = SchemaNode.root(SchemaDocument(new))
    found = _SchemaComparison().compare(old_root, new_root, frozenset())
    return list(dict.fromkeys(found))


class _SchemaComparison:
    """Walks two schemas side by side. `ancestors` has the branches above, to end a recursion."""

    def __init__(self) -> None:
        self._visits: Counter[_BranchPair] = Counter()

    def compare(
        self, old: SchemaNode, new: SchemaNode, ancestors: frozenset[_BranchPair]
    ) -> Iterator[ContractChange]:
        pointer = old.pointer
        if new.allows_null() and not old.allows_null():
            yield ContractChange("now_nullable", pointer, "it may now be null", "consumers")
        elif old.allows_null() and not new.allows_null():
            yield ContractChange(
                "no_longer_nullable", pointer, "it may no longer be null", "contract"
            )
        if set(old.descriptions()) != set(new.descriptions()):
            yield ContractChange("description_changed", pointer, "its description changed", None)
        yield from _type_changes(old, new)
        for kind in _KINDS:
            yield from _choice_changes(kind, old, new)
            old_open, new_open = _open_branches(kind, old), _open_branches(kind, new)
            if old_open and new_open:
                yield from self._compare_unions(kind, old_open, new_open, ancestors)

    def _compare_unions(
        self, kind: str, old: SchemaNode, new: SchemaNode, ancestors: frozenset[_BranchPair]
    ) -> Iterator[ContractChange]:
        matched = match_branches(old, new)
        for old_branch, new_branch in matched.pairs:
            yield from self._compare_branches(kind, old_branch, new_branch, ancestors)
        for branch in matched.removed:
            message = f"its union lost {describe_branch(kind, branch)}"
            yield ContractChange("branch_removed", old.pointer, message, "contract")
        for branch in matched.added:
            message = f"its union gained {describe_branch(kind, branch)}"
            yield ContractChange("branch_added", old.pointer, message, "consumers")

    def _compare_branches(
        self, kind: str, old: SchemaNode, new: SchemaNode, ancestors: frozenset[_BranchPair]
    ) -> Iterator[ContractChange]:
        """From here down to the next value, each node has a single branch."""
        [old_branch], [new_branch] = old.branches, new.branches
        pair = (kind, _branch_identity(old_branch), _branch_identity(new_branch))
        if kind in ("array", "object"):
            if pair in ancestors or self._visits[pair] == _MAX_VISITS:
                return
            self._visits[pair] += 1
        yield from _bound_changes(kind, old_branch, new_branch, old.pointer)
        yield from _constraint_changes(kind, old, new)
        ancestors |= {pair}
        if kind == "object":
            yield from self._compare_properties(old, new, ancestors)
            yield from self._compare_undeclared_keys(old, new, ancestors)
        elif kind == "array":
            for index in range(max(old.prefix_length(), new.prefix_length())):
                yield from self.compare(old.item(index), new.item(index), ancestors)
            yield from self.compare(old.rest_item(), new.rest_item(), ancestors)

    def _compare_properties(
        self, old: SchemaNode, new: SchemaNode, ancestors: frozenset[_BranchPair]
    ) -> Iterator[ContractChange]:
        old_names = dict.fromkeys(old.property_names())
        new_names = dict.fromkeys(new.property_names())
        for name in old_names | new_names:
            pointer = json_pointer.join([name], old.pointer)
            if name not in new_names:
                yield ContractChange("field_removed", pointer, "it was removed", "consumers")
            elif name not in old_names and new.requires(name):
                message = "it was added as required, and earlier data lacks it"
                yield ContractChange("required_field_added", pointer, message, "contract")
            elif name not in old_names:
                yield ContractChange("field_added", pointer, "it was added", None)
            else:
                if old.requires(name) and not new.requires(name):
                    message = "it may now be left out"
                    yield ContractChange("no_longer_required", pointer, message, "consumers")
                elif new.requires(name) and not old.requires(name):
                    yield ContractChange("now_required", pointer, "it is now required", "contract")
                yield from self.compare(old.member(name), new.member(name), ancestors)

    def _compare_undeclared_keys(
        self, old: SchemaNode, new: SchemaNode, ancestors: frozenset[_BranchPair]
    ) -> Iterator[ContractChange]:
        pointer = old.pointer
        if _gets_undeclared_keys(old) and _gets_undeclared_keys(new):
            yield from self.compare(old.additional_member(), new.additional_member(), ancestors)
        elif _gets_undeclared_keys(old):
            yield ContractChange(
                "object_closed", pointer, "it no longer gets undeclared keys", "consumers"
            )
        elif _gets_undeclared_keys(new):
            yield ContractChange(
                "object_opened", pointer, "it may now get undeclared keys", "consumers"
            )
        elif _forbids_undeclared_keys(old) != _forbids_undeclared_keys(new):
            message = "`additionalProperties` changed, though the same keys are generated"
            yield ContractChange("constraint_changed", pointer, message, None)


def _forbids_undeclared_keys(node: SchemaNode) -> bool:
    return False in node.values("additionalProperties")


def _gets_undeclared_keys(node: SchemaNode) -> bool:
    """They are generated only where the schema asks for them, or declares no properties."""
    if _forbids_undeclared_keys(node):
        return False
    return bool(node.values("additionalProperties")) or not node.values("properties")


def _branch_identity(branch: Conjunction) -> tuple[int, ...]:
    """Leaves out the parts that only lead to others, so that a recursion is seen at once."""
    return tuple(
        id(part)
        for part in branch.parts
        if any(isinstance(keyword, str) and keyword not in _LEADING_KEYWORDS for keyword in part)
    )


def _type_changes(old: SchemaNode, new: SchemaNode) -> Iterator[ContractChange]:
    old_types, new_types = _intended_types(*old.branches), _intended_types(*new.branches)
    if old_types == new_types:
        return
    allowed_before = old_types | {"integer"} if "number" in old_types else old_types
    breaks: Breaks = "contract" if new_types <= allowed_before else "consumers"
    message = f"its type was {_types_phrase(old_types)}, and is now {_types_phrase(new_types)}"
    yield ContractChange("type_changed", old.pointer, message, breaks)


def _intended_types(*branches: Conjunction) -> set[str]:
    """Without null. A branch with no `type` is judged by its choices or its properties."""
    found: set[str] = set()
    for branch in branches:
        literals = branch.literals()
        if branch.values("type"):
            found.update(branch.types())
        elif literals is not None:
            found.update(map(kind_of, literals))
        elif branch.values("properties"):
            found.add("object")
        else:
            found.update(branch.types())
    if "number" in found:
        found.discard("integer")
    return found - {"null"}


def _types_phrase(types: set[str]) -> str:
    if len(types) == len(_KINDS):
        return "anything"
    return " or ".join(sorted(types)) or "null"


def _kind_of_type(name: str) -> str:
    return "number" if name == "integer" else name


def _open_branches(kind: str, node: SchemaNode) -> SchemaNode:
    """Those that allow this kind of value, without limiting it to a list of choices."""
    return node.where(
        lambda branch: (
            branch.literals() is None and kind in map(_kind_of_type, _intended_types(branch))
        )
    )


def _choice_changes(kind: str, old: SchemaNode, new: SchemaNode) -> Iterator[ContractChange]:
    pointer = old.pointer
    before, after = _choices_of_kind(kind, old), _choices_of_kind(kind, new)
    was_open, is_open = bool(_open_branches(kind, old)), bool(_open_branches(kind, new))
    if before and not was_open and is_open:
        yield ContractChange(
            "enum_removed", pointer, "it is no longer limited to its choices", "consumers"
        )
    elif after and was_open and not is_open:
        message = f"it is now limited to {_choices_phrase(list(after.values()))}"
        yield ContractChange("enum_added", pointer, message, "contract")
    elif before and after and not was_open:
        if added := [value for key, value in after.items() if key not in before]:
            message = f"it may now be {_choices_phrase(added)}"
            yield ContractChange("enum_value_added", pointer, message, "consumers")
        if removed := [value for key, value in before.items() if key not in after]:
            message = f"it may no longer be {_choices_phrase(removed)}"
            yield ContractChange("enum_value_removed", pointer, message, "contract")


def _choices_of_kind(kind: str, node: SchemaNode) -> dict[Any, Any]:
    """By identity, under which 1 and 1.0 are the same choice."""
    values = [value for value in node.choices() if _kind_of_type(kind_of(value)) == kind]
    return {identity(value): value for value in values}


def _choices_phrase(values: list[Any]) -> str:
    shown = ", ".join(map(jsontext.dumps, values[:_MAX_CHOICES_SHOWN]))
    hidden = len(values) - _MAX_CHOICES_SHOWN
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def _bound_changes(
    kind: str, old: Conjunction, new: Conjunction, pointer: str
) -> Iterator[ContractChange]:
    for side in ("min", "max"):
        was, now = _tightest_bound(kind, old, side), _tightest_bound(kind, new, side)
        if was == now:
            continue
        keyword = side + _COUNTED.get(kind, "imum")
        message = f"`{keyword}` was {_bound_phrase(was)}, and is now {_bound_phrase(now)}"
        if now is None or (was is not None and _tightness(now) < _tightness(was)):
            yield ContractChange("bound_loosened", pointer, message, "consumers")
        else:
            yield ContractChange("bound_tightened", pointer, message, "contract")


def _tightest_bound(kind: str, branch: Conjunction, side: str) -> Bound | None:
    """On a number itself, or on the length of a string, list or object."""
    is_upper = side == "max"
    if kind == "number":
        on_this_side = [bound for bound in bounds(branch) if bound.is_upper == is_upper]
        return max(on_this_side, key=_tightness, default=None)
    if kind not in _COUNTED:
        return None
    fewest, most = branch.counts(_COUNTED[kind])
    if is_upper:
        return None if most is None else Bound(most, is_upper=True, exclusive=False)
    return None if fewest == 0 else Bound(fewest, is_upper=False, exclusive=False)


def _tightness(bound: Bound) -> tuple[float, bool]:
    """Greater for a bound that allows less."""
    return (-bound.limit if bound.is_upper else bound.limit), bound.exclusive


def _bound_phrase(bound: Bound | None) -> str:
    if bound is None:
        return "not set"
    return f"{bound.limit} (exclusive)" if bound.exclusive else str(bound.limit)


def _constraint_changes(kind: str, old: SchemaNode, new: SchemaNode) -> Iterator[ContractChange]:
    """For keywords whose values can be compared only as equal or not."""
    for keyword in (*_CONSTRAINTS[kind], *_CONDITIONS):
        was, now = _meanings(old, keyword), _meanings(new, keyword)
        if was == now:
            continue
        if not was:
            how = "added"
        elif not now:
            how = "removed"
        else:
            how = "changed"
        breaks: Breaks = "contract" if now > was else "consumers"
        yield ContractChange("constraint_changed", old.pointer, f"`{keyword}` was {how}", breaks)


def _meanings(node: SchemaNode, keyword: str) -> set[str]:
    """Each of a keyword's values as JSON, with all that its references lead to."""
    found = set()
    for value in node.values(keyword):
        if keyword == "uniqueItems" and value is False:
            continue
        schemas = _with_reference_targets(node.document, value)
        found.add(json.dumps(_without_annotations(schemas), sort_keys=True))
    return found


def _with_reference_targets(document: SchemaDocument, value: Any) -> list[Any]:
    found = [value]
    seen = {id(value)}
    # The list grows as it is read, so that references inside a target are followed too.
    for schema in found:
        for _, inner in json_pointer.walk(schema):
            targets = [target for target in document.targets(inner) if id(target) not in seen]
            seen.update(map(id, targets))
            found += targets
    return found


def _without_annotations(value: Any) -> Any:
    """The text of a reference goes too, since a definition may be renamed."""
    if isinstance(value, list):
        return list(map(_without_annotations, value))
    if not isinstance(value, dict):
        return value
    ignored = {key for key in (*_ANNOTATIONS, "$ref") if isinstance(value.get(key), str)}
    return {key: _without_annotations(item) for key, item in value.items() if key not in ignored}
