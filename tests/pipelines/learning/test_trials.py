"""The risk that is fitted to the kept-back documents."""

from dataclasses import replace

import pytest

from goodform.audit.auditor import Auditor
from goodform.pipelines.learning.trials import Trial, refitted
from goodform.records.record import ContractId, FieldAudit, Reading, Record
from goodform.settings import Settings
from tests.support import notes


def sure_record(labelled, calibration, wanted):
    """Its total was chosen in stages, while the model without the mask wrote `wanted`."""
    text = labelled.document.text
    total = labelled.data["total"]
    start = text.index(f"{total:.2f}")
    span = start, start + len(f"{total:.2f}")
    observed = {"/total": FieldAudit(span=span, share=0.999, unconstrained=Reading(wanted))}
    data = dict(labelled.data)
    auditor = Auditor(notes.contract(), "allow", calibration, ())
    fields = auditor.judge(labelled.document, data, observed, audited=True).fields
    return Record(labelled.document, ContractId("note", 1), True, data, fields)


@pytest.mark.parametrize(
    ("count", "wrong", "is_trusted"), [(40, 0, True), (10, 0, False), (40, 4, False)]
)
def test_only_enough_labels_stop_a_disagreement_from_flagging(count, wrong, is_trusted):
    contract, documents = notes.contract(), notes.labelled(range(count))
    records = [sure_record(each, contract.calibration, "15000") for each in documents]
    # No signal tells these apart from the right ones.
    for each in documents[:wrong]:
        each.data["total"] += 1
    assert all(record.fields["/total"].flagged for record in records)
    calibration, after = refitted(Trial(contract, documents, records), Settings())
    assert calibration.trusts_ranking == is_trusted
    total = sure_record(documents[-1], calibration, "15000").fields["/total"]
    assert (total.flagged, "disagrees" in total.reasons) == (not is_trusted, True)
    assert sure_record(documents[-1], calibration, None).fields["/total"].flagged
    assert [replace(each, fields={}) for each in after.records] == [
        replace(each, fields={}) for each in records
    ]
