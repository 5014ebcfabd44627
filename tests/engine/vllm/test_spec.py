import importlib.metadata
import importlib.util

import pytest

from goodform.engine.vllm import spec
from goodform.errors import SettingsError, UsageError, VisionError
from goodform.settings import load_settings
from tests.support.models import SMALL_MODEL, VISION_MODEL


def plan(model, **vllm):
    return spec.plan_engine(load_settings(flags={"model": model, "engine": {"vllm": vllm}}))[0]


@pytest.mark.parametrize(("version", "device"), [("0.32.0", "gpu"), ("0.32.0+cpu", "cpu")])
def test_the_device_follows_the_installed_build(monkeypatch, version, device):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: version)
    assert spec.installed_device() == device


@pytest.mark.parametrize("version", ["0.31.2", "0.34.0", "0.320.0"])
def test_a_vllm_that_we_do_not_support_is_refused_in_one_line(monkeypatch, random_model, version):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: version)
    with pytest.raises(
        UsageError, match=f"^vLLM {version} is installed, and goodform needs 0.32.*$"
    ):
        plan(random_model)


@pytest.mark.parametrize(("has_it", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_a_cpu_keeps_bfloat16_weights_if_it_has_the_instructions(
    monkeypatch, random_model, has_it, dtype
):
    monkeypatch.setattr(spec, "cpu_has_bfloat16", lambda: has_it)
    monkeypatch.setattr(spec, "installed_device", lambda: "cpu")
    assert plan(SMALL_MODEL).arguments["dtype"] == dtype
    assert plan(SMALL_MODEL, dtype="float32").arguments["dtype"] == "float32"
    assert plan(random_model).arguments["dtype"] == "float32"


@pytest.mark.parametrize(
    ("device", "engine", "drafts"),
    [
        ("cpu", {}, True),
        ("cpu", {"speculate": False}, False),
        ("gpu", {}, False),
        ("gpu", {"speculate": True}, True),
    ],
)
def test_only_a_job_on_a_cpu_drafts_unasked(monkeypatch, random_model, device, engine, drafts):
    monkeypatch.setattr(spec, "installed_device", lambda: device)
    settings = load_settings({"model": random_model, "engine": engine})
    assert spec.plan_extraction_engine(settings)[0].speculates == drafts
    assert spec.plan_engine(settings)[0].speculates == engine.get("speculate", False)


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


@pytest.mark.parametrize(
    ("vllm", "max_images"),
    [
        ({}, 8),
        ({"limit_mm_per_prompt": {"image": 20}}, 20),
        ({"limit_mm_per_prompt": {"image": {"count": 2, "width": 512}}}, 2),
        ({"limit_mm_per_prompt": {"image": 0}}, 0),
        ({"language_model_only": True}, 0),
    ],
)
def test_how_many_images_a_model_takes_is_known_from_its_config(vllm, max_images):
    planned = plan(VISION_MODEL, **vllm)
    assert planned.capabilities.max_images == max_images
    with pytest.raises(VisionError, match="can't see"):
        plan(VISION_MODEL, **vllm | {"language_model_only": True}).capabilities.check_can_see()


def test_a_text_model_gets_none_of_the_arguments_for_images(random_model):
    planned = plan(random_model)
    assert planned.max_images == 0
    assert not any("mm_" in name for name in planned.arguments)
    with pytest.raises(VisionError, match="can't see"):
        planned.capabilities.check_can_see()


@pytest.mark.parametrize("limit", [4, {"image": "many"}, {"image": -1}])
def test_a_bad_limit_of_images_is_named(limit):
    with pytest.raises(SettingsError, match="limit_mm_per_prompt"):
        plan(VISION_MODEL, limit_mm_per_prompt=limit)


def test_a_pipeline_of_stages_does_not_draft(random_model):
    engine = {"vllm": {"pipeline_parallel_size": 2}}
    settings = load_settings({"model": random_model, "engine": engine})
    assert not spec.plan_extraction_engine(settings)[0].speculates
    with pytest.raises(SettingsError, match="pipeline_parallel_size"):
        spec.plan_engine(
            load_settings({"model": random_model, "engine": engine | {"speculate": True}})
        )
