"""What the doctor says of machines that we don't have. A script stands in for nvidia-smi."""

import pytest

from goodform.engine.requests import Attempt
from goodform.engine.vllm import installation
from goodform.pipelines.doctor import examination
from goodform.pipelines.doctor.trial import Trial
from goodform.settings import Settings
from tests.support.fake_model import FakeModel


@pytest.fixture
def remedies(monkeypatch, tmp_path, random_model):
    """By check, on a machine with the GPU build of vLLM and these cards."""
    monkeypatch.setattr(installation, "vllm_distribution", lambda: ("vllm", "0.32.0"))
    monkeypatch.setattr(installation, "cuda_major_version", lambda: 13)
    monkeypatch.setattr(examination, "_try_out", lambda *_: None)
    monkeypatch.setattr("sysconfig.get_path", lambda _: tmp_path)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "Python.h").touch()

    def program(name, output=""):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '{output}'\n")
        (tmp_path / name).chmod(0o755)

    program("gcc")

    def remedies(*cards, **settings):
        if cards:
            program("nvidia-smi", "".join(f"{card}\\n" for card in cards))
        findings = []
        has_passed = examination.examine(Settings(model=random_model, **settings), findings.append)
        failed = {finding.check: finding.remedy for finding in findings if finding.remedy}
        assert has_passed == (not failed)
        return failed

    return remedies


def test_a_sound_gpu_passes(remedies):
    assert remedies("NVIDIA H100 80GB HBM3, 580.65.06, 81000") == {}
    assert remedies("NVIDIA GB10, 580.95, [N/A]") == {}


def test_each_fault_has_its_remedy(remedies, tmp_path):
    assert "--gpus all" in remedies()["driver"]
    assert "580 or later" in remedies("NVIDIA L4, 550.90.07, 22000")["driver"]
    assert "smaller model" in remedies("NVIDIA L4, 580.65, 3")["memory"]
    two = {"vllm": {"tensor_parallel_size": 2}}
    assert "tensor_parallel_size" in remedies("NVIDIA L4, 580.65, 22000", engine=two)["memory"]
    (tmp_path / "Python.h").unlink()
    assert "-dev" in remedies("NVIDIA L4, 580.65, 22000")["compiler"]
    (tmp_path / "gcc").unlink()
    assert "install gcc" in remedies("NVIDIA L4, 580.65, 22000")["compiler"]


def test_an_unsupported_vllm_fails_the_first_check(remedies, monkeypatch):
    monkeypatch.setattr(installation, "vllm_distribution", lambda: ("vllm", "0.35.0"))
    assert "needs 0.32" in remedies()["versions"]


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("CUDA out of memory. Tried to allocate", "gpu_memory_utilization"),
        ("Bfloat16 is only supported on GPUs with compute capability of at least 8.0", "float16"),
        ("3 GiB KV cache is needed, which is larger than the available", "max_model_len"),
        ("something new", "GOODFORM_VERBOSE"),
    ],
)
def test_a_failed_start_has_a_remedy(said, remedy):
    assert remedy in examination.remedy_for(said)


async def test_an_engine_whose_mask_lets_an_answer_through_fails():
    class Leaky(FakeModel):
        def attempt(self, request):
            return Attempt("x", "stop", 1, errors=("it is not JSON",))

    trial = Trial(None, Settings())
    trial.engine = Leaky()
    finding = await trial.constraints()
    assert "45 of 45 answers broke" in finding.seen
    assert finding.remedy
