"""`ray job submit` on a cluster from `ray start`, with S3 in and out."""

import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.commands import eventually
from tests.support.ray_cluster import RayCluster
from tests.support.schemas import TICKET, check

ROWS = 1500


@pytest.mark.parametrize("s3_server", ["seaweedfs"], indirect=True)
def test_a_job_outlives_an_outage_and_the_loss_of_a_node(machine, random_model, s3):
    bucket = s3.new_bucket()
    for name in ("a b", "größe"):
        lines = (json.dumps({"id": f"{name}{n}", "text": f"Ticket {n}"}) for n in range(ROWS // 2))
        s3.client.put_object(Bucket=bucket, Key=f"in/{name}.jsonl", Body="\n".join(lines).encode())
    (project := machine.folder / "project").mkdir()
    (project / "schema.json").write_text(json.dumps(TICKET))
    (project / "config.json").write_text(
        json.dumps({"model": random_model, "engine": {"threads": 1}})
    )
    path = Path(sys.executable).parent
    cluster = RayCluster(
        machine, cpus=1, **s3.variables, PATH=f"{path}:{machine.environment['PATH']}"
    )
    node = cluster.add_node(cpus=1)
    extract = (
        f"extract s3://{bucket}/in --schema schema.json --config config.json --no-audit".split()
    )

    local = machine.run(
        "extract", "in.jsonl", "--schema", project / "schema.json", "--output", "run"
    )
    assert (local.code, "the cluster has several nodes" in local.stderr) == (2, True)

    def submit():
        job = ("job", "submit", "--address", cluster.dashboard, "--working-dir", project, "--")
        return cluster.ray(*job, "goodform", *extract, "--output", f"s3://{bucket}/run")

    def written():
        return len(s3.records(bucket, "run"))

    job = submit()
    job.until(lambda: s3.read(bucket, "run/lock.json"))
    assert "another job" in submit().wait().stdout
    job.until(lambda: len(machine.named("VLLM::EngineCore")) == 2 and written())
    s3.fault = "outage"
    eventually(lambda: s3.refused > 8)
    time.sleep(5)
    s3.fault, before = None, written()
    job.until(lambda: written() > before)
    assert written() < ROWS
    for process in [*psutil.Process(node.process.pid).children(recursive=True), node.process]:
        process.kill()
    job.wait()

    assert job.code == 0, job.stdout[-3000:]
    assert f"{ROWS}/{ROWS} documents" in job.stdout
    records, [schema] = s3.records(bucket, "run"), s3.read(bucket, "run/schema.json")
    assert len({record["id"] for record in records}) == len(records) == ROWS
    for record in records:
        check(json.loads(schema), json.dumps(record["data"]))
    assert json.loads(*s3.read(bucket, "run/manifest.json"))["state"] == "done"
    assert machine.outside_contacts() == ""
