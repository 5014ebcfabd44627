"""Lowers a schema to shapes, and names every keyword that the shapes leave unenforced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.errors import ConstraintError
from goodform.grammar.lowering.conditions import Conditions
from goodform.grammar.lowering.numbers import BOUNDS, number_shapes
from goodform.grammar.lowering.objects import ObjectLowering, unevaluated
from goodform.grammar.lowering.scalars import kind_of, scalar_fits
from goodform.grammar.lowering.shapes import (
    ROOT,
    Array,
    Exactly,
    Number,
    Shape,
    Shapes,
    living_rules,
    needed_rules,
    without_dead_ends,
)
from goodform.grammar.lowering.strings import string_shapes
from goodform.jsontext import identity
from goodform.regular import language as lang
from goodform.regular.language import Language
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import MAX_SUBSCHEMAS, SchemaDocument

MAX_MASKED_ITEMS = 100_000
MAX_DISTINCT_VALUES = 64

_MAX_RULES = 2 * MAX_SUBSCHEMAS
_WRAPPING = {"title", "description", "default", "anyOf", "allOf", "$ref"}
_SUSPECTS_BY_TYPE = {
    "string": ("minLength", "pattern", "format", "maxLength"),
    "number": ("multipleOf", *BOUNDS),
    "integer": ("multipleOf", *BOUNDS),
    "array": ("minItems",),
    "object": ("minProperties", "maxProperties", "required"),
}


@dataclass(frozen=True)
class Lowered:
    shapes: Shapes
    deferred: tuple[str, ...]


class _TooLargeError(ConstraintError):
    pass


def lower(document: SchemaDocument, *, extra_keys: bool = False) -> Lowered:
    """Raises ConstraintError where the schema can be shown to allow no value."""
    try:
        try:
            return _SchemaLowering(document, extra_keys, rewrite=True).run()
        except _TooLargeError:
            return _SchemaLowering(document, extra_keys, rewrite=False).run()
    except TimeoutError:
        raise ConstraintError(
            "a pattern takes too long on the schema's own keys or values"
        ) from None
    except RecursionError:
        raise ConstraintError("the schema's patterns are too intricate") from None


class _SchemaLowering:
    def __init__(self, document: SchemaDocument, extra_keys: bool, *, rewrite: bool) -> None:
        self._document = document
        self._rule_numbers: dict[frozenset[int], int] = {}
        self._schemas: list[list[Any]] = []
        self._deferred: set[str] = set()
        self._conditions = Conditions(
            document, self._deferred, extra_keys=extra_keys, rewrite=rewrite
        )
        self._objects = ObjectLowering(
            document, self._deferred, extra_keys, self._rule_for, self._strings
        )
        self._suspects: dict[int, tuple[Any, str]] = {}
        self._enums: dict[tuple[int, ...], tuple[Conjunction, list[Shape]]] = {}
        self._user_node_ids = set(map(id, document.nodes))
        self._current = ROOT

    def run(self) -> Lowered:
        self._rule_for([self._document.root])
        shapes: Shapes = {}
        # `_rule` appends to this list as the loop goes.
        for rule, schemas in enumerate(self._schemas):
            self._current = rule
            shapes[rule] = [shape for b in self._settled(schemas) for shape in self._shapes(b)]
        for rule, alternatives in shapes.items():
            alternatives = self._with_one_sign(alternatives)
            shapes[rule] = [kept for s in alternatives for kept in self._with_distinct(s, shapes)]
        alive = without_dead_ends(shapes)
        if not alive:
            raise self._why_unsatisfiable(shapes)
        return Lowered(alive, tuple(sorted(self._deferred)))

    def _rule_for(self, schemas: list[Any]) -> int:
        schemas = [schema for schema in schemas if schema is not True]
        # Many places refer to one definition, and should share its rule.
        schemas = [self._referent(schema) for schema in schemas]
        key = frozenset(map(id, schemas))
        if key not in self._rule_numbers:
            if len(self._schemas) == _MAX_RULES:
                raise _TooLargeError(f"the schema unfolds to over {_MAX_RULES:,} subschemas")
            self._rule_numbers[key] = len(self._schemas)
            self._schemas.append(schemas)
        return self._rule_numbers[key]

    def _referent(self, schema: Any) -> Any:
        while isinstance(schema, dict) and schema.keys() - {"title", "description"} == {"$ref"}:
            [schema] = self._document.targets(schema)
        return schema

    def _settled(self, schemas: list[Any]) -> list[Conjunction]:
        settled = []
        for branch in branches(self._document, schemas):
            if (variants := self._conditions.settle(branch)) != [branch]:
                self._suspect(branch, "not", "oneOf", "if", "type")
            settled += variants
        return settled

    def _strings(self, schemas: list[Any]) -> Language:
        options: list[Language | str] = []
        for branch in self._settled([*schemas, {"type": "string"}]):
            if (literals := branch.literals()) is not None:
                options += (value for value in literals if scalar_fits(branch, value))
            elif branch.types():
                options += (shape.language for shape in string_shapes(branch, self._deferred))
        return lang.either(*options)

    def _shapes(self, branch: Conjunction) -> list[Shape]:
        if not (types := branch.types()):
            self._suspect(branch, "type")
        if (literals := branch.literals()) is not None:
            self._suspect(branch, "enum", "const")
            return self._literals(branch, literals)
        for kind in types:
            self._suspect(branch, *_SUSPECTS_BY_TYPE.get(kind, ()))
        return [shape for kind in types for shape in self._of_kind(branch, kind)]

    def _literals(self, branch: Conjunction, values: list[Any]) -> list[Shape]:
        """Many fields may share one long enum, with only annotations of their own."""
        key = tuple(id(part) for part in branch.parts if part.keys() - _WRAPPING)
        if key not in self._enums:
            shapes = [shape for value in values for shape in self._literal(branch, value)]
            self._enums[key] = branch, shapes
        return self._enums[key][1]

    def _of_kind(self, branch: Conjunction, kind: str) -> Sequence[Shape]:
        match kind:
            case "string":
                return string_shapes(branch, self._deferred)
            case "number" | "integer":
                return number_shapes(branch, self._deferred, integer=kind == "integer")
            case "array":
                return self._array(branch)
            case "object":
                return self._objects.shapes(branch)
        values = [None] if kind == "null" else [True, False]
        return [shape for value in values for shape in self._literal(branch, value)]

    def _literal(self, branch: Conjunction, value: Any) -> Sequence[Shape]:
        kind = kind_of(value)
        if kind in ("array", "object"):
            whole = Conjunction((_schema_of_only(value), *branch.parts))
            return self._of_kind(whole, kind) if kind in branch.types() else []
        if not scalar_fits(branch, value):
            return []
        spellings = [value]
        if kind == "integer" and isinstance(value, float):
            # Draft 4, and many a client, does not take 1.0 for an integer.
            spellings = [value, int(value)] if "number" in branch.types() else [int(value)]
        return [Exactly(jsontext.dumps(spelling)) for spelling in spellings]

    def _array(self, branch: Conjunction) -> list[Array]:
        fewest, most = branch.counts("Items")
        for part in branch.parts:
            if "contains" in part:
                self._deferred.add("contains")
                fewest = max(fewest, int(part.get("minContains", 1)))
        if most is not None and fewest > most:
            return []
        if fewest > MAX_MASKED_ITEMS:
            self._deferred.add("minItems")
            fewest = 0
        if most is not None and most > MAX_MASKED_ITEMS:
            self._deferred.add("maxItems")
            most = None
        places = [branch.item_schemas(index) for index in range(branch.prefix_length() + 1)]
        for schema, parts in unevaluated(
            self._document, branch, "unevaluatedItems", self._deferred
        ):
            before = Conjunction(tuple(parts))
            to_the_end = (
                "additionalItems" in part if isinstance(part["items"], list) else True
                for part in parts
                if "items" in part
            )
            if not any(to_the_end):
                for schemas in places[before.prefix_length() :]:
                    schemas.append(schema)
        *prefix, rest = map(self._rule_for, places)
        unique = any(branch.values("uniqueItems")) and most not in (0, 1)
        return [Array(tuple(prefix), rest, fewest, most, () if unique else None)]

    def _with_one_sign(self, shapes: list[Shape]) -> list[Shape]:
        """The sign of a multiple is a token of its own, which any other negative would swallow."""
        negative = [s for s in shapes if _may_be_negative(s)]
        stepped = [s for s in negative if isinstance(s, Number) and s.step]
        if len(stepped) in (0, len(negative)):
            return shapes
        self._deferred.add("multipleOf")
        return [replace(s, step=None) if isinstance(s, Number) else s for s in shapes]

    def _with_distinct(self, shape: Shape, shapes: Shapes) -> list[Shape]:
        """Settles `uniqueItems`, which can be done only once the items' shapes are known."""
        if not isinstance(shape, Array) or shape.distinct is None or shape.rest is None:
            return [shape]
        items = shapes[shape.rest]
        texts = [item.text for item in items if isinstance(item, Exactly)]
        values = {identity(jsontext.loads(text)): text for text in texts[: MAX_DISTINCT_VALUES + 1]}
        if shape.prefix or len(texts) < len(items) or len(texts) > MAX_DISTINCT_VALUES:
            self._deferred.add("uniqueItems")
            return [replace(shape, distinct=None)]
        return [replace(shape, distinct=(*values.values(),))] * (shape.min_items <= len(values))

    def _suspect(self, branch: Conjunction, *keywords: str) -> None:
        """Note the keyword to name, should the current rule turn out to allow no value."""
        for keyword in keywords if self._current not in self._suspects else ():
            for part in branch.parts:
                if keyword in part and id(part) in self._user_node_ids:
                    self._suspects.setdefault(self._current, (part, keyword))

    def _why_unsatisfiable(self, shapes: Shapes) -> ConstraintError:
        alive = living_rules(shapes)
        trail = [ROOT]
        while shapes[trail[-1]]:
            needed = needed_rules(shapes[trail[-1]][0])
            dead = next((rule for rule in needed if rule not in alive), None)
            if dead is None or dead in trail:
                break
            trail.append(dead)
        for rule in reversed(trail):
            if rule in self._suspects:
                return self._document.error(*self._suspects[rule], "no value can satisfy it")
        return ConstraintError("no value can satisfy the schema")


def _may_be_negative(shape: Shape) -> bool:
    if isinstance(shape, Number):
        return shape.low is None or shape.low < 0
    return isinstance(shape, Exactly) and shape.text.startswith("-")


def _schema_of_only(value: list[Any] | dict[str, Any]) -> dict[str, Any]:
    """A schema for just this array or object."""
    if isinstance(value, list):
        items = [{"const": item} for item in value]
        return {"prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    properties = {key: {"const": item} for key, item in value.items()}
    return {"properties": properties, "required": list(value), "additionalProperties": False}
