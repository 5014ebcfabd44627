"""Times a small request beside huge ones, and `/health` under loads that are large but legal.

    python -m benchmarks.fairness [--model NAME] [--repeats N]

The peer is the same small request beside ordinary ones that fill all the rest of the batch.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import httpx

from tests.documents.readers.files import pdf
from tests.support.commands import Machine, free_port
from tests.support.schemas import record

MOST_RATIO = 2
MOST_HEALTH_SECONDS = 1
BATCH = 32
SETTLING_SECONDS = 8
MEBIBYTE = 1 << 20
CHAT = "/v1/chat/completions"
ENDLESS = {"max_tokens": 2000, "ignore_eos": True}
ORDER = record(shop={"type": "string"}, count={"type": "integer"})
SUMMARY = record(summary={"type": "string"}, topics={"type": "array", "items": {"type": "string"}})

Call = dict[str, Any]
"""The arguments of one `httpx.post`."""

_numbers = itertools.count()


def chat(question: str, **options: Any) -> Call:
    messages = [{"role": "user", "content": f"{next(_numbers)}. {question}"}]
    return {"url": CHAT, "json": {"messages": messages, **options}}


def small() -> Call:
    return chat("Name a river.", max_tokens=16, ignore_eos=True)


def line(number: int) -> str:
    return (
        f"On day {number}, shop {number * 7 % 991} ordered {number % 97} boxes of tea for its hall."
    )


def long_pdf(pages: int) -> bytes:
    def draw(canvas: Any) -> None:
        for row in range(45):
            canvas.drawString(50, 780 - 16 * row, line(next(_numbers)))

    return pdf(*[draw] * pages)


def upload(name: str, content: bytes, schema: Any = ORDER, **fields: str) -> Call:
    form = {"schema": json.dumps(schema), **fields}
    return {"url": "/v1/extract", "data": form, "files": {"file": (name, content)}}


def raw(url: str, body: Any) -> Call:
    """Encoded beforehand, so that the client does not spend the server's cores on it."""
    return {"url": url, "content": json.dumps(body, separators=(",", ":")).encode()}


def neighbours() -> Iterator[tuple[str, list[Call]]]:
    yield "a full batch", [chat("Tell a story.", **ENDLESS) for _ in range(BATCH - 1)]
    yield "n=64", [chat("Tell a story.", n=64, **ENDLESS)]
    yield "a 300-page PDF, in chunks", [upload("a.pdf", long_pdf(300), SUMMARY, method="prompted")]
    yield "a 300-page PDF, as usual", [upload("a.pdf", long_pdf(300), SUMMARY)]
    yield "a prompt of 7,000 tokens", [chat(" ".join(map(line, range(270))), **ENDLESS)]


def loads() -> Iterator[tuple[str, list[Call]]]:
    brief = {"timeout_seconds": 3}
    text = " ".join(map(line, range(230_000)))[: 15 * MEBIBYTE]
    messages = [{"role": "user", "content": "a"}] * 240_000
    ids = [1] * 8_000_000
    yield "six 500-page PDFs", [upload("a.pdf", long_pdf(500), timeout_seconds="3")] * 6
    yield "six text files of 15 MiB", [upload("a.txt", text.encode(), timeout_seconds="3")] * 6
    yield "six texts of 15 MiB", [raw("/v1/extract", {"text": text, "schema": ORDER, **brief})] * 6
    yield "six chats of 240,000 messages", [raw(CHAT, {"messages": messages, **brief})] * 6
    yield "six prompts of 8 million ids", [raw("/v1/completions", {"prompt": ids, **brief})] * 6
    options = {"n": 64, "max_tokens": 160, "ignore_eos": True, "logprobs": True, "top_logprobs": 20}
    yield "a reply of 200,000 log-probabilities", [chat("Tell a story.", **options)]


async def timed(client: httpx.AsyncClient, call: Call) -> tuple[int, float]:
    started = time.monotonic()
    reply = await client.post(**call)
    return reply.status_code, time.monotonic() - started


@contextlib.asynccontextmanager
async def running(client: httpx.AsyncClient, calls: list[Call]) -> AsyncIterator[list[Any]]:
    tasks = [asyncio.create_task(timed(client, call)) for call in calls]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        # The server takes a moment to abort them.
        await asyncio.sleep(3)


async def small_seconds(client: httpx.AsyncClient, repeats: int) -> list[float]:
    seconds = []
    for _ in range(repeats):
        status, taken = await timed(client, small())
        assert status == 200, status
        seconds.append(taken)
        await asyncio.sleep(1)
    return seconds


async def measure_sharing(client: httpx.AsyncClient, repeats: int) -> bool:
    print(f"alone: {statistics.median(await small_seconds(client, repeats)):.2f} s", flush=True)
    medians = []
    for name, calls in neighbours():
        async with running(client, calls) as tasks:
            await asyncio.sleep(SETTLING_SECONDS)
            seconds = await small_seconds(client, repeats)
            assert not any(task.done() for task in tasks), f"{name} ended too soon"
        medians.append(statistics.median(seconds))
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        ratio = medians[-1] / medians[0]
        print(f"beside {name}: {medians[-1]:.2f} s ({spread}), ratio {ratio:.2f}", flush=True)
    return max(medians) <= MOST_RATIO * medians[0]


def probe_health(url: str, tasks: list[Any]) -> list[float]:
    """In a thread, so that the time in which this process sends the load is not counted."""
    seconds = []
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        while not (seconds and all(task.done() for task in tasks)):
            seconds.append(client.get("/health").raise_for_status().elapsed.total_seconds())
            time.sleep(0.2)
    return seconds


async def measure_health(client: httpx.AsyncClient) -> bool:
    slowest = []
    for name, calls in loads():
        async with running(client, calls) as tasks:
            probes = await asyncio.to_thread(probe_health, str(client.base_url), tasks)
        statuses, seconds = zip(*(task.result() for task in tasks), strict=True)
        slowest.append(max(probes))
        outcome = f"{dict(Counter(statuses))} within {max(seconds):.1f} s"
        print(f"under {name} ({outcome}): /health took at most {max(probes):.2f} s", flush=True)
    return max(slowest) <= MOST_HEALTH_SECONDS


async def measure(url: str, repeats: int) -> None:
    async with httpx.AsyncClient(base_url=url, timeout=600, trust_env=False) as client:
        met = [await measure_sharing(client, repeats), await measure_health(client)]
    if not all(met):
        sys.exit("missed: a small request or /health took too long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        machine.provide_model(options.model)
        port = free_port()
        server = machine.start("serve", "--model", options.model, "--port", port)
        server.until(lambda: "Serving" in server.stderr)
        asyncio.run(measure(f"http://127.0.0.1:{port}", options.repeats))
        server.press_ctrl_c()


if __name__ == "__main__":
    main()
