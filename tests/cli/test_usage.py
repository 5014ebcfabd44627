"""Mistakes that get one line and exit 2, before any model loads."""

import json
import socket

import pytest

from tests.support.commands import free_port
from tests.support.scans import as_file, scan_of
from tests.support.schemas import TICKET

USUAL = "extract in.jsonl --schema schema.json --output run"


@pytest.fixture(autouse=True)
def _files(machine):
    machine.write("in.jsonl", [{"id": "007", "text": "Köln", "tag": 1}, "broken"])
    machine.write("schema.json", TICKET)
    machine.write("bad.json", {"type": "object", "properties": {"a": {"type": "text"}}})
    machine.write("cut.json", '{"type": ')


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (USUAL.replace("in.jsonl", "gone.jsonl"), "gone.jsonl: No such file"),
        (USUAL.replace("in.jsonl", "home"), "no files in it"),
        (USUAL.replace("schema.json", "gone.json"), "gone.json: No such file"),
        (
            USUAL.replace("schema.json", "bad.json"),
            "'type' at /properties/a/type: it must be one of",
        ),
        (USUAL.replace("schema.json", "cut.json"), "line 2, column 1"),
        (USUAL.replace("run", "."), "is not empty"),
        (USUAL.replace("run", "in.jsonl/run"), "Not a directory"),
        (f"{USUAL} --text-column body", "no 'body' column"),
        (f"{USUAL} --model ./gone", "'./gone' is not a folder"),
        (f"{USUAL} --model home", "no config.json"),
        (f"{USUAL} --model nobody/no-such-model", "can't find the model 'nobody/no-such-model'"),
        (f"{USUAL} --on-absent never", "--on-absent"),
        (f"{USUAL} --limit 0", "--limit"),
        (f"{USUAL} --limit 1 --sample 1", "not both"),
        (USUAL.replace("run", "gs://bucket/run"), "neither a local path nor an s3:// URL"),
        (f"{USUAL} --contract c.yaml", "not both"),
        (f"{USUAL} --config gone.yaml", "gone.yaml"),
        ("extract in.jsonl --output run", "--contract or --schema"),
        ("extract in.jsonl --schema schema.json", "--output"),
        ("serve --model ./gone --port 0", "port"),
        ("certify run --max-error few", "'few' is not a share"),
        ("certify run --max-error 100%", "--max-error is a share from 0 to 1"),
        ("certify run --max-error 2% --confidence 40%", "--confidence is a share from 0.5 to 1"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_one_line_names_the_cause(machine, command, cause):
    result = machine.run(*command.split(), HF_HUB_OFFLINE="1")
    assert (result.code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert cause in line
    assert not (machine.folder / "run").exists()


def test_instructions_that_leave_no_room_for_a_document(machine, random_model):
    machine.write("long.json", {"schema": TICKET, "instructions": "word " * 13000})
    command = f"extract in.jsonl --contract long.json --output run --model {random_model}"
    result = machine.run(*command.split())
    assert result.code == 2
    [line] = result.stderr.splitlines()
    assert "holds 12288" in line


def test_engines_that_cannot_fit_in_memory(machine, random_model):
    command = f"serve --model {random_model} --port {free_port()}"
    result = machine.run(*command.split(), GOODFORM_ENGINE__REPLICAS="10000")
    assert result.code == 2
    assert "GiB of memory" in result.stderr.splitlines()[-1]


def test_a_cluster_that_is_not_there(machine, random_model):
    address = f"127.0.0.1:{free_port()}"
    result = machine.run("serve", "--model", random_model, RAY_ADDRESS=address)
    assert result.code == 1
    assert f"can't join the Ray cluster at {address}" in result.stderr.splitlines()[-1]


def test_a_missing_extra(machine):
    program = "import sys; sys.modules['vllm'] = None; from goodform.cli.main import main; main()"
    machine.write("without_vllm.py", program)
    result = machine.run(*USUAL.split(), module="without_vllm")
    [line] = result.stderr.splitlines()
    assert result.code == 2
    assert "vllm is not installed" in line


def test_another_host_needs_a_key_or_the_flag(machine):
    result = machine.run("serve", "--host", "0.0.0.0")
    assert result.code == 2
    assert "GOODFORM_API_KEYS, or pass --allow-unauthenticated" in result.stderr


def test_a_port_that_is_taken(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = machine.run("serve", "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "already in use" in result.stderr


def test_a_dry_run_prints_the_documents_as_read(machine):
    result = machine.run(*USUAL.split(), "--dry-run")
    good, bad = map(json.loads, result.stdout.splitlines())
    assert (good["id"], good["text"], good["metadata"]) == ("007", "Köln", {"tag": 1})
    assert (bad["text"], bad["error"]["code"]) == ("broken", "malformed_row")
    assert result.code == 0
    assert not (machine.folder / "run").exists()


def test_a_dry_run_prints_what_ocr_reads_in_the_order_of_the_files(machine):
    (folder := machine.folder / "inbox").mkdir()
    (folder / "a.png").write_bytes(as_file(scan_of("Total due 318.40")))
    (folder / "b.txt").write_text("A note")
    (folder / "c.csv").write_text("text\nOne\nTwo\n")
    printed = machine.run("extract", "inbox", "--dry-run").stdout.splitlines()
    texts = [json.loads(line)["text"] for line in printed]
    assert texts == ["Total due 318.40", "A note", "One", "Two"]


@pytest.mark.parametrize("command", ["--help", "extract --help", f"{USUAL} --dry-run"])
def test_light_commands_import_nothing_heavy(machine, command):
    result = machine.run(*command.split(), PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.code == 0
    assert "typer" in imported
    assert not imported & {"ray", "torch", "transformers", "vllm", "xgrammar"}
