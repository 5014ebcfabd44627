"""What the jobs that run a model share."""

import functools
from abc import abstractmethod
from dataclasses import replace

from goodform import cluster
from goodform.engine.planning import (
    LocalModel,
    ModelSpec,
    PlannedModel,
    RemoteModel,
    RunningModel,
    start_model,
)
from goodform.engine.vllm.launch import begin_start
from goodform.engine.vllm.spec import EngineSpec, plan_engine
from goodform.pipelines.jobs.job import Job, JobSpec
from goodform.pipelines.jobs.worker import DocumentTask, WorkerPool
from goodform.records.run_folder import Json
from goodform.settings import EngineSettings, Settings


class EngineTask:
    """The base of tasks that need a model. It starts and stops one on the worker."""

    engine: RunningModel

    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        self.spec = spec
        # The task is sent to other nodes, which have no need of these.
        secrets: dict[str, object] = {"api_keys": (), "reviewers": {}, "database": None}
        self.settings = settings.model_copy(update=secrets)

    def prepare(self) -> None:
        if isinstance(self.spec, EngineSpec):
            begin_start(self.spec)

    async def start(self) -> None:
        from goodform.grammar.cache.cluster import ClusterCache
        from goodform.telemetry import metrics_hub

        metrics_hub.report(self.settings, "worker", self.spec.name)
        self.engine = await start_model(self.spec, ClusterCache())

    def stop(self) -> None:
        self.engine.shutdown()


class EngineJob(Job):
    @functools.cached_property
    def model(self) -> PlannedModel:
        return LocalModel(*plan_engine(self.options.settings, is_for_job=True))

    @abstractmethod
    def describe(self) -> tuple[DocumentTask, Json, Json]:
        """The task, and what this kind of job adds to the fingerprint and to the manifest."""

    def job_spec(self) -> JobSpec:
        model = self.model
        task, fingerprint, manifest = self.describe()
        settings = manifest.get("settings", {}) | model.recorded_settings()
        return JobSpec(
            task,
            fingerprint | {"model": model.identity()},
            manifest | {"model": model.manifest_entry(), "settings": settings},
            pool_for(model, self.options.settings.engine),
            model.spec.batch_size,
        )

    def notes(self) -> list[str]:
        """What to tell the user before the first pass."""
        return self.model.notes()

    def before_private_cluster(self) -> None:
        make_ready(self.model, self.options.settings.engine)


def pool_for(model: PlannedModel, engine: EngineSettings) -> WorkerPool:
    resources = cluster.engine_resources(model.spec)
    if isinstance(model, RemoteModel):
        # With one worker, the limit on requests at once holds for the whole job.
        return WorkerPool(resources, most_workers=1)
    is_limited = engine.replicas or engine.autoscaling
    return WorkerPool(resources, engine.most_replicas if is_limited else None)


def make_ready(model: PlannedModel, engine: EngineSettings) -> None:
    """For a private cluster. On a given one, each worker fetches the weights for itself."""
    cluster.check_private_memory({model.spec.name: model.fetch() * engine.most_replicas})


def for_the_workers(model: PlannedModel) -> PlannedModel:
    """A private cluster's workers inherit the key of an endpoint, and a given one's don't."""
    if isinstance(model, RemoteModel) and cluster.is_given():
        return replace(model, spec=model.spec.carrying_its_key())
    return model
