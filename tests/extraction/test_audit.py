import pytest

from goodform.extraction.audit import audit_field
from goodform.extraction.fields import Field
from goodform.extraction.records import Reading

TEXT = "Oak Stores, 15.000, paid in cash"


def audit(value, reading, probability, choices=(), threshold=0.5):
    return audit_field(Field("/a", value, choices, True), TEXT, reading, probability, threshold)


def test_a_supported_value_is_quiet():
    assert audit(15000, Reading(15000), 0.98).to_json() == {
        "risk": 0.02,
        "flagged": False,
        "reasons": (),
        "span": (12, 18),
        "probability": 0.98,
        "unconstrained": 15000,
    }


@pytest.mark.parametrize(
    ("result", "reasons"),
    [
        (audit(15000, Reading(None), 1), ("disagrees",)),
        (audit("Elm Stores", Reading("Elm Stores"), 1), ("not_in_text",)),
        (audit(True, None, 0.3), ("low_probability",)),
        (audit(None, Reading(15000), 0.9), ("disagrees",)),
        (audit(None, None, 1, choices=("card", "cash")), ("maybe_missed",)),
        (audit(True, None, 0.8, threshold=0.1), ("low_probability",)),
    ],
)
def test_each_signal_alone_flags_and_is_named(result, reasons):
    assert (result.flagged, result.reasons) == (True, reasons)


def test_a_choice_that_the_text_does_not_name_is_flagged_but_less_so():
    choice = audit("shop", None, 1, choices=("shop", "pub"))
    assert choice.flagged
    assert choice.risk < audit("shop", None, 1).risk


def test_an_unusable_reading_is_left_out_and_a_null_one_is_kept():
    assert "unconstrained" not in audit(1, None, 1).to_json()
    assert audit(1, Reading(None), 1).to_json()["unconstrained"] is None
