"""`goodform serve` on a private cluster, through the `openai` package."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import httpx
import jsonschema
import openai
import pydantic
import pytest

from tests.support.commands import Machine, eventually, free_port
from tests.support.schemas import ENDLESS, MIXED, NEVER_VALID, TICKET, record

MESSAGES = [{"role": "user", "content": "Hello"}]


class Server:
    def __init__(self, machine, model):
        port = free_port()
        self.machine, self.model, self.url = machine, model, f"http://127.0.0.1:{port}"
        self.command = machine.start("serve", "--model", model, "--port", port)
        self.command.until(lambda: "Serving" in self.command.stderr)
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="unused", max_retries=0)

    def chat(self, schema=None, **options):
        if schema:
            named = {"name": "answer", "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        usual = {"model": self.model, "messages": MESSAGES, "max_tokens": 200}
        return self.client.chat.completions.create(**usual | options)

    def health(self):
        return httpx.get(f"{self.url}/health", timeout=30).status_code


@pytest.fixture(scope="module")
def server(tmp_path_factory, random_model):
    with Machine(tmp_path_factory.mktemp("server")) as machine:
        yield Server(machine, random_model)


def streamed(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def test_health_and_models(server):
    assert server.health() == 200
    assert [model.id for model in server.client.models.list()] == [server.model]


def test_mixed_schemas_at_once_streamed_and_not(server):
    def answer(number):
        schema = MIXED[number % 8]
        reply = server.chat(schema, stream=number % 3 == 0)
        return schema, streamed(reply) if number % 3 == 0 else reply.choices[0].message.content

    with ThreadPoolExecutor(16) as pool:
        for schema, text in pool.map(answer, range(48)):
            jsonschema.validate(json.loads(text), schema)


def test_parse_and_its_reply_as_history(server):
    class Verdict(pydantic.BaseModel):
        mood: Literal["晴れ", "雪"]
        score: int | None = pydantic.Field(ge=0, le=5)

    messages = list(MESSAGES)
    for _ in range(2):
        reply = server.client.chat.completions.parse(
            model=server.model, messages=messages, response_format=Verdict
        )
        assert isinstance(reply.choices[0].message.parsed, Verdict)
        messages += [reply.choices[0].message, *MESSAGES]


def test_a_stream_has_the_same_text_as_the_whole_reply(server):
    whole = server.chat(TICKET, seed=4)
    chunks = list(server.chat(TICKET, seed=4, stream=True, stream_options={"include_usage": True}))
    assert streamed(chunks) == whole.choices[0].message.content
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert chunks[-1].usage == whole.usage


@pytest.mark.parametrize("stream", [False, True])
def test_json_mode_gives_an_object_or_an_error(server, stream):
    def attempt(seed):
        options = {"response_format": {"type": "json_object"}, "max_tokens": 600}
        try:
            reply = server.chat(seed=seed, stream=stream, temperature=2, **options)
            return json.loads(streamed(reply) if stream else reply.choices[0].message.content)
        except openai.APIError as error:
            return error.code

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(attempt, range(16)))
    assert any(isinstance(result, dict) for result in results)
    assert all(isinstance(r, dict) or r == "schema_constraint_failure" for r in results)


def test_several_choices_differ_and_each_is_valid(server):
    choices = server.chat(TICKET, n=3, seed=1).choices
    assert [choice.index for choice in choices] == [0, 1, 2]
    assert len({choice.message.content for choice in choices}) == 3
    for choice in choices:
        jsonschema.validate(json.loads(choice.message.content), TICKET)


def test_plain_chat_honours_its_limit_and_stop_strings(server):
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    [whole] = server.chat(messages=parts, temperature=0, max_tokens=12).choices
    assert whole.finish_reason == "length"
    stop = whole.message.content[8:11]
    [stopped] = server.chat(temperature=0, max_tokens=12, stop=stop).choices
    assert stopped.message.content == whole.message.content.partition(stop)[0]


def test_the_schema_is_in_the_prompt_unless_switched_off(server):
    plain = server.chat(max_tokens=1).usage.prompt_tokens
    assert server.chat(TICKET, extra_body={"schema_in_prompt": False}).usage.prompt_tokens == plain
    assert server.chat(TICKET).usage.prompt_tokens > plain + 50


def test_a_cut_off_answer_is_never_a_success(server):
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        server.chat(ENDLESS, max_tokens=12)
    assert raised.value.code == "schema_constraint_failure"
    assert raised.value.body["partial_text"].startswith('{"w')
    with pytest.raises(openai.APIError, match="cut off"):
        streamed(server.chat(ENDLESS, max_tokens=12, stream=True))
    partial = server.chat(ENDLESS, max_tokens=12, extra_body={"on_token_limit": "partial"})
    assert partial.choices[0].finish_reason == "length"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"schema": NEVER_VALID}, 422, "3 attempts"),
        ({"schema": record(a={"type": "text"})}, 400, "'type' at /properties/a/type"),
        ({"model": "other"}, 404, "'other' is not served"),
        ({"messages": [{"role": "user", "content": "word " * 3000}]}, 400, "holds 2048"),
        ({"messages": []}, 400, "messages"),
        ({"temperature": -1}, 400, "temperature"),
        ({"response_format": {"type": "json_schema"}}, 400, "json_schema"),
        ({"extra_body": {"guided_regex": "a+"}}, 400, "'guided_regex' is not supported"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, 400, "'tools'"),
    ],
)
def test_refusals_have_a_status_and_a_cause(server, options, status, cause, stream):
    with pytest.raises(openai.APIStatusError) as raised:
        server.chat(stream=stream, **options)
    assert raised.value.status_code == status
    assert cause in raised.value.body["message"]
    assert {"message", "type", "param", "code"} <= raised.value.body.keys()


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"a": "\\ud800"}', b"[" * 9999], ids=range(5)
)
def test_a_malformed_body_is_a_400(server, body):
    reply = httpx.post(f"{server.url}/v1/chat/completions", content=body)
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")


def test_a_dead_engine_ends_streams_cleanly_and_is_replaced(server):
    stream = server.chat(ENDLESS, max_tokens=1800, stream=True)
    next(stream)
    [engine] = server.machine.named("VLLM::EngineCore")
    engine.kill()
    with pytest.raises(openai.APIError) as raised:
        streamed(stream)
    assert raised.value.code == "engine_unavailable"
    assert server.health() == 503
    eventually(lambda: server.health() == 200, seconds=300)
    jsonschema.validate(json.loads(server.chat(TICKET).choices[0].message.content), TICKET)


def test_ctrl_c_leaves_nothing_behind(server):
    assert server.command.press_ctrl_c().code == 0
    assert "Traceback" not in server.command.stderr
    assert server.machine.processes() == []
    assert server.machine.outside_contacts() == ""
