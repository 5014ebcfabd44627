"""Puts the gateway and each model's replicas together as one Serve application."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import ray
from ray import serve

from goodform import cluster
from goodform.deployments.access import ApiAccess
from goodform.deployments.gateway.admission import Admission
from goodform.deployments.gateway.server import Gateway
from goodform.deployments.models import ServedModel, escalation_name, plan_models, read_catalogue
from goodform.deployments.replica import ModelReplica
from goodform.deployments.review.access import ReviewAccess
from goodform.deployments.routing import AffinityRouter
from goodform.deployments.workload import replicas_wanted
from goodform.errors import EngineError, GoodformError, ModelError, SettingsError, one_line
from goodform.settings import Settings, load_settings

APP_NAME = "goodform"

# Serve's default of 5 would starve the engine's batch.
_GATEWAY_REQUESTS = 4096

# Serve's annotations can't express how a deployment is bound.
_deployment: Any = serve.deployment


def build(arguments: dict[str, Any]) -> serve.Application:
    """The `import_path` of a Serve file, whose `args` are goodform's settings."""
    settings = load_settings(arguments)
    return _application(plan_models(settings), settings, is_watched=False)


@contextlib.contextmanager
def running(models: list[ServedModel], settings: Settings) -> Iterator[None]:
    """Serves for the length of the block, which is entered once the endpoint can answer."""
    cluster.check_private_gpus(sum(m.spec.gpus * max(m.engine.least_replicas, 1) for m in models))
    level = "INFO" if settings.verbose else "WARNING"
    logs_config: Any = {"log_level": level, "enable_access_log": settings.verbose}
    # That setting reaches Serve's actors, and not this process.
    logging.getLogger("ray.serve").setLevel(level)
    serve.start(
        http_options={"host": settings.host, "port": settings.port}, logging_config=logs_config
    )
    if APP_NAME in serve.status().applications:
        raise SettingsError(f"this cluster already serves an application named {APP_NAME}")
    try:
        try:
            serve.run(
                _application(models, settings, is_watched=True),
                name=APP_NAME,
                logging_config=logs_config,
            )
        except RuntimeError as cause:
            raise _start_failure(str(cause)) from cause
        yield
    finally:
        # A private cluster is about to shut down, which removes the application too.
        if cluster.is_given():
            serve.delete(APP_NAME)


def _application(
    models: list[ServedModel], settings: Settings, *, is_watched: bool
) -> serve.Application:
    cluster.warn_of_message_limit()
    gateway = _deployment(
        name="gateway",
        max_ongoing_requests=_GATEWAY_REQUESTS,
        graceful_shutdown_timeout_s=settings.request_seconds,
        ray_actor_options={"num_cpus": 0} | _runtime_options(),
    )(serve.ingress()(Gateway))
    without_keys = settings.model_copy(update={"api_keys": (), "reviewers": {}})
    for_replicas = without_keys.model_copy(update={"database": None})
    handles = {model.name: _replicas(model, for_replicas, is_watched) for model in models}
    admissions = {model.name: _admission(model, settings) for model in models}
    access = ApiAccess.of(settings)
    review_access = ReviewAccess.of(settings)
    catalogue = read_catalogue(models, settings)
    second_models = [
        (each.name, each.spec.name) for each in models if each.name == escalation_name(settings)
    ]
    app: serve.Application = gateway.bind(
        handles, admissions, access, review_access, catalogue, without_keys, *second_models
    )
    return app


def _runtime_options() -> dict[str, Any]:
    """A deployment's runtime environment replaces the job's, so this adds to a copy of that."""
    if not ray.is_initialized():
        return {}
    inherited = dict(ray.get_runtime_context().runtime_env)
    return {
        "runtime_env": inherited
        | {"env_vars": cluster.MESSAGE_LIMIT | inherited.get("env_vars", {})}
    }


def _replica_requests(model: ServedModel) -> int:
    # A second batch waits inside the engine, so that the running one refills at once.
    return 2 * model.spec.batch_size


def _admission(model: ServedModel, settings: Settings) -> Admission:
    places = model.engine.most_replicas * _replica_requests(model) + settings.max_queued
    return Admission(places, model.spec.batch_size)


def _replicas(model: ServedModel, settings: Settings, is_watched: bool) -> Any:
    """`is_watched` says that someone waits for the start, and wants a failure at once."""
    return _deployment(
        name=model.deployment,
        max_ongoing_requests=_replica_requests(model),
        max_queued_requests=settings.max_queued,
        request_router_config={"request_router_class": AffinityRouter},
        graceful_shutdown_timeout_s=settings.request_seconds,
        max_constructor_retry_count=1 if is_watched and model.engine.least_replicas else 20,
        health_check_period_s=1,
        ray_actor_options=cluster.engine_resources(model.spec) | _runtime_options(),
        **_scaling_options(model),
    )(ModelReplica).bind(model.spec, model.name, settings)


def _scaling_options(model: ServedModel) -> dict[str, Any]:
    scaling = model.engine.autoscaling
    if not scaling:
        return {"num_replicas": model.engine.least_replicas}
    # Load is averaged over a window, which must not be longer than the wait to act on it.
    window = max(min(scaling.upscale_seconds, 30), 2)
    return {
        "autoscaling_config": {
            "min_replicas": scaling.min_replicas,
            "max_replicas": scaling.max_replicas,
            "target_ongoing_requests": scaling.target_requests or 0.75 * model.spec.batch_size,
            "upscale_delay_s": scaling.upscale_seconds,
            "downscale_delay_s": scaling.downscale_seconds,
            "look_back_period_s": window,
            "metrics_interval_s": window / 4,
            "policy": {"policy_function": replicas_wanted},
        }
    }


def _start_failure(report: str) -> GoodformError:
    """Serve passes on a replica's error only as the text of its traceback."""
    kinds = {kind.__name__: kind for kind in (SettingsError, ModelError, EngineError)}
    if found := re.findall(rf"goodform\.errors\.({'|'.join(kinds)}): (.*)", report):
        name, message = found[-1]
        return kinds[name](message)
    return EngineError(f"the endpoint could not start: {one_line(report)[-400:]}")
