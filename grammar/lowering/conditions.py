"""Rewrites `not`, `oneOf`, `if` and the dependency keywords as plain alternatives.

For example, `{"if": A, "then": B, "else": C}` becomes two variants: one with A and B, and one with
"not A" and C. "Not A" then becomes a variant for each way to break A, and a `oneOf` is treated as
"not" each of the other options. Variants that can be shown to allow no value are dropped.

A condition that has no exact rewriting, or a very large one, is left out and named as deferred.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.grammar.lowering.negation import InexactError, Negation
from goodform.grammar.lowering.numbers import number_shapes
from goodform.grammar.lowering.objects import closed_by_default, sealed
from goodform.grammar.lowering.scalars import kind_of, scalar_fits
from goodform.grammar.lowering.strings import string_shapes
from goodform.jsontext import identity
from goodform.schema.conjunction import Conjunction, InternalKeyword, branches
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES

_MAX_VARIANTS = 64
_MAX_PROOF_DEPTH = 3
# The work allowed for one schema. Counted and not timed, so that it always gets the same mask.
_EFFORT = 5000
_DISCRIMINATOR_EFFORT = 0.02


@dataclass(frozen=True)
class _Cases:
    """A value must satisfy all the schemas of one of these cases."""

    keyword: str
    cases: list[list[Any]]


@dataclass(frozen=True)
class _Exclusion:
    """A value must not satisfy `forbidden`."""

    keyword: str
    forbidden: Conjunction


_Condition = _Cases | _Exclusion
"""Its `keyword` is the user's, which is named if the condition is deferred."""


class Conditions:
    """Rewrites the conditions of one schema. Without `rewrite`, it defers them all."""

    def __init__(
        self, document: SchemaDocument, deferred: set[str], *, extra_keys: bool, rewrite: bool
    ) -> None:
        self._document = document
        self._deferred = deferred
        self._extra_keys = extra_keys
        self._effort_left: float = _EFFORT if rewrite else 0
        self._negation = Negation()
        self._unfoldings: dict[tuple[int, ...], tuple[list[Any], list[Conjunction]]] = {}
        self._discriminators = functools.cache(self._find_discriminators)

    def settle(self, branch: Conjunction) -> list[Conjunction]:
        """Conjunctions that together allow what `branch` does, with no condition left."""
        settled: list[Conjunction] = []
        pending = [(branch, self._conditions(branch.parts))]
        while pending:
            branch, todo = pending.pop()
            if not todo:
                settled.append(branch)
                continue
            condition = todo.pop()
            if self._effort_left <= 0:
                self._deferred.update(skipped.keyword for skipped in (condition, *todo))
                settled.append(branch)
                continue
            variants = self._variants(branch, condition)
            if variants is None or len(settled) + len(pending) + len(variants) > _MAX_VARIANTS:
                self._deferred.add(condition.keyword)
                variants = [branch]
            if variants == [branch]:
                pending.append((branch, todo))
                continue
            for variant in reversed(variants):
                # The parts that a variant adds may have conditions too.
                added = self._conditions(variant.parts[len(branch.parts) :])
                pending.append((variant, _as_stack(todo + added)))
        return settled

    def _conditions(self, parts: tuple[dict[Any, Any], ...]) -> list[_Condition]:
        found: list[_Condition] = []
        for part in parts:
            found += self._cases_in(part)
            found += self._exclusions_in(part)
        return _as_stack(found[::-1])

    def _cases_in(self, part: dict[Any, Any]) -> Iterator[_Cases]:
        if "if" in part and ("then" in part or "else" in part):
            holds = [part["if"], part.get("then", True)]
            fails = [self._negation.of([part["if"]], "if"), part.get("else", True)]
            yield _Cases("if", [holds, fails])
        for keyword in DEPENDENCIES:
            for name, demand in part.get(keyword, {}).items():
                absent = {InternalKeyword.MEMBER: (name, False)}
                present = {"type": "object", "required": [name]}
                needs = {"required": demand} if isinstance(demand, list) else demand
                yield _Cases(keyword, [[absent], [present, needs]])

    def _exclusions_in(self, part: dict[Any, Any]) -> Iterator[_Exclusion]:
        negated = []
        if "not" in part:
            negated.append(([part["not"]], "not"))
        if InternalKeyword.NOT in part:
            negated.append(part[InternalKeyword.NOT])
        if InternalKeyword.RIVALS in part:
            options, chosen = part[InternalKeyword.RIVALS]
            if self._effort_left <= 0:
                self._deferred.add("oneOf")
            else:
                negated += [([rival], "oneOf") for n, rival in enumerate(options) if n != chosen]
        for schemas, keyword in negated:
            for forbidden in self._unfolded(schemas):
                yield _Exclusion(keyword, forbidden)

    def _variants(self, branch: Conjunction, condition: _Condition) -> list[Conjunction] | None:
        """The branch, extended in each way that meets the condition. None to defer it."""
        if isinstance(condition, _Cases):
            cases = condition.cases
        elif self._are_disjoint(branch, condition.forbidden):
            return [branch]
        else:
            if not self._extra_keys and closed_by_default(branch):
                # From here on the proofs rely on there being no other keys.
                branch = sealed(self._document, branch)
            try:
                ways = self._negation.ways(branch, condition.forbidden, condition.keyword)
            except InexactError:
                return None
            cases = [[way] for way in ways]
        if len(cases) > _MAX_VARIANTS:
            return None
        variants = [
            variant
            for case in cases
            for variant in branches(self._document, case, within=branch)
            if not self._is_empty(variant, depth=1)
        ]
        # Each variant is a copy of the object in the grammar.
        self._effort_left -= sum(len(variant.property_names()) for variant in variants[1:])
        return variants

    def _are_disjoint(self, one: Conjunction, other: Conjunction) -> bool:
        """True only where it is certain that no value satisfies both."""
        self._effort_left -= _DISCRIMINATOR_EFFORT
        of_other = self._discriminators(other)
        for name, values in self._discriminators(one).items():
            differs = name in of_other and values.isdisjoint(of_other[name])
            # A key tells only objects apart: a value of another type could satisfy both.
            if differs and (name is None or ["object"] in (one.types(), other.types())):
                return True
        return self._is_empty(Conjunction(one.parts + other.parts), _MAX_PROOF_DEPTH)

    def _find_discriminators(self, branch: Conjunction) -> dict[str | None, frozenset[Any]]:
        """The required keys that have listed values, such as `"kind": {"const": "circle"}`.

        Each has the identities of its values. The name None stands for the branch's value itself.
        """
        candidates: dict[str | None, list[Conjunction]] = {None: [branch]}
        for required in branch.required:
            candidates[required] = self._unfolded(branch.property_schemas(required))
        listed = {name: _listed_values(options) for name, options in candidates.items()}
        return {name: values for name, values in listed.items() if values is not None}

    def _is_empty(self, branch: Conjunction, depth: int) -> bool:
        """True only where it is certain that the branch allows no value.

        The proof looks into required keys and items, down to this depth.
        """
        self._effort_left -= 1
        literals = branch.literals()
        if literals is not None:
            return not any(_may_fit(branch, value) for value in literals)
        # The types that are never empty come first, and end the search at once.
        order = sorted(branch.types(), key=lambda name: name not in ("null", "boolean"))
        return all(self._has_none(branch, name, depth) for name in order)

    def _has_none(self, branch: Conjunction, kind: str, depth: int) -> bool:
        """True only where it is certain that the branch allows no value of this type."""
        match kind:
            case "null" | "boolean":
                values = [None] if kind == "null" else [True, False]
                return not any(scalar_fits(branch, value) for value in values)
            case "string":
                # The mask writes only some spellings of a format, so it proves nothing here.
                return not string_shapes(_without_formats(branch), set())
            case "number" | "integer":
                return not number_shapes(branch, set(), integer=kind == "integer")
            case "array":
                fewest, most = branch.counts("Items")
                needed = map(branch.item_schemas, range(min(fewest, branch.prefix_length() + 1)))
            case _:
                fewest, most = branch.counts("Properties")
                fewest = max(fewest, len(branch.required))
                needed = map(branch.property_schemas, sorted(branch.required))
        if most is not None and fewest > most:
            return True
        if depth <= 0:
            return False
        for schemas in needed:
            if all(self._is_empty(option, depth - 1) for option in self._unfolded(schemas)):
                return True
        return False

    def _unfolded(self, schemas: list[Any]) -> list[Conjunction]:
        key = tuple(map(id, schemas))
        if key not in self._unfoldings:
            # Holding the schemas keeps their ids from being used again.
            self._unfoldings[key] = schemas, branches(self._document, schemas)
        return self._unfoldings[key][1]


def _as_stack(conditions: list[_Condition]) -> list[_Condition]:
    """The last is done first. Cases are done before exclusions, since they may declare keys."""
    return sorted(conditions, key=lambda condition: isinstance(condition, _Cases))


def _listed_values(options: list[Conjunction]) -> frozenset[Any] | None:
    """The identities of all the values that the options list. None if one has no such list."""
    identities: set[Any] = set()
    for option in options:
        literals = option.literals()
        if literals is None:
            return None
        identities.update(map(identity, literals))
    return frozenset(identities)


def _may_fit(branch: Conjunction, value: Any) -> bool:
    """Of an array or an object, only the type is checked."""
    kind = kind_of(value)
    return kind in branch.types() if kind in ("array", "object") else scalar_fits(branch, value)


def _without_formats(branch: Conjunction) -> Conjunction:
    parts = tuple(dict(part) for part in branch.parts)
    for part in parts:
        part.pop("format", None)
    return Conjunction(parts)
