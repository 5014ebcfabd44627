import shutil

import anthropic
import httpx
import openai
import pytest

from tests.support import models
from tests.support.collector import COLLECTOR, behind_a_collector
from tests.support.commands import Machine, free_port
from tests.support.monitoring import otlp_receiver
from tests.support.schemas import record

KEY = "a key for the tests"
ORDER = record(
    shop={"type": "string", "maxLength": 12},
    count={"type": "integer", "minimum": 0, "maximum": 99},
    size={"enum": ["small", "large"]},
)
_TERMS = {"schema": ORDER, "on_absent": "force"}
CONTRACTS = [
    {"name": "order", "version": 1, **_TERMS},
    {
        "name": "order",
        "version": 2,
        "canary": 0.5,
        "fields": {"/shop": {"verbatim": True}, "/count": {"review": "always"}},
        "rules": [{"name": "absurd", "check": "count > 100"}],
        **_TERMS,
    },
    {"name": "watched", "version": 3, "fields": {"/count": {"review": "always"}}, **_TERMS},
    {"name": "unmasked", "mask": False, "ladder": {"retries": 1}, **_TERMS},
]


class Server:
    """`goodform serve` with three models. Those that think and see start when first asked for."""

    key = KEY
    messages = ({"role": "user", "content": "Hello"},)

    def __init__(self, machine, plain, seer):
        self.tokenizer = models.load_tokenizer(models.THINKING_TEMPLATE, models.THINKING_TOKENS)
        thinker = str(models.write_random_model(machine.folder / "thinker", self.tokenizer))
        on_demand = {"autoscaling": {"min_replicas": 0, "max_replicas": 1}}
        vllm = {"kv_cache_memory_bytes": 128 << 20, "max_num_seqs": 12}
        config = {
            "engine": {"threads": 1, "stall_seconds": 15, "vllm": vllm},
            "max_queued": 24,
            "max_tokens": 96,
            "models": {
                "plain": {"model": plain},
                "thinker": {"model": thinker, "engine": on_demand},
                "seer": {"model": seer, "engine": on_demand},
            },
        }
        (machine.folder / "contracts").mkdir()
        for number, contract in enumerate(CONTRACTS):
            machine.write(f"contracts/{number}.json", contract)
        # Only a few of these tests read telemetry, so a missing collector skips none.
        receiving = behind_a_collector if shutil.which(COLLECTOR) else otlp_receiver
        self.receiver = machine.enter(receiving())
        port = free_port()
        self.machine, self.url = machine, f"http://127.0.0.1:{port}"
        self.command = machine.start(
            *("serve", "--config", machine.write("config.json", config), "--port", port),
            *("--contracts", "contracts"),
            GOODFORM_API_KEYS=f"another key, {KEY}",
            GOODFORM_LOG_FORMAT="json",
            **self.receiver.variables,
        )
        self.command.until(lambda: "Serving" in self.command.stderr)
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, max_retries=0)
        self.anthropic = anthropic.Anthropic(base_url=self.url, api_key=KEY, max_retries=0)
        self.http = httpx.Client(base_url=self.url, headers={"x-api-key": KEY}, timeout=120)

    def chat(self, schema=None, **options):
        if schema:
            named = {"name": "answer", "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        usual = {"model": "plain", "messages": self.messages, "max_tokens": 200}
        return self.client.chat.completions.create(**usual | options)

    def health(self):
        return httpx.get(f"{self.url}/health", timeout=30).status_code

    def favouring(self, token):
        return {str(self.tokenizer.convert_tokens_to_ids(token)): 100}


@pytest.fixture(scope="package")
def server(tmp_path_factory, random_model, vision_model):
    with Machine(tmp_path_factory.mktemp("server")) as machine:
        server = Server(machine, random_model, vision_model)
        yield server
        assert server.command.press_ctrl_c().code == 0
        assert "Traceback" not in server.command.stderr
        assert "Started Serve" not in server.command.stderr
        assert machine.processes() == []
        assert machine.outside_contacts() == ""
