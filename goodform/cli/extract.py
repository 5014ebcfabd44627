"""goodform extract"""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goodform import jsontext
from goodform.cli.console import progress, say
from goodform.cli.options import Config, Model, Verbose
from goodform.errors import RunError, UsageError
from goodform.settings import OnAbsent, Settings, load_settings

if TYPE_CHECKING:
    from goodform.pipelines.extract_job import ExtractJob

_TOO_MANY_FAILED = 3


def extract(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="JSON Lines files.")],
    contract: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A schema with instructions and examples.")
    ] = None,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema.")] = None,
    output: Annotated[str | None, typer.Option(metavar="RUN", help="A new run folder.")] = None,
    model: Model = None,
    config: Config = None,
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The documents' column.", show_default="text")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ids' column.", show_default="id")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take only the first N documents.")
    ] = None,
    on_absent: Annotated[
        OnAbsent | None,
        typer.Option(
            help="Where a document lacks a field: null, a flagged null, or a forced value.",
            show_default="allow",
        ),
    ] = None,
    no_audit: Annotated[bool, typer.Option("--no-audit", help="Skip the audit.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the documents as read, and start no model.")
    ] = False,
    max_failed: Annotated[
        float | None,
        typer.Option(metavar="FRACTION", help="Exit with 3 above this.", show_default="0.05"),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Extract one valid, audited record from each document."""
    from goodform.extraction.contract import contract_from_schema, load_contract

    if contract and schema:
        raise UsageError("give --contract or --schema, not both")
    terms = (
        load_contract(contract) if contract else contract_from_schema(schema) if schema else None
    )
    flags = {
        "model": model,
        "text_column": text_column,
        "id_column": id_column,
        "on_absent": on_absent,
        "audit": False if no_audit else None,
        "max_failed": max_failed,
        "verbose": verbose or None,
    }
    own_choices = terms.model_dump(include={"model", "on_absent"}) if terms else None
    settings = load_settings(config, flags, own_choices)
    if dry_run:
        return _print_documents(inputs, settings, limit)
    if terms is None:
        raise UsageError("give --contract or --schema, to say what to extract")
    if not output:
        raise UsageError("give --output, the folder for the records")

    from goodform.pipelines.extract_job import ExtractJob

    return _run(ExtractJob(inputs, output, terms, settings, limit), output)


def _print_documents(inputs: list[str], settings: Settings, limit: int | None) -> None:
    from goodform.pipelines.inputs import find_inputs, plan_units
    from goodform.pipelines.jsonl import Columns

    columns = Columns(settings.text_column, settings.id_column)
    for unit in plan_units(find_inputs(inputs, columns), 1000, limit):
        for document in unit.read(columns):
            row = asdict(document)
            row["error"] = row.pop("failure")
            sys.stdout.buffer.write(jsontext.dumps_line(row).encode() + b"\n")
    sys.stdout.flush()


def _run(job: "ExtractJob", output: str) -> None:
    from goodform.cli.table import print_records

    if job.schema != job.contract.json_schema:
        say("Widened the schema: any field may be null. --on-absent force keeps it as written.")
    if job.deferred:
        say(f"Enforced by validation and retries, not by the mask: {', '.join(job.deferred)}.")
    say(f"Fetching {job.spec.name}, if it is not here yet.")
    job.fetch_weights()
    say(f"Extracting from {job.documents} documents on the {job.spec.device.upper()}.")
    started = time.monotonic()
    try:
        with progress(job.documents) as advance:
            summary = job.run(advance)
    except KeyboardInterrupt:
        raise RunError(f"interrupted; the records that were finished are in {output}") from None
    print_records(summary)
    counts = summary.counts()
    print(
        f"{summary.total} records in {time.monotonic() - started:.0f} s: {counts['ok']} ok, "
        f"{counts['review']} to review, {counts['failed']} failed."
    )
    if job.settings.on_absent != "force":
        print(f"Nulls in required fields: {summary.required_nulls}.")
    print(f"Records: {Path(output, 'records')}\nReport: {Path(output, 'report.html')}")
    if counts["failed"] / summary.total > job.settings.max_failed:
        commonest = summary.errors.most_common(1)[0][0]
        say(f"goodform: over {job.settings.max_failed:.1%} of rows failed, most with {commonest}")
        raise typer.Exit(_TOO_MANY_FAILED)
