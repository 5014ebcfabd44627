import json

import openai

from tests.support.commands import free_port
from tests.support.schemas import TICKET


def test_a_replica_takes_the_grammar_that_a_batch_job_compiled(machine, random_model):
    host = machine.start(module="tests.support.cluster_host")
    host.until(lambda: host.stdout.count("\n") > 1)
    cluster = json.loads(host.stdout.splitlines()[0])

    def cache_counts():
        stats = json.loads(host.stdout.split("\n")[-2])
        return stats.get("misses"), stats.get("warmed")

    machine.write("in.jsonl", [{"text": "A ticket."}])
    machine.write("schema.json", TICKET)
    flags = f"--schema schema.json --output run --on-absent force --model {random_model}"
    job = machine.run("extract", "in.jsonl", *flags.split(), **cluster)
    assert job.code == 0, job.stderr
    host.until(lambda: cache_counts() == (1, 0), seconds=20)

    port = free_port()
    server = machine.start("serve", "--model", random_model, "--port", port, **cluster)
    server.until(lambda: "Serving" in server.stderr)
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused")
    client.chat.completions.create(
        model=random_model,
        messages=[{"role": "user", "content": "Hello"}],
        response_format={"type": "json_schema", "json_schema": {"name": "t", "schema": TICKET}},
    )
    host.until(lambda: cache_counts() == (1, 1), seconds=20)

    assert server.press_ctrl_c().code == 0
    host.until(lambda: not machine.named("VLLM::EngineCore"), seconds=60)
    assert machine.outside_contacts() == ""
