"""A job that an earlier release began is finished by this one, with real Ray and vLLM."""

import shutil
from pathlib import Path

from tests.support.records import data_and_flags

REPOSITORY = Path(__file__).parents[2]
# What `make demo` wrote in the first release, without its report.
RELEASED_RUN = REPOSITORY / "tests/compatibility/fixtures/format-1-demo"


def test_a_released_run_resumes_with_the_same_data_and_flags(machine):
    shutil.copytree(REPOSITORY / "examples", machine.folder / "examples")
    run = shutil.copytree(RELEASED_RUN, machine.folder / "run")
    released = machine.records("run")
    kept, lost = sorted(run.glob("records/*.jsonl"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    machine.provide_model("HuggingFaceTB/SmolLM2-360M-Instruct")

    command = machine.run(
        *("extract", "examples/invoices/documents.jsonl", "--output", "run"),
        *("--contract", "examples/invoices/contract.yaml"),
        *("--config", REPOSITORY / "configs/laptop.yaml"),
    )

    assert command.code == 0, command.stderr
    assert kept.stat().st_mtime_ns == written
    resumed = machine.records("run")
    assert len(resumed) == 8
    assert data_and_flags(resumed) == data_and_flags(released)
