"""One Ray actor with the resources of an engine."""

import contextlib
from collections.abc import Iterator
from typing import Any

import ray
from ray.exceptions import RayError

from goodform import cluster
from goodform.engine.planning import ModelSpec
from goodform.errors import GoodformError, RunError, one_line


@contextlib.contextmanager
def engine_actor(
    actor_class: type, spec: ModelSpec, *arguments: Any, advice: str = ""
) -> Iterator[Any]:
    """Yields its handle, and raises its errors as our own. `advice` ends the message of a crash."""
    cluster.check_private_gpus(spec.gpus)
    remote_class: Any = ray.remote(actor_class)
    actor = remote_class.options(**cluster.engine_resources(spec)).remote(spec, *arguments)
    try:
        yield actor
    except RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, GoodformError):
            raise cause from None
        raise RunError(f"the worker failed: {one_line(cause or error)[:400]}{advice}") from error
    finally:
        ray.kill(actor)
