"""`goodform openai-batch` on a private Ray cluster with real vLLM."""

import json

from openai.types.chat import ChatCompletion

from tests.support.schemas import ENDLESS, TICKET, check


def test_openai_batch_is_interrupted_and_resumed(machine, random_model):
    def line(name, url="/v1/chat/completions", **body):
        return {"custom_id": name, "method": "POST", "url": url, "body": {"model": "any", **body}}

    messages = [{"role": "user", "content": "Hello"}]
    lines = [line(f"c{n}", messages=messages, guided_json=TICKET) for n in range(300)]
    lines += [
        line("response", "/v1/responses", input="Hello", max_output_tokens=3),
        line("cut", messages=messages, guided_json=ENDLESS, max_tokens=3),
        line("embedding", "/v1/embeddings"),
        "{broken",
    ]
    arguments = (
        "openai-batch",
        machine.write("in.jsonl", lines),
        "--output",
        "run",
        "--model",
        random_model,
    )
    command = machine.start(*arguments)
    command.until(lambda: any((machine.folder / "run").glob("records/*.jsonl")))
    command.press_ctrl_c()
    assert (command.code, machine.processes()) == (1, [])
    assert command.stderr.endswith("interrupted; run the same command again to resume\n")
    manifest, earlier = machine.read("run/manifest.json"), machine.records("run")
    assert (manifest["state"], manifest["counts"]["records"]) == ("interrupted", len(earlier))

    command = machine.run(*arguments)
    assert command.code == 0, command.stderr
    output, errors = (
        list(map(json.loads, (machine.folder / "run" / name).read_text().splitlines()))
        for name in ("output.jsonl", "errors.jsonl")
    )
    assert [row["custom_id"] for row in output] == [row["custom_id"] for row in lines[:301]]
    for row in output[:300]:
        assert (row["error"], row["response"]["status_code"]) == (None, 200)
        check(TICKET, ChatCompletion(**row["response"]["body"]).choices[0].message.content)
    assert earlier[0]["response"] in [row["response"] for row in output]
    assert [
        (row["response"] and row["response"]["status_code"], row["error"]["code"]) for row in errors
    ] == [
        (422, "schema_constraint_failure"),
        (400, "invalid_request"),
        (None, "malformed_row"),
    ]
