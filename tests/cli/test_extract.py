"""`goodform extract` on a private Ray cluster with real vLLM."""

import json
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletion

from tests.support.models import SMALL_MODEL
from tests.support.schemas import ENDLESS, TICKET, check

EXAMPLES = Path(__file__).parents[2] / "examples" / "invoices"


@pytest.fixture
def start(machine, random_model):
    def start(rows, *flags, schema=TICKET, **variables):
        machine.write("in.jsonl", rows)
        machine.write("schema.json", schema)
        usual = f"extract in.jsonl --schema schema.json --output run --model {random_model}"
        return machine.start(*usual.split(), *flags, **variables)

    return start


def tickets(count):
    return [{"id": n, "text": f"Ticket {n} is open.", "desk": n % 3} for n in range(count)]


def has_records(machine):
    return lambda: any((machine.folder / "run").glob("records/*.jsonl"))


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
    command.until(has_records(machine))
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


@pytest.mark.parametrize(
    ("vllm", "code", "cause"),
    [
        ('{"max_model_length": 64}', 2, "did you mean max_model_len?"),
        ('{"kv_cache_memory_bytes": 1000000000000000}', 1, "less than requested memory"),
    ],
)
def test_an_engine_that_cannot_start_is_explained(machine, start, vllm, code, cause):
    command = start(tickets(2), GOODFORM_ENGINE__VLLM=vllm).wait()
    assert command.code == code
    assert "Traceback" not in command.stderr
    assert cause in command.stderr.splitlines()[-1]
    assert machine.read("run/manifest.json")["state"] == "failed"
    assert machine.processes() == []


def test_a_real_model_reads_the_examples_and_what_was_forced_is_flagged(machine):
    files = machine.provide_model(SMALL_MODEL)
    command = machine.run(
        *("extract", EXAMPLES / "documents.jsonl", EXAMPLES / "files"),
        *("--contract", EXAMPLES / "contract.yaml"),
        *("--output", "run", "--model", SMALL_MODEL, "--on-absent", "force"),
    )
    assert command.code == 0, command.stderr
    assert machine.read("run/manifest.json")["model"]["revision"] == files.revision
    records = {record["id"]: record for record in machine.records("run")}
    start, end = records["harbour-print"]["fields"]["/total"]["span"]
    assert records["harbour-print"]["data"]["total"] == 186.5
    assert records["harbour-print"]["text"][start:end] == "186.50"
    for name, absent in [("fern-and-flint", "/date"), ("office-note", "/total")]:
        assert records[name]["fields"][absent]["flagged"]
    assert "not found in the" in command.stdout
    scan = records[str(EXAMPLES / "files/scan.jpg")]
    assert (scan["data"]["total"], scan["ocr_pages"]) == (77.5, [1])
    [total] = scan["fields"]["/total"]["boxes"]
    assert total == {"page": 1, "box": pytest.approx([0.78, 0.54, 0.92, 0.59], abs=0.02)}
    assert machine.outside_contacts() == ""
