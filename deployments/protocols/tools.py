"""The tools that a request offers, as every protocol declares them."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.field_rules import UnsupportedError
from goodform.deployments.protocols.wire import RequestPart
from goodform.engine.requests import Tool, Tools

MAX_TOOLS = 512

ToolName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_.:/-]{1,128}$")]

ONLY_FUNCTIONS = BeforeValidator(field_tables.TOOL_KINDS.checked)
ONLY_CHOICES_OF_FUNCTIONS = BeforeValidator(field_tables.TOOL_CHOICE_KINDS.checked)

_SCHEMA_KEYS = {"parameters", "input_schema", "inputSchema", "schema"}


class ToolPart(RequestPart):
    """Refuses a schema under another protocol's key, which would be ignored in silence."""

    @model_validator(mode="before")
    @classmethod
    def _no_stray_schema(cls, tool: Any) -> Any:
        if not isinstance(tool, dict):
            return tool
        declared = {field.alias or name for name, field in cls.model_fields.items()}
        stray = [key for key in _SCHEMA_KEYS - declared if tool.get(key)]
        if stray:
            raise ValueError(f"a schema in '{min(stray)}' would not be enforced here")
        return tool


class Function(ToolPart):
    not_honoured = field_tables.FUNCTION

    name: ToolName
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = Field(False, description="The arguments are enforced either way.")
    allowed_callers: list[str] | None = Field(None, description="It must include `direct`.")

    @field_validator("allowed_callers")
    @classmethod
    def _may_be_called(cls, callers: list[str]) -> list[str]:
        if "direct" not in callers:
            raise UnsupportedError(field_tables.NO_DIRECT_CALLER)
        return callers

    def tool(self) -> Tool:
        schema = self.parameters or {"properties": {}}
        if schema.get("type", "object") != "object" or schema.get("nullable"):
            raise bad_request(f"the parameters of '{self.name}' must be an object", "tools")
        if "$ref" in schema:
            # The older drafts would ignore a `type` beside it.
            others = {key: value for key, value in schema.items() if key != "$ref"}
            all_of = others["allOf"] if isinstance(others.get("allOf"), list) else []
            schema = others | {"allOf": [{"$ref": schema["$ref"]}, *all_of]}
        return Tool(self.name, self.description, {"type": "object", **schema})


def offered_tools(
    functions: Sequence[Function], mode: str, named: Sequence[str] | None, *, parallel: bool
) -> Tools | None:
    """`mode` is none, auto or required. If `named` is given, only those tools are offered."""
    tools = {function.name: function.tool() for function in functions}
    if len(tools) < len(functions):
        raise bad_request("two tools have the same name", "tools")
    unknown = [name for name in named or () if name not in tools]
    if unknown:
        reason = f"tool_choice names '{unknown[0][:128]}', which is not a tool"
        raise bad_request(reason, "tool_choice")
    chosen = tuple(tool for name, tool in tools.items() if named is None or name in named)
    if mode == "required" and not chosen:
        raise bad_request("tool_choice asks for a call, and there are no tools", "tool_choice")
    if mode == "none" or not chosen:
        return None
    return Tools(chosen, mode == "required", parallel)
