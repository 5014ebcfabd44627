"""Starts vLLM with the mask attached."""

import dataclasses
import difflib
import importlib
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodform.engine.vllm import fork_server
from goodform.engine.vllm.adapters import lora_arguments, write_merged_model
from goodform.engine.vllm.installation import cpu_has_bfloat16, missing_for_triton
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import EngineError, ModelError, SettingsError, one_line
from goodform.garbage import collect_garbage_rarely

if TYPE_CHECKING:
    from vllm.config import VllmConfig
    from vllm.v1.engine.async_llm import AsyncLLM

CRASH_NOTE_VARIABLE = "_GOODFORM_CRASH_NOTE"

_PROCESSORS = {
    "v1": "goodform.engine.vllm.processor:GrammarProcessor",
    "v2": "goodform.engine.vllm.processor_v2:GrammarProcessorV2",
}
_LONGEST_DRAFT = 32


def prepare_environment(spec: EngineSpec) -> None:
    """Call before vLLM or torch is imported."""
    collect_garbage_rarely()
    defaults = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
    forced = {
        "VLLM_USE_V2_MODEL_RUNNER": "1" if spec.model_runner == "v2" else "0",
        "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    }
    if spec.device == "cpu":
        defaults |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
        if "OMP_WAIT_POLICY" not in os.environ:
            # Threads that spin for long slow the engine severalfold beside a busy process. A short
            # spin bridges the gap between two kernels, where waking a thread would cost more.
            defaults |= {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "5000"}
        forced["OMP_NUM_THREADS"] = str(spec.threads)
        if spec.arguments["enforce_eager"]:
            # vLLM compiles its log-probability code even so, which needs a C++ compiler.
            defaults["TORCHDYNAMO_DISABLE"] = "1"
    else:
        # It needs nvcc as the engine starts, which a host with only a driver lacks.
        defaults["VLLM_USE_FLASHINFER_SAMPLER"] = "0"
    os.environ.update(defaults | dict(os.environ) | forced)


def begin_start(spec: EngineSpec) -> None:
    """Sets off what needs no model. It returns at once, and may be called again."""
    prepare_environment(spec)
    if spec.device == "cpu":
        fork_server.start()


def import_vllm() -> None:
    importlib.import_module("vllm.v1.engine.async_llm")


def launch(spec: EngineSpec) -> tuple["AsyncLLM", dict[str, Any]]:
    """Also returns the model's sampling defaults, since a merged model's files don't last."""
    from vllm.v1.engine.async_llm import AsyncLLM

    if spec.device == "cpu":
        fork_server.use_for_engines()
        if not (spec.is_dtype_given or cpu_has_bfloat16()):
            spec = dataclasses.replace(spec, arguments=spec.arguments | {"dtype": "float32"})
    elif missing := missing_for_triton():
        raise SettingsError(f"vLLM on a GPU needs {missing}")
    if spec.adapters:
        spec.fetch_weights(spec.files())
    with tempfile.TemporaryDirectory(prefix="goodform-") as folder:
        if spec.merges_adapter:
            merged = Path(folder, "model")
            merged.mkdir()
            write_merged_model(spec, merged)
            spec = dataclasses.replace(spec, location=str(merged), revision=None)
        config = _configure(spec)
        note = Path(folder, "crash")
        os.environ[CRASH_NOTE_VARIABLE] = str(note)
        try:
            llm = AsyncLLM.from_vllm_config(
                config, disable_log_stats=bool(spec.arguments.get("disable_log_stats", True))
            )
        except Exception as cause:
            reason = note.read_text() if note.exists() else one_line(cause)
            raise EngineError(f"vLLM could not start '{spec.name}': {reason}") from cause
        return llm, sampling_defaults(config)


def sampling_defaults(config: "VllmConfig") -> dict[str, Any]:
    """From the model's generation_config.json, as vLLM's own server takes them."""
    defaults = dict(config.model_config.get_diff_sampling_param())
    if config.speculative_config:
        defaults.pop("min_p", None)
    return defaults


def _configure(spec: EngineSpec) -> "VllmConfig":
    from vllm import AsyncEngineArgs
    from vllm.usage.usage_lib import UsageContext

    known = [field.name for field in dataclasses.fields(AsyncEngineArgs)]
    if unknown := spec.arguments.keys() - set(known):
        name = min(unknown)
        close = difflib.get_close_matches(name, known, 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise SettingsError(f"engine.vllm.{name} is not an argument of vLLM{hint}")
    processor = {"logits_processors": [_PROCESSORS[spec.model_runner]]}
    attachment = _scheduler_hook() if spec.speculates else processor
    # It sets how many tokens a step may have. On a CPU, longer steps gain nothing.
    wants_long_steps = spec.is_for_job and spec.device == "gpu"
    usage = UsageContext.LLM_CLASS if wants_long_steps else UsageContext.OPENAI_API_SERVER
    try:
        arguments = AsyncEngineArgs(
            model=spec.location,
            revision=spec.revision,
            worker_extension_cls="goodform.engine.vllm.worker.WorkerExtension",
            async_scheduling=False,
            **attachment | spec.arguments | lora_arguments(spec),
        )
        return arguments.create_engine_config(usage)
    except Exception as cause:
        reason = one_line(cause)[:400]
        raise ModelError(f"vLLM can't run '{spec.name}' with these settings: {reason}") from cause


def _scheduler_hook() -> dict[str, Any]:
    try:
        from goodform.engine.vllm.scheduler import hook_differences

        differences = list(hook_differences())
    except (ImportError, OSError, TypeError, ValueError) as cause:
        differences = [one_line(cause)]
    if differences:
        raise SettingsError(
            f"drafts need the scheduler of vLLM 0.32, and this one differs in "
            f"{', '.join(differences)}; install that version, or set engine.speculate to false"
        )
    return {
        "scheduler_cls": "goodform.engine.vllm.scheduler.GrammarScheduler",
        "speculative_config": {
            "method": "custom_class",
            "model": "goodform.engine.vllm.scheduler.NoProposer",
            "num_speculative_tokens": _LONGEST_DRAFT,
        },
    }
