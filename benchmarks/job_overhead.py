"""Compares a job's throughput with that of the bare engine, on the same prompts and schema.

    python -m benchmarks.job_overhead FOLDER [ROWS]

FOLDER holds schema.json and dev.jsonl. Neither side audits. Each clock starts when its engine is
ready, which for the job is when it opens its first part, and stops at the last answer.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from goodform.contracts.contract import contract_from_schema
from goodform.engine.engine import Engine
from goodform.engine.requests import Request, Sampling
from goodform.engine.vllm.spec import plan_engine
from goodform.extraction.prompt import ExtractionPrompt
from goodform.grammar import JsonSchema
from goodform.settings import Settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def job_seconds(folder: Path, rows: int) -> float:
    with tempfile.TemporaryDirectory() as run:
        files = [folder / "dev.jsonl", "--schema", folder / "schema.json", "--output", run]
        flags = ["--model", MODEL, "--limit", str(rows), "--no-audit", "--max-failed", "1"]
        command = [sys.executable, "-m", "goodform", "extract", *files, *flags]
        # The other side gets this same prompt.
        variables = os.environ | {"GOODFORM_PROMPTING": "whole"}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=variables) as job:
            while not Path(run, "open").exists() and job.poll() is None:
                time.sleep(0.05)
            started = time.time()
        if job.returncode:
            sys.exit("the job failed")
        return max(part.stat().st_mtime for part in Path(run, "records").iterdir()) - started


async def engine_seconds(folder: Path, rows: int) -> float:
    os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    settings, contract = Settings(model=MODEL), contract_from_schema(folder / "schema.json")
    prompt, schema = ExtractionPrompt(contract), JsonSchema(contract.run_schema("allow"))
    lines = itertools.islice((folder / "dev.jsonl").read_bytes().splitlines(), rows)
    sampling = Sampling(settings.max_tokens, temperature=0)
    requests = [
        Request(prompt.request(json.loads(line)["text"]).messages, schema, sampling)
        for line in lines
    ]
    engine = await Engine.start(plan_engine(settings)[0])
    try:
        started = time.monotonic()
        await asyncio.gather(*map(engine.answer, requests), return_exceptions=True)
        return time.monotonic() - started
    finally:
        engine.shutdown()


def main(folder: Path, rows: int = 200) -> None:
    job, bare = job_seconds(folder, rows), asyncio.run(engine_seconds(folder, rows))
    print(f"documents a second: job {rows / job:.2f}, bare engine {rows / bare:.2f}")
    print(f"the job keeps {bare / job:.1%} of the engine's throughput")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
