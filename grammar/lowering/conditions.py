"""Rewrites `not`, `oneOf`, `if` and the dependency keywords as plain alternatives.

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
# Counted and not timed, so that the same schema always gives the same mask.
_EFFORT = 5000
_DISCRIMINATOR_EFFORT = 0.02


@dataclass(frozen=True)
class _Cases:
    keyword: str
    cases: list[list[Any]]


@dataclass(frozen=True)
class _Exclusion:
    keyword: str
    forbidden: Conjunction


class Conditions:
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
                self._deferred.update(c.keyword for c in (condition, *todo))
                settled.append(branch)
                continue
            variants = self._variants(branch, condition)
            if variants is None or len(settled) + len(pending) + len(variants) > _MAX_VARIANTS:
                self._deferred.add(condition.keyword)
                variants = [branch]
            for variant in reversed(variants):
                added = self._conditions(variant.parts[len(branch.parts) :])
                pending.append((variant, todo if variants == [branch] else _merged(todo, added)))
        return settled

    def _conditions(self, parts: tuple[dict[Any, Any], ...]) -> list[_Cases | _Exclusion]:
        return _merged(
            [], [condition for part in parts for condition in self._conditions_in(part)][::-1]
        )

    def _conditions_in(self, part: dict[Any, Any]) -> Iterator[_Cases | _Exclusion]:
        if "if" in part and ("then" in part or "else" in part):
            unless = self._negation.of([part["if"]], "if")
            cases = [[part["if"], part.get("then", True)], [unless, part.get("else", True)]]
            yield _Cases("if", cases)
        for keyword in DEPENDENCIES:
            for name, demand in part.get(keyword, {}).items():
                needs = {"required": demand} if isinstance(demand, list) else demand
                present = {"type": "object", "required": [name]}
                yield _Cases(keyword, [[{InternalKeyword.MEMBER: (name, False)}], [present, needs]])
        negated = [([part["not"]], "not")] if "not" in part else []
        negated += [part[InternalKeyword.NOT]] if InternalKeyword.NOT in part else []
        if InternalKeyword.RIVALS in part:
            options, own = part[InternalKeyword.RIVALS]
            if self._effort_left <= 0:
                self._deferred.add("oneOf")
                options = []
            negated += [([rival], "oneOf") for n, rival in enumerate(options) if n != own]
        for schemas, keyword in negated:
            yield from (_Exclusion(keyword, option) for option in self._unfolded(schemas))

    def _variants(
        self, branch: Conjunction, condition: _Cases | _Exclusion
    ) -> list[Conjunction] | None:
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
        found = (variant for case in cases for variant in branches(self._document, case, branch))
        variants = [variant for variant in found if not self._is_empty(variant, 1)]
        # Each variant is a copy of the object in the grammar.
        self._effort_left -= sum(len(variant.property_names()) for variant in variants[1:])
        return variants

    def _are_disjoint(self, a: Conjunction, b: Conjunction) -> bool:
        self._effort_left -= _DISCRIMINATOR_EFFORT
        theirs = self._discriminators(b)
        for name, values in self._discriminators(a).items():
            differs = name in theirs and values.isdisjoint(theirs[name])
            if differs and (name is None or ["object"] in (a.types(), b.types())):
                return True
        return self._is_empty(Conjunction(a.parts + b.parts), _MAX_PROOF_DEPTH)

    def _find_discriminators(self, branch: Conjunction) -> dict[str | None, frozenset[Any]]:
        """The few values that a required key may have. None stands for the value itself."""
        places: dict[str | None, list[Conjunction]] = {None: [branch]}
        places |= {name: self._unfolded(branch.property_schemas(name)) for name in branch.required}
        lists = {name: [option.literals() for option in found] for name, found in places.items()}
        return {
            name: frozenset(identity(value) for values in found for value in values or ())
            for name, found in lists.items()
            if None not in found
        }

    def _is_empty(self, branch: Conjunction, depth: int) -> bool:
        """True only where that is certain."""
        self._effort_left -= 1
        types = branch.types()
        if (literals := branch.literals()) is not None:
            compound = ("array", "object")
            return not any(
                kind_of(value) in types
                if kind_of(value) in compound
                else scalar_fits(branch, value)
                for value in literals
            )
        # The types that are never empty come first, and end the search at once.
        order = sorted(types, key=lambda name: name not in ("null", "boolean"))
        return all(self._has_none(branch, name, depth) for name in order)

    def _has_none(self, branch: Conjunction, kind: str, depth: int) -> bool:
        match kind:
            case "null" | "boolean":
                values = [None] if kind == "null" else [True, False]
                return not any(scalar_fits(branch, value) for value in values)
            case "string":
                # The mask writes only some spellings of a format, so it proves nothing here.
                parts = ({k: v for k, v in p.items() if k != "format"} for p in branch.parts)
                return not string_shapes(Conjunction(tuple(parts)), set())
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
        return depth > 0 and any(
            all(self._is_empty(option, depth - 1) for option in self._unfolded(schemas))
            for schemas in needed
        )

    def _unfolded(self, schemas: list[Any]) -> list[Conjunction]:
        key = tuple(map(id, schemas))
        if key not in self._unfoldings:
            # Holding the schemas keeps their ids from being used again.
            self._unfoldings[key] = schemas, branches(self._document, schemas)
        return self._unfoldings[key][1]


def _merged(
    todo: list[_Cases | _Exclusion], added: list[_Cases | _Exclusion]
) -> list[_Cases | _Exclusion]:
    """The last is done first. Cases go before exclusions, since they may declare more keys."""
    return sorted([*todo, *added], key=lambda condition: isinstance(condition, _Cases))
