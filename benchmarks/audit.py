"""Runs `goodform extract` on labelled documents, and scores its answers and its audit.

    python -m benchmarks.audit FOLDER --rows 300:400 [--keep DIR] [flags of goodform extract]

FOLDER holds schema.json and dev.jsonl, whose lines are {"id", "text", "gold"}. The three rows
before the chosen ones are the contract's examples. A run in `--keep` is rescored, not repeated.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from goodform.pipelines.evaluation import evaluate_run

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
GOODFORM = [sys.executable, "-m", "goodform"]


def write_inputs(data: Path, rows: range, folder: Path, examples: int = 3) -> list[Any]:
    """The arguments that name them."""
    lines = (data / "dev.jsonl").read_bytes().splitlines(keepends=True)
    shown = map(json.loads, lines[rows.start - examples : rows.start])
    contract = {
        "name": data.name,
        "schema": json.loads((data / "schema.json").read_bytes()),
        "examples": [{"text": row["text"], "data": row["gold"]} for row in shown],
    }
    (folder / "contract.json").write_text(json.dumps(contract))
    (folder / "rows.jsonl").write_bytes(b"".join(lines[rows.start : rows.stop]))
    return [folder / "rows.jsonl", "--contract", folder / "contract.json"]


def tree_memory(root: psutil.Process) -> int:
    """Proportional set size, which counts a shared page once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def extract(arguments: list[Any]) -> None:
    started, peak = time.monotonic(), 0
    job = psutil.Popen([*GOODFORM, "extract", *arguments], stdout=subprocess.DEVNULL)
    while job.poll() is None:
        peak = max(peak, tree_memory(job))
        with contextlib.suppress(psutil.TimeoutExpired):
            # Reading page tables takes time from the job, so do it rarely.
            job.wait(15)
    print(f"{time.monotonic() - started:.0f} s, and {peak / 2**30:.1f} GiB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", required=True, help="FIRST:END, counted from 0")
    parser.add_argument("--keep", type=Path, help="a folder for the run")
    parser.add_argument("--model", default=MODEL)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        run, gold = folder / "run", folder / "rows.jsonl"
        if (run / "report.html").exists():
            subprocess.run([*GOODFORM, "rescore", run], check=True)
        else:
            inputs = write_inputs(options.folder, range(*map(int, options.rows.split(":"))), folder)
            extract([*inputs, "--output", run, "--model", options.model, *flags])
        figures = evaluate_run(str(run), str(gold)).overall
    for name, estimate in figures.items():
        interval = (
            f" ({estimate.low:.3f} to {estimate.high:.3f})" if estimate.low is not None else ""
        )
        print(f"{name}: {estimate.value:.3f}{interval} of {estimate.n}")


if __name__ == "__main__":
    main()
