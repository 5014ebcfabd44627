"""What an engine on a GPU is started with. No GPU is here, so nothing is started."""

import json
import os
import shutil
from unittest import mock

import pytest

from goodform import cluster
from goodform.engine.engine import _read_tokenizer
from goodform.engine.vllm import installation, launch, spec
from goodform.errors import SettingsError
from goodform.pipelines.jobs.worker import WorkerPool
from goodform.settings import Settings
from tests.support.models import VISION_MODEL


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(installation, "vllm_distribution", lambda: ("vllm", "0.32.0"))


def plan(model, *, is_for_job=False, **engine):
    return spec.plan_engine(Settings(model=str(model), engine=engine), is_for_job=is_for_job)[0]


@pytest.mark.parametrize(
    ("given", "used"), [({}, "0"), ({"VLLM_USE_FLASHINFER_SAMPLER": "1"}, "1")]
)
def test_the_sampler_that_needs_nvcc_is_off_unless_asked_for(gpu, random_model, given, used):
    planned = plan(random_model)
    with mock.patch.dict(os.environ, given, clear=True):
        launch.prepare_environment(planned)
        assert os.environ["VLLM_USE_FLASHINFER_SAMPLER"] == used


def test_a_missing_compiler_is_named_before_vllm_starts(gpu, random_model, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(SettingsError, match="no-such-compiler was not found"):
        launch.launch(plan(random_model))


def test_a_local_job_takes_every_gpu(gpu, random_model, monkeypatch):
    from goodform.pipelines.jobs import dataset

    node = {"Alive": True, "Resources": {"CPU": 1, "GPU": 8}}
    monkeypatch.setattr("ray.nodes", lambda: [node])
    monkeypatch.setattr("ray.cluster_resources", lambda: node["Resources"])
    for cards, engines in ((1, 8), (4, 2)):
        planned = plan(random_model, vllm={"tensor_parallel_size": cards})
        pool = WorkerPool(cluster.engine_resources(planned), None)
        assert dataset._actors(pool, useful=100).initial_size == engines
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert cluster.engine_resources(planned) == {"num_cpus": 1, "num_gpus": 4}


@pytest.mark.parametrize(("is_for_job", "tokens"), [(True, 16384), (False, 8192)])
def test_a_step_is_as_long_as_vllm_makes_it_for_the_card(
    gpu, random_model, monkeypatch, is_for_job, tokens
):
    from vllm.engine import arg_utils

    defaults_for = arg_utils.EngineArgs.get_batch_defaults
    h100 = mock.Mock(
        **{"get_device_total_memory.return_value": 80 << 30, "get_device_name.return_value": "H100"}
    )
    h100.is_cpu.return_value = h100.is_tpu.return_value = False

    def on_an_h100(world_size):
        with mock.patch.object(arg_utils, "current_platform", h100):
            return defaults_for(world_size)

    monkeypatch.setattr(arg_utils.EngineArgs, "get_batch_defaults", staticmethod(on_an_h100))
    with mock.patch.dict(os.environ):
        config = launch._configure(plan(random_model, is_for_job=is_for_job))
    assert config.scheduler_config.max_num_batched_tokens == tokens


def test_drafts_do_not_round_the_sizes_of_cuda_graphs(gpu, random_model):
    from vllm.config import CompilationConfig, CUDAGraphMode

    given = plan(random_model, speculate=True).arguments["compilation_config"]
    # vLLM rounds them only for full graphs.
    assert CompilationConfig(**given).cudagraph_mode.decode_mode() == CUDAGraphMode.PIECEWISE
    assert "compilation_config" not in plan(random_model).arguments


def test_a_job_loads_an_image_encoder_only_to_show_it_pages(gpu):
    def text_only(**settings):
        planned, _ = spec.plan_extraction_engine(Settings(model=VISION_MODEL, **settings))
        return planned.arguments.get("language_model_only", False), planned.max_images

    assert (text_only(), text_only(vision=True)) == ((True, 0), (False, 8))


def test_a_mask_is_as_wide_as_the_logits_of_a_config_without_a_vocabulary_size(
    random_model, tmp_path
):
    folder = shutil.copytree(random_model, tmp_path / "gemma")
    (folder / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": {}}))
    _, vocabulary = _read_tokenizer(plan(folder))
    assert len(vocabulary.tokens) == 262_208
    assert vocabulary.tokens[-1] == b""
