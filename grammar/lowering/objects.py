"""The objects that a conjunction allows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.shapes import Object, Others, Property
from goodform.regular import language as lang
from goodform.regular.language import ANYTHING, NOTHING, Language
from goodform.regular.pattern import pattern
from goodform.regular.search import matches
from goodform.schema.conjunction import Conjunction, declared_for
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES, IN_PLACE, subschemas

_ON_OTHER_KEYS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_MAX_KINDS_OF_KEY = 32
_MAX_COUNTING_STATES = 5000
_MAX_COUNTED = 10_000


def closed_by_default(branch: Conjunction) -> bool:
    """Whether it declares `properties` and says nothing of other keys."""
    if not branch.values("properties") or branch.present(*_ON_OTHER_KEYS, "propertyNames"):
        return False
    return branch.counts("Properties")[0] <= len(branch.property_names())


def is_closed(branch: Conjunction) -> bool:
    return any(
        part.get("additionalProperties") is False and not part.get("patternProperties")
        for part in branch.parts
    )


def sealed(document: SchemaDocument, branch: Conjunction) -> Conjunction:
    names = dict.fromkeys(branch.property_names() + branch.conditional_names(document), True)
    return Conjunction((*branch.parts, {"properties": names, "additionalProperties": False}))


def unevaluated(
    document: SchemaDocument, branch: Conjunction, keyword: str, deferred: set[str]
) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
    """Each schema of an `unevaluated*` keyword, with the parts that may evaluate before it."""
    held = {id(part) for part in branch.parts}
    for owner in branch.parts:
        if keyword in owner and owner[keyword] is not True:
            below = {id(owner): owner}
            pending = [owner]
            while pending:
                node = pending.pop()
                for child in (*subschemas(node, IN_PLACE), *document.targets(node)):
                    if id(child) in held and id(child) not in below:
                        below[id(child)] = child
                        pending.append(child)
            parts = list(below.values())
            # Every branch of an anyOf that holds evaluates, and not just the one that was chosen.
            if Conjunction(tuple(parts)).present("anyOf", "contains", "if"):
                deferred.add(keyword)
            elif not any(keyword in part for part in parts[1:]):
                yield owner[keyword], parts


@dataclass
class ObjectLowering:
    document: SchemaDocument
    deferred: set[str]
    extra_keys: bool
    rule: Callable[[list[Any]], int]
    strings: Callable[[list[Any]], Language]
    """The strings that these schemas allow."""

    def shapes(self, branch: Conjunction) -> list[Object]:
        leftovers = [
            (schema, parts)
            for schema, parts in unevaluated(
                self.document, branch, "unevaluatedProperties", self.deferred
            )
            if not any("additionalProperties" in part for part in parts)
        ]
        keys = self.strings(branch.values("propertyNames"))
        listed = [key.text for key in keys.parts or (keys,) if key.kind == "text"]
        if keys.kind not in ("text", "either") or len(listed) < len(keys.parts):
            listed = []
        names = branch.property_names()
        if not self.deferred.isdisjoint(("if", *DEPENDENCIES)):
            names += branch.conditional_names(self.document)
        names = list(dict.fromkeys(names + listed))
        properties = []
        for name in names:
            schemas = branch.property_schemas(name)
            schemas += [
                s for s, parts in leftovers if not any(declared_for(p, name) for p in parts)
            ]
            if keys is not ANYTHING and not matches(keys, name):
                schemas = [False]
            properties.append(Property(name, self.rule(schemas), name in branch.required))
        others: list[Others] = []
        if not (listed or is_closed(branch) or (closed_by_default(branch) and not self.extra_keys)):
            others += self._others(branch, keys, names, leftovers)
        return self._counted(branch, tuple(properties), tuple(others))

    def _others(
        self, branch: Conjunction, keys: Language, names: list[str], leftovers: list[Any]
    ) -> Iterator[Others]:
        undeclared = lang.other_than(lang.either(*names))
        for language, matched in self._kinds_of_key(branch, keys):
            schemas = []
            for part in branch.parts if matched is not None else ():
                own = [s for p, s in part.get("patternProperties", {}).items() if p in matched]
                schemas += own or [part.get("additionalProperties", True)]
            for schema, parts in leftovers if matched is not None else ():
                if not any(matched & part.get("patternProperties", {}).keys() for part in parts):
                    schemas.append(schema)
            if any(schema is False for schema in schemas):
                continue
            if not _always_extends(language):
                # The mask can't promise that a key, once begun, can still be made a new one.
                self.deferred.update(branch.present("patternProperties", "propertyNames"))
                if is_empty(lang.both(language, undeclared)):
                    continue
            yield Others(lang.both(language, undeclared), self.rule(schemas))

    def _kinds_of_key(self, branch: Conjunction, keys: Language) -> list[tuple[Language, Any]]:
        """Languages of keys, each with the set of patterns that it matches, or None if unknown."""
        kinds: list[tuple[Language, Any]] = [(keys, frozenset())] if keys is not NOTHING else []
        sources = (source for patterns in branch.values("patternProperties") for source in patterns)
        for source in dict.fromkeys(sources):
            own = pattern(source)
            if not own.exact or len(kinds) > _MAX_KINDS_OF_KEY:
                self.deferred.update(branch.present(*_ON_OTHER_KEYS))
                return [(keys, None)]
            split = []
            for language, matched in kinds:
                inside = lang.both(language, own.language)
                outside = lang.both(language, lang.other_than(own.language))
                if is_empty(inside):
                    split.append((language, matched))
                    continue
                split.append((inside, matched | {source}))
                if not is_empty(outside):
                    split.append((outside, matched))
            kinds = split
        return kinds

    def _counted(
        self, branch: Conjunction, properties: tuple[Property, ...], others: tuple[Others, ...]
    ) -> list[Object]:
        fewest, most = branch.counts("Properties")
        if most is not None and most < max(fewest, len(branch.required)):
            return []
        if fewest <= len(branch.required):
            fewest = 0
        if most is not None and not others and most >= len(properties):
            most = None
        count = (fewest if fewest > 1 else 0) if most is None else most
        if len(properties) * min(count, len(properties)) > _MAX_COUNTING_STATES or (
            count > _MAX_COUNTED
        ):
            self.deferred.update(branch.present("minProperties", "maxProperties"))
            fewest, most = 0, None
        mixed = self.extra_keys and (fewest, most) == (0, None)
        return [Object(properties, others, fewest, most, mixed)]


def _always_extends(keys: Language) -> bool:
    """Whether some character can be added to any of these keys, again and again."""
    if keys is ANYTHING or keys.lengths[1] < math.inf:
        return keys is ANYTHING
    return any(
        is_empty(lang.both(lang.sequence(keys, character), lang.other_than(keys)))
        for character in "a0A_"
    )
