"""goodform and stock vLLM as servers with the same engine settings, and a client for both."""

import asyncio
import contextlib
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import aiohttp
import httpx
import jsonschema

from goodform.engine.vllm.launch import prepare_environment
from goodform.engine.vllm.spec import plan_engine
from goodform.settings import load_settings
from tests.support.commands import Command, Machine, free_port

_NGRAM = {
    "speculative_config": {
        "method": "ngram",
        "num_speculative_tokens": 5,
        "prompt_lookup_min": 2,
        "prompt_lookup_max": 4,
    }
}
_SPACED = {"structured_outputs_config": {"backend": "xgrammar"}}
_COMPACT = {"structured_outputs_config": {"backend": "xgrammar", "disable_any_whitespace": True}}
PEERS = {
    "vLLM": _SPACED,
    "vLLM, ngram": _SPACED | _NGRAM,
    "vLLM, no whitespace": _COMPACT,
    "vLLM, ngram, no whitespace": _COMPACT | _NGRAM,
}
_ON_LOOPBACK = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": ""}


@contextlib.contextmanager
def serving(name: str, model: str, *flags: str, **vllm: Any) -> Iterator[str]:
    """Yields the URL. A `name` that is not a peer's starts goodform."""
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        if name in PEERS:
            with stock_server(
                machine, model, vllm, "--disable-log-stats", *_as_flags(PEERS[name])
            ) as url:
                yield url
            return
        port = free_port()
        settings = machine.write("config.json", {"model": model, "engine": {"vllm": vllm}})
        server = machine.start(
            "serve", "--config", settings, "--port", port, *flags, **_ON_LOOPBACK
        )
        with _until_stopped(server, port) as url:
            yield url


def stock_server(
    machine: Machine, model: str, vllm: dict[str, Any], *flags: str, **variables: str
) -> contextlib.AbstractContextManager[str]:
    """vLLM's own server, with the engine settings and variables that goodform would give it."""
    spec = plan_engine(load_settings({"model": model, "engine": {"vllm": vllm}}))[0]
    with mock.patch.dict(os.environ, _ON_LOOPBACK, clear=True):
        prepare_environment(spec)
        variables |= os.environ
    port = free_port()
    server = machine.start(
        *(
            "--model",
            model,
            "--host",
            "127.0.0.1",
            "--port",
            port,
            *_as_flags(spec.arguments),
            *flags,
        ),
        module="vllm.entrypoints.openai.api_server",
        **variables,
    )
    return _until_stopped(server, port)


@contextlib.contextmanager
def _until_stopped(server: Command, port: int) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    server.until(lambda: _is_up(url))
    yield url
    server.press_ctrl_c()


def _as_flags(arguments: dict[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield f"--{flag}={json.dumps(value) if isinstance(value, dict) else value}"


def _is_up(url: str) -> bool:
    with contextlib.suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


@dataclass(frozen=True)
class TimedAnswer:
    text: str
    schema: Any
    times: list[float]
    """When each piece of text came."""

    @property
    def is_valid(self) -> bool:
        try:
            value = json.loads(self.text)
            return jsonschema.Draft202012Validator(self.schema or {}).is_valid(value)
        except ValueError:
            return False


class BenchmarkClient:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def ask(self, messages: Any, schema: Any, **options: Any) -> TimedAnswer:
        body = {"messages": messages, "temperature": 0, "max_tokens": 200, **options}
        body["schema_in_prompt"] = False
        if schema is not None:
            named = {"name": "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        texts, times = [], []
        async with self._session.post("/v1/chat/completions", json=body) as reply:
            if reply.status != 422:
                reply.raise_for_status()
            async for line in reply.content:
                if (line := line.removeprefix(b"data: ")).startswith(b"{"):
                    for choice in json.loads(line).get("choices", ()):
                        if text := (choice.get("message") or choice["delta"]).get("content"):
                            texts.append(text)
                            times.append(time.perf_counter())
        return TimedAnswer("".join(texts), schema, times)

    async def rate(self, cases: Iterable[tuple[Any, Any]], at_once: int, **options: Any) -> float:
        """Valid answers a second. A case is its messages and its schema."""
        left, started = iter(cases), time.perf_counter()

        async def work() -> list[TimedAnswer]:
            return [await self.ask(*case, **options) for case in left]

        replies = await asyncio.gather(*(work() for _ in range(at_once)))
        seconds = time.perf_counter() - started
        return sum(reply.is_valid for batch in replies for reply in batch) / seconds


@contextlib.asynccontextmanager
async def client_of(url: str) -> AsyncIterator[BenchmarkClient]:
    limits = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout(None)}
    async with aiohttp.ClientSession(url, **limits) as session:
        yield BenchmarkClient(session)
