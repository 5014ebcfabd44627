"""Puts the gateway and the model's replicas together as one Serve application."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ray import serve

from goodform import cluster
from goodform.deployments.gateway import Gateway
from goodform.deployments.replica import ModelReplica
from goodform.engine.spec import EngineSpec
from goodform.errors import EngineError, GoodformError, ModelError, SettingsError, one_line
from goodform.settings import Settings

APP_NAME = "goodform"

# Serve's default of 5 would starve the engine's batch.
_GATEWAY_REQUESTS = 4096


def build_app(spec: EngineSpec, settings: Settings) -> serve.Application:
    deployment: Any = serve.deployment
    model = deployment(
        name="model",
        num_replicas=settings.engine.least_replicas,
        max_ongoing_requests=4 * spec.batch_size,
        max_constructor_retry_count=1,
        health_check_period_s=2,
        ray_actor_options=cluster.engine_resources(spec),
    )(ModelReplica)
    gateway = deployment(
        name="gateway", max_ongoing_requests=_GATEWAY_REQUESTS, ray_actor_options={"num_cpus": 0}
    )(serve.ingress()(Gateway))
    app: serve.Application = gateway.bind(spec.name, model.bind(spec), settings)
    return app


@contextlib.contextmanager
def running(spec: EngineSpec, settings: Settings) -> Iterator[None]:
    """Enters once the endpoint can answer."""
    cluster.check_private_gpus(spec, settings.engine.least_replicas)
    logs = {"log_level": "INFO" if settings.verbose else "WARNING"}
    logs_config: Any = logs | {"enable_access_log": settings.verbose}
    serve.start(
        http_options={"host": settings.host, "port": settings.port}, logging_config=logs_config
    )
    if APP_NAME in serve.status().applications:
        raise SettingsError(f"this cluster already serves an application named {APP_NAME}")
    try:
        try:
            serve.run(build_app(spec, settings), name=APP_NAME, logging_config=logs_config)
        except RuntimeError as cause:
            raise _start_failure(str(cause)) from cause
        yield
    finally:
        # A private cluster is about to go, with all that is in it.
        if cluster.is_given():
            serve.delete(APP_NAME)


def _start_failure(report: str) -> GoodformError:
    """Serve passes on a replica's error only as the text of its traceback."""
    kinds = {kind.__name__: kind for kind in (SettingsError, ModelError, EngineError)}
    if found := re.findall(rf"goodform\.errors\.({'|'.join(kinds)}): (.*)", report):
        return kinds[found[-1][0]](found[-1][1])
    return EngineError(f"the endpoint could not start: {one_line(report)[-400:]}")
