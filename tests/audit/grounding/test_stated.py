import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goodform.audit.grounding.dates import order_described, read_date
from goodform.audit.grounding.numerals import read_number
from goodform.audit.grounding.search import find, find_all
from goodform.audit.grounding.spelt_number import spelt_number
from goodform.audit.grounding.stated import column_header, stated_dates, stated_numbers
from goodform.contracts.locales import Conventions, of_locale

NO_LOCALE = Conventions()


def listed(list_stated, text, locale=None):
    stated = list_stated(text, of_locale(locale) if locale else NO_LOCALE)
    return [(text[slice(*each.span)], *each.values) for each in stated]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Balance -£310.20", [("-£310.20", -310.2)]),
        ("Balance £-310.20", [("-310.20", -310.2)]),
        ("Round RM-0.02", [("-0.02", -0.02)]),
        ("Low of \u22127", [("\u22127", -7)]),
        ("Gutschrift 12,90-", [("12,90-", -12.9)]),
        ("Loss (4,100.50)", [("(4,100.50)", -4100.5)]),
        ("Loss | (41) | 7", [("(41)", -41, 41), ("7", 7)]),
        ("Soup - 4.50", [("- 4.50", 4.5, -4.5)]),
        ("three (3) days", [("three", 3), ("3", 3)]),
        ("a fee ($75) is due", [("($75)", 75, -75)]),
        ("ages 10-20 or 30 - 40", [("10", 10), ("20", 20), ("30", 30), ("40", 40)]),
        ("from $10 -$20", [("10", 10), ("20", 20)]),
        ("Total ----- 8.00\nFr. 90.-", [("8.00", 8), ("90", 90)]),
        ("$8.2 billion", [("8.2 billion", 8_200_000_000)]),
        ("-2,5 Mio. €", [("-2,5 Mio", -2_500_000)]),
        ("€40k for 3 m", [("40k", 40_000), ("3", 3)]),
        ("a 4K screen", [("4K", 4, 4000)]),
        ("350万円", [("350万", 3_500_000)]),
        ("CHF 12'480.05", [("12'480.05", 12480.05)]),
        ("5 000", [("5 000", 5000)]),
        ("2 150,50", [("2 150,50", 2150.5), ("2", 2), ("150,50", 150.5)]),
        ("2 150'000", [("2 150'000", 2_150_000), ("2", 2), ("150'000", 150_000)]),
        ("1.500", [("1.500", 1500, 1.5)]),
        ("1.500 and 0.25", [("1.500", 1.5, 1500), ("0.25", 0.25)]),
        ("two hundred and forty-one", [("two hundred and forty-one", 241)]),
        ("Page 2 of 3, PO-77/4, 4 May 2021, 10:45, 555-201-9988, clause 4.1.2", []),
    ],
)
def test_the_numbers_that_a_text_states(text, numbers):
    assert listed(stated_numbers, text) == numbers


def test_a_locale_outranks_the_documents_conventions():
    assert listed(stated_numbers, "1.500 and 0.25", "de-DE")[0] == ("1.500", 1500, 1.5)
    assert listed(stated_dates, "3/4/99 4/28/99", "en-GB")[0][1] == "1999-04-03"


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("this 23rd day of October, 2011", None, "2011-10-23"),
        ("the twenty-second day of May 1998", None, "1998-05-22"),
        ("this __4th__ day of __July__, 2009", None, "2009-07-04"),
        ("Room 12 June 9, 2016", None, "2016-06-09"),
        ("平成元年2月3日", "ja-JP", "1989-02-03"),
        ("R6.4.1", None, "2024-04-01"),
        ("民國112年5月1日", None, "2023-05-01"),
        ("14 มีนาคม 2567", "th-TH", "2024-03-14"),
        ("7. März 2022", "de-DE", "2022-03-07"),
    ],
)
def test_a_date_is_listed_found_and_read(text, locale, value):
    conventions = of_locale(locale) if locale else NO_LOCALE
    assert [date.values for date in stated_dates(text, conventions)] == [(value,)]
    assert any(find_all(value, text, conventions.months))
    assert read_date(text, conventions) == value


def test_the_end_of_a_range_is_a_date_and_shows_the_order():
    assert listed(stated_dates, "02/09/99-02/21/99") == [
        ("02/09/99", "1999-02-09", "1999-09-02"),
        ("02/21/99", "1999-02-21"),
    ]


@pytest.mark.parametrize(
    ("description", "order"),
    [
        ("These forms print the month first.", "mdy"),
        ("The day comes before the month. Give it as YYYY-MM-DD.", "dmy"),
        ("Printed as DD/MM/YYYY, not MM/DD/YYYY", "dmy"),
        ("As YYYY-MM-DD", None),
        ("The first day of the month", None),
        ("Either day first or month first", None),
    ],
)
def test_a_description_may_give_the_order_of_dates(description, order):
    assert order_described(description) == order


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1, "Page 1 / 1"),
        ("2", "Seite 1 von 2"),
        (7, "7'300.00"),
        (300, "7'300.00"),
        (4, "4 000"),
        (9, "9 June 2016"),
        (2, "clause 4.2.1"),
        (9988, "call 555-201-9988"),
        (2, "two-thirds"),
    ],
)
def test_digits_that_are_part_of_something_else_are_no_evidence(value, text):
    assert find(value, text) is None


@pytest.mark.parametrize(("text", "value"), [("12,90-", -12.9), ("-$1.5 million", -1_500_000)])
def test_a_selected_number_keeps_its_sign_and_scale(text, value):
    assert read_number(text, NO_LOCALE) == value


TABLES = """Order no | Placed | Buyer
A-17 |  | Elm Ltd
Carrier | Weight | Due
Swift | 12 kg | 4 May 2021

Item | Qty | VAT 20%
Tea | 2 | 0.90
Cake |  | 1.10
Thanks"""


@pytest.mark.parametrize(
    ("cell", "header"),
    [
        ("Elm Ltd", "Buyer"),
        ("12 kg", "Weight"),
        ("1.10", "VAT 20%"),
        ("Cake", "Item"),
        ("Qty", ""),
        ("Thanks", ""),
    ],
)
def test_the_header_above_a_cell(cell, header):
    assert column_header(TABLES, find(cell, TABLES)) == header


PARTS = ["1", "20", "000", ".", ",", " ", "-", "(", ")", "$", "k", " million", "\n", " | ", "two"]


@given(st.lists(st.sampled_from(PARTS), max_size=10).map("".join))
def test_the_audit_accepts_every_value_that_is_stated(text):
    for stated in stated_numbers(text, NO_LOCALE):
        number = spelt_number(text, stated.span)
        for value in stated.values:
            assert number.has_sign_of(value)
            assert number.has_scale_of(value)


@pytest.mark.parametrize("unit", ["Tea | 2 | -4.50 | 3 May 2020\n", "1 ", "(1", "a", "9", "111 "])
def test_a_long_text_takes_little_time(unit):
    text = unit * (50_000 // len(unit))
    start = time.process_time()
    for stated in stated_numbers(text, NO_LOCALE) + stated_dates(text, NO_LOCALE):
        column_header(text, stated.span)
    assert time.process_time() - start < 5
