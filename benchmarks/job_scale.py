"""Times reading, writing and resuming at two sizes, with a model that answers at once.

    python -m benchmarks.job_scale [SMALL [LARGE]]

Each size runs whole, and then again with every other part deleted.
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.commands import Machine

ROWS_A_FILE = 50_000


def timed(machine: Machine) -> tuple[float, float, dict[str, int]]:
    """Seconds, the driver's peak memory in MiB, and the job's counts."""
    started, peak = time.monotonic(), 0
    job = machine.start("in", "run", module="tests.support.stand_in")
    with contextlib.suppress(psutil.Error):
        driver = psutil.Process(job.process.pid)
        while job.code is None:
            # Shared pages are Ray's object store, which has a fixed size.
            memory = driver.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.2)
    if job.wait().code:
        sys.exit(job.stderr)
    return time.monotonic() - started, peak / 2**20, json.loads(job.stdout.splitlines()[-1])


def measure(rows: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        Path(folder, "in").mkdir()
        for start in range(0, rows, ROWS_A_FILE):
            numbers = range(start, min(start + ROWS_A_FILE, rows))
            machine.write(
                f"in/{start}.jsonl", [{"id": n, "text": f"Note {n}. " * 10} for n in numbers]
            )
        figures = []
        for stage in ("whole", "resumed"):
            seconds, memory, counts = timed(machine)
            assert (counts["ok"], counts["records"], counts["repeated_ids"]) == (rows, rows, 0)
            print(
                f"{rows} rows, {stage}: {counts['left']} to do, {seconds:.1f} s, {memory:.0f} MiB",
                flush=True,
            )
            figures += [seconds, memory]
            for part in sorted(Path(folder, "run/records").iterdir())[::2]:
                part.unlink()
        return figures


def main(small: int = 100_000, large: int = 1_000_000) -> None:
    ratios = [b / a for a, b in zip(measure(small), measure(large), strict=True)]
    print(
        "{:g} times the rows: whole, {:.2f} times the time and {:.2f} times the memory; "
        "resumed, {:.2f} and {:.2f}".format(large / small, *ratios)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
