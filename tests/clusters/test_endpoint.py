"""--endpoint and --escalate on a real cluster, with stock vLLM's own server."""

import json
import re
from pathlib import Path

import httpx
import jsonschema
import pytest

from benchmarks.servers import stock_server
from tests.support import endpoint as endpoints
from tests.support.commands import Machine
from tests.support.endpoint import KEY, error
from tests.support.models import SMALL_MODEL
from tests.support.schemas import record

SCHEMA = record(shop={"type": "string", "maxLength": 30}, count={"type": "integer", "maximum": 999})
CONTRACT = {
    "name": "order",
    "schema": SCHEMA,
    "on_absent": "force",
    "examples": [
        {"text": "shop: Elm Bakery\ncount: 3", "data": {"shop": "Elm Bakery", "count": 3}}
    ],
}
ROWS = [{"id": n, "text": f"shop: Rye Stores\ncount: {n}"} for n in (12, 47, 85)]
WITHOUT_A_COUNT = {"id": "none", "text": "shop: Rye Stores"}
SCRIPT = """
import json, sys
from goodform import Extractor

models = {"endpoint": sys.argv[1], "escalate_endpoint": sys.argv[2]}
with Extractor("contract.json", **models) as extractor:
    for text in sys.argv[3:]:
        print(json.dumps(extractor.extract(text).record))
"""


@pytest.fixture(scope="module")
def stock_vllm(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("stock")) as machine:
        machine.provide_model(SMALL_MODEL)
        arguments = {"max_model_len": 1024, "kv_cache_memory_bytes": 256 << 20}
        with stock_server(machine, SMALL_MODEL, arguments, VLLM_API_KEY=KEY) as url:
            yield url


@pytest.fixture
def without_vllm(machine):
    """As where only the `endpoint` extra is installed."""
    machine.environment["NOT_INSTALLED"] = "vllm torch transformers xgrammar sklearn peft"
    machine.environment["GOODFORM_ENDPOINT_KEY"] = KEY
    machine.write("contract.json", CONTRACT)
    yield machine
    assert machine.outside_contacts() == ""


def tokens_served(url):
    metrics = httpx.get(f"{url}/metrics", trust_env=False).text
    return [
        float(re.search(rf"(?m)^vllm:{name}_tokens_total\S* (.+)$", metrics)[1])
        for name in ("prompt", "generation")
    ]


def test_a_job_runs_on_stock_vllm_and_stores_no_key(without_vllm, stock_vllm):
    machine = without_vllm
    job = (
        "extract",
        machine.write("in.jsonl", [*ROWS, WITHOUT_A_COUNT]),
        "--contract",
        "contract.json",
    )
    job += ("--endpoint", f"{stock_vllm}/v1", "--output", "run", "--verbose")
    refused = machine.run(*job, GOODFORM_ENDPOINT_KEY="sk-wrong", GOODFORM_MODEL=SMALL_MODEL)
    assert (refused.code, "refused the key" in refused.stderr) == (2, True)
    before = tokens_served(stock_vllm)

    command = machine.run(*job)

    assert command.code == 0, command.stderr
    assert "It offers JSON Schema, logprobs, and a context of 1,024 tokens." in command.stderr
    *stated, forced = machine.records("run")
    assert [each["data"] for each in stated] == [
        {"shop": "Rye Stores", "count": row["id"]} for row in ROWS
    ]
    assert all(0 < each["fields"]["/count"]["probability"] < 1 for each in stated)
    jsonschema.validate(forced["data"], SCHEMA)
    assert forced["fields"]["/count"]["flagged"]
    used = machine.read("run/manifest.json")["tokens"]
    assert f"Endpoint tokens: {used['input']} in, {used['output']} out." in command.stdout
    # The rest went to the probes.
    for count, old, new in zip(used.values(), before, tokens_served(stock_vllm), strict=True):
        assert 0 < new - old - count < 400
    ray_logs = max(Path("/tmp/ray").glob(f"session_*_{command.process.pid}"))
    written = [path for folder in (machine.folder, ray_logs) for path in folder.rglob("*")]
    assert not [path for path in written if path.is_file() and KEY.encode() in path.read_bytes()]


def test_an_extractor_runs_on_stock_vllm_and_escalates(without_vllm, stock_vllm):
    machine = without_vllm
    machine.write("script.py", SCRIPT)
    with endpoints.running(models=[{"id": "large"}], answer=lambda _: {"count": 5}) as second:
        texts = ROWS[0]["text"], WITHOUT_A_COUNT["text"]
        # The argument outranks the variable.
        command = machine.run(
            f"{stock_vllm}/v1", second.url, *texts, module="script", GOODFORM_ENDPOINT=second.url
        )
    assert command.code == 0, command.stderr
    stated, forced = map(json.loads, command.stdout.splitlines())
    assert stated["data"] == {"shop": "Rye Stores", "count": 12}
    count = forced["fields"]["/count"]
    assert (count["model"], count["second_answer"], count["flagged"]) == ("large", 5, True)


def test_a_local_second_model_runs_after_a_first_that_has_an_outage(
    machine, random_model, endpoint
):
    def faulty(body):
        number = len(endpoint.with_documents)
        return (0 < number < 4 and error(429, retry_after="1")) or (
            4 <= number < 8 and endpoints.DROP
        )

    endpoint.fault = faulty
    endpoint.answer = lambda body: (
        {"count": 500} | {k: v for k, v in endpoints.labelled_values(body).items() if v}
    )
    engine = {"threads": 1, "vllm": {"kv_cache_memory_bytes": 64 << 20}}
    command = machine.run(
        *("extract", machine.write("in.jsonl", [*ROWS, WITHOUT_A_COUNT]), "--output", "run"),
        *("--contract", machine.write("contract.json", CONTRACT)),
        *("--endpoint", endpoint.url, "--escalate", random_model),
        GOODFORM_ENGINE=json.dumps(engine),
    )
    assert command.code == 0, command.stderr
    *stated, forced = machine.records("run")
    assert [(each["status"], "escalation" in each) for each in stated] == [("ok", False)] * 3
    assert (forced["escalation"]["state"], forced["status"]) == ("done", "review")
    assert forced["fields"]["/count"]["model"] == random_model
    assert "read again: 1." in command.stdout
    assert (machine.processes(), machine.outside_contacts()) == ([], "")


def test_two_local_models_take_turns_on_the_same_cores(machine, random_model):
    command = machine.run(
        *("extract", machine.write("in.jsonl", [WITHOUT_A_COUNT]), "--output", "run"),
        *("--contract", machine.write("contract.json", CONTRACT), "--speculate"),
        *("--model", random_model, "--escalate", random_model),
        GOODFORM_ENGINE__VLLM='{"kv_cache_memory_bytes": 67108864}',
    )
    assert command.code == 0, command.stderr
    [forced] = machine.records("run")
    assert (forced["audited"], forced["escalation"]["state"]) == (True, "done")
    count = forced["fields"]["/count"]
    assert (count["model"], count["flagged"]) == (random_model, True)
    assert machine.read("run/manifest.json")["settings"]["engine"]["speculate"]
