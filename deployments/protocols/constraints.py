"""The many fields in which clients ask for a constraint."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from goodform import jsontext
from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.field_rules import Fields
from goodform.deployments.protocols.lists import LongList
from goodform.errors import one_line
from goodform.grammar.constraints import (
    Choice,
    Constraint,
    Gbnf,
    JsonObject,
    JsonSchema,
    Lark,
    Regex,
    StructuralTag,
    as_schema,
)

Schema = dict[str, Any] | bool

MAX_NESTING = 160

_GBNF_RULE = re.compile(r"^[ \t]*[\w-]+\s*::=", re.MULTILINE)
_MAX_SHOWN_CHOICES = 200


@dataclass(frozen=True)
class RequestedConstraint:
    """A constraint, and the field of the request that asked for it."""

    field: str
    constraint: Constraint
    instruction: str = ""
    """What the prompt tells the model about the constraint."""

    @classmethod
    def json_object(cls, field: str) -> "RequestedConstraint":
        return cls(field, JsonObject(), "Answer with one JSON object.")

    @classmethod
    def json_schema(
        cls, field: str, schema: Schema | str, purpose: str | None = None
    ) -> "RequestedConstraint":
        try:
            parsed = jsontext.loads(schema) if isinstance(schema, str) else schema
        except ValueError as cause:
            raise bad_request(f"{field} is not JSON: {one_line(cause)}", field) from None
        check_nesting(parsed, field, field)
        instruction = f"Answer with JSON that satisfies this JSON Schema:\n{jsontext.dumps(parsed)}"
        if purpose:
            instruction = f"{purpose}\n{instruction}"
        return cls(field, JsonSchema(parsed), instruction)

    @property
    def is_json(self) -> bool:
        return as_schema(self.constraint) is not None

    @property
    def is_object(self) -> bool:
        schema = as_schema(self.constraint)
        return bool(
            schema and isinstance(schema.schema, dict) and schema.schema.get("type") == "object"
        )

    def without_instruction(self) -> "RequestedConstraint":
        return replace(self, instruction="")


class _ClosedModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NamedSchema(_ClosedModel):
    not_honoured: ClassVar[Fields] = field_tables.FORMAT

    name: str | None = None
    description: str | None = None
    body: Schema | None = Field(None, alias="schema")
    strict: bool | None = Field(None, description="The schema is enforced either way.")


class Format(NamedSchema):
    """`response_format` and its kin. Some clients nest the schema, and some give it in place."""

    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: NamedSchema | None = None
    format: dict[str, Any] | None = None
    structures: list[Any] | None = None
    triggers: LongList[str] | None = None

    def requested_constraint(self, field: str) -> RequestedConstraint | None:
        schemas = [named for named in (self, self.json_schema) if named and named.body is not None]
        tag = self.model_dump(include={"format", "structures", "triggers"}, exclude_none=True)
        allowed_counts = {"json_schema": (1,), "json_object": (0, 1)}.get(self.type, (0,))
        if len(schemas) not in allowed_counts:
            need = "needs one" if 1 in allowed_counts else "takes no"
            raise bad_request(f"{field} of the type {self.type} {need} schema", field)
        if bool(tag) != (self.type == "structural_tag"):
            raise bad_request(f"{field}: `format` or `structures` goes with structural_tag", field)
        if schemas and schemas[0].body is not None:
            return RequestedConstraint.json_schema(field, schemas[0].body, schemas[0].description)
        if tag:
            return RequestedConstraint(field, StructuralTag(tag))
        return RequestedConstraint.json_object(field) if self.type == "json_object" else None


class StructuredOutputs(_ClosedModel):
    json_schema: Schema | str | None = Field(None, alias="json")
    regex: str | None = None
    choice: LongList[str] | None = None
    grammar: str | None = None
    json_object: bool | None = None
    structural_tag: dict[str, Any] | str | None = None
    disable_any_whitespace: bool | None = Field(None, description="Separators are always fixed.")
    disable_additional_properties: bool | None = Field(
        None, description="Always so, unless the schema or `extra_keys` allows them."
    )
    extra_keys: Literal["forbid", "allow"] = "forbid"

    def json_constraint(self, field: str, schema: Any) -> RequestedConstraint:
        requested = RequestedConstraint.json_schema(field, schema)
        assert isinstance(requested.constraint, JsonSchema)
        return replace(
            requested, constraint=replace(requested.constraint, extra_keys=self.extra_keys)
        )


class VllmConstraints(BaseModel):
    """vLLM's fields for a constraint, and llama.cpp's `grammar` and `json_schema`."""

    structured_outputs: StructuredOutputs | None = None
    guided_json: Schema | str | None = None
    guided_regex: str | None = None
    guided_choice: LongList[str] | None = None
    guided_grammar: str | None = None
    guided_decoding_backend: str | None = Field(None, description="goodform chooses its own.")
    structural_tag: dict[str, Any] | str | None = None
    grammar: str | None = None
    json_schema: Schema | None = None

    def requested_constraints(self) -> Iterator[RequestedConstraint]:
        nested = self.structured_outputs or StructuredOutputs.model_construct()
        given: list[tuple[str, Any, Callable[[str, Any], RequestedConstraint]]] = [
            ("structured_outputs.json", nested.json_schema, nested.json_constraint),
            ("structured_outputs.regex", nested.regex, _regex),
            ("structured_outputs.choice", nested.choice, _choice),
            ("structured_outputs.grammar", nested.grammar, _grammar),
            ("structured_outputs.structural_tag", nested.structural_tag, _tag),
            ("guided_json", self.guided_json, RequestedConstraint.json_schema),
            ("guided_regex", self.guided_regex, _regex),
            ("guided_choice", self.guided_choice, _choice),
            ("guided_grammar", self.guided_grammar, _grammar),
            ("structural_tag", self.structural_tag, _tag),
            # llama.cpp's clients send an empty grammar for none.
            ("grammar", self.grammar or None, _grammar),
            ("json_schema", self.json_schema, RequestedConstraint.json_schema),
        ]
        for field, value, make in given:
            if value is not None:
                yield make(field, value)
        if nested.json_object:
            yield RequestedConstraint.json_object("structured_outputs.json_object")


def check_nesting(value: Any, what: str, param: str | None = None) -> None:
    if len(jsontext.levels(value)) > MAX_NESTING:
        raise bad_request(f"{what} is nested more than {MAX_NESTING} levels deep", param)


def _regex(field: str, pattern: str) -> RequestedConstraint:
    return RequestedConstraint(
        field, Regex(pattern), f"Answer with text that matches this regex:\n{pattern}"
    )


def _choice(field: str, choices: list[str]) -> RequestedConstraint:
    instruction = ""
    if len(choices) <= _MAX_SHOWN_CHOICES:
        instruction = "\n".join(["Answer with one of:", *choices])
    return RequestedConstraint(field, Choice(choices), instruction)


def _grammar(field: str, source: str) -> RequestedConstraint:
    return RequestedConstraint(field, Gbnf(source) if _GBNF_RULE.search(source) else Lark(source))


def _tag(field: str, tag: dict[str, Any] | str) -> RequestedConstraint:
    return RequestedConstraint(field, StructuralTag(tag))
