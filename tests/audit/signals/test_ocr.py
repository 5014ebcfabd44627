from goodform.audit.auditor import Auditor
from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document, UncertainWord
from tests.support.schemas import record

SCHEMA = record(shop={"type": "string"}, total={"type": "number"})
TEXT = "Oak Stores\nTotal 9.90"


def audits(*, audited=True, **document):
    contract = validated_contract({"name": "c", "schema": SCHEMA}, "the test")
    auditor = Auditor(contract, "allow", contract.calibration, [])
    data = {"shop": "Oak Stores", "total": 9.9}
    return auditor.judge(Document("1", "1", TEXT, **document), data, {}, audited=audited).fields


def test_the_less_sure_ocr_was_of_a_value_the_higher_its_risk():
    sure = audits()
    totals = [
        audits(uncertain_words=(UncertainWord(17, 21, confidence),))["/total"]
        for confidence in (0.97, 0.8, 0.5)
    ]
    assert sure["/total"].risk < totals[0].risk < totals[1].risk < totals[2].risk
    assert (totals[0].flagged, totals[0].reasons) == (False, ())
    assert totals[1].reasons == ("low_ocr_confidence",)
    assert totals[2].flagged


def test_only_the_words_of_a_value_count():
    assert audits(uncertain_words=(UncertainWord(11, 16, 0.2),)) == audits()
    doubted = audits(uncertain_words=(UncertainWord(0, 3, 0.97), UncertainWord(4, 10, 0.4)))
    assert [pointer for pointer, audit in doubted.items() if audit.flagged] == ["/shop"]


def test_an_unread_picture_flags_every_field_even_without_the_audit():
    for audit in audits(unread_pictures=1, audited=False).values():
        assert (audit.flagged, audit.reasons) == (True, ("unread_pictures",))
