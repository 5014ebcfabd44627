"""What a record's data must obey, and who must approve it."""

import functools
from typing import Any

from pydantic import ValidationError

from goodform.contracts.contract import Contract
from goodform.contracts.rules.rule_set import RuleSet
from goodform.errors import ContractError, one_line
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode


class ReviewPolicy:
    """What a contract and a run's schema ask of a review."""

    def __init__(self, contract: dict[str, Any], schema: Any) -> None:
        try:
            self.contract = Contract.model_validate(contract)
        except ValidationError as cause:
            raise ContractError(f"the stored contract can't be read: {one_line(cause)}") from None
        self.label = f"{self.contract.name}@{self.contract.version}"
        self.document = SchemaDocument(schema)
        self.validator = Validator(self.document)
        self._options = functools.lru_cache(4096)(self.contract.options)

    @functools.cached_property
    def rules(self) -> RuleSet:
        return RuleSet(self.contract.rules, self.contract.json_schema)

    @functools.cached_property
    def _own_schema(self) -> SchemaNode:
        """As its author wrote it. A run's schema may allow null everywhere."""
        return SchemaNode.root(SchemaDocument(self.contract.json_schema))

    def requires(self, pointer: str) -> bool:
        """Whether the contract wants a value for this member of an object."""
        holder = self._own_schema.at(json_pointer.parent(pointer)).of_type("object")
        name = json_pointer.steps(pointer)[-1]
        return holder.requires(name) and not holder.member(name).allows_null()

    def rules_reading(self, pointer: str) -> set[str]:
        """The names of the rules that read this value, or something in it."""
        pattern = json_pointer.pattern_of(pointer)
        return {
            rule.name
            for rule in self.contract.rules
            for read in self.rules.read_by(rule.name)
            if json_pointer.is_under(json_pointer.pattern_of(read), pattern)
        }

    def may_sample(self, pointer: str) -> bool:
        return self._options(pointer).review != "never"

    def approvers(self, pointer: str, *, changed: bool) -> int:
        """How many people must approve. A changed list needs as many as any field inside it."""
        needed = self._options(pointer).approvers
        if changed:
            for pattern, options in self.contract.fields.items():
                if json_pointer.steps_beyond(pointer, pattern):
                    needed = max(needed, options.approvers)
        return needed
