"""Runs the checks in order, as far as they can go."""

import re
import time
from collections.abc import Callable

from goodform import cluster
from goodform.engine.planning import LocalModel, PlannedModel, RemoteModel, plan_model
from goodform.engine.vllm.installation import installed_device
from goodform.engine.vllm.spec import plan_extraction_engine
from goodform.errors import GoodformError, UsageError, one_line
from goodform.pipelines.doctor import machine
from goodform.pipelines.doctor.finding import Finding
from goodform.settings import Settings

Report = Callable[[Finding], None]

# By what an engine says as it fails to start.
_START_REMEDIES = {
    r"KV cache|max_model_len": "Lower engine.vllm.max_model_len.",
    r"out of memory|free memory|available memory": (
        "Stop what else uses that memory, lower engine.vllm.gpu_memory_utilization or "
        "kv_cache_memory_bytes, or take a smaller model."
    ),
    r"nvcc|flashinfer": "Set VLLM_USE_FLASHINFER_SAMPLER=0, or install the CUDA toolkit.",
    r"compute capability|bfloat16": "Set engine.vllm.dtype to float16.",
    r"trust_remote_code": "If you trust the model's own code, set engine.vllm.trust_remote_code.",
    r"triton|inductor|cuda graph": "Set engine.vllm.enforce_eager to true.",
    r"driver|libcuda": "Upgrade NVIDIA's driver, or let the container see it.",
}
_USUAL_REMEDY = "Run this again with GOODFORM_VERBOSE=true, which shows the logs of Ray and vLLM."


def examine(settings: Settings, report: Report) -> bool:
    """Reports each finding as it is made. Returns whether all passed."""
    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        report(finding)

    model = _endpoint(settings, note) if settings.endpoint else _local_model(settings, note)
    if model and not any(finding.remedy for finding in findings):
        _try_out(model, settings, note)
    return not any(finding.remedy for finding in findings)


def remedy_for(message: str) -> str:
    fitting = (
        remedy for words, remedy in _START_REMEDIES.items() if re.search(words, message, re.I)
    )
    return next(fitting, _USUAL_REMEDY)


def _endpoint(settings: Settings, report: Report) -> PlannedModel | None:
    report(Finding("versions", machine.versions()))
    try:
        model = plan_model(settings, plan_extraction_engine)
    except UsageError as cause:
        report(
            Finding(
                "endpoint", one_line(cause), "Check the endpoint setting, its model and its key."
            )
        )
        return None
    assert isinstance(model, RemoteModel)
    abilities = model.spec.abilities
    report(Finding("endpoint", " ".join([abilities.summary(), *abilities.losses()])))
    return model


def _local_model(settings: Settings, report: Report) -> LocalModel | None:
    try:
        device = installed_device()
    except UsageError as cause:
        report(Finding("versions", machine.versions(), f"{cause}."))
        return None
    report(Finding("versions", machine.versions()))
    gpus = machine.find_gpus()
    prerequisites = machine.check_driver(device, gpus), machine.check_compiler(device)
    for finding in prerequisites:
        report(finding)
    # The weights may take long to fetch, and could not be used.
    if any(finding.remedy for finding in prerequisites):
        return None
    try:
        model = LocalModel(*plan_extraction_engine(settings))
        model.fetch()
    except UsageError as cause:
        report(Finding("model", one_line(cause), "Check --model and the engine's settings."))
        return None
    report(Finding("model", f"{model.spec.name} is here"))
    report(machine.check_memory(model, gpus))
    return model


def _try_out(model: PlannedModel, settings: Settings, report: Report) -> None:
    from goodform.pipelines.doctor.trial import Trial

    check, started = "start", time.monotonic()
    try:
        with cluster.private(max(model.spec.threads, 1), verbose=settings.verbose):
            import ray

            from goodform.pipelines.jobs.engine_actor import engine_actor

            with engine_actor(Trial, model.spec, settings) as trial:
                ray.get(trial.start.remote())
                report(Finding(check, f"ready in {time.monotonic() - started:.0f} s"))
                if isinstance(model, LocalModel):
                    check = "constraints"
                    report(ray.get(trial.constraints.remote()))
                check = "extraction"
                report(ray.get(trial.extraction.remote()))
    except GoodformError as cause:
        report(Finding(check, one_line(cause), remedy_for(str(cause))))
