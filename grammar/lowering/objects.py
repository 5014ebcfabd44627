"""The objects that a conjunction allows.

For example, `{"properties": {"id": A}, "patternProperties": {"^x-": B}, "additionalProperties": C}`
becomes an Object with one declared Property and two kinds of other key. Those that begin with "x-"
have the rule for B, and all the rest but "id" have the rule for C.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.shapes import Object, OtherKeys, Property
from goodform.grammar.lowering.unevaluated import Unevaluated, unevaluated
from goodform.regular import language as lang
from goodform.regular.language import ANYTHING, NOTHING, Language
from goodform.regular.pattern import pattern
from goodform.regular.search import matches
from goodform.schema.conjunction import Conjunction, declared_for
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES

_ON_OTHER_KEYS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_MAX_KINDS_OF_KEY = 32
_MAX_COUNTING_STATES = 5000
_MAX_COUNTED = 10_000


def closed_by_default(branch: Conjunction) -> bool:
    """Whether it declares `properties`, says nothing of other keys, and needs none of them."""
    if not branch.values("properties") or branch.present(*_ON_OTHER_KEYS, "propertyNames"):
        return False
    fewest, _ = branch.counts("Properties")
    return fewest <= len(branch.property_names())


def is_closed(branch: Conjunction) -> bool:
    """Whether the schema itself forbids every key that it does not name."""
    return any(
        part.get("additionalProperties") is False and not part.get("patternProperties")
        for part in branch.parts
    )


def sealed(document: SchemaDocument, branch: Conjunction) -> Conjunction:
    """The branch with one more part, which forbids every key that it does not name."""
    names = dict.fromkeys(branch.property_names() + branch.conditional_names(document), True)
    return Conjunction((*branch.parts, {"properties": names, "additionalProperties": False}))


@dataclass(frozen=True)
class _KindOfKey:
    """Keys that all match the same patterns of `patternProperties`."""

    keys: Language
    patterns: frozenset[str] | None
    """None where the keys could not be told apart by their patterns."""


@dataclass
class ObjectLowering:
    """Makes Object shapes, and adds to `deferred` the keywords that they don't enforce."""

    document: SchemaDocument
    deferred: set[str]
    extra_keys: bool
    rule_for: Callable[[list[Any]], int]
    """Gives the number of the rule for values that satisfy all these schemas."""
    strings_for: Callable[[list[Any]], Language]
    """Gives the strings that satisfy all these schemas."""

    def shapes(self, branch: Conjunction) -> list[Object]:
        leftovers = [
            leftover
            for leftover in unevaluated(
                self.document, branch, "unevaluatedProperties", self.deferred
            )
            # `additionalProperties` leaves no key unevaluated.
            if not leftover.scope.present("additionalProperties")
        ]
        keys = self.strings_for(branch.values("propertyNames"))
        listed = _listed_texts(keys)
        names = branch.property_names()
        if not self.deferred.isdisjoint(("if", *DEPENDENCIES)):
            # The model must be able to write the keys that a deferred condition asks for.
            names += branch.conditional_names(self.document)
        names = list(dict.fromkeys(names + listed))
        properties = tuple(self._property(branch, name, keys, leftovers) for name in names)
        if listed or is_closed(branch) or (closed_by_default(branch) and not self.extra_keys):
            return self._with_counts(branch, properties, ())
        others = tuple(self._other_keys(branch, keys, names, leftovers))
        return self._with_counts(branch, properties, others)

    def _property(
        self, branch: Conjunction, name: str, keys: Language, leftovers: list[Unevaluated]
    ) -> Property:
        schemas = branch.property_schemas(name)
        for leftover in leftovers:
            if not any(declared_for(part, name) for part in leftover.scope.parts):
                schemas.append(leftover.schema)
        if keys is not ANYTHING and not matches(keys, name):
            schemas = [False]
        return Property(name, self.rule_for(schemas), name in branch.required)

    def _other_keys(
        self, branch: Conjunction, keys: Language, names: list[str], leftovers: list[Unevaluated]
    ) -> Iterator[OtherKeys]:
        undeclared = lang.other_than(lang.either(*names))
        for kind in self._kinds_of_key(branch, keys):
            schemas = _value_schemas(branch, kind, leftovers)
            if any(schema is False for schema in schemas):
                continue
            if not _always_extends(kind.keys):
                # The mask can't promise that a key, once begun, can still be made a new one.
                self.deferred.update(branch.present("patternProperties", "propertyNames"))
                if is_empty(lang.both(kind.keys, undeclared)):
                    continue
            yield OtherKeys(lang.both(kind.keys, undeclared), self.rule_for(schemas))

    def _kinds_of_key(self, branch: Conjunction, keys: Language) -> list[_KindOfKey]:
        """Split the keys by each pattern in turn, into those that match it and those that don't."""
        kinds = [] if keys is NOTHING else [(keys, frozenset[str]())]
        sources = (source for patterns in branch.values("patternProperties") for source in patterns)
        for source in dict.fromkeys(sources):
            key_pattern = pattern(source)
            if not key_pattern.exact or len(kinds) > _MAX_KINDS_OF_KEY:
                self.deferred.update(branch.present(*_ON_OTHER_KEYS))
                return [_KindOfKey(keys, None)]
            split = []
            for language, matched in kinds:
                inside = lang.both(language, key_pattern.language)
                outside = lang.both(language, lang.other_than(key_pattern.language))
                if is_empty(inside):
                    split.append((language, matched))
                    continue
                split.append((inside, matched | {source}))
                if not is_empty(outside):
                    split.append((outside, matched))
            kinds = split
        return [_KindOfKey(language, matched) for language, matched in kinds]

    def _with_counts(
        self, branch: Conjunction, properties: tuple[Property, ...], others: tuple[OtherKeys, ...]
    ) -> list[Object]:
        """Counting keys makes the grammar large, so a count that always holds is dropped."""
        fewest, most = branch.counts("Properties")
        if most is not None and most < max(fewest, len(branch.required)):
            return []
        if fewest <= len(branch.required):
            fewest = 0
        if most is not None and not others and most >= len(properties):
            most = None
        if _is_too_large_to_count(len(properties), fewest, most):
            self.deferred.update(branch.present("minProperties", "maxProperties"))
            fewest, most = 0, None
        mixed = self.extra_keys and (fewest, most) == (0, None)
        return [Object(properties, others, fewest, most, mixed)]


def _listed_texts(keys: Language) -> list[str]:
    """The texts of a language that merely lists them, as an `enum` does. Otherwise none."""
    options = keys.parts if keys.kind == "either" else (keys,)
    if all(option.kind == "text" for option in options):
        return [option.text for option in options]
    return []


def _value_schemas(
    branch: Conjunction, kind: _KindOfKey, leftovers: list[Unevaluated]
) -> list[Any]:
    """What applies to the value of an undeclared key of this kind."""
    if kind.patterns is None:
        return []
    schemas = []
    for part in branch.parts:
        by_pattern = part.get("patternProperties", {})
        matching = [schema for source, schema in by_pattern.items() if source in kind.patterns]
        schemas += matching or [part.get("additionalProperties", True)]
    for leftover in leftovers:
        evaluating = leftover.scope.values("patternProperties")
        if all(kind.patterns.isdisjoint(patterns) for patterns in evaluating):
            schemas.append(leftover.schema)
    return schemas


def _is_too_large_to_count(declared: int, fewest: int, most: int | None) -> bool:
    """The grammar has a rule for each declared key and each count of keys before it."""
    if most is None and fewest <= 1:
        # "At least one key" can be written without counting.
        return False
    highest = fewest if most is None else most
    return highest > _MAX_COUNTED or declared * min(highest, declared) > _MAX_COUNTING_STATES


def _always_extends(keys: Language) -> bool:
    """Whether some character can be added to any of these keys, again and again."""
    if keys is ANYTHING:
        return True
    if keys.lengths[1] < math.inf:
        return False
    return any(
        is_empty(lang.both(lang.sequence(keys, character), lang.other_than(keys)))
        for character in "a0A_"
    )
