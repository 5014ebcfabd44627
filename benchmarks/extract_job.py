"""Runs `goodform extract` on labelled documents, and reports speed, memory and accuracy.

    python benchmarks/extract_job.py FOLDER [flags of goodform extract]

FOLDER holds schema.json and dev.jsonl, whose lines are {"id", "text", "gold"}.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def tree_memory(root: psutil.Process) -> int:
    """Proportional set size, which counts a shared page once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def same(value: object, gold: object) -> bool:
    if isinstance(value, str) and isinstance(gold, str):
        return value.casefold().split() == gold.casefold().split()
    return value == gold


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def report_accuracy(records: list[dict], labels: dict[str, dict]) -> None:
    fields = [
        (
            record["data"] is not None and same(record["data"].get(name), gold),
            record["fields"].get(f"/{name}", {"flagged": True})["flagged"],
            gold is None,
        )
        for record in records
        for name, gold in labels[record["id"]].items()
    ]
    right = [flagged for is_right, flagged, _ in fields if is_right]
    wrong = [flagged for is_right, flagged, _ in fields if not is_right]
    absent = [is_right for is_right, _, is_absent in fields if is_absent]
    print("valid records:", share(sum(r["status"] != "failed" for r in records), len(records)))
    print("field accuracy:", share(len(right), len(fields)))
    print("absent fields invented:", share(absent.count(False), len(absent)))
    print("fields wrong and not flagged:", share(wrong.count(False), len(fields)))
    print("right fields flagged:", share(sum(right), len(right)))


def main(folder: Path, flags: list[str]) -> None:
    documents = folder / "dev.jsonl"
    with tempfile.TemporaryDirectory() as run:
        command = ["extract", documents, "--schema", folder / "schema.json", "--output", run]
        started, peak = time.monotonic(), 0
        job = psutil.Popen(
            [sys.executable, "-m", "goodform", *command, *flags], stdout=subprocess.DEVNULL
        )
        while job.poll() is None:
            peak = max(peak, tree_memory(job))
            with contextlib.suppress(psutil.TimeoutExpired):
                # Reading page tables takes time from the job, so do it rarely.
                job.wait(15)
        seconds = time.monotonic() - started
        parts = Path(run).glob("records/*.jsonl")
        records = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
    if not records:
        sys.exit("the job wrote no records")
    print(f"documents a second, start-up included: {len(records) / seconds:.2f} ({seconds:.0f} s)")
    print(f"peak memory of all processes: {peak / 2**30:.1f} GiB")
    rows = map(json.loads, documents.read_bytes().splitlines())
    report_accuracy(records, {row["id"]: row["gold"] for row in rows})


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
