"""Shows a run's first records, with flagged fields marked and explained."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from goodform.audit.reasons import REASONS
from goodform.cli.console import printable
from goodform.pipelines.report.summary import RunSummary
from goodform.records.record import FieldAudit, Record
from goodform.wording import short_json

_RECORDS = 10
_FIELDS = 20
_VALUE_LENGTH = 60
_STYLES = {"ok": "green", "review": "yellow", "failed": "red"}


def print_records(summary: RunSummary) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("record", "", "field", "value", "flagged because"):
        table.add_column(heading, overflow="fold")
    for record in summary.first[:_RECORDS]:
        status = record.status
        label = Text.assemble(printable(record.id[:40]), " ", (status, _STYLES[status]))
        for row in _rows(record):
            table.add_row(label, *row)
            label = Text()
        table.add_row()
    console = Console()
    if not console.is_terminal:
        console.width = 140
    console.print(table)
    if summary.total > _RECORDS:
        console.print(f"The first {_RECORDS} of {summary.total} records are shown.")


def _rows(record: Record) -> list[list[Text]]:
    if record.error:
        return [[Text("!", "red"), Text(), Text(), Text(printable(record.error.message))]]
    rows = []
    fields = record.field_rows()
    for number, (pointer, value, audit) in enumerate(fields):
        if number < _FIELDS or audit.flagged:
            rows.append(_field_row(pointer, value, audit))
    if hidden := len(fields) - len(rows):
        rows.append([Text(), Text(f"and {hidden} more", "dim")])
    return rows


def _field_row(pointer: str, value: object, audit: FieldAudit) -> list[Text]:
    name = pointer.removeprefix("/")
    shown = short_json(value, _VALUE_LENGTH)
    if not audit.flagged:
        return [Text(printable(cell)) for cell in ("", name, shown, "")]
    why = "; ".join(_explain(reason, audit) for reason in audit.reasons)
    return [Text(printable(cell), "yellow") for cell in ("!", name, shown, why)]


def _explain(reason: str, audit: FieldAudit) -> str:
    if reason == "disagrees" and audit.unconstrained:
        reading = short_json(audit.unconstrained.value, _VALUE_LENGTH)
        return f"without the schema the model says {reading}"
    return REASONS[reason]
