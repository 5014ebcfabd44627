"""The whole loop on real parts: extract, review, learn, extract better, certify and serve."""

import contextlib
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import safetensors.torch

from goodform import datafile
from goodform.errors import ContractError
from goodform.review import ReviewService
from tests.support import models, notes
from tests.support.commands import free_port
from tests.support.ray_cluster import RayCluster
from tests.support.review.fixtures import OpenQueue

FIRST, LATER = range(28), range(100, 116)


def right(name):
    return notes.note(int(name))[1]


def review(run):
    """Through the API. Every field of each record is checked."""
    with contextlib.closing(ReviewService.of_run(str(run), None, 0)) as service:
        service.sync.once()
        queue = OpenQueue(service, run, {})
        with queue.client:
            ada = queue.reviewer()
            while found := ada.next():
                changes = [
                    ("keep", f"/{key}")
                    if found["data"][key] == value
                    else ("edit", f"/{key}", value)
                    for key, value in right(found["id"]).items()
                ]
                ada.save(found, *changes)


def babble(found):
    """What the model began to write without the mask, which tells its weights apart."""
    return [audit["unconstrained"].split()[0] for audit in found["fields"].values()]


def contracts_to_serve(machine, s3, bucket):
    """The first version, the learnt one as a canary, and another with the opposite adapter."""
    folder = machine.folder / "contracts"
    for entry in s3.client.list_objects_v2(Bucket=bucket, Prefix="v2/")["Contents"]:
        (path := folder / entry["Key"]).parent.mkdir(parents=True, exist_ok=True)
        s3.client.download_file(bucket, entry["Key"], path)
    shutil.copytree(folder / "v2", folder / "other")
    shutil.copy(machine.folder / "note.json", folder)
    for name, change in {"v2": {"canary": 0.5}, "other": {"name": "other"}}.items():
        path = folder / name / "contract.yaml"
        path.write_text(datafile.to_yaml(datafile.read(path, "contract", ContractError) | change))
    path = folder / "other/adapter/adapter_model.safetensors"
    tensors = safetensors.torch.load(path.read_bytes())
    opposite = {name: -each if "lora_B" in name else each for name, each in tensors.items()}
    path.write_bytes(safetensors.torch.save(opposite))
    return folder


@pytest.mark.parametrize("s3_server", ["seaweedfs"], indirect=True)
def test_a_review_gives_a_better_contract(machine, random_model, s3):
    bucket = s3.new_bucket()
    learnt = f"s3://{bucket}/v2"
    search_path = f"{Path(sys.executable).parent}:{machine.environment['PATH']}"
    machine.provide_model(models.SMALL_MODEL)
    cluster = RayCluster(machine, cpus=2, **s3.variables, PATH=search_path)
    machine.write("note.json", {"name": "note", "schema": notes.SCHEMA, "model": random_model})
    machine.write("first.jsonl", notes.rows(FIRST))
    machine.write("later.jsonl", notes.rows(LATER))

    job = machine.run("extract", "first.jsonl", "--contract", "note.json", "--output", "first")
    assert job.code == 0, job.stderr
    first = machine.records("first")
    assert not any(each["data"] == right(each["id"]) for each in first)
    review(machine.folder / "first")

    learn = "learn", machine.folder / "first", "--output", learnt, "--minutes", "10"
    interrupted = machine.start(*learn)
    interrupted.until(lambda: "Training an adapter" in interrupted.stderr)
    assert "run the same command again" in interrupted.press_ctrl_c().stderr
    resumed = cluster.ray("job", "submit", "--address", cluster.dashboard, "--", "goodform", *learn)
    assert resumed.wait().code == 0, resumed.stdout[-3000:]
    assert "Resuming" in resumed.stdout
    # The ranking gets every field right, and an adapter that does as well is kept for its speed.
    report = json.loads(*s3.read(bucket, "v2/report.json"))
    assert (report["contract"], report["kept"]) == ("note@2", "adapter"), resumed.stdout
    assert not s3.read(bucket, "v2/.learning")
    assert "/total right" in machine.run(*learn).stdout

    extract = "extract", "later.jsonl", "--contract", f"{learnt}/contract.yaml", "--output"
    refused = machine.run(*extract, "refused", "--model", models.SMALL_MODEL)
    assert (refused.code, "was trained on the base model" in refused.stderr) == (2, True)
    job = machine.run(*extract, "later")
    assert job.code == 0, job.stderr
    later = machine.records("later")
    assert [each["data"] for each in later] == [right(each["id"]) for each in later]
    assert machine.run("rescore", "later").code == 0
    assert machine.records("later") == later

    review(machine.folder / "later")
    machine.write("gold.jsonl", [{"id": n, "gold": right(n)} for n in LATER])
    certified = machine.run("certify", "later", "--max-error", "0.3", "--gold", "gold.jsonl")
    assert certified.code == 0, certified.stdout + certified.stderr

    port = free_port()
    flags = "--contracts", contracts_to_serve(machine, s3, bucket), "--port", port
    server = machine.start("serve", *flags)
    server.until(lambda: "Serving" in server.stderr)

    def ask(contract, known):
        body = {"contract": contract, "text": known["text"], "id": known["id"]}
        return httpx.post(f"http://127.0.0.1:{port}/v1/extract", json=body, timeout=100).json()

    # All at once, so that one batch has rows of each adapter and of none.
    with ThreadPoolExecutor(3) as pool:
        old, new, other = pool.map(ask, ["note@1", "note@2", "other"], [first[0], *later[:1] * 2])
    assert (old["data"], new["data"]) == (first[0]["data"], later[0]["data"])
    assert (babble(old), babble(new)) == (babble(first[0]), babble(later[0]))
    assert babble(other) != babble(new)
    assert {ask("note", each)["contract"]["version"] for each in later} == {1, 2}
    assert (
        "can't be sent" in ask({"schema": notes.SCHEMA, "learnt": {}}, later[0])["error"]["message"]
    )
    assert machine.outside_contacts() == ""
