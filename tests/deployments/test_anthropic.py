"""The Messages API, through the `anthropic` package."""

import json

import anthropic
import pytest

from tests.support.schemas import ENDLESS, TICKET, Verdict, check

TOOLS = [{"name": "file", "description": "Files it.", "input_schema": TICKET, "strict": True}]


@pytest.fixture(params=["whole", "streamed"])
def ask(request, server):
    def ask(**options):
        options = {"model": "plain", "messages": server.messages, "max_tokens": 200} | options
        if request.param == "whole":
            return server.anthropic.messages.create(**options)
        with server.anthropic.messages.stream(**options) as stream:
            return stream.get_final_message()

    return ask


def formatted(schema):
    return {"format": {"type": "json_schema", "schema": schema}}


def test_parse(server):
    class Mood(Verdict):
        score: bool

    reply = server.anthropic.messages.parse(
        model="plain", messages=server.messages, max_tokens=99, output_format=Mood
    )
    assert isinstance(reply.parsed_output, Mood)


def test_thinking_and_then_a_formatted_answer(ask):
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    thinking = {"type": "enabled", "budget_tokens": 7}
    reply = ask(system=system, thinking=thinking, output_config=formatted(TICKET))
    reasoning, answer = reply.content
    check(TICKET, answer.text)
    assert (bool(reasoning.thinking), reply.stop_reason) == (True, "end_turn")
    assert reply.usage.input_tokens > 50


def test_a_strict_tool_and_its_result(ask, server):
    reply = ask(tools=TOOLS, tool_choice={"type": "tool", "name": "file"})
    [use] = reply.content
    check(TICKET, json.dumps(use.input))
    assert reply.stop_reason == "tool_use"
    result = {"type": "tool_result", "tool_use_id": use.id, "content": "Filed."}
    history = [
        {"role": "assistant", "content": reply.content},
        {"role": "user", "content": [result]},
    ]
    after = ask(messages=[*server.messages, *history], tools=TOOLS, max_tokens=3)
    assert (after.stop_reason, after.content[0].type) == ("max_tokens", "text")
    assert after.usage.input_tokens > reply.usage.input_tokens + 30


def test_stop_sequences_and_a_begun_answer(ask, server):
    greedy = {"max_tokens": 12, "extra_body": {"temperature": 0}}
    whole = ask(**greedy).content[0].text
    stopped = ask(stop_sequences=[whole[8:11]], **greedy)
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", whole[8:11])
    begun = [*server.messages, {"role": "assistant", "content": "Well"}]
    assert ask(messages=begun, **greedy).usage.input_tokens == stopped.usage.input_tokens + 1


@pytest.mark.parametrize(
    ("options", "kind", "code"),
    [
        (
            {"output_config": formatted(ENDLESS)},
            "invalid_request_error",
            "schema_constraint_failure",
        ),
        ({"output_config": formatted({"type": 1})}, "invalid_request_error", "invalid_constraint"),
        ({"model": "other"}, "not_found_error", "model_not_found"),
    ],
)
def test_errors_have_anthropics_shape(ask, options, kind, code):
    with pytest.raises(anthropic.APIStatusError) as raised:
        ask(max_tokens=9, **options)
    body = raised.value.body
    assert (body["type"], body["error"]["type"], body["error"]["code"]) == ("error", kind, code)
