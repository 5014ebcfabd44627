"""Tool calls, on a model that has no call format and on one that has its own."""

import threading

import instructor
import openai
import pytest
from langchain_openai import ChatOpenAI

from tests.support.schemas import ENDLESS, TICKET, Verdict, check, record, text

SCHEMAS = {"file": TICKET, "ping": record()}


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [tool(name, schema) for name, schema in SCHEMAS.items()]
OLD_REFERENCE = {"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/a", "a": text()}
NO_REASONING = {"reasoning_effort": "none"}


def checked_calls(choice):
    assert (choice.finish_reason, choice.message.content or None) == ("tool_calls", None)
    for call in choice.message.tool_calls:
        check(SCHEMAS[call.function.name], call.function.arguments)
    return [(call.function.name, call.function.arguments) for call in choice.message.tool_calls]


@pytest.mark.parametrize("model", ["plain", "thinker"])
def test_required_calls_streamed_and_not_and_then_their_results(server, model):
    options = {"model": model, "tools": TOOLS, "tool_choice": "required", "max_tokens": 2000}
    options |= {"seed": 3, "n": 6, "messages": list(server.messages), **NO_REASONING}
    whole = server.client.chat.completions.create(**options).choices
    with server.client.chat.completions.stream(**options) as stream:
        joined = stream.get_final_completion().choices
    counts = [len(checked_calls(choice)) for choice in (*whole, *joined)]
    assert max(counts[:6]) > 1
    assert max(counts[6:]) > 1
    ids = [call.id for choice in whole for call in choice.message.tool_calls]
    assert len(set(ids)) == len(ids)

    message = whole[0].message
    results = [
        {"role": "tool", "tool_call_id": c.id, "content": "Done."} for c in message.tool_calls
    ]
    history = [*server.messages, message, *results]
    reply = server.chat(TICKET, model=model, messages=history, tools=TOOLS, tool_choice="none")
    check(TICKET, reply.choices[0].message.content)


def test_a_named_tool_and_a_single_call(server):
    named = {"type": "function", "function": {"name": "file"}}
    for choice in server.chat(tools=TOOLS, tool_choice=named, n=4).choices:
        assert [name for name, _ in checked_calls(choice)] == ["file"]
    for choice in server.chat(
        tools=TOOLS, tool_choice="required", parallel_tool_calls=False, n=4
    ).choices:
        assert len(checked_calls(choice)) == 1


def test_auto_leaves_the_choice_to_the_model_and_uses_its_tag(server):
    options = {"model": "thinker", "tools": TOOLS, "parallel_tool_calls": False, **NO_REASONING}
    [talk] = server.chat(max_tokens=9, **options).choices
    assert (talk.finish_reason, talk.message.tool_calls) == ("length", None)
    greedy = server.chat(max_tokens=9, temperature=0, **options).choices[0].message.content
    [stopped] = server.chat(max_tokens=9, temperature=0, stop=greedy[6:9], **options).choices
    assert stopped.message.content == greedy.partition(greedy[6:9])[0]
    checked_calls(server.chat(logit_bias=server.favouring("<call>"), **options).choices[0])


def test_tools_together_with_a_response_format(server):
    choices = server.chat(TICKET, tools=TOOLS, parallel_tool_calls=False, n=24, seed=0).choices
    for choice in choices:
        assert (
            checked_calls(choice)
            if choice.message.tool_calls
            else check(TICKET, choice.message.content)
        )
    assert {choice.finish_reason for choice in choices} == {"stop", "tool_calls"}


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_is_cut_off_follows_on_token_limit(server, stream):
    def call(mode):
        options = {"tools": [tool("f", ENDLESS)], "tool_choice": "required", "max_tokens": 60}
        reply = server.chat(stream=stream, extra_body={"on_token_limit": mode}, **options)
        choices = [c for chunk in reply for c in chunk.choices] if stream else reply.choices
        calls = (
            call for c in choices for call in (c.delta if stream else c.message).tool_calls or ()
        )
        return choices[-1].finish_reason, "".join(call.function.arguments for call in calls)

    with pytest.raises(openai.APIError) as raised:
        call("error")
    assert raised.value.code == "schema_constraint_failure"
    assert call("partial")[0] == "length"
    reason, arguments = call("close")
    assert reason == "tool_calls"
    check(ENDLESS, arguments)


def test_128_tools_compile_while_other_requests_are_answered(server):
    many = {
        f"t{n}": record(memo=text(n % 9 + 1), size={"type": "integer", "maximum": n})
        for n in range(128)
    }
    options = {"tool_choice": "required", "parallel_tool_calls": False}
    replies = []
    tools = [tool(*item) for item in many.items()]
    thread = threading.Thread(target=lambda: replies.append(server.chat(tools=tools, **options)))
    thread.start()
    check(TICKET, server.chat(TICKET).choices[0].message.content)
    assert not replies
    thread.join()
    [call] = replies[0].choices[0].message.tool_calls
    check(many[call.function.name], call.function.arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [*TOOLS, tool("bad", record(a={"type": 1}))]}, "/properties/a/type: .*'bad'"),
        ({"tools": TOOLS, "schema": {"type": "text"}}, "'type' at /type"),
        ({"tools": TOOLS * 2}, "same name"),
        ({"tools": [tool("f", {"type": "string"})]}, "must be an object"),
        ({"tools": [tool("f", OLD_REFERENCE)]}, "no value can satisfy"),
        ({"tools": [tool("f", {}) | {"parameters": TICKET}]}, "would not be enforced"),
        ({"tool_choice": "required"}, "no tools"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}}, "'x'"),
        ({"tools": TOOLS, "extra_body": {"guided_regex": "a"}}, "tools go with"),
    ],
)
def test_refusals(server, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        server.chat(**options)


@pytest.mark.parametrize("mode", ["TOOLS", "JSON_SCHEMA"])
def test_instructor(server, mode):
    client = instructor.from_openai(server.client, mode=instructor.Mode[mode])
    verdict = client.chat.completions.create(
        model="plain", messages=list(server.messages), response_model=Verdict, max_retries=1
    )
    assert isinstance(verdict, Verdict)


@pytest.mark.parametrize("responses", [False, True])
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain(server, method, responses):
    model = ChatOpenAI(
        model="plain", base_url=f"{server.url}/v1", api_key=server.key, use_responses_api=responses
    )
    assert isinstance(model.with_structured_output(Verdict, method=method).invoke("Hello"), Verdict)
