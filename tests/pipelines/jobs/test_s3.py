"""Jobs and storage on moto, and on SeaweedFS where it is installed."""

import io
import re
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from goodform.errors import InputError, OutageError
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.runs.lock import RunLock
from goodform.records.run_folder import RunFolder
from goodform.settings import Settings
from goodform.storage import storage_path
from goodform.storage.read_ahead import read_ahead
from tests.support.s3 import DENIED, SLOW_DOWN
from tests.support.stand_in import LocalJob, StandIn

ODD_KEYS = ["a b+c.txt", "größe/雪 #1?.txt", "100%25.txt"]


def run(source, output):
    task = StandIn()
    job = LocalJob(JobOptions([source], output, Settings()), task)
    with job.opened():
        job.run(lambda _: None)
    return task.seen


def test_odd_keys_tables_resuming_and_export(s3, machine):
    bucket, table = s3.new_bucket(), io.BytesIO()
    pq.write_table(pa.table({"id": ["007"], "text": ["NA"]}), table)
    files = dict.fromkeys(ODD_KEYS, b"A text.") | {"t.parquet": table.getvalue()}
    for key, content in files.items():
        s3.client.put_object(Bucket=bucket, Key=f"in/{key}", Body=content)
    s3.client.put_object(Bucket=bucket, Key="inner.txt", Body=b"Not in the folder.")
    source, output = f"s3://{bucket}/in", f"s3://{bucket}/the run"
    assert set(run(source, output)) == {"007", *(f"{source}/{key}" for key in ODD_KEYS)}
    s3.client.put_object(Bucket=bucket, Key="in/new.md", Body=b"New.")
    assert run(f"{source}/*.md", output) == [f"{source}/new.md"]
    assert [record["status"] for record in s3.records(bucket, "the run")] == ["ok"] * 5

    RunFolder(storage_path(output)).write_json(
        "schema.json", {"properties": {"size": {"type": "integer"}}, "type": "object"}
    )
    export = machine.run("export", output, "--output", f"s3://{bucket}/out.parquet", **s3.variables)
    assert export.code == 0, export.stderr
    assert pq.read_table(io.BytesIO(*s3.read(bucket, "out.parquet")))["size"].to_pylist() == [
        7,
        7,
        7,
        2,
        4,
    ]

    s3.client.put_object(Bucket=bucket, Key="in/new.md", Body=b"Old.")
    with pytest.raises(InputError, match=r"new\.md has changed"):
        run(source, output)


def test_a_listing_of_over_a_thousand_keys(s3):
    bucket, names = s3.new_bucket(), [f"{n:04}.txt" for n in range(1005)]
    list(
        read_ahead(
            lambda name: s3.client.put_object(Bucket=bucket, Key=f"in/{name}", Body=b"x"), names
        )
    )
    assert [entry.name for entry in storage_path(f"s3://{bucket}/in/").entries()] == names


def test_a_swap_needs_the_version_that_is_there_and_so_a_lock_holds(s3):
    path = storage_path(f"s3://{s3.new_bucket()}/run")
    first = (path / "part").swap(None, b"one")
    assert (path / "part").swap(None, b"two") is None
    assert (path / "part").swap(first, b"three")
    assert (path / "part").swap(first, b"four") is None
    assert (path / "part").read()[0] == b"three"
    with RunLock(path, 2), pytest.raises(InputError, match="another job"):
        RunLock(path, 2).__enter__()


@pytest.mark.parametrize("fault", ["outage", SLOW_DOWN], ids=["outage", "throttling"])
def test_trouble_is_waited_out_with_ever_longer_pauses(s3, fault):
    url = f"s3://{s3.new_bucket()}/file"
    s3.fault = fault
    with pytest.raises(OutageError):
        storage_path(url).write(b"x")
    threading.Timer(4, setattr, (s3, "fault", None)).start()
    storage_path(url, patience=60).write(b"x")
    assert storage_path(url).read()[0] == b"x"
    assert 4 < s3.refused < 30


def test_a_missing_bucket_or_a_denied_write_is_reported_before_any_model(s3, machine):
    bucket = s3.new_bucket()
    machine.write("in.jsonl", [{"text": "A text."}])
    machine.write("schema.json", {"type": "object"})
    for source, output, fault, cause in [
        ("s3://no-such-bucket/in", "run", None, "NoSuchBucket"),
        ("in.jsonl", "s3://no-such-bucket/run", None, "NoSuchBucket"),
        ("in.jsonl", f"s3://{bucket}/run", DENIED, "can't write .* \\(AccessDenied"),
    ]:
        s3.fault = fault
        command = f"extract {source} --schema schema.json --output {output} --model ./gone"
        result = machine.run(*command.split(), **s3.variables)
        [line] = result.stderr.splitlines()
        assert (result.code, bool(re.search(cause, line))) == (2, True), line
    assert machine.outside_contacts() == ""
