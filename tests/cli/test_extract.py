"""`goodform extract` on a private Ray cluster with real vLLM."""

import contextlib
import ipaddress
from pathlib import Path

import jsonschema
import psutil
import pytest

from goodform.model import ModelFiles
from tests.support.commands import eventually
from tests.support.models import SMALL_MODEL
from tests.support.schemas import ENDLESS, TICKET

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


def listening_addresses(machine):
    found = set()
    for process in machine.processes():
        with contextlib.suppress(psutil.Error):
            sockets = process.net_connections()
            found |= {(process.name(), s.laddr.ip) for s in sockets if s.status == "LISTEN"}
    return found


def is_loopback(ip):
    address = ipaddress.ip_address(ip)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_every_row_gets_one_record_though_the_engine_and_its_actor_are_killed(machine, start):
    rows = [*tickets(200), "{broken", {"id": "empty", "text": ""}, {"text": "word " * 9000}]
    command = start(rows, "--max-failed", "0.01")
    command.until(has_records(machine))
    listening = listening_addresses(machine)
    [engine] = machine.named("VLLM::EngineCore")
    engine.kill()
    command.until(lambda: set(machine.named("VLLM::EngineCore")) - {engine})
    written = len(machine.records("run"))
    command.until(lambda: len(machine.records("run")) > written)
    [actor] = machine.named("ray::MapWorker")
    actor.kill()
    command.wait()

    assert command.code == 3, command.stderr
    assert "Widened the schema" in command.stderr
    assert ".cc:" not in command.stderr
    assert "203/203 documents" in command.stderr
    assert "Nulls in required fields" in command.stdout
    records, schema = machine.records("run"), machine.read("run/schema.json")
    assert [record["source"] for record in records] == [f"in.jsonl:{n}" for n in range(1, 204)]
    for row, record in zip(rows[:200], records, strict=False):
        jsonschema.validate(record["data"], schema)
        assert (record["id"], record["text"]) == (str(row["id"]), row["text"])
        assert (record["metadata"], record["audited"]) == ({"desk": row["desk"]}, True)
    codes = [record["error"]["code"] for record in records[200:]]
    assert codes == ["malformed_row", "empty_text", "context_length_exceeded"]
    manifest = machine.read("run/manifest.json")
    assert (manifest["format"], manifest["state"]) == (1, "done")
    assert manifest["contract"]["schema"] == TICKET
    counts = manifest["counts"]
    assert (counts["documents"], counts["ok"] + counts["review"], counts["failed"]) == (203, 200, 3)
    assert "context_length_exceeded" in (machine.folder / "run/report.html").read_text()

    assert listening
    assert [entry for entry in listening if not is_loopback(entry[1])] == []
    assert machine.outside_contacts() == ""
    assert machine.processes() == []
    assert not any("ray" in path.name for path in machine.home.iterdir())


def test_an_actor_takes_more_parts_while_a_slow_one_is_in_its_engine(machine, start):
    # The first answer never ends, and the empty rows behind it are done at once.
    rows = [{"text": "Endless."}, *[{"text": ""}] * 8]
    command = start(
        *(rows, "--on-absent", "force", "--max-failed", "1"),
        schema=ENDLESS,
        GOODFORM_MAX_TOKENS="1000",
        GOODFORM_PART_ROWS="1",
        GOODFORM_ENGINE__VLLM='{"max_num_seqs": 2}',
    ).wait()
    assert command.code == 0, command.stderr
    slow, *later = (p.stat().st_mtime for p in sorted(machine.folder.glob("run/records/*.jsonl")))
    assert len(later) == 8
    assert max(later) < slow


def test_ctrl_c_keeps_finished_records_and_leaves_no_process(machine, start):
    command = start(tickets(5000), "--no-audit", "--on-absent", "force")
    command.until(has_records(machine))
    command.press_ctrl_c()
    assert machine.processes() == []
    assert command.code == 1
    assert "Traceback" not in command.stderr
    assert "interrupted" in command.stderr.splitlines()[-1]
    manifest, records = machine.read("run/manifest.json"), machine.records("run")
    assert (manifest["state"], manifest["counts"]["records"]) == ("interrupted", len(records))
    assert machine.read("run/schema.json") == TICKET
    for record in records:
        jsonschema.validate(record["data"], TICKET)


def test_a_killed_driver_takes_its_cluster_and_a_starting_engine_along(machine, start):
    command = start(tickets(5000))
    command.until(lambda: machine.named("multiprocessing.spawn"))
    command.process.kill()
    assert eventually(lambda: not machine.processes(), seconds=120)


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
    files = ModelFiles.find(SMALL_MODEL)
    files.fetch_weights()
    command = machine.run(
        *("extract", EXAMPLES / "documents.jsonl", "--contract", EXAMPLES / "contract.yaml"),
        *("--output", "run", "--model", SMALL_MODEL, "--on-absent", "force"),
        HF_HUB_OFFLINE="1",
        HF_HUB_CACHE=str(files.folder.parents[2]),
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
