"""A batch job on a run folder: checked and planned before any model loads, and resumable."""

import contextlib
import datetime
import itertools
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any, ClassVar

from goodform import cluster
from goodform.documents.readers import ReadOptions, may_hold_pictures
from goodform.errors import GoodformError, InputError, OutageError, RunError, StorageError, one_line
from goodform.pipelines.jobs.worker import DocumentTask, JobAssignment, PartWorker, Task, WorkerPool
from goodform.pipelines.report.summary import RunSummary, summarise
from goodform.pipelines.runs.backlog import Backlog
from goodform.pipelines.runs.input_scan import DocumentSelection, scan_inputs, without_repeats
from goodform.pipelines.runs.inputs import InputFile, find_inputs
from goodform.pipelines.runs.lock import LOCK_FILE, RunLock
from goodform.pipelines.runs.planned_file import PlannedFile
from goodform.pipelines.runs.reuploads import as_planned
from goodform.pipelines.runs.state import RunState
from goodform.records.run_folder import RESCORING_MARK, Json, RunFolder, parse_any_record
from goodform.settings import Settings
from goodform.storage import storage_path

_MOST_SUMMARISED_ON_FAILURE = 20_000
_IGNORED_PREFIXES = (LOCK_FILE, ".")

PartListener = Callable[[Counter[str]], None]


@dataclass(frozen=True)
class JobOptions:
    """What the user asked of a job."""

    inputs: Sequence[str]
    output: str
    settings: Settings
    selection: DocumentSelection = field(default_factory=DocumentSelection)
    retry_failed: bool = False


@dataclass(frozen=True)
class JobSpec:
    """What one kind of job gives to the part that all kinds share."""

    task: DocumentTask
    fingerprint: Json
    """All that must be the same for a run to resume, by the name to show the user."""
    manifest: Json
    """Further entries of the manifest."""
    pool: WorkerPool
    batch_size: int


@dataclass(frozen=True)
class SecondPass:
    """Work on the saved records, which begins when every document has one."""

    worker: type[PartWorker[Any]]
    task: Task
    pool: WorkerPool
    due_parts: Callable[[], dict[str, int]]
    """By name, the size of each part that it has yet to do."""
    notes: Sequence[str]
    """What to tell the user before it."""


class Job(ABC):
    """Call `run` inside `with job.opened()`."""

    kind: ClassVar[str]
    second_pass: SecondPass | None = None

    def __init__(self, options: JobOptions, read_options: ReadOptions) -> None:
        self.options = options
        self.backlog = Backlog()
        self._read_options = read_options
        # Trouble with storage is reported at once now, and waited out once the work has begun.
        self._run_state = RunState(RunFolder(storage_path(options.output)))
        self.folder = RunFolder(storage_path(options.output, options.settings.storage_seconds))
        self._lock = RunLock(self._run_state.folder.path)
        self._private_cluster = contextlib.ExitStack()
        self._has_a_cluster = cluster.is_given()

    @abstractmethod
    def job_spec(self) -> JobSpec:
        """Raises UsageError."""

    def begin(self) -> None:  # noqa: B027
        """Write what readers of the run need before its first record."""

    def before_private_cluster(self) -> None:  # noqa: B027
        """Called only if work is left, and it is to run on this machine."""

    @abstractmethod
    def finish(self, manifest: Json, summary: RunSummary) -> None:
        """Write what is derived from the records."""

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Lock and plan the run. Raises UsageError for any mistake that shows without a model."""
        with contextlib.ExitStack() as stack:
            try:
                self._check_output()
                stack.enter_context(self._run_state.folder.path.tidied())
                stack.enter_context(self._lock)
            except OutageError:
                raise
            except StorageError as cause:
                raise InputError(str(cause)) from None
            if cluster.is_given():
                stack.enter_context(cluster.connect(0, verbose=self.options.settings.verbose))
                self._check_nodes()
            self._plan(self._run_state.folder.manifest())
            yield

    def run(
        self, on_part: PartListener, on_second_pass: Callable[[int], PartListener] | None = None
    ) -> RunSummary:
        """Calls `on_part` with the statuses in each part once it is whole.

        `on_second_pass` gets the number of records in that pass's parts, and gives its listener.
        """
        try:
            with self._private_cluster:
                if self.backlog.left:
                    self._run_backlog(on_part)
                if self.second_pass and (parts := self.second_pass.due_parts()):
                    listener = on_second_pass(sum(parts.values())) if on_second_pass else on_part
                    self._run_second_pass(self.second_pass, list(parts), listener)
            self._lock.check()
            summary = self._summarise()
            if summary.total != self.backlog.documents or any(self.folder.names_in("open")):
                raise RunError(
                    f"{self.backlog.documents} documents gave {summary.total} records; "
                    "run the same command again"
                )
            self._close("done", summary)
        except BaseException as cause:
            with contextlib.suppress(GoodformError):
                self._close_after(cause)
            raise
        return summary

    def _check_output(self) -> None:
        folder = self._run_state.folder
        if folder.path.entry():
            raise InputError(f"the output {folder} is a file; choose another --output")
        if folder.manifest():
            return
        if any(not entry.name.startswith(_IGNORED_PREFIXES) for entry in folder.path.entries()):
            raise InputError(f"the output {folder} is not empty; choose another --output")

    def _check_nodes(self) -> None:
        is_local = not self.options.output.startswith("s3://")
        if is_local and not self.options.settings.shared_filesystem and cluster.node_count() > 1:
            raise InputError(
                "the cluster has several nodes, and each would write to its own disk; give an "
                "s3:// output, or set GOODFORM_SHARED_FILESYSTEM=true if they all mount this path"
            )
        if reuse := self.options.settings.reuse:
            check_nodes_share(reuse, "the run that --reuse names", self.options.settings)
        if self.options.settings.vision and self._has_unshared_input() and cluster.node_count() > 1:
            raise InputError(
                "with --vision every node opens the input files; give s3:// inputs, or set "
                "GOODFORM_SHARED_FILESYSTEM=true if all nodes mount these paths"
            )

    def _plan(self, earlier: Json | None) -> None:
        """`earlier` is the manifest that the output folder already has."""
        run_state = self._run_state
        # If a run has no records yet, it can be restarted with other settings.
        if earlier and any(run_state.folder.names_in("records")):
            new_files = self._prepare_to_resume(earlier)
            started = earlier["started"]
        else:
            new_files = self._prepare_to_start()
            started = _now()
        self._manifest: Json = {
            "kind": self.kind,
            "goodform": version("goodform"),
            "state": "running",
            "error": None,
            "started": started,
            "ended": None,
            "counts": {},
            "inputs": list(self.options.inputs),
            "terms": self._fingerprint(),
            **self._spec.manifest,
        }
        run_state.folder.write_manifest(self._manifest)
        self.begin()
        unit_rows = self.options.settings.part_rows or max(1, self._spec.batch_size // 2)
        run_state.add(new_files, unit_rows)
        self.backlog = run_state.backlog(retry_failed=self.options.retry_failed)
        self._manifest["counts"] = {"documents": self.backlog.documents}
        run_state.folder.write_manifest(self._manifest)

    def _prepare_to_start(self) -> Iterator[PlannedFile]:
        """Returns the files to plan."""
        new_files = self._scan(self._input_files(), needs_any=True)
        self._spec = self.job_spec()
        self._run_state.forget()
        return new_files

    def _prepare_to_resume(self, earlier: Json) -> Iterator[PlannedFile]:
        """Returns the files to add to the plan."""
        self._spec = self.job_spec()
        self._check_fingerprint(earlier)
        retry_failed = self.options.retry_failed
        takes_everything = self.options.selection.is_everything
        files = self._input_files()
        if any(location.startswith("s3://") for location in self.options.inputs):
            files = as_planned(files, self._run_state)
        files = self._run_state.new_among(files, retry_failed=retry_failed and takes_everything)
        if not takes_everything:
            # The run's rows were chosen once, so no file is added. Going through the files still
            # finds any that changed.
            deque(files, maxlen=0)
        new_files = self._scan(files, needs_any=False)
        self._run_state.check_present(self._run_state.backlog(retry_failed=retry_failed))
        return new_files

    def _input_files(self) -> Iterator[InputFile]:
        output = self._run_state.folder.path
        return without_repeats(
            find_inputs(self.options.inputs, output, self.options.settings.storage_seconds)
        )

    def _scan(self, files: Iterator[InputFile], *, needs_any: bool) -> Iterator[PlannedFile]:
        scanned = scan_inputs(
            files, self._read_options, self.options.selection, needs_any=needs_any
        )
        # Taking the first file runs the whole scan, so a bad input is refused before any writing.
        first = list(itertools.islice(scanned, 1))
        return itertools.chain(first, scanned)

    def _fingerprint(self) -> Json:
        return {
            "command": self.kind,
            "columns": asdict(self._read_options.columns),
            "--encoding": self._read_options.encoding,
            "--whole-files": self._read_options.whole_files or None,
            "--limit or --sample": asdict(self.options.selection),
            **self._spec.fingerprint,
        }

    def _check_fingerprint(self, earlier: Json) -> None:
        if earlier.get(RESCORING_MARK):
            raise InputError(f"{self.folder} is half rescored; run `goodform rescore` on it first")
        old = earlier.get("terms", {})
        changed = [name for name, value in self._fingerprint().items() if old.get(name) != value]
        if changed:
            raise InputError(
                f"{self.folder} holds a run with another {' and '.join(changed)}; go back to what "
                "its manifest.json shows to resume it, or choose another --output"
            )

    def _run_backlog(self, on_part: PartListener) -> None:
        settings, spec = self.options.settings, self._spec
        self._start_work()
        from goodform.pipelines.jobs.dataset import OcrPool, UnitReader, run_backlog

        reader = UnitReader(
            RunState(self.folder),
            self._read_options,
            settings.storage_seconds,
            on_this_node=self._has_unshared_input(),
        )
        ocr_pool = OcrPool(settings.ocr_workers) if self._may_need_ocr() else None
        assignment = self._assignment(spec.task)
        results = run_backlog(
            self.backlog, reader, assignment, spec.pool, ocr_pool, verbose=settings.verbose
        )
        self._follow(results, on_part)

    def _run_second_pass(self, second: SecondPass, parts: list[str], on_part: PartListener) -> None:
        self._start_work()
        from goodform.pipelines.jobs.dataset import run_parts

        assignment, verbose = self._assignment(second.task), self.options.settings.verbose
        self._follow(
            run_parts(parts, second.worker, assignment, second.pool, verbose=verbose), on_part
        )

    def _start_work(self) -> None:
        """Starts a private cluster, unless the job has a cluster already."""
        if self._has_a_cluster:
            return
        self.before_private_cluster()
        settings = self.options.settings
        pools = [self._spec.pool, *([self.second_pass.pool] if self.second_pass else [])]
        cpus = max(pool.resources["num_cpus"] * (pool.most_workers or 1) for pool in pools)
        self._private_cluster.enter_context(cluster.connect(max(cpus, 1), verbose=settings.verbose))
        self._has_a_cluster = True

    def _assignment(self, task: Task) -> JobAssignment[Any]:
        return JobAssignment(task, self.folder, self._lock.token, self.options.retry_failed)

    def _follow(self, results: Generator[Counter[str]], on_part: PartListener) -> None:
        with contextlib.closing(results):
            for statuses in results:
                self._lock.check()
                on_part(statuses)

    def _has_unshared_input(self) -> bool:
        """Whether some inputs are files that only this node can see."""
        has_local_input = not all(path.startswith("s3://") for path in self.options.inputs)
        return has_local_input and not self.options.settings.shared_filesystem

    def _may_need_ocr(self) -> bool:
        files = RunState(self.folder).files_to_read(self.backlog)
        return any(may_hold_pictures(file.label, self._read_options) for file in files)

    def _summarise(self) -> RunSummary:
        return summarise(self.folder.records_as(parse_any_record))

    def _close(self, state: str, summary: RunSummary) -> None:
        manifest = self._manifest | {
            "state": state,
            "ended": _now(),
            "counts": {"documents": self.backlog.documents, **summary.counts()},
            **({"tokens": asdict(summary.tokens)} if summary.tokens else {}),
            "repeated_ids": summary.repeated_examples,
        }
        self.finish(manifest, summary)
        self.folder.write_manifest(manifest)

    def _close_after(self, cause: BaseException) -> None:
        """Says in the manifest why the job stopped."""
        self._lock.check()
        # The job is ending, so an outage of storage is no longer waited out.
        self.folder = self._run_state.folder
        state = "failed" if isinstance(cause, Exception) else "interrupted"
        self._manifest |= {"state": state, "error": one_line(cause), "ended": _now()}
        self.folder.write_manifest(self._manifest)
        # Reading every record of a large run would look like a hang.
        if self.backlog.documents <= _MOST_SUMMARISED_ON_FAILURE:
            self._close(state, self._summarise())


def check_nodes_share(location: str, what: str, settings: Settings) -> None:
    """Refuses a path on one node's disk that the others must use. Call once Ray is joined."""
    is_shared = location.startswith("s3://") or settings.shared_filesystem
    if not is_shared and cluster.is_given() and cluster.node_count() > 1:
        raise InputError(
            f"the cluster has several nodes, and any of them may need {what}; give one in S3, or "
            "set GOODFORM_SHARED_FILESYSTEM=true if all nodes mount its path"
        )


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
