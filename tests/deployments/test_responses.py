"""The Responses API, through the `openai` package."""

import openai
import pytest
from openai.types.responses import Response

from tests.support.schemas import ENDLESS, TICKET, Verdict, check

TOOLS = [{"type": "function", "name": "file", "parameters": TICKET, "strict": True}]


def formatted(schema):
    return {"format": {"type": "json_schema", "name": "answer", "schema": schema}}


def test_parse_streamed_and_not_with_reasoning(server):
    options = {"model": "plain", "input": "Hello", "instructions": "Be brief.", "temperature": 0}
    options |= {"text_format": Verdict, "reasoning": {"effort": "minimal"}}
    whole = server.client.responses.parse(**options)
    with server.client.responses.stream(**options) as stream:
        events, joined = list(stream), stream.get_final_response()
    for reply in (whole, joined):
        assert isinstance(reply.output_parsed, Verdict)
        assert [item.type for item in reply.output] == ["reasoning", "message"]
        assert reply.usage.output_tokens_details.reasoning_tokens == 64
    deltas = (event.delta for event in events if event.type == "response.output_text.delta")
    assert "".join(deltas) == joined.output_text
    assert [event.sequence_number for event in events] == list(range(len(events)))


def test_a_call_and_its_output_as_input(server):
    options = {"model": "plain", "tools": TOOLS, "input": list(server.messages)}
    with server.client.responses.stream(
        **options, tool_choice={"type": "function", "name": "file"}, top_logprobs=1
    ) as stream:
        [call] = stream.get_final_response().output
    check(TICKET, call.arguments)
    options["input"] += [
        call,
        {"type": "function_call_output", "call_id": call.call_id, "output": "7"},
    ]
    raw = server.client.responses.with_raw_response.create(
        **options, tool_choice="none", text=formatted(TICKET), top_logprobs=1
    )
    reply = Response.model_validate_json(raw.text)
    check(TICKET, reply.output_text)
    assert reply.output[0].content[0].logprobs[0].top_logprobs


def test_the_token_limit(server):
    options = {"model": "plain", "input": "Hello", "max_output_tokens": 5}
    plain = server.client.responses.create(**options)
    assert (plain.status, plain.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    with pytest.raises(openai.APIError) as raised:
        list(server.client.responses.create(**options, text=formatted(ENDLESS), stream=True))
    assert raised.value.code == "schema_constraint_failure"


def test_stored_state_and_hosted_tools_are_refused(server):
    for options in ({"previous_response_id": "resp_1"}, {"tools": [{"type": "web_search"}]}):
        with pytest.raises(openai.BadRequestError, match=next(iter(options))):
            server.client.responses.create(model="plain", input="Hello", **options)
