"""A gold file as the sample. Its owner vouches that its rows were drawn at random."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from goodform.audit.intervals import wilson
from goodform.contracts.calibration import Calibration, document_key
from goodform.errors import InputError
from goodform.pipelines.certification.evidence import Evidence, Population, rank_of
from goodform.pipelines.evaluation import Gold, judge
from goodform.records.record import FieldAudit, Record, ReviewResult
from goodform.records.run_folder import Json
from goodform.review.keys import key_of
from goodform.schema import json_pointer
from goodform.wording import counted


class _Labelled(NamedTuple):
    """A document of the sample, with the audits of some of its fields."""

    rank: float
    wrong: list[FieldAudit]
    unlabelled: list[FieldAudit]
    corrected: list[FieldAudit]
    is_unasked: bool
    """Whether one of those was not flagged."""


def judge_by_gold(records: Iterable[Record], gold: Gold, calibration: Calibration) -> Evidence:
    if calibration.labels and not calibration.fitted_on:
        raise InputError(
            "the risk was fitted by a release that did not note on which documents; run "
            "`goodform rescore` with those labels again, or certify without --gold"
        )
    fitted_on = set(calibration.fitted_on)
    population = Population()
    sample: list[_Labelled] = []
    counts = Counter[str]()
    forgotten: list[float] = []
    for record in records:
        row = gold.row_for(record)
        if row:
            counts["matched"] += 1
        if row and record.status == "forgotten":
            forgotten.append(rank_of(key_of(record.source)))
        if record.status != "ok":
            continue
        if document_key(record.document.text) in fitted_on:
            counts["fitted on"] += 1
            continue
        population.add(record)
        review = record.review or ReviewResult()
        if row:
            corrected = [record.fields[pointer] for pointer in review.changed]
            rank = rank_of(key_of(record.source))
            wrong, unlabelled = _wrong_and_unlabelled(record, row)
            sample.append(_Labelled(rank, wrong, unlabelled, corrected, bool(review.unasked)))
        else:
            counts.update(others=1, corrected=bool(review.changed), unasked=bool(review.unasked))
    if not counts["matched"]:
        raise InputError("no line of the gold file is for a record of the run")
    is_favoured = _is_favoured(sample, counts["others"], counts["corrected"], counts["unasked"])
    # Otherwise forgetting the errors that the sample found would make it look clean.
    all_wrong = [FieldAudit()] * population.most_fields
    sample += [_Labelled(rank, all_wrong, [], [], is_unasked=False) for rank in forgotten]
    sample.sort(key=lambda labelled: labelled.rank)
    findings = [
        [*each.wrong, *each.unlabelled, *(each.corrected if is_favoured else ())][
            : population.most_fields
        ]
        for each in sample
    ]
    notes = list(_notes(sample, counts["fitted on"], is_favoured=is_favoured))
    if forgotten:
        notes.append(f"It takes as wrong {counted(len(forgotten), 'forgotten document')} in gold.")
    units = population.documents + len(forgotten)
    return Evidence(population, units, findings, fitted_on=counts["fitted on"], notes=notes)


def _is_favoured(sample: list[_Labelled], others: int, corrected: int, unasked: int) -> bool:
    """Whether it got more corrections than the `others`, as if made with its labels in hand."""
    if not sample or not others:
        return False

    def least_share(count: int) -> float:
        return wilson(count / len(sample), len(sample))[0]

    _, most_corrected = wilson(corrected / others, others)
    if least_share(sum(1 for each in sample if each.corrected)) > most_corrected:
        return True
    # It takes less to doubt corrections that no flag asked for.
    return least_share(sum(1 for each in sample if each.is_unasked)) > unasked / others


def _notes(sample: list[_Labelled], fitted_on: int, *, is_favoured: bool) -> Iterator[str]:
    if fitted_on:
        documents = counted(fitted_on, "document")
        yield f"It does not cover {documents} that the risk was fitted on."
    if partly_labelled := sum(1 for labelled in sample if labelled.unlabelled):
        rows = counted(partly_labelled, "gold row")
        yield f"A field without a label counts as wrong, as in {rows}."
    if is_favoured:
        yield (
            "Values were corrected more often in the labelled documents than in the "
            "rest, so those corrections count as errors."
        )


def _wrong_and_unlabelled(record: Record, row: Json) -> tuple[list[FieldAudit], list[FieldAudit]]:
    is_right = judge(record, row)
    wrong, unlabelled = [], []
    for pointer, value, audit in record.field_rows():
        # An object that a reviewer filled in is judged by its members.
        is_judged_inside = isinstance(value, dict) and any(
            json_pointer.is_under(inner, pointer) for inner in is_right
        )
        if is_right.get(pointer) is False:
            wrong.append(audit)
        elif pointer not in is_right and not is_judged_inside:
            unlabelled.append(FieldAudit())
    return wrong, unlabelled
