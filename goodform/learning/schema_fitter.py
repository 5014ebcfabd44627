"""Leaves out of a label what its contract could never answer."""

from collections import Counter
from typing import Any

from goodform.contracts.contract import Contract
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.json_pointer import MISSING
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode


class SchemaFitter:
    def __init__(self, contract: Contract) -> None:
        self._schema = SchemaDocument(contract.json_schema)
        self._validator = Validator(self._schema)
        self.refused = Counter[str]()
        """By field, how many values the schema did not allow."""

    def fitted(self, data: Any) -> Any:
        """Without undeclared keys, and those whose values are not allowed. It may be MISSING."""
        return self._fitted(data, SchemaNode.root(self._schema))

    def _fitted(self, value: Any, node: SchemaNode) -> Any:
        if isinstance(value, dict) and (objects := node.of_type("object")):
            names = value if objects.has_free_keys() else objects.property_names()
            members = (
                (name, self._fitted(value[name], objects.member(name)))
                for name in names
                if name in value
            )
            return {name: member for name, member in members if member is not MISSING}
        if isinstance(value, list) and (lists := node.of_type("array")):
            items = [self._fitted(item, lists.item(index)) for index, item in enumerate(value)]
            return MISSING if any(item is MISSING for item in items) else items
        if value is not None and self._validator.fault_at(node, value):
            self.refused[json_pointer.pattern_of(node.pointer) or "/"] += 1
            return MISSING
        return value
