"""Runs a backlog on Ray Data: tasks find the documents, and pools of actors do the rest."""

import logging
import math
import os
import pickle
import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from goodform import cluster
from goodform.documents.readers import ReadOptions
from goodform.documents.readers.options import MOST_OCR_THREADS
from goodform.errors import GoodformError, RunError, one_line
from goodform.pipelines.jobs.ocr_stage import OcrStage
from goodform.pipelines.jobs.worker import JobAssignment, PartWorker, Worker, WorkerPool
from goodform.pipelines.runs.backlog import Backlog
from goodform.pipelines.runs.plan import WorkUnit
from goodform.pipelines.runs.state import RunState

UNITS_AT_ONCE = 4

# A worker sets aside a row that crashes it, so this limit is for crashes with other causes. The
# loss of one node uses up several retries.
_UNIT_RETRIES = 100
_MAX_READ_TASKS = 10_000


@dataclass(frozen=True)
class OcrPool:
    workers: int | None
    """Each reserves a CPU for each of its threads. None shares the cores that engines leave."""


@dataclass(frozen=True)
class UnitReader:
    """The first stage of the dataset, which reads the plan's sections into work units."""

    run_state: RunState
    read_options: ReadOptions
    patience: float
    on_this_node: bool
    """Whether the inputs are files that only this node can see."""

    def units(self, batch: Any) -> Iterator[Any]:
        """Gives the same units every time, which Ray relies on when it runs a task again."""
        try:
            for number, done in map(pickle.loads, batch["section"]):
                section = self.run_state.section(number)
                for unit in section.units(self.read_options, done, self.patience):
                    yield {"unit": [pickle.dumps(unit)]}
        except GoodformError as cause:
            yield {"unit": [pickle.dumps(cause)]}


def run_backlog(
    backlog: Backlog,
    reader: UnitReader,
    assignment: JobAssignment[Any],
    pool: WorkerPool,
    ocr_pool: OcrPool | None,
    *,
    verbose: bool,
) -> Generator[Counter[str]]:
    """Yields the statuses of each unit's records, once they are written.

    `ocr_pool` is None if no file of the backlog can need OCR.
    """
    _configure_ray_data(verbose)
    items = [{"section": pickle.dumps(item)} for item in backlog.sections.items()]
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    placement: dict[str, Any] = {"scheduling_strategy": here} if reader.on_this_node else {}
    actors = _actors(pool, math.ceil(backlog.units / UNITS_AT_ONCE))
    sections = ray.data.from_items(items, override_num_blocks=min(len(items), _MAX_READ_TASKS))
    # Reading takes no CPU of Ray's, since the engines may hold them all.
    dataset = sections.map_batches(
        reader.units,
        batch_size=None,
        compute=ray.data.TaskPoolStrategy(size=min(1 + actors.initial_size, len(items))),
        num_cpus=0,
        **placement,
    )
    if ocr_pool:
        dataset = dataset.map_batches(
            OcrStage,
            batch_size=None,
            max_task_retries=_UNIT_RETRIES,
            **_ocr_arguments(ocr_pool, reader, assignment, pool, backlog.units),
            **placement,
        )
    yield from _outcomes(dataset, Worker, actors, assignment, pool)


def run_parts(
    names: Sequence[str],
    worker: type[PartWorker[Any]],
    assignment: JobAssignment[Any],
    pool: WorkerPool,
    *,
    verbose: bool,
) -> Generator[Counter[str]]:
    """Has workers go over parts that are whole, and yields the statuses that each reports."""
    _configure_ray_data(verbose)
    items = [{"unit": pickle.dumps(WorkUnit(name, []))} for name in names]
    parts = ray.data.from_items(items, override_num_blocks=min(len(items), _MAX_READ_TASKS))
    actors = _actors(pool, math.ceil(len(items) / UNITS_AT_ONCE))
    yield from _outcomes(parts, worker, actors, assignment, pool)


def _outcomes(
    units: Any,
    worker: type[PartWorker[Any]],
    actors: Any,
    assignment: JobAssignment[Any],
    pool: WorkerPool,
) -> Generator[Counter[str]]:
    dataset = units.map_batches(
        worker,
        batch_size=None,
        compute=actors,
        fn_constructor_args=(assignment,),
        max_task_retries=_UNIT_RETRIES,
        **pool.resources,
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


def _actors(pool: WorkerPool, useful: int) -> Any:
    """`useful` is how many workers the backlog can keep busy."""
    needs = pool.needs
    cluster.check_private_gpus(pool.resources["num_gpus"] * (pool.most_workers or 1))
    fitting = sum(_room_on(node["Resources"], needs) for node in ray.nodes() if node["Alive"])
    most = min(pool.most_workers or useful, useful)
    return ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=max(1, min(fitting, most)),
        max_size=most,
        max_concurrent_calls_per_actor=UNITS_AT_ONCE,
        # Ray Data adds an actor only while tasks queue at those that it has.
        max_tasks_in_flight_per_actor=2 * UNITS_AT_ONCE,
    )


def _ocr_arguments(
    ocr_pool: OcrPool,
    reader: UnitReader,
    assignment: JobAssignment[Any],
    pool: WorkerPool,
    units: int,
) -> dict[str, Any]:
    """The size of the OCR stage, which does not depend on the number of engines."""
    options = reader.read_options
    reserved = 0
    if ocr_pool.workers:
        workers, threads = ocr_pool.workers, options.ocr.threads or 1
        options = replace(options, ocr=replace(options.ocr, threads=threads))
        # A private cluster has only as many CPUs as its engines need.
        reserved = threads if cluster.is_given() else 0
    else:
        here = ray.get_runtime_context().get_node_id()
        nodes = [node for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in nodes if node["NodeID"] == here or not reader.on_this_node]
        threads = options.ocr.threads or MOST_OCR_THREADS
        workers = sum(max(_spare_cores(node, pool) // threads, 1) for node in nodes)
    most = min(workers, units)
    return {
        "compute": ray.data.ActorPoolStrategy(
            min_size=1, initial_size=most, max_size=most, max_tasks_in_flight_per_actor=2
        ),
        "fn_constructor_args": (assignment.folder, options, assignment.retry_failed),
        "num_cpus": reserved,
    }


def _spare_cores(node: dict[str, Any], pool: WorkerPool) -> int:
    """Those that are left when the node is full of engines."""
    resources = node["Resources"]
    cores = resources.get("CPU", 0) if cluster.is_given() else os.cpu_count() or 1
    return int(cores - _room_on(resources, pool.needs) * pool.needs["CPU"])


def _room_on(resources: dict[str, float], needs: dict[str, float]) -> int:
    """How many workers fit on a node."""
    counts = (int(resources.get(name, 0) // need) for name, need in needs.items() if need)
    return min(counts, default=1)


def _configure_ray_data(verbose: bool) -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    # Otherwise a reader's units would be held back, to leave as one large block.
    context.target_max_block_size = 1
    # On a CPU, one part of long documents can take longer than Ray's half hour.
    context.execution_no_progress_timeout_s = -1
    # Otherwise every fault of a worker reads "UDF failed to process a data block".
    context.raise_original_map_exception = True
    # `max_task_retries` has no named parameter in this version.
    warnings.filterwarnings("ignore", message="`ray_remote_args` is deprecated")
    if not verbose:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
