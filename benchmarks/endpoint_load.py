"""Sends mixed requests to `goodform serve`, judges every reply, and watches memory.

    python -m benchmarks.endpoint_load [REQUESTS [AT_ONCE]]

The model has one layer of random weights, so it babbles and the rest of the system does the work.
"""

import contextlib
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from tests.support import traffic
from tests.support.commands import Machine, free_port
from tests.support.models import write_random_model

ROUNDS = 5
MOST_GROWTH = 1.05


def memory(machine: Machine) -> float:
    """Proportional set size in GiB, which counts a shared page once."""
    total = 0
    for process in machine.processes():
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**30


def main(requests: int = 2000, at_once: int = 64) -> None:
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        model, port = write_random_model(Path(folder, "model")), free_port()
        server = machine.start("serve", "--model", model, "--port", port)
        server.until(lambda: "Serving" in server.stderr)
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300)
        outcomes: Counter[str] = Counter()
        sizes, seconds = [], 0.0
        with ThreadPoolExecutor(at_once) as pool:
            for start in range(0, requests, requests // ROUNDS):
                numbers, began = range(start, start + requests // ROUNDS), time.monotonic()
                outcomes.update(pool.map(lambda n: traffic.outcome(client, n, True), numbers))
                seconds += time.monotonic() - began
                sizes.append(memory(machine))
                print(f"{outcomes.total()} requests: {sizes[-1]:.2f} GiB", flush=True)
        server.press_ctrl_c()
    print(dict(outcomes), f"at {outcomes.total() / seconds:.1f} a second")
    print(f"memory at the end is {sizes[-1] / sizes[0]:.3f} times that after the first fifth")
    if (
        outcomes.keys() - {"valid", "schema_constraint_failure"}
        or sizes[-1] > MOST_GROWTH * sizes[0]
    ):
        sys.exit("missed: there was a fault, or memory grew")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
