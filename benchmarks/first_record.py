"""Times the demo's job up to its first record, beside that of an earlier version.

    python -m benchmarks.first_record REVISION [--repeats N]

REVISION is a git commit, whose dependencies must be installed.
"""

import argparse
import compileall
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.speed import ratios, spread
from benchmarks.upgrade import CONFIG, REPOSITORY, check_out
from goodform.settings import load_settings
from tests.support.commands import Machine

INVOICES = REPOSITORY / "examples/invoices"


def seconds_to_first_record(machine: Machine, source: Path) -> float:
    run = machine.folder / "run"
    started = time.monotonic()
    job = machine.start(
        *("extract", INVOICES / "documents.jsonl", INVOICES / "files", "--output", run),
        *("--contract", INVOICES / "contract.yaml", "--config", CONFIG),
        PYTHONPATH=f"{source}:{machine.environment['PYTHONPATH']}",
    )
    job.until(lambda: any(run.glob("records/*.jsonl")))
    seconds = time.monotonic() - started
    job.press_ctrl_c()
    shutil.rmtree(run)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    earlier, current = [], []
    with tempfile.TemporaryDirectory() as name, Machine(Path(name)) as machine:
        machine.provide_model(load_settings(CONFIG).model)
        source = Path(name, "source")
        check_out(options.revision, source)
        compileall.compile_dir(source, quiet=1)
        for _ in range(options.repeats):
            earlier.append(seconds_to_first_record(machine, source))
            current.append(seconds_to_first_record(machine, REPOSITORY))
    print(f"Seconds: {spread(current)}, and {spread(earlier)} at {options.revision}.")
    print(f"Ratio: {ratios(current, earlier)}")


if __name__ == "__main__":
    main()
