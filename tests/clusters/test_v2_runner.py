"""The engine's own tests, on vLLM's V2 model runner under Triton's interpreter."""

import os
import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_mask_keeps_its_promises_on_the_v2_runner():
    # vLLM decides whether it has Triton as it is imported, so this needs a process of its own.
    variables = {"PYTHONPATH": str(REPOSITORY / "tests/support/interpreter")}
    command = [sys.executable, "-m", "pytest", "tests/engine/test_engine.py", "-k", "processor"]
    done = subprocess.run(
        [*command, "--model-runner", "v2", "--tb=short", "-p", "no:cacheprovider"],
        cwd=REPOSITORY,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 25
