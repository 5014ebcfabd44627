"""Exports a run: checks the options, merges decisions, holds back what isn't ready, and counts."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from goodform import jsontext
from goodform.errors import InputError
from goodform.pipelines.export.column_types import column_type_of
from goodform.pipelines.export.destination import Destination, choose_destination
from goodform.pipelines.export.table import PREFIX, Notes, TableLayout, TableRow, plan_table
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder, caveats
from goodform.review.drafts import count_drafted_records
from goodform.review.results import gold_rows, with_decisions
from goodform.review.store.link import attached
from goodform.storage import storage_path
from goodform.storage.local import LocalPath
from goodform.wording import counted

_PATIENCE_SECONDS = 60
_MISMATCH_WARNINGS = {
    "replaced": "Warning: the run has other data now for {}. The reviewed data was kept.",
    "lost": "Warning: the run no longer has {}. --gold still gives the reviewed data.",
    "drafted": "Warning: there are unsaved drafts on {}. The export does not have them.",
}


@dataclass(frozen=True)
class ExportOptions:
    """What the user asked of `goodform export`."""

    run: str
    output: str
    format: str | None = None
    shard_rows: int | None = None
    explode: str | None = None
    include_unreviewed: bool = False
    include_failed: bool = False
    as_text: Sequence[str] = ()
    database: str | None = None
    include_rules: bool = False


@dataclass
class ExportResult:
    destination: Destination
    files: int = 0
    rows: int = 0
    records: int = 0
    """Those that gave at least one row."""
    without_items: int = 0
    held_back: Counter[str] = field(default_factory=Counter)
    reviewed: Counter[str] = field(default_factory=Counter)
    """Values that people have confirmed or changed, in the records that were not held back."""
    failing_rules: Counter[str] = field(default_factory=Counter)
    """By rule, the records that are ok although it fails."""
    unchecked_rules: Counter[str] = field(default_factory=Counter)
    """By rule, the records that are ok although review has left it without a value to check."""

    def describe(self) -> str:
        target = str(self.destination.path)
        if self.destination.shard_rows:
            target = f"{counted(self.files, f'{self.destination.format} file')} in {target}"
        written = f"{counted(self.rows, 'row')} from {counted(self.records, 'record')}"
        confirmed, changed = self.reviewed["confirmed"], self.reviewed["changed"]
        by_people = ""
        if confirmed or changed:
            by_people = f"People confirmed {counted(confirmed, 'value')} and changed {changed:,}. "
        if in_bulk := self.reviewed["in_bulk"]:
            by_people += f"Of those, {in_bulk:,} were decided in bulk, unseen. "
        forgotten = f" Forgotten: {count:,}." if (count := self.held_back["forgotten"]) else ""
        return (
            f"Wrote {written} to {target}. {by_people}"
            f"Held back: {self.held_back['review']:,} awaiting review, "
            f"{self.held_back['failed']:,} failed.{forgotten}"
        )


def export_run(options: ExportOptions, say: Callable[[str], None]) -> ExportResult:
    destination = choose_destination(
        options.output, options.format, options.shard_rows, _PATIENCE_SECONDS
    )
    run = RunFolder(storage_path(options.run, _PATIENCE_SECONDS))
    manifest, schema = _open(run)
    _refuse_among_records(run, destination)
    root = column_type_of(schema, options.as_text)
    table = plan_table(root, options.explode, with_rules=options.include_rules)
    for caveat in caveats(manifest):
        say(f"Warning: the run's {caveat}.")
    if table.prefix != PREFIX:
        say(f"A field has the name of one of goodform's columns, which now begin {table.prefix}")

    result = ExportResult(destination)
    notes = Notes()
    mismatches = Counter[str]()
    records = run.records()
    with contextlib.ExitStack() as stack:
        if repository := attached(run, options.database):
            stack.callback(repository.database.close)
            records = with_decisions(repository, run, records, mismatches)
            mismatches["drafted"] = count_drafted_records(repository)
        rows = _rows(records, table, options, result)
        result.files = destination.write(table.columns, rows, notes)
    for mismatch, count in mismatches.items():
        if count:
            say(_MISMATCH_WARNINGS[mismatch].format(counted(count, "reviewed record")))
    for note, count in notes.items():
        say(f"Note: {note} ({counted(count, 'time')}).")
    for rule, count in result.failing_rules.items():
        say(
            f"Note: the rule '{rule}' fails in {counted(count, 'record')} that a reviewer accepted "
            "or the contract exempts. --include-rules shows which."
        )
    for rule, count in result.unchecked_rules.items():
        say(
            f"Note: the rule '{rule}' can't be checked in {counted(count, 'record')} where a "
            "reviewer left a value absent. --include-rules shows which."
        )
    if result.without_items:
        say(f"{counted(result.without_items, 'record')} had no items, and so gave no row.")
    for status, flag in (("review", "--include-unreviewed"), ("failed", "--include-failed")):
        if count := result.held_back[status]:
            say(f"Add {flag} for the {counted(count, 'record')} with the status '{status}'.")
    return result


def export_gold(options: ExportOptions) -> str:
    """Writes the settled fields as gold rows, and says how many."""
    if options != ExportOptions(options.run, options.output, database=options.database):
        raise InputError("--gold takes no options but --output and --database")
    if not options.output.lower().endswith(".jsonl"):
        raise InputError("gold rows are JSON Lines, so --output must end in .jsonl")
    destination = choose_destination(options.output, None, None, _PATIENCE_SECONDS)
    run = RunFolder(storage_path(options.run, _PATIENCE_SECONDS))
    _open(run)
    _refuse_among_records(run, destination)
    rows = labelled = 0
    with destination.path.writing() as file:
        for row in gold_rows(options.run, options.database):
            file.write(f"{jsontext.dumps_line(row)}\n".encode())
            rows += 1
            labelled += len(row["labelled"])
    counts = f"{counted(rows, 'gold row')} with {counted(labelled, 'labelled value')}"
    return f"Wrote {counts} to {destination.path}."


def _open(run: RunFolder) -> tuple[Json, Any]:
    manifest = run.required_manifest()
    if manifest.get("kind") == "openai-batch":
        results = run.path / "output.jsonl"
        raise InputError(f"{run} is an openai-batch run, whose results are already in {results}")
    return manifest, run.schema()


def _refuse_among_records(run: RunFolder, destination: Destination) -> None:
    records = run.path / "records"
    real = records.on_disk.resolve() if isinstance(records, LocalPath) else records
    if f"{destination.path}/".startswith(f"{real}/"):
        raise InputError(f"--output can't be inside {records}, which holds the run's own records")


def _rows(
    records: Iterator[Record], table: TableLayout, options: ExportOptions, result: ExportResult
) -> Iterator[TableRow]:
    wanted = {"ok": True, "review": options.include_unreviewed, "failed": options.include_failed}
    for record in records:
        status = record.status
        if status == "forgotten" or not wanted[status]:
            result.held_back[status] += 1
            continue
        if record.review:
            result.reviewed["confirmed"] += len(record.review.confirmed)
            result.reviewed["changed"] += len(record.review.changed)
            result.reviewed["in_bulk"] += len(record.review.in_bulk)
        if status == "ok":
            failing = (name for name, state in record.rules.items() if state == "failed")
            result.failing_rules.update(failing)
            result.unchecked_rules.update(record.review.unchecked_rules if record.review else ())
        before = result.rows
        for row in table.rows(record):
            result.rows += 1
            yield row
        if result.rows > before:
            result.records += 1
        else:
            result.without_items += 1
