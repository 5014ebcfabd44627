"""What the jobs that run a model share."""

import functools
from abc import abstractmethod

from goodform import cluster
from goodform.engine.engine import Engine
from goodform.engine.vllm.launch import begin_start
from goodform.engine.vllm.spec import EngineSpec, plan_engine
from goodform.model_files import ModelFiles
from goodform.pipelines.jobs.job import Job, JobSpec
from goodform.pipelines.jobs.worker import DocumentTask
from goodform.records.run_folder import Json
from goodform.settings import Settings

_NOT_RECORDED = ("hf_token",)


class EngineTask:
    """The base of tasks that need an engine. It starts and stops one on the worker."""

    engine: Engine

    def __init__(self, spec: EngineSpec, settings: Settings) -> None:
        self.spec = spec
        # The task is sent to other nodes, which have no need of these.
        secrets: dict[str, object] = {"api_keys": (), "reviewers": {}, "database": None}
        self.settings = settings.model_copy(update=secrets)

    def prepare(self) -> None:
        begin_start(self.spec)

    async def start(self) -> None:
        from goodform.grammar.cache.cluster import ClusterCache
        from goodform.telemetry import metrics_hub

        metrics_hub.report(self.settings, "worker", self.spec.name)
        self.engine = await Engine.start(self.spec, ClusterCache())

    def stop(self) -> None:
        self.engine.shutdown()


class EngineJob(Job):
    @functools.cached_property
    def model(self) -> tuple[EngineSpec, ModelFiles]:
        return plan_engine(self.options.settings, is_for_job=True)

    @abstractmethod
    def describe(self) -> tuple[DocumentTask, Json, Json]:
        """The task, and what this kind of job adds to the fingerprint and to the manifest."""

    def job_spec(self) -> JobSpec:
        spec, files = self.model
        task, fingerprint, manifest = self.describe()
        model = {"name": spec.name, "revision": spec.revision}
        vllm = {name: value for name, value in spec.arguments.items() if name not in _NOT_RECORDED}
        settings = manifest.get("settings", {}) | {"engine": {"vllm": vllm}}
        return JobSpec(
            task,
            fingerprint | {"model": files.identity()},
            manifest | {"model": model, "settings": settings},
            cluster.engine_resources(spec),
            spec.batch_size,
        )

    def before_work(self) -> None:
        # On a given cluster, each worker fetches the weights for itself.
        if not cluster.is_given():
            spec, files = self.model
            spec.fetch_weights(files)
            need = spec.least_memory(files) * self.options.settings.engine.most_replicas
            cluster.check_private_memory({spec.name: need})
