"""Every field and kind of part in the installed SDKs' requests is honoured, passed over or refused.

The test builds requests from the SDKs' types, and varies one field at a time. A field whose values
all give the same request to the engine must be listed as passed over, and a refusal must be one of
those in the tables. After an upgrade of an SDK, a failure here names what needs a decision.
"""

import collections.abc
import copy
import functools
import re
import types
import typing
from pathlib import Path

import pytest
from anthropic.types import message_count_tokens_params, message_create_params
from anthropic.types.beta import message_count_tokens_params as beta_count_tokens_params
from anthropic.types.beta import message_create_params as beta_create_params
from openai.types import completion_create_params
from openai.types.chat import completion_create_params as chat_create_params
from openai.types.responses import response_create_params
from pydantic import BaseModel
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.anthropic import CountTokensBody, MessagesBody
from goodform.deployments.protocols.chat import ChatBody
from goodform.deployments.protocols.completions import CompletionBody
from goodform.deployments.protocols.field_rules import Fields, Kinds
from goodform.deployments.protocols.responses import ResponseBody
from goodform.errors import HttpError
from goodform.settings import Settings

SETTINGS = Settings()
SCHEMAS = [{"type": "object", "required": [key]} for key in "ab"]
USER = {"role": "user", "content": "Hello"}
FUNCTIONS = [{"type": "function", "name": name} for name in "ab"]
CHAT_TOOLS = [{"type": "function", "function": {"name": name}} for name in "ab"]
MESSAGE = {
    "messages": [USER, USER],
    "tools": [{"name": name, "input_schema": {}} for name in "ab"],
    "thinking": {"type": "adaptive"},
}
LIMITED = MESSAGE | {"max_tokens": 9}
# Each body has what other fields need in order to have an effect.
PROTOCOLS = {
    "chat": (
        chat_create_params.CompletionCreateParamsStreaming,
        ChatBody,
        {"messages": [USER, USER], "tools": CHAT_TOOLS, "logprobs": True},
    ),
    "completions": (
        completion_create_params.CompletionCreateParamsStreaming,
        CompletionBody,
        {"prompt": "Hello"},
    ),
    "responses": (
        response_create_params.ResponseCreateParamsStreaming,
        ResponseBody,
        {"input": [USER, USER], "tools": FUNCTIONS},
    ),
    "messages": (message_create_params.MessageCreateParamsStreaming, MessagesBody, LIMITED),
    "beta messages": (beta_create_params.MessageCreateParamsStreaming, MessagesBody, LIMITED),
    "count": (message_count_tokens_params.MessageCountTokensParams, CountTokensBody, MESSAGE),
    "beta count": (beta_count_tokens_params.MessageCountTokensParams, CountTokensBody, MESSAGE),
}
# Values for the fields whose type says too little.
SAMPLES = {
    **dict.fromkeys(("schema", "parameters", "input_schema"), SCHEMAS),
    **dict.fromkeys(("url", "image_url"), ("data:;base64,YQ==", "data:;base64,Yg==")),
    "data": ("YQ==", "Yg=="),
    "logit_bias": ({"1": 1}, {"2": 1}),
}
# They are honoured outside the engine's request: by the gateway, in the reply or in an error.
HONOURED_ELSEWHERE = {"model", "include_usage", "echo", "truncation", "allowed_callers"}
# A choice of one tool gives one call, whatever this says.
HONOURED_ELSEWHERE |= {("tool", "disable_parallel_tool_use")}
TABLES = [table for table in vars(field_tables).values() if isinstance(table, Fields | Kinds)]


def remedies():
    yield field_tables.NO_DIRECT_CALLER
    for table in TABLES:
        if isinstance(table, Kinds):
            yield from (table.remedy, *table.special_remedies.values())
        else:
            yield from (refusal.remedy for refusal in table.refused.values())
    # The SDK's types allow these, and so they are refused outside the tables.
    yield "only a user's message or a tool's result can have an image"
    yield "only an assistant's message can have reasoning; send text"


REMEDIES = tuple(remedies())
hints = functools.cache(get_type_hints)


@functools.cache
def required_keys(part):
    """The SDKs postpone their annotations, which leaves `__required_keys__` empty."""
    marked = get_type_hints(part, include_extras=True)
    return [key for key, hint in marked.items() if typing.get_origin(hint) is typing.Required]


def members(hint):
    if isinstance(hint, TypeAliasType):
        return members(hint.__value__)
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return [member for option in typing.get_args(hint) for member in members(option)]
    # A reply's own classes are sent as the dictionaries beside them in the union.
    is_reply = isinstance(hint, type) and issubclass(hint, BaseModel)
    return [] if hint is type(None) or is_reply else [hint]


def samples(key, hint, part=None):
    """Values of the type, each with its TypedDict if it is one, or a list of one."""
    for member in members(hint):
        origin = typing.get_origin(member)
        if key in SAMPLES and (not is_typeddict(member) or key == "input_schema"):
            yield from ((value, None) for value in SAMPLES[key])
        elif is_typeddict(member):
            yield from ((value, member) for value in smallest(member))
        elif origin is typing.Literal:
            yield from ((value, None) for value in typing.get_args(member))
        elif origin and issubclass(origin, collections.abc.Mapping):
            # `allowed_tools` lists tools as plain dictionaries.
            tools = CHAT_TOOLS if "ChatCompletion" in part.__name__ else FUNCTIONS
            yield from ((value, None) for value in (tools if key == "tools" else SCHEMAS))
        elif origin:
            items = samples(key, typing.get_args(member)[0], part)
            yield from (([value], inner) for value, inner in items)
        else:
            plain = {bool: (True, False), int: (1, 2), float: (0.25, 0.5)}.get(member, "ab")
            yield from ((value, None) for value in plain)


@functools.cache
def smallest(part):
    """A value with only what it needs, for each `type` or `role` that it can have."""
    needed = {*required_keys(part), "type", "content", "image_url", "schema"} & hints(part).keys()
    value = {key: next(samples(key, hints(part)[key], part))[0] for key in needed}
    for key in needed & {"type", "role"}:
        kinds = list(samples(key, hints(part)[key]))
        if len(kinds) > 1:
            return [value | {key: kind} for kind, _ in kinds]
    return [value]


def at(value, path):
    return functools.reduce(lambda inner, step: inner[step], path, value)


def attributes(model):
    """By the key that each is read from."""
    return {field.alias or name: name for name, field in type(model).model_fields.items()}


def with_value(body, path, key, value):
    """A turn that is varied is followed by one of the user, so that it is history."""
    changed = copy.deepcopy(body)
    is_turn = not path and key in ("messages", "input") and isinstance(value, list)
    at(changed, path)[key] = [*value, USER] if is_turn else value
    return changed


class Walk:
    def __init__(self, kind):
        self.kind = kind
        self.faults = []
        self.seen = set()
        self.honoured = set()

    def outcome(self, body, name):
        """The engine's request, or None after a refusal."""
        try:
            return self.kind.parse(body).request(SETTINGS)
        except HttpError as error:
            if not (error.status == 400 and error.param and str(error).endswith(REMEDIES)):
                self.faults.append(f"{name} is refused with no remedy: {error}")
            return None

    def model_at(self, body, path):
        model = self.kind.parse(body)
        for step in path:
            if isinstance(step, int):
                model = model[step]
            else:
                model = getattr(model, attributes(model)[step])
        return model

    def visit(self, part, body, path):
        """`body` is accepted, and has a value of this TypedDict at `path`."""
        model = self.model_at(body, path)
        table = getattr(model, "not_honoured", Fields())
        part_type = getattr(model, "type", None)
        usual = self.outcome(body, part.__name__)
        for key, hint in hints(part).items():
            if path and key in ("type", "role"):
                continue
            name = ".".join(map(str, (*path, key)))
            requests, nested = [], []
            for value, inner in samples(key, hint, part):
                changed = with_value(body, path, key, value)
                requests.append(self.outcome(changed, f"{name} = {value}"))
                if inner and requests[-1] and key in attributes(model):
                    nested.append((inner, changed, value))
            has_effect = any(request not in (None, usual) for request in requests)
            if key in table.passed_over:
                # `name` is read in the result of an old-style function call.
                is_read = has_effect and getattr(model, "role", "") != "function"
                if is_read or None in requests:
                    self.faults.append(f"{name} is listed as passed over, and is not")
            elif key in table.refused:
                if has_effect:
                    self.faults.append(f"{name} is listed as refused, and is not")
            elif has_effect or nested or {key, (part_type, key)} & HONOURED_ELSEWHERE:
                self.honoured.add(key)
                self.visit_nested(nested, (*path, key))
            elif any(requests):
                self.faults.append(f"{name} of {part.__name__} is dropped in silence")

    def visit_nested(self, nested, path):
        for part, body, value in nested:
            first = value[0] if isinstance(value, list) else value
            is_passed_over = first.get("type") in field_tables.REASONING_TYPES
            if not is_passed_over and (part, path) not in self.seen:
                self.seen.add((part, path))
                self.visit(part, body, (*path, 0) if isinstance(value, list) else path)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_field_is_honoured_passed_over_or_refused_with_a_remedy(protocol):
    sdk_type, kind, body = PROTOCOLS[protocol]
    walk = Walk(kind)
    walk.visit(sdk_type, body, ())
    assert walk.faults == []
    if protocol != "completions":
        # The walk has reached the depths of messages, tools and formats.
        assert {"text", "description", "schema"} <= walk.honoured
        assert {"url", "image_url"} & walk.honoured


def test_a_field_that_is_dropped_in_silence_would_be_found(monkeypatch):
    monkeypatch.setattr("goodform.deployments.protocols.wire.TextPart.not_honoured", Fields())
    sdk_type, kind, body = PROTOCOLS["messages"]
    walk = Walk(kind)
    walk.visit(sdk_type, body, ())
    assert "messages.0.content.0.citations of TextBlockParam is dropped in silence" in walk.faults


def test_the_manual_names_each_field_in_the_tables():
    manual = (Path(__file__).parents[2] / "docs/clients.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    for table in TABLES:
        refused = table.refused if isinstance(table, Fields) else table.special_remedies
        assert {*table.passed_over, *refused} - named == set()
