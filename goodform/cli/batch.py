"""What the commands that run a batch job share."""

import contextlib
import time
from typing import TYPE_CHECKING, Annotated

import typer

from goodform.cli.console import progress, say
from goodform.errors import EndpointError, RunError, StorageError

if TYPE_CHECKING:
    from goodform.pipelines.jobs.engine_job import EngineJob
    from goodform.pipelines.jobs.job import PartListener
    from goodform.pipelines.report.summary import RunSummary

RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Also redo the rows of RUN that failed.")
]
MaxFailed = Annotated[
    float | None,
    typer.Option(metavar="FRACTION", help="Exit with 3 above this.", show_default="0.05"),
]

_TOO_MANY_FAILED = 3


def run_job(job: "EngineJob", *notes: str) -> tuple["RunSummary", str]:
    """Return the run's summary, and a line with its counts."""
    started = time.monotonic()
    try:
        with job.opened(), contextlib.ExitStack() as bar:
            backlog = job.backlog
            for note in notes:
                say(note)
            if backlog.left < backlog.documents:
                say(f"Resuming: up to {backlog.left} of {backlog.documents} documents are left.")
            if backlog.left:
                for note in job.notes():
                    say(note)

            def on_second_pass(records: int) -> "PartListener":
                bar.close()
                for note in job.second_pass.notes if job.second_pass else ():
                    say(note)
                return bar.enter_context(progress(records, 0))

            advance = bar.enter_context(
                progress(backlog.documents, backlog.documents - backlog.left)
            )
            summary = job.run(advance, on_second_pass)
    except KeyboardInterrupt:
        raise RunError("interrupted; run the same command again to resume") from None
    except (EndpointError, StorageError) as cause:
        raise RunError(f"{cause}; run the same command again to resume") from None
    if summary.repeated_ids:
        examples = ", ".join(map(repr, list(summary.repeated_examples)[:5]))
        say(f"Warning: {summary.repeated_ids} ids are repeated, such as {examples}.")
    noun = "record" if summary.total == 1 else "records"
    seconds = time.monotonic() - started
    return summary, f"{summary.total} {noun} in {seconds:.0f} s: {summary.describe_statuses()}."


def exit_if_too_many_failed(summary: "RunSummary", most: float) -> None:
    if summary.statuses["failed"] > most * summary.total:
        commonest = summary.errors.most_common(1)[0][0]
        say(f"goodform: over {most:.1%} of rows failed, most with {commonest}")
        raise typer.Exit(_TOO_MANY_FAILED)


def path_in_run(run: str, name: str) -> str:
    return f"{run.rstrip('/')}/{name}"
