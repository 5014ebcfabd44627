import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from goodform.errors import InputError
from goodform.pipelines.export.destination import RECEIPT
from tests.pipelines.export.reading import FORMATS, column, read

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def test_a_folder_reads_as_one_table(make_run, export):
    values = [None] * 1500 + list(range(1500))
    folder = export(make_run({"type": ["integer", "null"]}, values), "out", shard_rows=1500)
    first, second = sorted(folder.glob("*.parquet"))
    assert pq.read_schema(first) == pq.read_schema(second)
    assert pq.read_table(folder)["value"].to_pylist() == values


@pytest.mark.parametrize("ending", FORMATS)
def test_exporting_again_replaces_only_our_shards(make_run, export, ending):
    folder = export(make_run(TEXT, "abcde"), "out/", shard_rows=1)
    foreign = ["part-00003.parquet", "notes.txt", "old/goodform-part-00000.parquet"]
    (folder / "old").mkdir()
    for name in foreign:
        (folder / name).write_text("theirs")
    export(make_run(TEXT, "xyz"), "out/", shard_rows=2, format=ending)
    shards = sorted(folder.glob("goodform-*"))
    assert [column(shard, "value") for shard in shards] == [["x", "y"], ["z"]]
    assert {(folder / name).read_text() for name in foreign} == {"theirs"}
    assert (folder / RECEIPT).exists()


def test_a_failed_export_leaves_the_old_shards_or_none(make_run, export):
    folder = export(make_run(INTEGER, [1, 2, 3]), "out", shard_rows=1)
    bad = make_run(INTEGER, [4, 2**70])
    with pytest.raises(InputError):
        export(bad, "out")
    assert column(folder, "value") == [1, 2, 3]
    with pytest.raises(InputError):
        export(bad, "out", shard_rows=1)
    assert not list(folder.iterdir())


def test_an_empty_export_has_its_columns(make_run, export):
    run = make_run(TEXT)
    assert "value" in pq.read_table(export(run, "out")).column_names
    assert ",value," in export(run, "out.CSV").read_text()
    assert read(export(run, "out.xlsx")) == []


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("run0/records/x.jsonl", {}, "can't be inside"),
        ("run0/../run0/records", {}, "can't be inside"),
        ("run0/schema.json", {}, "is a file"),
        ("out.json", {}, "ending of another format"),
        ("out", {"format": "xml"}, "--format is one of"),
        ("out.csv", {"format": "xlsx"}, "contradicts"),
        ("out.csv", {"shard_rows": 5}, "needs a folder"),
        ("out.csv", {"as_text": ["/nope"]}, "no field '/nope'"),
    ],
)
def test_bad_usage_is_refused(make_run, export, output, options, message):
    with pytest.raises(InputError, match=message):
        export(make_run(TEXT, "a"), output, **options)


def test_only_a_sound_extraction_run_is_exported(make_run, export, tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        export(str(tmp_path / "nothing"), "out.csv")
    with pytest.raises(InputError, match=r"output\.jsonl"):
        export(make_run(TEXT, kind="openai-batch"), "out.csv")
    run = make_run(TEXT, "a")
    Path(run, "records/1.jsonl").write_text('{"id": ')
    with pytest.raises(InputError, match="is damaged"):
        export(run, "out.csv")


def test_the_command_warns_reports_and_stays_light(make_run, tmp_path):
    program = """
import sys, typer
from goodform.cli.export import export
app = typer.Typer()
app.command()(export)
app(standalone_mode=False)
assert not {"ray", "torch", "xgrammar", "vllm", "pyarrow", "boto3"} & sys.modules.keys()
"""
    run, output = make_run(TEXT, "a", [{"status": "review"}], state="running"), tmp_path / "o.csv"
    command = [sys.executable, "-c", program, run, "--output", output, "--include-unreviewed"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"Wrote 2 rows from 2 records to {output}.")
    assert "state is 'running'" in done.stderr
