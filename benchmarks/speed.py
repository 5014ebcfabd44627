"""Runs goodform and stock vLLM in turn, on the same model and prompts, and prints ratios.

    python -m benchmarks.speed FOLDER [--only MEASURE...] [--peers NAME...] [--examples]

FOLDER holds schema.json and dev.jsonl. No server sees a document twice.
"""

import argparse
import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Prefix

from benchmarks.servers import PEERS, BenchmarkClient, client_of, serving
from goodform import Extractor
from goodform.contracts.contract import load_contract
from goodform.extraction.prompt import ExtractionPrompt
from goodform.model_files import ModelFiles
from goodform.records.run_folder import RunFolder
from goodform.storage import storage_path
from tests.support.models import SMALL_MODEL, write_random_model

OURS = "goodform"
FIRST_ROW, JOB_ROWS, WARM_UP_ROWS = 3, 96, 9
JOB_VARIANTS = {
    "undrafted": {"GOODFORM_ENGINE__SPECULATE": "false"},
    "unaudited": {"GOODFORM_AUDIT": "false"},
}
HELLO = [{"role": "user", "content": "Hello"}]

Series = dict[str, list[float]]


def write_inputs(data: Path, rows: range, folder: Path) -> None:
    """The three rows before the chosen ones are the contract's examples."""
    lines = (data / "dev.jsonl").read_bytes().splitlines(keepends=True)
    shown = map(json.loads, lines[rows.start - 3 : rows.start])
    contract = {
        "name": data.name,
        "schema": json.loads((data / "schema.json").read_bytes()),
        "examples": [{"text": row["text"], "data": row["gold"]} for row in shown],
    }
    (folder / "contract.json").write_text(json.dumps(contract))
    (folder / "rows.jsonl").write_bytes(b"".join(lines[rows.start : rows.stop]))


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def ratios(ours: list[float], theirs: list[float]) -> str:
    return spread([our / their for our, their in zip(ours, theirs, strict=True)])


def compare(title: str, rates: Series) -> None:
    print(f"\n| {title} | valid answers a second | goodform's ratio to it |\n|---|---|---|")
    for name, values in rates.items():
        print(f"| {name} | {spread(values)} | {ratios(rates[OURS], values)} |", flush=True)


def with_client(url: str, work: Callable[[BenchmarkClient], Awaitable[Any]]) -> Any:
    async def run() -> Any:
        async with client_of(url) as client:
            return await work(client)

    return asyncio.run(run())


def small_schema(number: int) -> dict[str, Any]:
    """Each is different, and has only short answers, since the model babbles."""
    kinds = [
        {"enum": [f"{word} {number}" for word in ("red", "green", "blue")]},
        {"type": "boolean"},
        {"type": "integer", "minimum": 0, "maximum": 100 + number},
        {"type": "array", "items": {"enum": ["a", "b", number]}, "maxItems": 3},
        {"type": "string", "pattern": f"^[A-Z]{{{2 + number % 3}}}-[0-9]{{3}}$"},
    ]
    fields = {f"field_{number}_{n}": kinds[(number + n) % 5] for n in range(3 + number % 4)}
    shape = {"type": "object", "additionalProperties": False}
    return shape | {"properties": fields, "required": list(fields)}


def slow_schema(number: int) -> dict[str, Any]:
    """It takes seconds to compile."""

    def branch(n: int) -> dict[str, Any]:
        return small_schema(1000 * (number + 1) + n)

    return {"oneOf": [branch(n) for n in range(150)]}


class Measures:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        files = ModelFiles.find(options.model)
        files.fetch_weights()
        self._model, self._scratch = str(files.folder), scratch
        self._repeats = range(options.repeats)
        self._sides = [OURS, *(PEERS if options.peers is None else options.peers)]
        write_inputs(options.folder, range(FIRST_ROW, 10**9), scratch)
        contract = load_contract(scratch / "contract.json")
        prompt, self._schema = ExtractionPrompt(contract), contract.run_schema("allow")
        self._variants = options.variants
        self._with_examples = options.examples
        self._lines = (scratch / "rows.jsonl").read_bytes().splitlines()
        self._prompts = [
            [{"role": m.role, "content": m.content} for m in prompt.request(row["text"]).messages]
            for row in map(json.loads, self._lines)
        ]

    def requests(self) -> None:
        """With --speculate, one at a time and 16 at once."""

        async def work(client: BenchmarkClient) -> Series:
            prompts = self._prompts
            if not self._with_examples:
                prompts = [[messages[0], messages[-1]] for messages in prompts]
            cases = ((messages, self._schema) for messages in prompts)
            await client.rate(itertools.islice(cases, 1), 1)
            await client.rate(itertools.islice(cases, 8), 8)
            return {
                title: [await client.rate(itertools.islice(cases, n), width) for _ in self._repeats]
                for title, n, width in (("One at a time", 4, 1), ("16 at once", 16, 16))
            }

        tables: dict[str, Series] = defaultdict(dict)
        for name in self._sides:
            with serving(name, self._model, "--speculate") as url:
                for title, rates in with_client(url, work).items():
                    tables[title][name] = rates
        for title, rates in tables.items():
            compare(title, rates)

    def extract(self) -> None:
        """Audited /v1/extract, one document at a time, with drafts and without."""
        texts = [json.loads(line)["text"] for line in self._lines]
        seconds: Series = defaultdict(list)
        records = defaultdict(list)
        for side, flags in (("with", ["--speculate"]), ("without", [])):
            with serving(OURS, self._model, "--database", "none", *flags) as url:
                extractor = Extractor(self._scratch / "contract.json", url=url)
                extractor.extract_many(texts[:WARM_UP_ROWS])
                for repeat in self._repeats:
                    first, started = WARM_UP_ROWS + 4 * repeat, time.perf_counter()
                    records[side] += map(extractor.extract, texts[first : first + 4])
                    seconds[side].append((time.perf_counter() - started) / 4)
        pairs = list(zip(*records.values(), strict=True))
        same = sum(
            (one.data, one.flagged.keys()) == (other.data, other.flagged.keys())
            for one, other in pairs
        )
        gap = max(
            abs((audit["probability"] or 0) - (other.fields[pointer]["probability"] or 0))
            for one, other in pairs
            for pointer, audit in one.fields.items()
            if pointer in other.fields
        )
        print(f"\nSeconds a document: {spread(seconds['with'])} with drafts, and")
        print(f"{spread(seconds['without'])} without. Ratio: {ratios(*reversed(seconds.values()))}")
        print(f"{same} of {len(pairs)} records have the same values and flags.")
        print(f"The largest difference in a probability is {gap:.4f}.", flush=True)

    def processor(self) -> None:
        """The time a token under the logits processor, and beside a cold, slow schema."""
        with serving(OURS, self._model) as url:
            with_client(url, self._mask_cost)
            with_client(url, self._cold_schema)

    async def _mask_cost(self, client: BenchmarkClient) -> None:
        """Short answers of both kinds take turns, so that the machine's drift cancels out."""

        async def gaps(messages: Any, schema: Any) -> list[float]:
            short = {"max_tokens": 16, "ignore_eos": True, "on_token_limit": "partial"}
            return list(np.diff((await client.ask(messages, schema, stream=True, **short)).times))

        await gaps(self._prompts[-1], self._schema)
        masked, free = [], []
        for repeat in self._repeats:
            by_kind: Series = defaultdict(list)
            for n, messages in enumerate(self._prompts[8 * repeat : 8 * repeat + 8]):
                kinds = ("masked", "free") if n % 2 else ("free", "masked")
                for kind in kinds:
                    schema = self._schema if kind == "masked" else None
                    by_kind[kind] += await gaps(messages, schema)
            masked.append(statistics.median(by_kind["masked"]))
            free.append(statistics.median(by_kind["free"]))
        print(f"\nSeconds a token: {spread(masked)} masked, and {spread(free)} free.")
        print(f"Ratio: {ratios(masked, free)}", flush=True)

    async def _cold_schema(self, client: BenchmarkClient) -> None:
        async def p99(intruder: Any) -> float:
            async def arrive() -> None:
                await asyncio.sleep(1)
                started = time.perf_counter()
                await client.ask(HELLO, intruder, max_tokens=1)
                if intruder:
                    waits.append(time.perf_counter() - started)

            free = {"stream": True, "max_tokens": 50, "ignore_eos": True}
            streams = (client.ask(HELLO, None, **free) for _ in range(4))
            _, *replies = await asyncio.gather(arrive(), *streams)
            return float(np.percentile(np.concatenate([np.diff(r.times) for r in replies]), 99))

        waits: list[float] = []
        await p99(None)
        pairs = [(await p99(slow_schema(n)), await p99(None)) for n in self._repeats]
        cold, usual = map(list, zip(*pairs, strict=True))
        print(f"\np99 seconds between tokens: {spread(cold)} while a schema arrives that takes")
        print(f"{spread(waits)} s, and {spread(usual)} beside a request with none.")
        print(f"Ratio: {ratios(cold, usual)}", flush=True)

    def schemas(self) -> None:
        """A one-layer model, 64 streams and 200 schemas, first cold and then warm."""
        model = str(write_random_model(self._scratch / "random"))

        async def work(client: BenchmarkClient) -> list[float]:
            await client.rate([(HELLO, small_schema(999))] * 64, 64, stream=True)
            cases = [(HELLO, small_schema(n)) for n in range(200)]
            return [await client.rate(cases, 64, stream=True) for _ in range(3)]

        cold: Series = defaultdict(list)
        warm: Series = defaultdict(list)
        # A babbling model fills free whitespace to the token limit.
        sides = [name for name in self._sides if name == OURS or "no whitespace" in name]
        for _, name in itertools.product(self._repeats, sides):
            with serving(name, model, max_num_seqs=64) as url:
                first, *later = with_client(url, work)
            cold[name].append(first)
            warm[name].append(statistics.harmonic_mean(later))
        compare("200 new schemas", cold)
        compare("The same 200 again", warm)

    def job(self) -> None:
        """The sides take turns in each repeat, and each clock starts when its engine is ready."""
        seconds: Series = defaultdict(list)
        for repeat in self._repeats:
            rows = slice(repeat * JOB_ROWS, (repeat + 1) * JOB_ROWS)
            seconds["goodform, audited"].append(self._job_seconds(rows, "audited"))
            for name in self._variants:
                seconds[f"goodform, {name}"].append(self._job_seconds(rows, name))
            for name in self._sides[1:]:
                seconds[f"Two passes of {name}"].append(self._two_passes(name, rows))
        print(f"\n| {JOB_ROWS} documents | seconds | ratio to the audited job |\n|---|---|---|")
        audited = seconds["goodform, audited"]
        for name, times in seconds.items():
            print(f"| {name} | {spread(times)} | {ratios(times, audited)} |")
        print(f"\n{self._unconstrained_passes()}", flush=True)

    def _two_passes(self, peer: str, rows: slice) -> float:
        async def work(client: BenchmarkClient) -> float:
            await client.ask(HELLO, self._schema, max_tokens=1)
            started = time.perf_counter()
            for schema in (self._schema, None):
                await client.rate(((messages, schema) for messages in self._prompts[rows]), 64)
            return time.perf_counter() - started

        with serving(peer, self._model) as url:
            return with_client(url, work)

    def _unconstrained_passes(self) -> str:
        runs = (RunFolder(storage_path(str(run))) for run in self._scratch.glob("audited-*"))
        records = (record for run in runs for record in run.records() if record.data)
        pairs = [(record.constrained_text, record.unconstrained_text) for record in records]
        anew = sum(len(second) - Prefix.similarity(first, second) for first, second in pairs)
        overridden = statistics.mean(first != second for first, second in pairs)
        return (
            f"The mask overrode the model in {overridden:.0%} of documents, and unconstrained "
            f"passes added {anew / sum(len(first) for first, _ in pairs):.0%} of text."
        )

    def _job_seconds(self, rows: slice, variant: str) -> float:
        run = self._scratch / f"{variant}-{rows.start}"
        documents = self._scratch / "job.jsonl"
        documents.write_bytes(b"\n".join(self._lines[rows]))
        command = [sys.executable, "-m", "goodform", "extract", documents, "--output", run]
        command += ["--contract", self._scratch / "contract.json", "--model", self._model]
        # The other side gets this same prompt.
        variables = os.environ | {"GOODFORM_PROMPTING": "whole"} | JOB_VARIANTS.get(variant, {})
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=variables) as job:
            while not (run / "open").exists() and job.poll() is None:
                time.sleep(0.05)
            started = time.time()
        if job.returncode:
            sys.exit("the job failed")
        return max(part.stat().st_mtime for part in (run / "records").iterdir()) - started


def main() -> None:
    measures = ["requests", "extract", "processor", "schemas", "job"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--peers", nargs="*", choices=PEERS)
    parser.add_argument("--variants", nargs="*", choices=JOB_VARIANTS, default=list(JOB_VARIANTS))
    parser.add_argument("--examples", action="store_true", help="three in each request's prompt")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--model", default=SMALL_MODEL)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Measures(options, Path(scratch))
        for name in options.only:
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
