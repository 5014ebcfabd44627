import importlib.metadata
import importlib.util

import pytest

from goodform.engine.vllm import spec
from goodform.errors import SettingsError, UsageError
from goodform.settings import load_settings


def plan(model, **vllm):
    return spec.plan_engine(load_settings(flags={"model": model, "engine": {"vllm": vllm}}))[0]


@pytest.mark.parametrize(("version", "device"), [("0.32.0", "gpu"), ("0.32.0+cpu", "cpu")])
def test_the_device_follows_the_installed_build(monkeypatch, version, device):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: version)
    assert spec.installed_device() == device


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match="`cpu` or `gpu` extra"):
        spec.installed_device()


def test_a_gpu_engine_asks_for_a_card_a_rank(monkeypatch, random_model):
    monkeypatch.setattr(spec, "installed_device", lambda: "gpu")
    planned = plan(random_model, **{"tensor-parallel-size": 4})
    assert planned.gpus == 4
    assert "dtype" not in planned.arguments


@pytest.mark.parametrize("name", ["logits_processors", "speculative_config", "logprobs_mode"])
def test_arguments_that_would_undo_the_mask_or_audit_are_refused(random_model, name):
    with pytest.raises(SettingsError, match=name):
        plan(random_model, **{name: "x"})
