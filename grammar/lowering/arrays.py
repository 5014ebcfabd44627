"""The arrays that a conjunction allows.

For example, `{"prefixItems": [A], "items": B, "maxItems": 3}` becomes an Array whose prefix is the
rule for A, whose rest is the rule for B, and which has 0 to 3 items.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.grammar.lowering.shapes import Array, Exactly, Shape, Shapes
from goodform.grammar.lowering.unevaluated import unevaluated
from goodform.jsontext import identity
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument

MAX_MASKED_ITEMS = 100_000
MAX_DISTINCT_VALUES = 64


@dataclass
class ArrayLowering:
    """Makes Array shapes, and adds to `deferred` the keywords that they don't enforce."""

    document: SchemaDocument
    deferred: set[str]
    rule_for: Callable[[list[Any]], int]
    """Gives the number of the rule for values that satisfy all these schemas."""

    def shapes(self, branch: Conjunction) -> list[Array]:
        fewest, most = branch.counts("Items")
        for part in branch.parts:
            if "contains" in part:
                self.deferred.add("contains")
                fewest = max(fewest, int(part.get("minContains", 1)))
        if most is not None and fewest > most:
            return []
        if fewest > MAX_MASKED_ITEMS:
            self.deferred.add("minItems")
            fewest = 0
        if most is not None and most > MAX_MASKED_ITEMS:
            self.deferred.add("maxItems")
            most = None
        *prefix, rest = map(self.rule_for, self._item_schemas(branch))
        is_unique = any(branch.values("uniqueItems")) and most not in (0, 1)
        # An empty `distinct` marks the array for `with_distinct_items`.
        return [Array(tuple(prefix), rest, fewest, most, distinct=() if is_unique else None)]

    def with_distinct_items(self, shape: Shape, shapes: Shapes) -> list[Shape]:
        """Settles `uniqueItems`, which can be done only once the items' shapes are known.

        The mask enforces it only where the items come from a short list of scalars.
        """
        if not isinstance(shape, Array) or shape.distinct is None or shape.rest is None:
            return [shape]
        items = shapes[shape.rest]
        texts = [item.text for item in items if isinstance(item, Exactly)]
        if shape.prefix or len(texts) < len(items) or len(texts) > MAX_DISTINCT_VALUES:
            self.deferred.add("uniqueItems")
            return [replace(shape, distinct=None)]
        # 1 and 1.0 are the same item, so each value keeps one spelling.
        spellings = {identity(jsontext.loads(text)): text for text in texts}
        if len(spellings) < shape.min_items:
            return []
        return [replace(shape, distinct=tuple(spellings.values()))]

    def _item_schemas(self, branch: Conjunction) -> list[list[Any]]:
        """The schemas for each index of the prefix, and last those for all later items."""
        by_index = [branch.item_schemas(index) for index in range(branch.prefix_length() + 1)]
        for leftover in unevaluated(self.document, branch, "unevaluatedItems", self.deferred):
            if not any(map(_evaluates_every_item, leftover.scope.parts)):
                for schemas in by_index[leftover.scope.prefix_length() :]:
                    schemas.append(leftover.schema)
        return by_index


def _evaluates_every_item(part: dict[str, Any]) -> bool:
    if isinstance(part.get("items"), list):
        return "additionalItems" in part
    return "items" in part
