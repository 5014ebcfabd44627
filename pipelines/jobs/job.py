"""A batch job on a run folder: checked and planned before any model loads, and resumable."""

import contextlib
import datetime
import itertools
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any, ClassVar

from goodform import cluster
from goodform.documents.readers import ReadOptions
from goodform.errors import GoodformError, InputError, OutageError, RunError, StorageError, one_line
from goodform.pipelines.jobs.worker import JobAssignment, Task
from goodform.pipelines.report.summary import Summary, summarise
from goodform.pipelines.runs.input_scan import Selection, scan_inputs, unseen
from goodform.pipelines.runs.inputs import find_inputs
from goodform.pipelines.runs.lock import LOCK_FILE, RunLock
from goodform.pipelines.runs.state import Backlog, RunState
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder, parse_any_record
from goodform.settings import Settings
from goodform.storage import storage_path

_MOST_SUMMARISED_ON_FAILURE = 20_000
_IGNORED_PREFIXES = (LOCK_FILE, ".")


@dataclass(frozen=True)
class Order:
    """What the user asked of a job."""

    inputs: Sequence[str]
    output: str
    settings: Settings
    selection: Selection = field(default_factory=Selection)
    retry_failed: bool = False


@dataclass(frozen=True)
class JobSpec:
    """What a kind of job does, once its own checks have passed."""

    task: Task
    fingerprint: Json
    """By the name to show the user, all that must be the same for a job to resume."""
    manifest: Json
    resources: dict[str, Any]
    """Of one worker."""
    batch_size: int


class Job(ABC):
    kind: ClassVar[str]

    def __init__(self, order: Order, read_options: ReadOptions) -> None:
        self.order = order
        self.backlog = Backlog()
        self._read_options = read_options
        # Trouble with storage is reported at once now, and waited out once the work has begun.
        self._run_state = RunState(RunFolder(storage_path(order.output)))
        self.folder = RunFolder(storage_path(order.output, order.settings.storage_seconds))
        self._lock = RunLock(self._run_state.folder.path)

    @abstractmethod
    def work(self) -> JobSpec:
        """Raises UsageError."""

    def begin(self) -> None:  # noqa: B027
        """Write what readers of the run need before its first record."""

    def before_work(self) -> None:  # noqa: B027
        """Called only if rows are left to do."""

    @abstractmethod
    def finish(self, manifest: Json, summary: Summary) -> None:
        """Write what is derived from the records."""

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Lock and plan the run. Raises UsageError for all that can be known to be wrong."""
        with contextlib.ExitStack() as stack:
            try:
                self._check_output()
                stack.enter_context(self._run_state.folder.path.tidied())
                stack.enter_context(self._lock)
            except StorageError as cause:
                raise cause if isinstance(cause, OutageError) else InputError(str(cause)) from None
            if cluster.is_given():
                stack.enter_context(cluster.connect(0, verbose=self.order.settings.verbose))
                self._check_nodes()
            self._plan(self._run_state.folder.manifest())
            yield

    def run(self, on_part: Callable[[Counter[str]], None]) -> Summary:
        """Calls `on_part` with the statuses in each part once it is whole."""
        try:
            if self.backlog.left:
                self._work_off(on_part)
            self._lock.check()
            summary = summarise(self.folder.records_as(parse_any_record))
            if summary.total != self.backlog.documents or any(self.folder.names_in("open")):
                raise RunError(
                    f"{self.backlog.documents} documents gave {summary.total} records; "
                    "run the same command again"
                )
            self._close("done", summary)
        except BaseException as cause:
            state = "failed" if isinstance(cause, Exception) else "interrupted"
            with contextlib.suppress(GoodformError):
                self._lock.check()
                self.folder = self._run_state.folder
                ended = {"state": state, "error": one_line(cause), "ended": _now()}
                self._manifest |= ended
                self.folder.write_manifest(self._manifest)
                # Reading every record of a large run would look like a hang.
                if self.backlog.documents <= _MOST_SUMMARISED_ON_FAILURE:
                    self._close(state, summarise(self.folder.records_as(parse_any_record)))
            raise
        return summary

    def _check_output(self) -> None:
        folder = self._run_state.folder
        if folder.path.entry():
            raise InputError(f"the output {folder} is a file; choose another --output")
        strangers = (e for e in folder.path.entries() if not e.name.startswith(_IGNORED_PREFIXES))
        if not folder.manifest() and any(strangers):
            raise InputError(f"the output {folder} is not empty; choose another --output")

    def _check_nodes(self) -> None:
        is_local = not self.order.output.startswith("s3://")
        if is_local and not self.order.settings.shared_filesystem and cluster.node_count() > 1:
            raise InputError(
                "the cluster has several nodes, and each would write to its own disk; give an "
                "s3:// output, or set GOODFORM_SHARED_FILESYSTEM=true if they all mount this path"
            )

    def _plan(self, earlier: Json | None) -> None:
        run_state, selection, retry = self._run_state, self.order.selection, self.order.retry_failed
        # A job that wrote no record binds nobody.
        resumes = earlier is not None and any(run_state.folder.names_in("records"))
        files = unseen(
            find_inputs(
                self.order.inputs, run_state.folder.path, self.order.settings.storage_seconds
            )
        )
        if earlier and resumes:
            self._spec = self.work()
            self._check_fingerprint(earlier)
            files = run_state.new_among(files, retry_failed=retry and selection.is_everything)
        scanned = scan_inputs(files, self._read_options, selection, needs_any=not resumes)
        if resumes and not selection.is_everything:
            # Its rows were chosen once. The files are still looked at, for any that changed.
            deque(files, maxlen=0)
        first = next(scanned, None)
        if resumes:
            run_state.check_present(run_state.backlog(retry_failed=retry))
        else:
            self._spec = self.work()
            run_state.forget()
        self._manifest: Json = {
            "kind": self.kind,
            "goodform": version("goodform"),
            "state": "running",
            "error": None,
            "started": earlier["started"] if earlier and resumes else _now(),
            "ended": None,
            "counts": {},
            "inputs": list(self.order.inputs),
            "terms": self._fingerprint(),
            **self._spec.manifest,
        }
        run_state.folder.write_manifest(self._manifest)
        self.begin()
        rows = self.order.settings.part_rows or max(1, self._spec.batch_size // 2)
        run_state.add(itertools.chain([first] if first else [], scanned), rows)
        self.backlog = run_state.backlog(retry_failed=retry)
        self._manifest["counts"] = {"documents": self.backlog.documents}
        run_state.folder.write_manifest(self._manifest)

    def _fingerprint(self) -> Json:
        own = {
            "command": self.kind,
            "columns": asdict(self._read_options.columns),
            "--encoding": self._read_options.encoding,
        }
        return own | {"--limit or --sample": asdict(self.order.selection)} | self._spec.fingerprint

    def _check_fingerprint(self, earlier: Json) -> None:
        if earlier.get(RESCORING_MARK):
            raise InputError(f"{self.folder} is half rescored; run `goodform rescore` on it first")
        old = earlier.get("terms", {})
        if changed := [
            name for name, value in self._fingerprint().items() if old.get(name) != value
        ]:
            raise InputError(
                f"{self.folder} holds a run with another {' and '.join(changed)}; go back to what "
                "its manifest.json shows to resume it, or choose another --output"
            )

    def _work_off(self, on_part: Callable[[Counter[str]], None]) -> None:
        settings, work = self.order.settings, self._spec
        self.before_work()
        cpus = work.resources["num_cpus"] * max(settings.engine.most_replicas, 1)
        is_set = settings.engine.replicas or settings.engine.autoscaling
        private = cluster.connect(cpus, verbose=settings.verbose)
        with contextlib.nullcontext() if cluster.is_given() else private:
            from goodform.pipelines.jobs.dataset import UnitReader, WorkerPool, outcomes

            has_local_input = not all(place.startswith("s3://") for place in self.order.inputs)
            here = has_local_input and not settings.shared_filesystem
            results = outcomes(
                self.backlog,
                UnitReader(
                    RunState(self.folder), self._read_options, settings.storage_seconds, here
                ),
                JobAssignment(work.task, self.folder, self._lock.token, self.order.retry_failed),
                WorkerPool(work.resources, settings.engine.most_replicas if is_set else None),
                verbose=settings.verbose,
            )
            with contextlib.closing(results):
                for statuses in results:
                    self._lock.check()
                    on_part(statuses)

    def _close(self, state: str, summary: Summary) -> None:
        counts = {"documents": self.backlog.documents, **summary.counts()}
        ended = {"state": state, "ended": _now(), "counts": counts}
        manifest = self._manifest | ended | {"repeated_ids": summary.repeated_examples}
        self.finish(manifest, summary)
        self.folder.write_manifest(manifest)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
