import contextlib
import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from goodform.documents.document import Document, Failure
from goodform.documents.page import Page
from goodform.errors import InputError
from goodform.records.batch_record import BatchRecord, BatchResponse
from goodform.records.decision import Decision
from goodform.records.record import (
    Alternative,
    ChunkOutput,
    ContractId,
    FieldAudit,
    Reading,
    Record,
    ReviewResult,
    StoredAttempt,
)
from goodform.records.record_json import from_json, to_json, to_json_without_outputs
from goodform.records.run_folder import RunFolder, parse_any_record, records_to_lines, to_lines
from goodform.storage import storage_path

RELEASED_RUN = Path(__file__).parents[1] / "compatibility/fixtures/format-1"
LEAST = {"id": "a", "source": "in:1", "status": "ok", "data": None}
ATTEMPTS = StoredAttempt("first", "{", ("cut short",)), StoredAttempt("retry", "{}")
FULL = Record(
    Document("a", "a.pdf", "one\ftwo", {"box": 7}, pages=(Page(0, is_unread=True), Page(4))),
    ContractId("c", 2),
    audited=True,
    data={"name": "two", "tax": None},
    fields={
        "/name": FieldAudit(0.5, True, ("disagrees",), (4, 7), 1, Reading(None), 0.0),
        "/tax": FieldAudit(0.1, independent=Reading([1]), withheld=Reading(0)),
    },
    attempts=ATTEMPTS,
    rules={"adds_up": "skipped"},
    unconstrained_text="{}",
    required_nulls=("/tax",),
    chunks=(ChunkOutput((0, 7), None, ATTEMPTS),),
    model="small",
    review=ReviewResult(
        ("/tax",), ("/name",), (Decision("s", "ada", 1e9, "edit", "/name", {"value": "two"}),)
    ),
)


def test_released_records_are_written_back_byte_for_byte():
    parts = list(RELEASED_RUN.glob("records/*.jsonl"))
    assert parts
    for part in parts:
        lines = list(map(json.loads, part.read_bytes().splitlines()))
        assert records_to_lines(map(from_json, lines)) == part.read_bytes()


def test_released_review_bodies_are_written_back_byte_for_byte(tmp_path):
    copy = shutil.copy(RELEASED_RUN / "review.sqlite3", tmp_path)
    with contextlib.closing(sqlite3.connect(copy)) as database:
        rows = database.execute("SELECT part, body FROM review_records").fetchall()
    assert {bool(part) for part, _ in rows} == {True, False}
    for part, body in rows:
        write = to_json_without_outputs if part else to_json
        assert json.dumps(write(from_json(json.loads(body))), separators=(",", ":")) == body


def test_every_part_of_a_record_comes_back():
    stored = to_json(FULL)
    assert from_json(stored) == FULL
    assert json.dumps(to_json(from_json(stored))) == json.dumps(stored)
    assert [audit["page"] for audit in stored["fields"].values()] == [2, None]


def test_what_a_staged_reading_adds_is_stored_only_when_set():
    runners_up = Alternative("one", 0.25, (0, 3)), Alternative(10**30, 0, (4, 7))
    staged = FieldAudit(share=0.0, alternatives=runners_up, self_check=0.0)
    record = replace(FULL, fields={"/name": staged, "/tax": FieldAudit()})
    stored = json.loads(json.dumps(to_json(record)))
    name, tax = stored["fields"].values()
    assert name.keys() - tax.keys() == {"share", "alternatives", "self_check"}
    assert name["alternatives"][0] == {"value": "one", "probability": 0.25, "span": [0, 3]}
    assert from_json(stored) == record


def test_a_record_needs_only_four_keys():
    nulls = dict.fromkeys(["text", "metadata", "fields", "error", "contract"])
    bare = Record(Document("a", "in:1", ""), ContractId("", 0))
    assert from_json(LEAST) == from_json(LEAST | nulls) == bare
    assert from_json(LEAST | {"fields": {"/a": {}}}).fields == {"/a": FieldAudit()}


@pytest.mark.parametrize("status", ["review", "failed"])
def test_a_stored_status_stands_until_the_record_is_judged_again(status):
    record = from_json(LEAST | {"status": status})
    assert record.status == to_json(record)["status"] == status
    assert record.judged_again({}, {}).status == "ok"


def test_unknown_keys_are_written_back():
    stored = to_json(FULL) | {"status": "failed", "a/b": [1], "": None}
    stored["error"] = {"code": "c", "message": "m", "hint": "h"}
    stored["raw"] |= {"constrained": "not the last attempt", "reasoning": "r"}
    for holder in (stored["attempts"][1], stored["pieces"][0], stored["pieces"][0]["attempts"][0]):
        holder["seconds"] = 2
    assert to_json(from_json(stored)) == stored


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ([], "a line is not a record"),
        (LEAST | {"id": 1}, "a line is not a record"),
        (LEAST | {"status": ["ok"]}, "in:1 has no known status"),
        (LEAST | {"fields": [1]}, "in:1 has no audit of its fields"),
        (LEAST | {"fields": {"/a": 1}}, "in:1 has no audit of its fields"),
        (LEAST | {"fields": {"/a": {"risk": "high"}}}, "value at /fields/~1a/risk"),
        (LEAST | {"fields": {"/a": {"risk": -3}}}, "value at /fields/~1a/risk"),
        (LEAST | {"fields": {"/a": {"reasons": "disagrees"}}}, "value at /fields/~1a/reasons"),
        (LEAST | {"fields": {"/a": {"span": [1]}}}, "value at /fields/~1a/span"),
        (LEAST | {"fields": {"/a": {"alternatives": [3]}}}, "value at /fields/~1a/alternatives/0"),
        (LEAST | {"fields": {"/a": {"share": "most"}}}, "value at /fields/~1a/share"),
        (LEAST | {"text": 5}, "value at /text"),
        (LEAST | {"error": "it broke"}, "value at /error"),
        (LEAST | {"rules": {"adds_up": []}}, "value at /rules/adds_up"),
        (LEAST | {"pieces": [{"attempts": [None]}]}, "value at /pieces/0/attempts/0"),
        (LEAST | {"decisions": [{}]}, "value at /decisions/0/save"),
    ],
)
def test_a_damaged_record_is_named(tmp_path, line, message):
    folder = RunFolder(storage_path(str(tmp_path)))
    folder.part("0").write(to_lines([line]))
    with pytest.raises(InputError, match=rf"0\.jsonl is damaged: .*{message}"):
        list(folder.records())


@pytest.mark.parametrize(
    "record",
    [
        BatchRecord("a", "in:1", BatchResponse(200, {"choices": []})),
        BatchRecord("a", "in:1", BatchResponse(400, {}), Failure("invalid_request", "no")),
        BatchRecord("a", "in:1", error=Failure("missing_text", "no")),
    ],
)
def test_a_batch_record_comes_back(record):
    stored = record.to_json()
    assert list(stored) == ["id", "source", "status", "custom_id", "response", "error"]
    assert list(record.to_output_line()) == ["id", "custom_id", "response", "error"]
    assert parse_any_record(stored) == record


def test_a_failed_batch_record_without_its_error_is_damaged():
    with pytest.raises(ValueError, match="in:1 is not ok, yet has no error"):
        parse_any_record({"id": "a", "source": "in:1", "status": "failed", "response": None})


def test_lines_that_only_the_standard_parser_reads_are_read(tmp_path):
    folder = RunFolder(storage_path(str(tmp_path)))
    line = json.dumps(LEAST | {"text": "half \ud83d", "data": 10**30})
    folder.part("0").write(line.encode("utf-8-sig"))
    [record] = folder.records()
    assert (record.document.text, record.data) == ("half \ud83d", 10**30)
