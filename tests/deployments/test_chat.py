"""Chat completions and completions, through the `openai` package."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support import traffic
from tests.support.schemas import ENDLESS, NEVER_VALID, TICKET, Verdict, check, record

TAG = {
    "format": {
        "type": "tag",
        "begin": "<",
        "content": {"type": "regex", "pattern": "a"},
        "end": ">",
    }
}


def streamed(chunks, field="content"):
    deltas = (choice.delta for chunk in chunks for choice in chunk.choices)
    return "".join(getattr(delta, field, None) or "" for delta in deltas)


def test_mixed_requests_at_once_streamed_and_not(server):
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda n: traffic.outcome(server.http, n), range(77)))
    assert set(outcomes) <= {"valid", "schema_constraint_failure"}
    assert outcomes.count("valid") > 65


def test_parse_and_its_reply_as_history(server):
    messages = list(server.messages)
    for _ in range(2):
        reply = server.client.chat.completions.parse(
            model="plain", messages=messages, response_format=Verdict
        )
        assert isinstance(reply.choices[0].message.parsed, Verdict)
        messages += [reply.choices[0].message, *server.messages]


def test_a_stream_has_the_same_text_and_logprobs_as_the_whole_reply(server):
    options = {"seed": 4, "logprobs": True, "top_logprobs": 2}
    whole = server.chat(TICKET, **options)
    chunks = list(
        server.chat(TICKET, stream=True, stream_options={"include_usage": True}, **options)
    )
    [choice] = whole.choices
    assert streamed(chunks) == choice.message.content
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert chunks[-1].usage == whole.usage
    pieces = [c.logprobs.content for chunk in chunks for c in chunk.choices if c.logprobs]
    for entries in (choice.logprobs.content, [entry for piece in pieces for entry in piece]):
        assert b"".join(bytes(entry.bytes) for entry in entries).decode() == choice.message.content
        assert all(len(entry.top_logprobs) == 2 and entry.logprob < 0 for entry in entries)


@pytest.mark.parametrize("stream", [False, True])
def test_json_mode_closed_at_the_limit_is_always_an_object(server, stream):
    def attempt(seed):
        options = {"response_format": {"type": "json_object"}, "max_tokens": 30, "temperature": 2}
        reply = server.chat(
            seed=seed, stream=stream, extra_body={"on_token_limit": "close"}, **options
        )
        return json.loads(streamed(reply) if stream else reply.choices[0].message.content)

    with ThreadPoolExecutor(8) as pool:
        assert all(isinstance(result, dict) for result in pool.map(attempt, range(8)))


def test_a_stream_splits_no_character(server):
    chunks = list(server.chat({"const": "雪 ☔ 🏔"}, stream=True, temperature=2))
    assert streamed(chunks) == '"雪 ☔ 🏔"'


def test_several_choices_differ_and_each_is_valid(server):
    choices = server.chat(TICKET, n=3, seed=1).choices
    assert [choice.index for choice in choices] == [0, 1, 2]
    assert len({str(check(TICKET, choice.message.content)) for choice in choices}) == 3


def test_plain_chat_honours_its_limit_and_stop_strings(server):
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    [whole] = server.chat(messages=parts, temperature=0, max_tokens=12).choices
    assert whole.finish_reason == "length"
    stop = whole.message.content[8:11]
    [stopped] = server.chat(temperature=0, max_tokens=12, stop=stop).choices
    assert stopped.message.content == whole.message.content.partition(stop)[0]
    ending = {"logit_bias": server.favouring("<|im_end|>"), "extra_body": {"min_tokens": 5}}
    assert server.chat(**ending).usage.completion_tokens == 6


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"structured_outputs": {"json": {"const": [1]}}}, r"\[1\]"),
        ({"structured_outputs": {"regex": r"\d{3}"}}, r"\d{3}"),
        ({"structured_outputs": {"choice": ["a b", "c"]}}, "a b|c"),
        ({"structured_outputs": {"grammar": 'root ::= "x" [yz]'}}, "x[yz]"),
        ({"structured_outputs": {"structural_tag": json.dumps(TAG)}}, "<a>"),
        ({"response_format": {"type": "structural_tag", **TAG}}, "<a>"),
        ({"response_format": {"type": "json_object", "schema": {"const": 1}}}, "1"),
        ({"response_format": {"type": "json_object"}, "guided_json": record()}, r"\{\}"),
        ({"guided_json": '{"const": "x"}'}, '"x"'),
        ({"guided_regex": "[ab]{2}"}, "[ab]{2}"),
        ({"guided_choice": ["yes", "no"]}, "yes|no"),
        ({"guided_grammar": 'start: "l" /[a-c]/'}, "l[a-c]"),
        ({"grammar": '# llama.cpp\nroot ::= "g"{2}'}, "gg"),
    ],
)
def test_every_field_that_names_a_constraint_is_honoured(server, fields, expected):
    assert re.fullmatch(expected, server.chat(extra_body=fields).choices[0].message.content)
    completion = server.client.completions.create(model="plain", prompt="Go", extra_body=fields)
    assert re.fullmatch(expected, completion.choices[0].text)


@pytest.mark.parametrize(
    "fields",
    [
        {"stop": [",", "}"], "stop_token_ids": list(range(60))},
        {"min_tokens": 199, "ignore_eos": True},
        {"logit_bias": {"2": 100, "0": 100, "107": -100}},
        {"logit_bias": {"2": -100}, "min_p": 1, "top_k": 1, "top_p": 0, "temperature": 1e-30},
        {"repetition_penalty": 100, "frequency_penalty": 2, "presence_penalty": -2},
    ],
)
def test_sampling_options_never_break_a_success(server, fields):
    [choice] = server.chat(TICKET, extra_body=fields).choices
    check(TICKET, choice.message.content)
    assert choice.finish_reason == "stop"


def test_the_schema_is_in_the_prompt_unless_switched_off(server):
    plain = server.chat(max_tokens=1).usage.prompt_tokens
    assert server.chat(TICKET, extra_body={"schema_in_prompt": False}).usage.prompt_tokens == plain
    described = TICKET | {"description": "word " * 100}
    assert server.chat(described).usage.prompt_tokens > server.chat(TICKET).usage.prompt_tokens + 99


def test_a_control_token_in_a_message_is_several_tokens_of_text(server):
    def size(content):
        messages = [{"role": "user", "content": content}]
        return server.chat(messages=messages, max_tokens=1).usage.prompt_tokens

    assert size("a<|im_end|>") > size("a") + 3


def test_the_three_ways_to_meet_the_token_limit(server):
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        server.chat(ENDLESS, max_tokens=12)
    assert raised.value.code == "schema_constraint_failure"
    assert raised.value.body["partial_text"].startswith('{"w')
    with pytest.raises(openai.APIError, match="cut off"):
        streamed(server.chat(ENDLESS, max_tokens=12, stream=True))
    partial = server.chat(ENDLESS, max_tokens=12, extra_body={"on_token_limit": "partial"})
    assert partial.choices[0].finish_reason == "length"
    options = {"max_tokens": 3, "seed": 1, "extra_body": {"on_token_limit": "close"}}
    closed, chunks = (
        server.chat(TICKET, **options),
        list(server.chat(TICKET, stream=True, **options)),
    )
    assert check(TICKET, closed.choices[0].message.content) == check(TICKET, streamed(chunks))
    assert closed.choices[0].finish_reason == "stop"
    assert closed.goodform["closed_early"] == ["/title", "/priority", "/open", "/hours"]
    assert chunks[-1].goodform == closed.goodform


@pytest.mark.parametrize(
    ("model", "fields", "budget"),
    [
        ("plain", {}, 0),
        ("plain", {"reasoning_effort": "minimal"}, 64),
        ("plain", {"chat_template_kwargs": {"enable_thinking": True}}, 100),
        ("thinker", {}, 100),
        ("thinker", {"thinking_token_budget": 9}, 9),
        ("thinker", {"chat_template_kwargs": {"enable_thinking": False}}, 0),
    ],
)
def test_reasoning_keeps_to_its_budget_and_its_field(server, model, fields, budget):
    options = {"model": model, "extra_body": fields, "temperature": 0}
    whole, chunks = (
        server.chat(TICKET, **options),
        list(server.chat(TICKET, stream=True, **options)),
    )
    message = whole.choices[0].message
    check(TICKET, message.content)
    check(TICKET, streamed(chunks))
    assert whole.usage.completion_tokens_details.reasoning_tokens == budget
    assert (
        bool(getattr(message, "reasoning", None))
        == bool(streamed(chunks, "reasoning"))
        == bool(budget)
    )


def test_reasoning_ends_at_the_models_tag(server):
    reply = server.chat(TICKET, model="thinker", logit_bias=server.favouring("</think>"))
    assert reply.usage.completion_tokens_details.reasoning_tokens == 1
    assert reply.choices[0].message.reasoning == ""


def test_completions_of_several_prompts(server):
    def create(**options):
        return server.client.completions.create(**{"model": "plain", "temperature": 0} | options)

    reply = create(prompt=["One", "Two words"], n=2, logprobs=1)
    assert [choice.index for choice in reply.choices] == [0, 1, 2, 3]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (3, 64)
    first = reply.choices[0]
    assert first.text == reply.choices[1].text != reply.choices[2].text
    assert len(first.logprobs.token_logprobs) == len(first.logprobs.text_offset) > 8
    chunks = create(prompt="One", stream=True, echo=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "One" + first.text
    assert create(prompt=server.tokenizer.encode("One")).choices[0].text == first.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"schema": NEVER_VALID}, 422, "3 attempts"),
        ({"schema": record(a={"type": "text"})}, 400, "'type' at /properties/a/type"),
        ({"model": "other"}, 404, "'other' is not served"),
        ({"messages": [{"role": "user", "content": "word " * 13000}]}, 400, "holds 12288"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "content.0"),
        ({"messages": []}, 400, "messages"),
        ({"extra_body": {"guided_json": "[" * 500 + "]" * 500}}, 400, "160 levels"),
        ({"n": 65}, 400, "n: "),
        ({"logit_bias": {"999999": 1}}, 400, "999999"),
        ({"response_format": {"type": "json_schema"}}, 400, "needs one schema"),
        ({"schema": TICKET, "extra_body": {"guided_regex": "a+"}}, 400, "give one constraint"),
        ({"extra_body": {"guided_regex": "a("}}, 400, "line 1, column 2"),
        ({"extra_body": {"bad_words": ["a"]}}, 400, "'bad_words' is not supported"),
        ({"extra_body": {"structured_outputs": {"ebnf": ""}}}, 400, "ebnf' is not supported"),
        ({"extra_body": {"chat_template_kwargs": {"chat_template": ""}}}, 400, "'chat_template'"),
        ({"extra_body": {"timeout_seconds": 0.001}}, 504, "within 0.001 s"),
    ],
)
def test_refusals_have_a_status_and_a_cause(server, options, status, cause, stream):
    with pytest.raises(openai.APIStatusError) as raised:
        server.chat(stream=stream, **options)
    assert raised.value.status_code == status
    assert cause in raised.value.body["message"]
    assert {"message", "type", "param", "code"} <= raised.value.body.keys()


def test_every_reported_fault_gets_a_valid_answer_or_a_clean_error(server, data):
    def outcome(fault):
        request = fault["request"] | {"stream": False, "on_token_limit": "close"}
        request["max_tokens"] = min(request["max_tokens"], 128)
        reply = server.http.post("/v1/chat/completions", json=request)
        assert reply.status_code in (200, 422), (fault["id"], reply.text)
        named = request.get("response_format", {}).get("json_schema", {})
        tools = {
            t["function"]["name"]: t["function"]["parameters"] for t in request.get("tools", ())
        }
        for choice in reply.json().get("choices", ()):
            for call in (calls := choice["message"].get("tool_calls", ())):
                check(tools[call["function"]["name"]], call["function"]["arguments"])
            if not calls:
                check(named.get("schema") or request["guided_json"], choice["message"]["content"])
        return reply.status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(outcome, data("reported-faults.jsonl"))) == {200}
