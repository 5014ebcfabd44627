"""Lowers a schema to shapes, and names every keyword that the shapes leave unenforced."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import regex

from goodform import jsontext
from goodform.errors import ConstraintError
from goodform.grammar.schema.conjunction import TYPES, Conjunction, branches
from goodform.grammar.schema.document import SchemaDocument
from goodform.grammar.schema.shapes import (
    MASKED_FORMATS,
    ROOT,
    Array,
    Exactly,
    Number,
    Object,
    Property,
    Shape,
    Shapes,
    Text,
    needed_rules,
    without_dead_ends,
)
from goodform.grammar.schema.validation import FORMATS

# xgrammar's compile time grows with each counted character or item.
MAX_MASKED_LENGTH = 256
MAX_MASKED_ITEMS = 1000
_MAX_MASKED_BOUND = 2**53
_MAX_RULES = 50_000

_ALWAYS_DEFERRED = {
    "any": ("not", "if", "oneOf", "$dynamicRef", "$recursiveRef"),
    "number": ("multipleOf",),
    "array": ("uniqueItems", "contains", "unevaluatedItems"),
    "object": (
        *("patternProperties", "propertyNames", "minProperties", "maxProperties"),
        *("dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"),
    ),
}
_BOUNDS = {
    "minimum": operator.ge,
    "exclusiveMinimum": operator.gt,
    "maximum": operator.le,
    "exclusiveMaximum": operator.lt,
}
_KEYWORDS_BY_TYPE = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": (*_BOUNDS, "multipleOf"),
    "array": ("items", "prefixItems", "minItems", "maxItems", *_ALWAYS_DEFERRED["array"]),
    "object": ("properties", "required", "additionalProperties", *_ALWAYS_DEFERRED["object"]),
}
_TYPE_OF = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}


@dataclass(frozen=True)
class Plan:
    shapes: Shapes
    deferred: tuple[str, ...]


def lower(document: SchemaDocument, *, extra_keys: bool = False) -> Plan:
    """Raises ConstraintError where the schema can be shown to allow no value."""
    try:
        return _Lowering(document, extra_keys).run()
    except TimeoutError:
        raise ConstraintError("a pattern takes too long", keyword="patternProperties") from None


class _Lowering:
    def __init__(self, document: SchemaDocument, extra_keys: bool) -> None:
        self._document = document
        self._extra_keys = extra_keys
        self._numbers: dict[tuple[int, ...], int] = {}
        self._schemas: list[list[Any]] = []
        self._deferred: set[str] = set()
        self._conflicts: dict[int, ConstraintError] = {}
        self._current = ROOT

    def run(self) -> Plan:
        self._rule([self._document.root])
        shapes: Shapes = {}
        # `_rule` appends to this list as the loop goes.
        for rule, schemas in enumerate(self._schemas):
            self._current = rule
            found = branches(self._document, schemas)
            shapes[rule] = list(
                dict.fromkeys(shape for branch in found for shape in self._shapes(branch))
            )
        alive = without_dead_ends(shapes)
        if ROOT not in alive:
            raise self._why_unsatisfiable(shapes, alive)
        return Plan(alive, tuple(sorted(self._deferred)))

    def _rule(self, schemas: list[Any]) -> int:
        schemas = [schema for schema in schemas if schema is not True]
        key = tuple(sorted(set(map(id, schemas))))
        if key not in self._numbers:
            if len(self._schemas) == _MAX_RULES:
                raise ConstraintError(f"the schema unfolds to more than {_MAX_RULES} subschemas")
            self._numbers[key] = len(self._schemas)
            self._schemas.append(schemas)
        return self._numbers[key]

    def _shapes(self, branch: Conjunction) -> list[Shape]:
        self._defer(branch, _ALWAYS_DEFERRED["any"])
        types = branch.types()
        if not types:
            return self._conflict(branch, "type")
        if (literals := branch.literals()) is not None:
            kept: list[Shape] = [
                Exactly(jsontext.dumps(value))
                for value in literals
                if self._literal_fits(value, types, branch)
            ]
            return kept or self._conflict(branch, "enum", "const")
        build: dict[str, Callable[[], list[Shape]]] = {
            "string": lambda: self._text(branch),
            "number": lambda: self._number(branch, integer=False),
            "integer": lambda: self._number(branch, integer=True),
            "boolean": lambda: [Exactly("true"), Exactly("false")],
            "null": lambda: [Exactly("null")],
            "array": lambda: self._array(branch),
            "object": lambda: self._object(branch),
        }
        return [shape for name in TYPES if name in types for shape in build[name]()]

    def _literal_fits(self, value: Any, types: list[str], branch: Conjunction) -> bool:
        kind = _TYPE_OF.get(type(value), "number")
        whole = kind == "number" and value == int(value)
        if kind not in types and not (whole and "integer" in types):
            return False
        self._defer(branch, _KEYWORDS_BY_TYPE.get(kind, ()))
        if whole and isinstance(value, float) and "number" not in types:
            self._deferred.add("type")  # Draft 4 does not count 1.0 as an integer.
        return True

    def _text(self, branch: Conjunction) -> list[Shape]:
        shortest = int(max(branch.values("minLength"), default=0))
        longest = min(map(int, branch.values("maxLength")), default=None)
        if longest is not None and shortest > longest:
            return self._conflict(branch, "minLength")
        formats = {name for name in branch.values("format") if name in FORMATS}
        if len(formats) == 1 and formats.issubset(MASKED_FORMATS):
            self._defer(branch, ("minLength", "maxLength", "pattern"))
            return [Text(format=formats.pop())]
        if formats:
            self._deferred.add("format")
        self._defer(branch, ("pattern",))
        if pattern := next(filter(_suits_xgrammar, branch.values("pattern")), None):
            self._defer(branch, ("minLength", "maxLength"))
            return [Text(pattern=pattern)]
        if shortest > MAX_MASKED_LENGTH:
            self._deferred.add("minLength")
            shortest = 0
        if longest is not None and longest > MAX_MASKED_LENGTH:
            self._deferred.add("maxLength")
            longest = None
        return [Text(shortest, longest, min(formats, default=None))]

    def _number(self, branch: Conjunction, *, integer: bool) -> list[Shape]:
        self._defer(branch, _ALWAYS_DEFERRED["number"])
        bounds = [bound for part in branch.parts for bound in _bounds(part)]
        if integer:
            bounds = [_whole_bound(*bound) for bound in bounds]
        lower = [(limit, name != "minimum", name) for name, limit in bounds if "inimum" in name]
        upper = [(limit, name == "maximum", name) for name, limit in bounds if "aximum" in name]
        tightest = [(name, limit) for limit, _, name in sorted(lower)[-1:] + sorted(upper)[:1]]
        if len(tightest) == 2:
            (low_name, low), (high_name, high) = tightest
            if not (_BOUNDS[low_name](high, low) and _BOUNDS[high_name](low, high)):
                return self._conflict(branch, "minimum", "exclusiveMinimum")
        # Next to a bound, xgrammar writes at most six decimals.
        masked = [(n, x) for n, x in tightest if abs(x) < _MAX_MASKED_BOUND and round(x, 5) == x]
        if masked != tightest:
            self._defer(branch, tuple(_BOUNDS))
        return [Number(integer, tuple(masked))]

    def _array(self, branch: Conjunction) -> list[Shape]:
        self._defer(branch, _ALWAYS_DEFERRED["array"])
        fewest = int(max(branch.values("minItems"), default=0))
        most = min(map(int, branch.values("maxItems")), default=None)
        if most is not None and fewest > most:
            return self._conflict(branch, "minItems")
        if fewest > MAX_MASKED_ITEMS:
            self._deferred.add("minItems")
            fewest = 0
        if most is not None and most > MAX_MASKED_ITEMS:
            self._deferred.add("maxItems")
            most = None
        *prefix, rest = [
            self._rule(branch.item_schemas(index)) for index in range(branch.prefix_length() + 1)
        ]
        self._conflict(branch, "minItems")
        return [Array(tuple(prefix), rest, fewest, most)]

    def _object(self, branch: Conjunction) -> list[Shape]:
        self._defer(branch, _ALWAYS_DEFERRED["object"])
        required = branch.required()
        properties = tuple(
            Property(name, self._rule(branch.property_schemas(name)), name in required)
            for name in dict.fromkeys(branch.property_names() + branch.conditional_names())
        )
        others = branch.property_schemas(None)
        mentioned = others or branch.values("patternProperties")
        needs_more = max(branch.values("minProperties"), default=0) > len(properties)
        closed = branch.values("properties") and not (mentioned or needs_more or self._extra_keys)
        self._conflict(branch, "required")
        if closed or any(schema is False for schema in others):
            return [Object(properties, None)]
        if properties:
            # The mask can't tell an undeclared key from a declared one out of its place.
            self._deferred.add("additionalProperties")
        return [Object(properties, self._rule(others))]

    def _defer(self, branch: Conjunction, keywords: tuple[str, ...]) -> None:
        for keyword in keywords:
            values = branch.values(keyword)
            if keyword == "uniqueItems":
                values = [value for value in values if value]
            if values:
                self._deferred.add(keyword)

    def _conflict(self, branch: Conjunction, *keywords: str) -> list[Shape]:
        """Note the keyword to blame, should the current rule turn out to allow no value."""
        if self._current not in self._conflicts:
            for part in branch.parts:
                for keyword in part.keys() & keywords:
                    error = self._document.error(part, keyword, "no value can satisfy it")
                    self._conflicts[self._current] = error
        return []

    def _why_unsatisfiable(self, shapes: Shapes, alive: Shapes) -> ConstraintError:
        trail = [ROOT]
        while shapes[trail[-1]]:
            dead = next(rule for rule in needed_rules(shapes[trail[-1]][0]) if rule not in alive)
            if dead in trail:
                break
            trail.append(dead)
        blamed = (self._conflicts[rule] for rule in reversed(trail) if rule in self._conflicts)
        return next(blamed, ConstraintError("no value can satisfy the schema"))


def _bounds(part: dict[str, Any]) -> list[tuple[str, float]]:
    bounds = []
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        # In draft 4, the exclusive keyword is a switch on the inclusive one.
        if inclusive in part:
            bounds.append(
                (exclusive if part.get(exclusive) is True else inclusive, part[inclusive])
            )
        if not isinstance(part.get(exclusive, False), bool):
            bounds.append((exclusive, part[exclusive]))
    return bounds


def _whole_bound(name: str, limit: float) -> tuple[str, float]:
    return {
        "minimum": ("minimum", math.ceil(limit)),
        "exclusiveMinimum": ("minimum", math.floor(limit) + 1),
        "maximum": ("maximum", math.floor(limit)),
        "exclusiveMaximum": ("maximum", math.ceil(limit) - 1),
    }[name]


def _suits_xgrammar(pattern: str) -> bool:
    """It matches whole strings, skips lookaround, and never writes a quote or a backslash."""
    bare = regex.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", "x", pattern)
    if regex.search(r"\(\?<?[=!]|[^|]\^|\$[^|]|\.", bare) or regex.search(r'\[\^|"|\\\\', pattern):
        return False
    outside_groups = regex.sub(r"\((?:[^()]|(?R))*\)", "x", bare)
    return all(option[:1] + option[-1:] == "^$" for option in outside_groups.split("|"))
