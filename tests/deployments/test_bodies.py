"""What real clients send, the limits on a request, and the field that an error names. No server."""

import functools
from dataclasses import replace

import pytest

from goodform.deployments.protocols.anthropic import CountTokensBody
from goodform.deployments.protocols.routes import BODIES, COUNT_TOKENS_PATH
from goodform.engine.requests import Message, ToolCall
from goodform.engine.tools.call_format import COMMON_FORMAT
from goodform.engine.tools.calls import Calling, ToolConstraintError
from goodform.errors import (
    ConstraintError,
    EngineError,
    HttpError,
    ImageError,
    InvalidAnswerError,
    MaskError,
    PromptTooLongError,
    SpeculationError,
    VisionError,
)
from goodform.grammar.planning import make_plan
from goodform.settings import Settings

CHAT, COMPLETIONS, RESPONSES, MESSAGES = BODIES
USER = {"role": "user", "content": "Hello"}
SMALLEST = {
    CHAT: {"messages": [USER]},
    COMPLETIONS: {"prompt": "Hello"},
    RESPONSES: {"input": "Hello"},
    MESSAGES: {"messages": [USER], "max_tokens": 9},
}
FORMAT = {"type": "json_schema", "schema": {"type": "object"}}
FUNCTION = {"type": "function", "name": "f"}
CHAT_TOOLS = [{"type": "function", "function": {"name": "f"}}]
BOTH = {"tools": CHAT_TOOLS, "guided_json": {"type": "object"}}


def parsed(path, **fields):
    return BODIES[path].parse(SMALLEST[path] | fields)


def request(path, **fields):
    return parsed(path, **fields).request_at(path, Settings())


def refusal(path, **fields):
    with pytest.raises(HttpError) as raised:
        request(path, **fields)
    assert raised.value.status == 400
    return raised.value


def conversation(path, *turns):
    return {"input" if path == RESPONSES else "messages": list(turns)}


@pytest.mark.parametrize("kind", [{"type": "item_reference"}, {"type": None}, {}])
def test_an_item_reference_is_refused_with_the_setting_that_avoids_it(kind):
    error = refusal(RESPONSES, input=[USER, {"id": "item_1", **kind}, USER])
    assert error.param == "input.1"
    assert "nothing is stored here, so set `store: false`" in str(error)


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
@pytest.mark.parametrize("kind", ["reasoning", "reasoning_text", "thinking", "redacted_thinking"])
def test_earlier_reasoning_is_passed_over(path, kind):
    answer = {"role": "assistant", "content": [{"type": kind}, {"type": "text", "text": "Hi"}]}
    messages = request(path, **conversation(path, USER, answer, USER)).messages
    assert messages[1] == Message("assistant", "Hi")


@pytest.mark.parametrize(("path", "param"), [(CHAT, "messages"), (RESPONSES, "input")])
def test_reasoning_from_a_user_is_not_dropped(path, param):
    turn = {"role": "user", "content": [{"type": "reasoning", "reasoning": "Hm"}]}
    assert refusal(path, **conversation(path, turn)).param == param


def test_refusals_and_old_style_calls_stay_in_the_history():
    turns = [
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "Never."}]},
        {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": "7"},
    ]
    assert request(CHAT, messages=turns).messages == (
        Message("assistant", "No."),
        Message("assistant", "Never."),
        Message("assistant", "", calls=(ToolCall("f", "f", "{}"),)),
        Message("tool", "7", call_id="f"),
    )


def test_a_system_turn_is_cleared_only_by_a_later_turn_of_the_user():
    note = {"role": "system", "content": "Now.", "clear_at": "next_user_message"}
    messages = request(MESSAGES, messages=[USER, note, USER, note]).messages
    assert [message.role for message in messages] == ["user", "user", "system"]


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        (RESPONSES, "truncation", "auto"),
        (RESPONSES, "context_management", [{"type": "compaction", "compact_threshold": 1000}]),
        (MESSAGES, "context_management", {"edits": [{"type": "clear_tool_uses_20250919"}]}),
    ],
)
def test_a_conversation_is_never_cut_and_the_error_says_so(path, name, value):
    assert request(path, **{name: value}) == request(path)
    too_long = PromptTooLongError("too long")
    assert str(parsed(path).explained(too_long)) == "too long"
    assert f"even with {name}" in str(parsed(path, **{name: value}).explained(too_long))


@pytest.mark.parametrize("path", BODIES)
def test_cache_salt(path):
    assert request(path).cache_salt is None
    assert request(path, cache_salt="a caller").cache_salt == "a caller"
    assert refusal(path, cache_salt="").param == "cache_salt"


def test_a_count_is_of_the_request_that_the_message_would_be():
    fields = {
        "messages": [USER],
        "system": "Be brief.",
        "tools": [{"name": "f", "input_schema": {}}],
        "thinking": {"type": "enabled", "budget_tokens": 7},
        "output_config": {"format": FORMAT},
    }
    message = request(MESSAGES, **fields)
    counted = CountTokensBody.parse(fields).request_at(COUNT_TOKENS_PATH, Settings())
    assert counted == replace(message, sampling=replace(message.sampling, max_tokens=None))
    assert refusal(MESSAGES, max_tokens=None).param == "max_tokens"


def nested(levels):
    return functools.reduce(lambda inner, _: {"a": inner}, range(levels), 1)


@pytest.mark.parametrize(
    ("path", "name", "value_of_size", "limit"),
    [
        (CHAT, "n", int, 64),
        (CHAT, "top_logprobs", int, 20),
        (RESPONSES, "top_logprobs", int, 20),
        (COMPLETIONS, "logprobs", int, 20),
        (COMPLETIONS, "prompt", lambda n: ["a"] * n, 64),
        (CHAT, "stop", lambda n: ["a"] * n, 16),
        (MESSAGES, "stop_sequences", lambda n: ["a"] * n, 16),
        (CHAT, "cache_salt", lambda n: "a" * n, 1024),
        (CHAT, "tools", lambda n: [{"type": "function", "function": f} for f in named(n)], 512),
        (RESPONSES, "tools", lambda n: [FUNCTION | f for f in named(n)], 512),
        (MESSAGES, "tools", lambda n: [f | {"input_schema": {}} for f in named(n)], 512),
    ],
)
def test_a_limit_is_accepted_and_one_more_is_not(path, name, value_of_size, limit):
    request(path, **{name: value_of_size(limit)})
    assert refusal(path, **{name: value_of_size(limit + 1)}).param == name


def named(count):
    return [{"name": f"f{number}"} for number in range(count)]


def test_a_body_may_have_160_levels():
    request(CHAT, metadata=nested(159))
    assert "160 levels" in str(refusal(CHAT, metadata=nested(160)))


@pytest.mark.parametrize(
    ("path", "fields", "param"),
    [
        (CHAT, {"bad_words": ["a"]}, "bad_words"),
        (CHAT, {"functions": [{"name": "f"}]}, "functions"),
        (CHAT, {"tools": [{"type": "custom"}]}, "tools.0"),
        (CHAT, {"tool_choice": {"type": "custom"}}, "tool_choice"),
        (CHAT, {"tool_choice": {"type": "function", "function": {}}}, "tool_choice.function.name"),
        (CHAT, {"messages": [USER | {"audio": {"id": "1"}}]}, "messages.0.audio"),
        (CHAT, {"add_generation_prompt": False}, "add_generation_prompt"),
        (CHAT, {"continue_final_message": True}, "continue_final_message"),
        (COMPLETIONS, {"thinking_token_budget": 9}, "thinking_token_budget"),
        (RESPONSES, {"input": [{"type": "function_call", "call_id": "1"}]}, "input.0.name"),
        (RESPONSES, {"input": [USER | {"content": [{"type": "text"}]}]}, "input.0.content.0.text"),
        (RESPONSES, {"tools": [FUNCTION | {"allowed_callers": []}]}, "tools.0.allowed_callers"),
        (MESSAGES, {"output_format": {"type": "json_schema"}}, "output_format"),
    ],
)
def test_a_refusal_names_a_field_of_the_body(path, fields, param):
    assert refusal(path, **fields).param == param


def invalid(text):
    return InvalidAnswerError("no valid answer", ((text, ("an error",)),))


@pytest.mark.parametrize(
    ("path", "fields", "error", "param"),
    [
        (CHAT, {"response_format": FORMAT}, ConstraintError(""), "response_format"),
        (CHAT, {"guided_regex": "a"}, invalid("b"), "guided_regex"),
        (CHAT, {"structured_outputs": {"regex": "a"}}, MaskError(), "structured_outputs.regex"),
        (RESPONSES, {"text": {"format": FORMAT}}, invalid("{}"), "text.format"),
        (MESSAGES, {"output_config": {"format": FORMAT}}, invalid("{}"), "output_config.format"),
        (MESSAGES, {"output_format": FORMAT}, ConstraintError(""), "output_format"),
        (CHAT, {"tools": CHAT_TOOLS}, invalid("{}"), "tools"),
        (CHAT, BOTH, invalid("{}"), "guided_json"),
        (CHAT, BOTH, invalid("<tool_call>"), "tools"),
        (CHAT, BOTH, ConstraintError(""), "guided_json"),
        (CHAT, BOTH, ToolConstraintError(""), "tools"),
        (RESPONSES, {}, ImageError(), "input"),
        (RESPONSES, {}, VisionError(), "input"),
        (COMPLETIONS, {}, PromptTooLongError(), "prompt"),
        (CHAT, {}, SpeculationError("", "min_p"), "min_p"),
        (CHAT, {}, EngineError(), None),
    ],
)
def test_an_engines_error_names_the_field_that_was_sent(path, fields, error, param):
    assert parsed(path, **fields).explained(error).param == param


def test_a_fault_of_a_whole_tool_names_the_tool_and_no_keyword_of_ours():
    tool = FUNCTION | {"parameters": {"default": nested(140)}}
    calling = Calling(request(RESPONSES, tools=[tool]).tools, COMMON_FORMAT, None)
    with pytest.raises(ConstraintError) as raised:
        make_plan(calling.constraint())
    error = calling.error_for_caller(raised.value)
    assert str(error) == "the schema is nested more than 128 levels deep, in the tool 'f'"


@pytest.mark.parametrize("path", BODIES)
def test_json_mode_of_the_server_names_no_flag(path):
    body = parsed(path, guided_regex="a")
    with pytest.raises(HttpError) as raised:
        body.request_at(path, Settings(json_replies=True))
    assert raised.value.param == "guided_regex"
    assert "--" not in str(raised.value)
    assert parsed(path).explained(invalid("[")).param is None
