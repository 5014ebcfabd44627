import pytest

from goodform.contracts.locales import for_reading
from goodform.review.refusal import RefusalError
from goodform.review.selection import read_selection
from tests.support.review.runs import flag, invoice


@pytest.mark.parametrize(
    ("kind", "text", "locale", "value"),
    [
        ("text", " Millbrook\n Bakery ", None, "Millbrook Bakery"),
        ("number", "Total $1,250.50", None, 1250.5),
        ("number", "1 234,50 €", None, 1234.5),
        ("number", "Rp 15.000", None, 15000),
        ("number", "1.234", "en-US", 1.234),
        ("number", "1.234", "de-DE", 1234),
        ("number", "1.2340", "de-DE", 1.234),
        ("number", "1.234.567", "en-US", 1234567),
        ("number", ",5", None, 0.5),
        ("number", "minus 5", None, -5),
        ("number", "5kg", None, 5),
        ("number", "0.125", None, 0.125),
        ("number", "1e-07", None, 1e-7),
        ("number", "(12.00)", None, -12),
        ("number", "( EUR 12 )", None, -12),
        ("number", "\u201345,00", None, -45),
        ("number", "\u2013 45", None, -45),
        ("number", "\u201445,00", None, -45),
        ("number", "12,50-", None, -12.5),
        ("number", "12-", None, -12),
        ("number", "12,50 - €", None, -12.5),
        ("number", "-$ 3.00", None, -3),
        ("number", "$ -3.00", None, -3),
        ("number", "- EUR 3", None, -3),
        ("number", "Discount -3", None, -3),
        ("number", "45,-", "de-DE", 45),
        ("number", "CHF 45.\u2013", None, 45),
        ("number", "Rolls - 45.00", None, 45),
        ("number", "B-52", None, 52),
        ("number_or_text", "RM12.50", None, 12.5),
        ("number_or_text", "1 000,05", None, 1000.05),
        ("number_or_text", "A-12", None, "A-12"),
        ("number_or_text", "007", None, "007"),
        ("date", "17 June 2025", None, "2025-06-17"),
        ("date", "Sep 3rd, 2025", None, "2025-09-03"),
        ("date", "3. März 2025", "de-DE", "2025-03-03"),
        ("date", "7738 vom 4. März 2026", "de-DE", "2026-03-04"),
        ("date", "7738 vom 4. März 2026", None, "2026-03-04"),
        ("date", "Invoice 12 of 4 March 2026", None, "2026-03-04"),
        ("date", "03/04/25", "en-US", "2025-03-04"),
        ("date", "03/04/25", None, "2025-04-03"),
        ("date", "2026-1-12", "en-US", "2026-01-12"),
        ("date", "12 1 2026", None, "2026-01-12"),
        ("date", "12/31/2025", None, "2025-12-31"),
        ("date", "Order 18, 21/03/2018 19:53", None, "2018-03-21"),
        ("enum", "paid by CARD.", None, "card"),
        ("boolean", "No", None, False),
    ],
)
def test_a_selection_is_read_by_type(kind, text, locale, value):
    editor = {"type": kind, "choices_json": ['"cash"', '"card"']}
    assert read_selection(text, editor, for_reading(locale)) == value


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("number", "3 of 4"),
        ("number", "21,00042,000"),
        ("number", "l2.50"),
        ("number", "1.5k"),
        ("enum", "cash or card"),
        ("enum", "not cash"),
        ("date", "31/31/2025"),
        ("date", "09:20:00"),
        ("date", "7738 vom 4. März"),
        ("date", "Order 12 with 3 items for 2026"),
        ("date", "01/06/2020 - 01/12/2020"),
    ],
)
def test_a_selection_that_is_no_value(kind, text):
    with pytest.raises(RefusalError, match="can't be read as"):
        read_selection(
            text, {"type": kind, "choices_json": ['"cash"', '"card"']}, for_reading(None)
        )


@pytest.mark.parametrize(
    ("document", "pointer", "text", "value"),
    [
        ("Total 84.50", "/tax", "1.234", "1.234"),
        ("Summe 84,50", "/tax", "1.234", "1234"),
        ("Due 12/31/2025", "/date", "03/04/25", '"2025-03-04"'),
        ("Due 31/12/2025", "/date", "03/04/25", '"2025-04-03"'),
        ("06/07/25", "/date", "03/04/25", '"2025-03-04"'),
    ],
)
def test_without_a_locale_the_document_settles_a_spelling(queue_of, document, pointer, text, value):
    record = invoice("a", {"/date": flag(span=[0, 8])}, document, date="2025-06-07")
    ada = queue_of([record]).reviewer()
    assert ada.post("records/1/selection", pointer=pointer, text=text)["value_json"] == value
    changes = [{"action": "edit", "pointer": pointer, "text": text}]
    saved = ada.post("records/1/decisions", version=0, changes=changes)["record"]
    assert [each["value_json"] for each in saved["fields"] if each["changed"]] == [value]
