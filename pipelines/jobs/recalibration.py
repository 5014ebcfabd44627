"""Fits the risk's weights to a run's labels."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from goodform.audit.auditor import Auditor, AuditResult
from goodform.audit.calibration import Signals, fit
from goodform.contracts.calibration import Calibration, document_key
from goodform.errors import InputError
from goodform.pipelines.evaluation import Gold, judge
from goodform.records.record import Record
from goodform.records.run_folder import RunFolder
from goodform.review import gold_rows

_MOST_CASES = 500_000


class LabelledField(NamedTuple):
    document: str
    """Its `document_key`."""
    signals: Signals
    is_wrong: bool


class RunLabels:
    """Says which fields of a run are right, by a gold file and by the reviewers' decisions."""

    def __init__(self, folder: RunFolder, run: str, gold: str | None, database: str | None) -> None:
        self.gold = Gold.read(gold) if gold else None
        if self.gold:
            self.gold.refuse_stray_text(folder.schema())
            self.gold.pin(folder.records())
            if not any(map(self.by_gold, answered(folder))):
                raise InputError("no line of the gold file labels a field of a record in the run")
        self.decisions = {row["source"]: row for row in gold_rows(run, database)}

    def by_gold(self, record: Record) -> dict[str, bool]:
        """By pointer, whether each labelled field is right."""
        row = self.gold.row_for(record) if self.gold else None
        return judge(record, row) if row else {}

    def by_gold_and_review(self, record: Record) -> dict[str, bool]:
        """Where both label a field, the review counts."""
        labels = self.by_gold(record)
        if decided := self.decisions.get(record.source):
            labels |= judge(record, decided)
        return labels


def audit_again(auditor: Auditor, record: Record) -> AuditResult:
    return auditor.judge(
        record.document,
        record.data,
        record.fields,
        audited=record.audited,
        spans_are_known=bool(record.chunks),
    )


def refitted(
    labels: RunLabels, folder: RunFolder, auditor: Auditor, say: Callable[[str], None]
) -> tuple[Calibration, list[LabelledField]]:
    """The auditor's calibration with new weights, if the labels are enough, and those labels."""
    earlier = auditor.calibration
    fields = _labelled_fields(labels, folder, auditor) if labels.gold or labels.decisions else []
    if not fields:
        return earlier, []
    if not labels.gold and len(fields) < earlier.labels:
        say(
            f"Kept the earlier fit, which has more labels ({earlier.labels}). "
            "Add --gold to use both."
        )
        return earlier, []
    wrong = sum(1 for field in fields if field.is_wrong)
    say(f"Refitted the risk. Labelled fields: {len(fields)}, wrong: {wrong}.")
    # The earlier fit's documents may have settled the threshold, which is kept.
    documents = {*earlier.fitted_on, *(field.document for field in fields)}
    new = {
        "weights": fit([(field.signals, field.is_wrong) for field in fields]),
        "labels": len(fields),
        "fitted_on": tuple(sorted(documents)),
    }
    return earlier.model_copy(update=new), fields


def answered(folder: RunFolder) -> Iterator[Record]:
    return (record for record in folder.records() if not record.error)


def _labelled_fields(labels: RunLabels, folder: RunFolder, auditor: Auditor) -> list[LabelledField]:
    fields: list[LabelledField] = []
    for record in answered(folder):
        if len(fields) < _MOST_CASES and (labelled := labels.by_gold_and_review(record)):
            signals = audit_again(auditor, record).signals
            document = document_key(record.document.text)
            for pointer, is_right in labelled.items():
                if pointer in signals:
                    fields.append(LabelledField(document, signals[pointer], not is_right))
    return fields
