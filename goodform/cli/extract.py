"""goodform extract"""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from goodform import jsontext
from goodform.cli.batch import MaxFailed, RetryFailed, exit_if_too_many_failed, path_in_run, run_job
from goodform.cli.options import (
    Config,
    ContractFile,
    IdColumn,
    Model,
    SchemaFile,
    TextColumn,
    Verbose,
    read_contract,
)
from goodform.errors import UsageError
from goodform.settings import Method, OcrMode, OnAbsent, Settings, load_settings

if TYPE_CHECKING:
    from goodform.pipelines.jobs.extract_job import ExtractJob
    from goodform.pipelines.report.summary import RunSummary
    from goodform.pipelines.runs.input_scan import DocumentSelection


def extract(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Files, folders or globs, local or s3://."),
    ],
    contract_file: ContractFile = None,
    schema_file: SchemaFile = None,
    output: Annotated[
        str | None, typer.Option(metavar="RUN", help="A new run folder, or one to resume.")
    ] = None,
    model: Model = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Send the documents to this OpenAI-compatible server, whose model --model names.",
        ),
    ] = None,
    escalate: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Have this model read the flagged fields again."),
    ] = None,
    escalate_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="The server that has the --escalate model.")
    ] = None,
    config: Config = None,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The encoding of text files, such as cp1252.",
            show_default="detected",
        ),
    ] = None,
    ocr: Annotated[
        OcrMode | None,
        typer.Option(
            help="Read by OCR what has no usable text layer, every page, or nothing.",
            show_default="auto",
        ),
    ] = None,
    vision: Annotated[
        bool, typer.Option("--vision", help="Show the pages' images to a model that can see.")
    ] = False,
    whole_files: Annotated[
        bool,
        typer.Option("--whole-files", help="Read a spreadsheet, CSV or JSON file as one document."),
    ] = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take only the first N documents.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Take N documents from across all inputs."),
    ] = None,
    on_absent: Annotated[
        OnAbsent | None,
        typer.Option(
            help="Where a document lacks a field: null, a flagged null, or a forced value.",
            show_default="allow",
        ),
    ] = None,
    no_audit: Annotated[bool, typer.Option("--no-audit", help="Skip the audit.")] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Also ask for each field alone, as a check.")
    ] = False,
    method: Annotated[
        Method | None,
        typer.Option(
            help="With the mask, or without it by a prompt or a tool call, to compare them.",
            show_default="constrained",
        ),
    ] = None,
    reuse: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Keep this run's values and decisions for unchanged fields."
        ),
    ] = None,
    speculate: Annotated[
        bool, typer.Option("--speculate", help="Draft tokens, as a job on a CPU does anyway.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the documents as read, and start no model.")
    ] = False,
    retry_failed: RetryFailed = False,
    max_failed: MaxFailed = None,
    verbose: Verbose = False,
) -> None:
    """Extract one valid, audited record from each document."""
    from goodform.pipelines.runs.input_scan import DocumentSelection

    contract = read_contract(contract_file, schema_file)
    flags = {
        "model": model,
        "endpoint": endpoint,
        "escalate": escalate,
        "escalate_endpoint": escalate_endpoint,
        "text_column": text_column,
        "id_column": id_column,
        "encoding": encoding,
        "ocr": ocr,
        "vision": vision or None,
        "whole_files": whole_files or None,
        "on_absent": on_absent,
        "audit": False if no_audit else None,
        "thorough": thorough or None,
        "method": method,
        "reuse": reuse,
        "engine": {"speculate": True} if speculate else None,
        "max_failed": max_failed,
        "verbose": verbose or None,
    }
    from_contract = contract.model_dump(include={"model", "on_absent"}) if contract else None
    settings = load_settings(config, flags, from_contract)
    if thorough and not settings.audit:
        raise UsageError("--thorough is a kind of audit, so it can't go with --no-audit")
    if limit and sample:
        raise UsageError("give --limit or --sample, not both")
    selection = DocumentSelection(limit, sample, settings.sample_seed if sample else 0)
    if dry_run:
        return _print_documents(inputs, settings, selection)
    if contract is None:
        raise UsageError("give --contract or --schema, to say what to extract")
    if not output:
        raise UsageError("give --output, the folder for the records")

    from goodform.pipelines.jobs.extract_job import ExtractJob
    from goodform.pipelines.jobs.job import JobOptions

    return _run(ExtractJob(JobOptions(inputs, output, settings, selection, retry_failed), contract))


def _print_documents(inputs: list[str], settings: Settings, selection: "DocumentSelection") -> None:
    from goodform.documents.readers import ReadOptions
    from goodform.pipelines.runs.input_scan import scan_inputs, without_repeats
    from goodform.pipelines.runs.inputs import find_inputs
    from goodform.pipelines.runs.planned_file import documents_in
    from goodform.records import record_json

    read_options = ReadOptions.of(settings)
    files = scan_inputs(without_repeats(find_inputs(inputs)), read_options, selection)
    # A buffer of our own, or on a full disk Python would try the write again as it exits.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        for document in documents_in(files, read_options):
            row = {name: getattr(document, name) for name in ("id", "source", "text", "metadata")}
            row |= {
                "error": document.failure and asdict(document.failure),
                **record_json.pages_to_json(document),
            }
            output.write(jsontext.dumps_line(row).encode() + b"\n")


def _run(job: "ExtractJob") -> None:
    from goodform.cli.table import print_records

    output = job.options.output
    settings = job.options.settings
    notes = []
    if job.schema != job.contract.json_schema:
        notes.append(
            "Widened the schema: any field may be null. --on-absent force keeps it as written."
        )
    if job.deferred:
        deferred = ", ".join(job.deferred)
        notes.append(f"Enforced by validation and retries, not by the mask: {deferred}.")
    if job.earlier:
        kept = ", ".join(pointer or "every field" for pointer in job.earlier.unchanged)
        notes.append(f"From {job.earlier.folder}, for documents that it has too: {kept}.")
    summary, counts = run_job(job, *notes)
    print_records(summary)
    print(counts)
    if job.second_model:
        _print_escalation(job.second_model.spec.name, summary)
    if summary.tokens:
        print(f"Endpoint tokens: {summary.tokens.input} in, {summary.tokens.output} out.")
    if job.decisions.total():
        carried, left = job.decisions["carried"], job.decisions["left"]
        print(f"Review decisions carried over: {carried}. Left behind: {left}.")
    if job.reviewed.decided.total():
        print(f"After the review so far, {job.reviewed.statuses['review']} are still to review.")
    if settings.on_absent != "force":
        print(f"Nulls in required fields: {summary.required_nulls}.")
    print(f"Records: {path_in_run(output, 'records')}")
    print(f"Report: {path_in_run(output, 'report.html')}")
    exit_if_too_many_failed(summary, settings.max_failed)


def _print_escalation(model: str, summary: "RunSummary") -> None:
    fields = summary.escalated_fields
    print(
        f"Flagged fields that {model} read again: {fields['read']}. "
        f"It agreed on {fields['agreed']}, and changed {fields['changed']}."
    )
    if failed := summary.escalations["failed"]:
        print(f"Records that it could not read, and which keep their flags: {failed}.")
