"""What a contract holds beside its schema: examples, rules, field options and retry options."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_serializer

from goodform.settings import OnAbsent


@dataclass(frozen=True)
class Example:
    __pydantic_config__ = ConfigDict(extra="forbid")

    text: str
    data: Any


class _ContractSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rule(_ContractSection):
    name: str = Field(min_length=1)
    check: str = Field(min_length=1)
    fields: tuple[str, ...] = ()
    """Flagged when the rule fails. By default, those that the check names."""
    # A dump leaves out the default, so that the fingerprints of earlier runs still match.
    message: str = Field("", exclude_if=lambda message: not message)
    """What a reviewer is told when the rule fails."""


class FieldOptions(_ContractSection):
    verbatim: bool = False
    on_absent: OnAbsent | None = None
    review: Literal["auto", "always", "never"] = "auto"
    require_evidence: bool = False
    approvers: Literal[1, 2] = 1

    @model_serializer
    def _only_what_was_given(self) -> dict[str, Any]:
        # A stored default would override what a field inherits from its list or object.
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}


class RetryOptions(_ContractSection):
    """What is tried, in this order, after an answer that is not valid."""

    retries: int = Field(2, ge=0, le=3)
    retry_rules: bool = False
    """Off by default, since a model that is told of a sum may invent a value to fit it."""
    looser_schema: bool = True
    json_mode: bool = True
    then: Literal["error", "review"] = "error"
