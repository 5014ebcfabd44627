"""Lowers a schema to shapes, and names every keyword that the shapes leave unenforced.

For example, `{"type": "array", "items": {"enum": [1, "a"]}, "contains": {"const": 1}}` becomes two
rules, with `contains` deferred. Rule 0 is an Array of one or more items of rule 1, and rule 1 is
Exactly `1` or Exactly `"a"`.

Each set of subschemas that apply to one value gets a rule. The set is unfolded into branches, their
conditions are rewritten, and each branch gives shapes for each type that it allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.errors import ConstraintError
from goodform.grammar.lowering.arrays import ArrayLowering
from goodform.grammar.lowering.conditions import Conditions
from goodform.grammar.lowering.numbers import BOUNDS, number_shapes, without_clashing_signs
from goodform.grammar.lowering.objects import ObjectLowering
from goodform.grammar.lowering.scalars import kind_of, scalar_fits
from goodform.grammar.lowering.shapes import (
    ROOT,
    Exactly,
    Shape,
    Shapes,
    living_rules,
    needed_rules,
    without_dead_ends,
)
from goodform.grammar.lowering.strings import string_shapes
from goodform.regular import language as lang
from goodform.regular.language import Language
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import MAX_SUBSCHEMAS, SchemaDocument

_MAX_RULES = 2 * MAX_SUBSCHEMAS
# A part with no other keyword only annotates, or leads to other parts.
_WRAPPING = {"title", "description", "default", "anyOf", "allOf", "$ref"}
# The keywords that can leave a type with no value, in the order in which an error names them.
_SUSPECTS_BY_TYPE = {
    "string": ("minLength", "pattern", "format", "maxLength"),
    "number": ("multipleOf", *BOUNDS),
    "integer": ("multipleOf", *BOUNDS),
    "array": ("minItems",),
    "object": ("minProperties", "maxProperties", "required"),
}


@dataclass(frozen=True)
class Lowered:
    """A schema's shapes, and the keywords that are left to the final validation."""

    shapes: Shapes
    deferred: tuple[str, ...]


class _TooLargeError(ConstraintError):
    """The schema needs too many rules. It may need fewer if its conditions are deferred."""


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
        """For each rule, the schemas that its values satisfy."""
        self._deferred: set[str] = set()
        self._conditions = Conditions(
            document, self._deferred, extra_keys=extra_keys, rewrite=rewrite
        )
        self._arrays = ArrayLowering(document, self._deferred, self._rule_for)
        self._objects = ObjectLowering(
            document, self._deferred, extra_keys, self._rule_for, self._strings_for
        )
        self._suspects: dict[int, tuple[Any, str]] = {}
        """For each rule, the subschema and the keyword to name if it allows no value."""
        self._enums: dict[tuple[int, ...], tuple[Conjunction, list[Shape]]] = {}
        self._user_node_ids = set(map(id, document.nodes))
        self._current_rule = ROOT

    def run(self) -> Lowered:
        self._rule_for([self._document.root])
        shapes: Shapes = {}
        # `_rule_for` appends to this list as the loop goes.
        for rule, schemas in enumerate(self._schemas):
            self._current_rule = rule
            shapes[rule] = []
            for branch in self._settled(schemas):
                shapes[rule] += self._shapes(branch)
        for rule, alternatives in shapes.items():
            kept = []
            for shape in without_clashing_signs(alternatives, self._deferred):
                kept += self._arrays.with_distinct_items(shape, shapes)
            shapes[rule] = kept
        alive = without_dead_ends(shapes)
        if not alive:
            raise self._why_unsatisfiable(shapes)
        return Lowered(alive, tuple(sorted(self._deferred)))

    def _rule_for(self, schemas: list[Any]) -> int:
        """The number of the rule for values that satisfy all these. It is lowered later."""
        schemas = [self._referent(schema) for schema in schemas if schema is not True]
        key = frozenset(map(id, schemas))
        if key not in self._rule_numbers:
            if len(self._schemas) == _MAX_RULES:
                raise _TooLargeError(f"the schema unfolds to over {_MAX_RULES:,} subschemas")
            self._rule_numbers[key] = len(self._schemas)
            self._schemas.append(schemas)
        return self._rule_numbers[key]

    def _referent(self, schema: Any) -> Any:
        """Follow bare references, so that all the uses of one definition share its rule."""
        while isinstance(schema, dict) and schema.keys() - {"title", "description"} == {"$ref"}:
            [schema] = self._document.targets(schema)
        return schema

    def _settled(self, schemas: list[Any]) -> list[Conjunction]:
        """The branches of these schemas, with their conditions rewritten or deferred."""
        settled = []
        for branch in branches(self._document, schemas):
            variants = self._conditions.settle(branch)
            if variants != [branch]:
                self._suspect(branch, "not", "oneOf", "if", "type")
            settled += variants
        return settled

    def _strings_for(self, schemas: list[Any]) -> Language:
        """The strings that satisfy all these schemas."""
        options: list[Language | str] = []
        for branch in self._settled([*schemas, {"type": "string"}]):
            if (literals := branch.literals()) is not None:
                options += (value for value in literals if scalar_fits(branch, value))
            elif branch.types():
                options += (shape.language for shape in string_shapes(branch, self._deferred))
        return lang.either(*options)

    def _shapes(self, branch: Conjunction) -> list[Shape]:
        types = branch.types()
        if not types:
            self._suspect(branch, "type")
        if (literals := branch.literals()) is not None:
            self._suspect(branch, "enum", "const")
            return self._literals(branch, literals)
        for kind in types:
            self._suspect(branch, *_SUSPECTS_BY_TYPE.get(kind, ()))
        return [shape for kind in types for shape in self._of_kind(branch, kind)]

    def _literals(self, branch: Conjunction, values: list[Any]) -> list[Shape]:
        """Remembered, since many fields may share one long enum and differ only in annotations."""
        key = tuple(id(part) for part in branch.parts if part.keys() - _WRAPPING)
        if key not in self._enums:
            shapes = [shape for value in values for shape in self._literal(branch, value)]
            # Holding the branch keeps the ids of its parts from being used again.
            self._enums[key] = branch, shapes
        return self._enums[key][1]

    def _of_kind(self, branch: Conjunction, kind: str) -> Sequence[Shape]:
        match kind:
            case "string":
                return string_shapes(branch, self._deferred)
            case "number" | "integer":
                return number_shapes(branch, self._deferred, integer=kind == "integer")
            case "array":
                return self._arrays.shapes(branch)
            case "object":
                return self._objects.shapes(branch)
        values = [None] if kind == "null" else [True, False]
        return [shape for value in values for shape in self._literal(branch, value)]

    def _literal(self, branch: Conjunction, value: Any) -> Sequence[Shape]:
        kind = kind_of(value)
        if kind in ("array", "object"):
            if kind not in branch.types():
                return []
            return self._of_kind(Conjunction((_schema_of_only(value), *branch.parts)), kind)
        if not scalar_fits(branch, value):
            return []
        spellings = [value]
        if kind == "integer" and isinstance(value, float):
            # Draft 4, and many a client, does not take 1.0 for an integer.
            spellings = [value, int(value)] if "number" in branch.types() else [int(value)]
        return [Exactly(jsontext.dumps(spelling)) for spelling in spellings]

    def _suspect(self, branch: Conjunction, *keywords: str) -> None:
        """Note the first of these that the user wrote, in case the current rule allows no value."""
        if self._current_rule in self._suspects:
            return
        for keyword in keywords:
            for part in branch.parts:
                if keyword in part and id(part) in self._user_node_ids:
                    self._suspects[self._current_rule] = part, keyword
                    return

    def _why_unsatisfiable(self, shapes: Shapes) -> ConstraintError:
        """Follow needed rules that allow no value down from the root, and blame the deepest."""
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


def _schema_of_only(value: list[Any] | dict[str, Any]) -> dict[str, Any]:
    """A schema for just this array or object."""
    if isinstance(value, list):
        items = [{"const": item} for item in value]
        return {"prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    properties = {key: {"const": item} for key, item in value.items()}
    return {"properties": properties, "required": list(value), "additionalProperties": False}
