"""Images on each route, through the `openai` and `anthropic` packages, and in a batch."""

import json
import re
import socket

import anthropic
import openai
import pytest

from goodform.deployments.openai_batch import BatchTask
from goodform.deployments.protocols.routes import BODIES
from goodform.documents.document import Document
from goodform.errors import HttpError
from goodform.settings import Settings
from tests.support.images import data_url, huge_png, in_base64, noise, picture, saved, ticket_pdf
from tests.support.schemas import TICKET, Verdict, check

QUESTION = {"type": "text", "text": "What is this <image>?"}
FUNCTION = {"name": "file_ticket", "parameters": TICKET}
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"


def chat_image(data):
    return {"type": "image_url", "image_url": {"url": data_url(data), "detail": "auto"}}


def input_image(data):
    return {"type": "input_image", "image_url": data_url(data), "detail": "auto"}


def image_block(data):
    source = {"type": "base64", "media_type": "image/png", "data": in_base64(data)}
    return {"type": "image", "source": source}


def user(*parts):
    return {"role": "user", "content": list(parts)}


def chat(server, *files, schema=None, **options):
    messages = [user(*map(chat_image, files), QUESTION)]
    return server.chat(schema, **{"model": "seer", "messages": messages} | options)


def test_the_picture_reaches_the_model_and_counts_in_usage(server):
    options = {"max_tokens": 3, "temperature": 0, "logprobs": True}
    replies = [chat(server, *files, **options) for files in ([], [picture(1)], [picture(2)])]
    assert len({round(reply.choices[0].logprobs.content[0].logprob, 3) for reply in replies}) == 3
    without, one, other = (reply.usage.prompt_tokens for reply in replies)
    assert one == other > without + 5 * 16


@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        ({"regex": r"\d{3}-[ab]"}, r"\d{3}-[ab]"),
        ({"choice": ["cat", "<image>"]}, "cat|<image>"),
        ({"grammar": 'root ::= "x" [0-9] "y"'}, r"x\dy"),
    ],
)
def test_every_choice_keeps_to_its_constraint(server, constraint, pattern):
    reply = chat(server, picture(), n=3, extra_body={"structured_outputs": constraint})
    assert [bool(re.fullmatch(pattern, c.message.content)) for c in reply.choices] == [True] * 3


def test_an_uploads_pages_are_shown_only_with_vision(server):
    def probability(colour, vision):
        form = {"schema": json.dumps(TICKET), "on_absent": "force", "model": "seer"}
        files = {"file": ("ticket.pdf", ticket_pdf(colour))}
        reply = server.http.post("/v1/extract", data=form | {"vision": vision}, files=files)
        assert reply.status_code == 200, reply.text
        return reply.json()["fields"]["/title"]["probability"]

    assert probability("red", "true") != probability("blue", "true")
    assert probability("red", "false") == probability("blue", "false")


def test_a_stream_and_a_tool_call(server):
    chunks = chat(server, picture(1), picture(2), schema=TICKET, stream=True)
    check(TICKET, "".join(c.delta.content or "" for chunk in chunks for c in chunk.choices))
    tools = [{"type": "function", "function": FUNCTION}]
    reply = chat(server, picture(), tools=tools, tool_choice="required", parallel_tool_calls=False)
    check(TICKET, reply.choices[0].message.tool_calls[0].function.arguments)


def test_a_photo_larger_than_serves_default_message(server):
    photo = saved(noise(size=(3400, 2600)), "JPEG", quality=92)
    assert len(photo) > 6 << 20
    check(TICKET, chat(server, photo, schema=TICKET).choices[0].message.content)


def test_responses_with_an_image_in_a_message_and_in_a_tools_output(server):
    def ask(*output):
        call = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
        result = {"type": "function_call_output", "call_id": "1", "output": list(output)}
        items = [user(input_image(picture(1))), call, result]
        return server.client.responses.parse(model="seer", input=items, text_format=Verdict)

    reply = ask(input_image(picture(2)))
    assert isinstance(reply.output_parsed, Verdict)
    assert reply.usage.input_tokens > ask().usage.input_tokens + 5 * 16


def test_messages_with_an_image_in_a_turn_and_in_a_tools_result(server):
    def ask(*content):
        use = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "1", "content": list(content)}
        turns = [user(image_block(picture(1))), {"role": "assistant", "content": [use]}]
        with server.anthropic.messages.stream(
            model="seer",
            messages=[*turns, user(result)],
            max_tokens=200,
            output_config={"format": {"type": "json_schema", "schema": TICKET}},
        ) as stream:
            return stream.get_final_message()

    reply = ask(image_block(picture(2)))
    check(TICKET, reply.content[0].text)
    assert reply.usage.input_tokens > ask().usage.input_tokens + 5 * 16


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "files", "code", "cause"),
    [
        ("plain", [picture()], "model_cannot_see", "can't see images"),
        ("seer", [picture()[:900]], "invalid_image", "image 1 is damaged"),
        ("seer", [picture(), b"%PDF-1.7"], "invalid_image", "image 2 is damaged, or is not a PNG"),
        ("seer", [picture()] * 9, "invalid_image", "9 images, and the limit is 8"),
        ("seer", [huge_png()], "invalid_image", "64 million pixels"),
    ],
    ids=["blind", "damaged", "no image", "too many", "too large"],
)
def test_refused_images(server, model, files, code, cause, stream):
    with pytest.raises(openai.BadRequestError, match=cause) as raised:
        chat(server, *files, model=model, stream=stream)
    assert raised.value.code == code


def test_images_that_overfill_the_context(server):
    parts = [*[chat_image(picture())] * 8, {"type": "text", "text": "word " * 1500}]
    with pytest.raises(openai.BadRequestError, match="of which images take") as raised:
        server.chat(model="seer", messages=[user(*parts)])
    assert raised.value.code == "context_length_exceeded"


def test_a_remote_image_is_refused_and_never_fetched(server):
    with socket.create_server(("127.0.0.1", 0)) as host:
        url = f"http://127.0.0.1:{host.getsockname()[1]}/a.png"
        with pytest.raises(openai.BadRequestError, match="never fetched") as raised:
            chat(server, messages=[user({"type": "image_url", "image_url": {"url": url}})])
        assert raised.value.param == "messages.0.content.0.image_url.url"
        with pytest.raises(openai.BadRequestError, match="never fetched"):
            server.client.responses.create(
                model="seer", input=[user({"type": "input_image", "image_url": url})]
            )
        with pytest.raises(anthropic.BadRequestError, match="never fetched"):
            server.anthropic.messages.create(
                model="seer",
                max_tokens=1,
                messages=[user({"type": "image", "source": {"type": "url", "url": url}})],
            )
        host.setblocking(False)
        with pytest.raises(BlockingIOError):
            host.accept()


def translated(path, *turns):
    body = {"input": list(turns)} if path == RESPONSES else {"messages": turns, "max_tokens": 1}
    return BODIES[path].parse(body).request(Settings()).messages


@pytest.mark.parametrize(
    ("path", "image"), [(CHAT, chat_image), (RESPONSES, input_image), (MESSAGES, image_block)]
)
def test_images_keep_their_place_and_come_only_from_users_and_tools(path, image):
    one, two, three = ({"type": "text", "text": text} for text in ("one", "two", "three"))
    [message] = translated(path, user(image(b"a"), one, two, image(b"b"), three))
    assert message.content == "one\ntwothree"
    assert [(each.data, each.offset) for each in message.images] == [(b"a", 0), (b"b", 7)]
    with pytest.raises(HttpError, match="only a user's message"):
        translated(path, user(one), {"role": "assistant", "content": [image(b"a")]})


@pytest.mark.parametrize(
    ("path", "part", "cause"),
    [
        (RESPONSES, {"type": "input_image", "file_id": "file-1"}, "stores no files"),
        (
            MESSAGES,
            {"type": "image", "source": {"type": "file", "file_id": "1"}},
            "stores no files",
        ),
        (MESSAGES, {"type": "image", "source": {"type": "base64"}}, "has no data"),
        (CHAT, {"type": "image_url", "image_url": "file:///a.png"}, "never fetched"),
        (CHAT, {"type": "image_url", "image_url": "data:image/png,abc"}, "must begin like"),
        (CHAT, {"type": "image_url", "image_url": "data:;base64,é!"}, "not valid base64"),
        (CHAT, {"type": "image_url", "image_url": {"url": 7}}, "must be a string"),
        (CHAT, {"type": "file", "file": {"file_id": "1"}}, "text, or have the type 'image_url'"),
    ],
)
def test_malformed_parts(path, part, cause):
    with pytest.raises(HttpError, match=cause):
        translated(path, user(part))


def test_base64_may_have_line_breaks_and_lack_its_padding():
    [message] = translated(CHAT, user({"type": "image_url", "image_url": "data:;base64,YW\nJjZA"}))
    assert message.images[0].data == b"abcd"


async def test_a_batch_line_with_an_image(seeing_engine):
    task = BatchTask(seeing_engine.host.spec, Settings())
    task.engine = seeing_engine

    async def response(data):
        body = {"messages": [user(chat_image(data))], "guided_choice": ["yes", "no"]}
        return (await task.record(Document("1", "in:1", CHAT, {"body": body}))).response

    assert (await response(picture())).body["choices"][0]["message"]["content"] in ("yes", "no")
    assert (await response(b"junk")).body["error"]["code"] == "invalid_image"
