"""The files in configs/serve, on a cluster from `ray start`."""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest
import yaml

from tests.support import traffic
from tests.support.commands import eventually, free_port
from tests.support.ray_cluster import RayCluster

FILES = Path(__file__).parents[2] / "configs" / "serve"


@contextlib.contextmanager
def load(client):
    outcomes, numbers, done = Counter(), itertools.count(), threading.Event()

    def keep_asking():
        while not done.wait(0.3):
            outcomes[traffic.outcome(client, next(numbers))] += 1

    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            pool.submit(keep_asking)
        try:
            yield outcomes
        finally:
            done.set()


def engine_of(replica):
    below = psutil.Process(replica["pid"]).children(recursive=True)
    [engine] = [process for process in below if "EngineCor" in process.name()]
    return engine


def busy_seconds(replica):
    return engine_of(replica).cpu_times().user


def test_scaling_up_and_down_through_kills_and_a_redeploy(machine, random_model):
    cluster, port = RayCluster(machine, cpus=3), free_port()
    config = yaml.safe_load((FILES / "laptop.yaml").read_text())
    config["http_options"]["port"] = port
    scaling = {
        "max_replicas": 2,
        "target_requests": 1,
        "upscale_seconds": 2,
        "downscale_seconds": 8,
    }
    vllm = {"kv_cache_memory_bytes": 128 << 20, "max_num_seqs": 4}
    settings = {
        "model": random_model,
        "engine": {"threads": 1, "autoscaling": scaling, "vllm": vllm},
    }
    config["applications"][0]["args"] = settings

    def deploy():
        command = cluster.serve("deploy", machine.write("serve.yaml", config)).wait()
        assert command.code == 0, command.stderr

    def replicas(count):
        return eventually(lambda: len(found := cluster.replicas("model")) == count and found, 240)

    deploy()
    [first] = replicas(1)
    eventually(lambda: cluster.replicas("gateway"))
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=240)
    # This is only one request, so it takes its many sequences to start a second replica.
    huge = {"prompt": "Hello", "n": 64, "max_tokens": 3000, "ignore_eos": True, "stream": True}
    with client.stream("POST", "/v1/completions", json=huge):
        eventually(lambda: len(machine.named("ray::ServeReplica:goodform:model")) == 2)
    with load(client) as outcomes:
        [second] = [replica for replica in replicas(2) if replica["pid"] != first["pid"]]
        before = cluster.cache_stats()
        assert before["warmed"] > 0
        worked = busy_seconds(second)
        eventually(lambda: busy_seconds(second) > worked + 1 and outcomes.total() > 90)
        after = cluster.cache_stats()
        assert after["misses"] == after["entries"]
        assert outcomes.keys() <= {"valid", "schema_constraint_failure"}

        [actor] = machine.named("ray::GrammarStore")
        for victim in (actor, psutil.Process(first["pid"]), engine_of(second)):
            victim.kill()
        eventually(lambda: client.get("/health").status_code == 503)
        eventually(lambda: client.get("/health").status_code == 200, seconds=240)
        valid = outcomes["valid"]
        eventually(lambda: outcomes["valid"] > valid + 20)
    assert outcomes.keys() <= {"valid", *traffic.CLEAN_ERRORS}
    assert cluster.cache_stats()["entries"] > 0
    replicas(1)

    body = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 3000}
    endless = body | {"stream": True, "ignore_eos": True}
    [gateway] = cluster.replicas("gateway")
    with client.stream("POST", "/v1/chat/completions", json=endless) as stream:
        lines = stream.iter_lines()
        next(lines)
        # Paused, the stream is sure to outlast the change.
        [replica] = replicas(1)
        engine = engine_of(replica)
        engine.suspend()
        settings["json_replies"] = True
        deploy()
        eventually(lambda: [g for g in cluster.replicas("gateway") if g["pid"] != gateway["pid"]])
        eventually(lambda: replica["pid"] not in [r["pid"] for r in cluster.replicas("model")])
        time.sleep(3)
        engine.resume()
        *_, last, done = filter(None, lines)
    assert ('"finish_reason": "length"' in last, done) == (True, "data: [DONE]")
    closing = body | {"max_tokens": 9, "on_token_limit": "close"}
    reply = client.post("/v1/chat/completions", json=closing).json()
    assert isinstance(json.loads(reply["choices"][0]["message"]["content"]), dict)
    assert machine.outside_contacts() == ""


@pytest.mark.parametrize(("name", "gpus"), [("laptop", [0]), ("one-gpu", [1]), ("cluster", [1, 2])])
def test_each_serve_file_builds(name, gpus, random_model, monkeypatch):
    from ray.serve.schema import ServeDeploySchema

    from goodform.deployments.app import build
    from goodform.model_files import ModelFiles

    [application] = ServeDeploySchema(
        **yaml.safe_load((FILES / f"{name}.yaml").read_text())
    ).applications
    files = ModelFiles.find(random_model)
    monkeypatch.setattr(ModelFiles, "find", lambda *_, **__: files)
    monkeypatch.setattr(
        "goodform.engine.vllm.spec.installed_device", lambda: "gpu" if gpus[0] else "cpu"
    )
    assert application.import_path == f"{build.__module__}:build"
    handles = build(application.args)._bound_deployment.init_args[0].values()
    assert [handle._bound_deployment.ray_actor_options["num_gpus"] for handle in handles] == gpus
