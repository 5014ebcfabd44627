"""Requests that real clients have sent, and the fields that errors name, on the real server."""

import json

import anthropic
import openai
import pytest

from tests.support.schemas import ENDLESS, TICKET, check

TOO_LONG = "word " * 13000
MALFORMED = {"type": "object", "properties": {"a": {"type": 1}}}


def test_each_reported_request(server, data):
    cases = [case for case in data("reported-files/cases.jsonl") if "request" in case]
    assert cases
    for case in cases:
        body = case["request"]["body"] | {"model": "plain", "on_token_limit": "close"}
        reply = server.http.post(case["request"]["path"], json=body)
        if case["kind"] == "item-reference":
            assert reply.status_code == 400
            assert "store: false" in reply.json()["error"]["message"]
        else:
            assert reply.status_code == 200, (case["id"], reply.text)


def test_a_boolean_required_holds_in_a_call(server):
    fields = {"on": {"type": "boolean", "required": True}, "off": {"const": 1, "required": False}}
    tool = {"name": "f", "input_schema": {"type": "object", "properties": fields}}
    reply = server.anthropic.beta.messages.create(
        model="plain",
        messages=server.messages,
        max_tokens=99,
        tools=[tool],
        tool_choice={"type": "tool", "name": "f"},
        context_management={"edits": [{"type": "clear_thinking_20251015"}]},
    )
    check({"required": ["on"]}, json.dumps(reply.content[0].input))


def test_an_input_that_does_not_fit_is_refused_even_with_truncation(server):
    with pytest.raises(openai.BadRequestError, match="even with truncation") as raised:
        server.client.responses.create(model="plain", input=TOO_LONG, truncation="auto")
    assert (raised.value.code, raised.value.param) == ("context_length_exceeded", "input")


def test_a_count_of_tokens_is_the_usage_of_the_same_message(server):
    model = server.anthropic.models.list().data[0].id
    options = {"model": model, "messages": server.messages, "system": "Be brief."}
    for more in ({}, {"tools": [{"name": "file", "input_schema": TICKET}]}):
        count = server.anthropic.messages.count_tokens(**options, **more)
        reply = server.anthropic.messages.create(**options, **more, max_tokens=1)
        assert count.input_tokens == reply.usage.input_tokens


@pytest.mark.parametrize(
    ("options", "param"),
    [
        (
            {"tools": [{"type": "function", "function": {"name": "f", "parameters": MALFORMED}}]},
            "tools",
        ),
        ({"extra_body": {"guided_regex": "a("}}, "guided_regex"),
        ({"logit_bias": {"999999": 1}}, "logit_bias"),
        ({"extra_body": {"stop_token_ids": [999999]}}, "stop_token_ids"),
        ({"extra_body": {"min_tokens": 201}}, "min_tokens"),
        ({"extra_body": {"chat_template_kwargs": {"chat_template": ""}}}, "chat_template_kwargs"),
        ({"schema": ENDLESS, "max_completion_tokens": 3}, "max_completion_tokens"),
    ],
)
def test_a_chat_error_names_its_field(server, options, param):
    with pytest.raises(openai.APIStatusError) as raised:
        server.chat(**options)
    assert raised.value.param == param


def test_errors_name_the_fields_of_the_other_protocols(server):
    text = {"format": {"type": "json_schema", "name": "answer", "schema": ENDLESS}}
    options = {"model": "plain", "input": "Hello", "text": text, "max_output_tokens": 3}
    with pytest.raises(openai.APIError, match="raise max_output_tokens") as raised:
        list(server.client.responses.create(**options, stream=True))
    assert raised.value.param == "max_output_tokens"
    with pytest.raises(openai.BadRequestError) as raised:
        server.client.completions.create(
            prompt=[999999], model="plain", extra_body={"stop_token_ids": [1]}
        )
    assert raised.value.param == "prompt"
    config = {"format": {"type": "json_schema", "schema": MALFORMED}}
    with pytest.raises(anthropic.BadRequestError) as raised:
        server.anthropic.messages.create(
            model="plain", messages=server.messages, max_tokens=9, output_config=config
        )
    assert raised.value.body["error"]["param"] == "output_config.format"
