"""Runs work units through a pool of extraction actors on Ray Data."""

import logging
import math
import pickle
import warnings
from collections import Counter
from collections.abc import Generator, Sequence

import ray
from ray.exceptions import RayError

from goodform import cluster
from goodform.errors import GoodformError, InputError, RunError, one_line
from goodform.pipelines.inputs import WorkUnit
from goodform.pipelines.worker import Assignment, ExtractionWorker

# Ray Data would otherwise retry for ever a unit that crashes its actor.
_UNIT_RETRIES = 3


def outcomes(job: Assignment, units: Sequence[WorkUnit], unit_rows: int) -> Generator[Counter[str]]:
    """Yield the statuses of each unit's records, once they are written."""
    _configure_ray_data(job.settings.verbose)
    # Half as many documents again as the engine's batch, so that some always wait for a slot.
    units_at_once = max(2, math.ceil(1.5 * job.spec.batch_size / unit_rows))
    pool = ray.data.ActorPoolStrategy(
        size=_pool_size(job, math.ceil(len(units) / units_at_once)),
        max_concurrent_calls_per_actor=units_at_once,
        max_tasks_in_flight_per_actor=units_at_once,
    )
    items = [{"unit": pickle.dumps(unit)} for unit in units]
    dataset = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
        ExtractionWorker,
        batch_size=None,
        compute=pool,
        fn_constructor_args=(job,),
        max_task_retries=_UNIT_RETRIES,
        **cluster.engine_resources(job.spec),
    )
    try:
        for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in map(pickle.loads, batch["outcome"]):
                if isinstance(outcome, GoodformError):
                    raise outcome
                yield outcome
    except RayError as cause:
        reason = one_line(getattr(cause, "cause", None) or cause)[:400]
        raise RunError(f"the job's workers failed: {reason}") from cause


def _pool_size(job: Assignment, useful: int) -> int:
    if sum(node["Alive"] for node in ray.nodes()) > 1 and not job.settings.shared_filesystem:
        raise InputError(
            "the cluster has several nodes and the paths are local; if every node mounts them, "
            "set GOODFORM_SHARED_FILESYSTEM=true"
        )
    gpus = int(ray.cluster_resources().get("GPU", 0))
    fitting = gpus // job.spec.gpus if job.spec.gpus else 1
    size = job.settings.engine.replicas or max(1, min(fitting, useful))
    cluster.check_private_gpus(job.spec.gpus * size)
    return size


def _configure_ray_data(verbose: bool) -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    # On a CPU, one part of long documents can take longer than Ray's half hour.
    context.execution_no_progress_timeout_s = -1
    # `max_task_retries` has no named parameter in this version.
    warnings.filterwarnings("ignore", message="`ray_remote_args` is deprecated")
    if not verbose:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
