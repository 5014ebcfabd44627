import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from goodform.documents.readers import isolation, limits
from goodform.documents.readers.limits import UnreadableError
from tests.documents.readers.files import outcomes, pdf, read


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ((os.abort,), "corrupt_file"),
        ((time.sleep, 60), "too_slow"),
        ((bytes, 8 << 30), "too_large"),
    ],
)
def test_a_parser_that_crashes_hangs_or_swells_costs_one_file(call, code, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "PARSER_SECONDS", 1)
        with pytest.raises(UnreadableError) as caught:
            isolation.call(*call)
    assert caught.value.code == code
    assert isolation.call(os.getpid) == isolation.call(os.getpid) != os.getpid()


def test_threads_do_not_mix_up_their_answers():
    texts = [f"File {n}" for n in range(12)]
    files = [pdf(text) for text in texts]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda file: outcomes(read(file, "a.pdf"))[0], files)
    assert list(found) == texts


def test_importing_the_readers_loads_no_parser():
    script = "import sys, goodform.documents.readers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {
        "pyarrow",
        "pypdfium2",
        "python_calamine",
        "docx",
        "bs4",
        "chardet",
        "ray",
        "torch",
        "vllm",
    }
    assert not heavy.intersection(loaded)
