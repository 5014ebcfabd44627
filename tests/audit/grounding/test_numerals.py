import pytest
from hypothesis import given
from hypothesis import strategies as st

from goodform.audit.grounding.numerals import read_number
from goodform.audit.grounding.search import find
from goodform.contracts.locales import Conventions, of_locale


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("Total $1,250.50", None, 1250.5),
        ("1 234,50 €", None, 1234.5),
        ("Fr.1'234.50", None, 1234.5),
        ("₹1,20,000", None, 120000),
        ("Rp 15.000", None, 15000),
        ("1.234", "en-US", 1.234),
        ("1.234", "de-DE", 1234),
        ("1,234", "de-DE", 1.234),
        ("1.234.567", "en-US", 1234567),
        ("0.125", "de-DE", 0.125),
        (".5", None, 0.5),
        ("€,50", None, 0.5),
        ("12.00", None, 12),
        ("15%", None, 15),
        ("-$4.50", None, -4.5),
        ("\u22123", None, -3),
        ("(12.00)", None, -12),
        ("(12 boxes, sealed", None, 12),
        ("\u0661\u066b\u0662\u0663\u0664", "de-DE", 1.234),
        (str(10**30 + 1), None, 10**30 + 1),
    ],
)
def test_a_number_is_read(text, locale, value):
    number = read_number(text, of_locale(locale) if locale else Conventions())
    assert (number, type(number)) == (value, type(value))


@pytest.mark.parametrize("text", ["", "none", "3 of 4", "1,2,3", "3.4.2025", "1 234 5", "9" * 5000])
def test_a_text_without_exactly_one_number_has_no_reading(text):
    assert read_number(text, Conventions()) is None


@given(st.text("0123456789.,' -$", max_size=12), st.sampled_from([None, ".", ","]))
def test_a_number_that_is_read_is_also_found(text, decimal_mark):
    number = read_number(text, Conventions(decimal_mark))
    assert number is None or find(number, " ".join(text.split()))
