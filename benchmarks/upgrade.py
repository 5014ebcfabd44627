"""Compares a job's data, flags and time with those of an earlier version, and resumes its run.

    python -m benchmarks.upgrade REVISION FOLDER

REVISION is a git commit, whose dependencies must be installed. FOLDER holds schema.json, and the
documents in files/. The exit status is 1 if a record differs.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from goodform.settings import load_settings
from tests.support.commands import Machine
from tests.support.records import data_and_flags

REPOSITORY = Path(__file__).resolve().parents[1]
CONFIG = REPOSITORY / "configs/laptop.yaml"


def check_out(revision: str, folder: Path) -> None:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", revision], cwd=REPOSITORY)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)


def extract(machine: Machine, source: Path, data: Path, run: str) -> float:
    """Runs the job with the code in `source`, and returns its seconds."""
    started = time.monotonic()
    job = machine.start(
        *("extract", data / "files", "--schema", data / "schema.json"),
        *("--config", CONFIG, "--output", run),
        GOODFORM_PROMPTING="whole",
        PYTHONPATH=f"{source}:{machine.environment['PYTHONPATH']}",
    )
    if job.wait(seconds=None).code:
        sys.exit(job.stderr)
    return time.monotonic() - started


def differing_ids(expected: dict[str, Any], found: dict[str, Any]) -> list[str]:
    return sorted(id for id in expected.keys() | found.keys() if expected.get(id) != found.get(id))


def main(revision: str, data: Path) -> None:
    with tempfile.TemporaryDirectory() as name, Machine(Path(name)) as machine:
        folder = Path(name)
        machine.provide_model(load_settings(CONFIG).model)
        check_out(revision, folder / "source")
        earlier_seconds = extract(machine, folder / "source", data, "earlier")
        current_seconds = extract(machine, REPOSITORY, data, "current")
        print(f"time: {current_seconds / earlier_seconds:.2f} of the earlier version's")

        shutil.copytree(folder / "earlier", folder / "resumed")
        for part in sorted(folder.glob("resumed/records/*.jsonl"))[::2]:
            part.unlink()
        extract(machine, REPOSITORY, data, "resumed")

        expected = data_and_flags(machine.records("earlier"))
        differences = []
        for run in ("current", "resumed"):
            ids = differing_ids(expected, data_and_flags(machine.records(run)))
            print(f"{run}: {len(ids)} of {len(expected)} records differ in data or flags", *ids)
            differences += ids
    sys.exit(1 if differences else 0)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]).resolve())
