"""`goodform extract` on a private Ray cluster with real vLLM."""

from pathlib import Path

import pytest

from tests.support.models import SMALL_MODEL
from tests.support.schemas import TICKET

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
