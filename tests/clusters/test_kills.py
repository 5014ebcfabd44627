"""`goodform extract` on a private cluster, with `kill -9` of one part after another."""

import contextlib
import ipaddress
import re

import jsonschema
import psutil

from tests.support.commands import eventually
from tests.support.schemas import TICKET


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


def test_every_row_gets_one_record_though_the_engine_its_actor_and_the_driver_are_killed(
    machine, random_model
):
    tickets = ({"id": n, "text": f"Ticket {n} is open.", "desk": n % 3} for n in range(400))
    rows = [*tickets, "{broken", {"id": "empty", "text": ""}, {"text": "A long one. " * 300}]
    machine.write("in.jsonl", rows)

    def start(schema=TICKET):
        usual = f"extract in.jsonl --output run --model {random_model} --max-failed 0 --schema"
        return machine.start(
            *usual.split(), machine.write("s.json", schema), GOODFORM_PIECE_TOKENS="400"
        )

    def written():
        return len(machine.records("run"))

    command = start()
    command.until(written)
    listening = listening_addresses(machine)
    for title in ("VLLM::EngineCore", "ray::MapWorker"):
        [engine], [victim] = machine.named("VLLM::EngineCore"), machine.named(title)
        victim.kill()
        command.until(lambda engine=engine: set(machine.named("VLLM::EngineCore")) - {engine})
        command.until(lambda before=written(): written() > before)  # noqa: B008
    command.process.kill()
    command.wait()
    committed = machine.records("run")
    assert len(committed) < 400

    changed = start(TICKET | {"title": "Another"}).wait()
    assert (changed.code, "a run with another schema" in changed.stderr) == (2, True)
    command = start().wait()
    assert command.code == 3, command.stderr
    assert "Widened the schema" in command.stderr
    assert not re.search(r"\.cc:|Warning", command.stderr)
    assert re.search(
        r"403/403 documents, .* a second, 0:00:00 left, \d+ flagged, 2 failed", command.stderr
    )
    assert "Nulls in required fields" in command.stdout
    records, schema = machine.records("run"), machine.read("run/schema.json")
    assert [record["source"] for record in records] == [f"in.jsonl:{n}" for n in range(1, 404)]
    assert all(record in records for record in committed)
    for row, record in zip(rows[:400], records, strict=False):
        jsonschema.validate(record["data"], schema)
        assert (record["id"], record["text"]) == (str(row["id"]), row["text"])
        assert (record["metadata"], record["audited"]) == ({"desk": row["desk"]}, True)
    assert [record["error"]["code"] for record in records[400:402]] == [
        "malformed_row",
        "empty_text",
    ]
    assert len(records[402]["pieces"]) > 2
    jsonschema.validate(records[402]["data"], schema)
    manifest = machine.read("run/manifest.json")
    assert (manifest["format"], manifest["state"]) == (2, "done")
    assert manifest["contract"]["schema"] == TICKET
    counts = manifest["counts"]
    assert (counts["documents"], counts["ok"] + counts["review"], counts["failed"]) == (403, 401, 2)
    assert "malformed_row" in (machine.folder / "run/report.html").read_text()

    assert listening
    assert [entry for entry in listening if not is_loopback(entry[1])] == []
    assert machine.outside_contacts() == ""
    # The killed driver's cluster ends by itself.
    assert eventually(lambda: not machine.processes(), seconds=120)
    assert not any("ray" in path.name for path in machine.home.iterdir())
