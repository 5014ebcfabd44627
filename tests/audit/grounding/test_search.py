import pytest
from hypothesis import given
from hypothesis import strategies as st

from goodform.audit.grounding.search import find, find_all
from goodform.audit.grounding.text_index import TextIndex


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("Green Man", "🍺 at the GREEN  MAN.", "GREEN  MAN"),
        ("12 Mill Lane, Leeds", "12 Mill Lane\nLeeds", "12 Mill Lane\nLeeds"),
        ("coffee_shop", "a coffee shop", "coffee shop"),
        ("pub", "a public pub", "pub"),
        ("pub", "a public house", None),
        ("東京", "本社は東京都にある", "東京"),
        ("Köln", "in Ko\u0308ln", "Ko\u0308ln"),
        ("INV-0042", "INV-0043", None),
        ("INV-004", "INV-0042", None),
        ("1.5", "15", None),
        ("a.*", "abc", None),
        ("", "anything", None),
        ("5", "5.99", None),
        ("50", "150.50", None),
        ("A+", "grade A-", None),
        ("$100", "€100", None),
        ("$100", "pay $ 100", "$ 100"),
        (3, "on 03/04/2025", None),
        (2025, "on 03/04/2025", "2025"),
        (0, "at 10:00", None),
        (2, "INV-A2B, two hundred", None),
        (1, "no one", None),
        (20, "twenty-five", None),
        ("02:30:00Z", "2:30 pm", None),
        (15000, "Total 15.000", "15.000"),
        (15000, "Total Rp15,000.00", "15,000.00"),
        (1234.5, "1.234,50 €", "1.234,50"),
        (1234.5, "1 234,50 €", "1 234,50"),
        (120000, "₹1,20,000", "1,20,000"),
        (0.5, "add .5 litres", ".5"),
        (0.15, "a 15% tip", "15"),
        (-3, "rounding (3)", "3"),
        (2, "items 1,2,3", "2"),
        (3, "Three nights", "Three"),
        (150, "15000 or 1.50", None),
        (500, "Total 1,500.00", None),
        ("2018-05-18", "17:45 18/05/18", "18/05/18"),
        ("2026-03-04", "on March 4th, 2026", "March 4th, 2026"),
        ("2026-03-04", "04-MAR-2026", "04-MAR-2026"),
        ("2026-03-04", "14 March 2026", None),
        ("2026-03-04T15:30:00Z", "4 Mar 2026, 3:30 pm", "4 Mar 2026"),
        ("2026-03-04T16:30:00Z", "4 Mar 2026, 3:30 pm", None),
        ("09:05:00Z", "at 9:05", "9:05"),
    ],
)
def test_values_are_found_under_their_spellings(value, text, found):
    span = find(value, text)
    assert (span and text[span[0] : span[1]]) == found


@given(st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False), st.text())
def test_any_span_lies_inside_the_text(value, text):
    span = find(value, text)
    assert span is None or 0 <= span[0] < span[1] <= len(text)


@given(st.text().filter(str.strip))
def test_copied_text_is_always_found(value):
    assert find(value, f"before {value} after")


@pytest.mark.parametrize(
    ("value", "text", "span"),
    [
        (10**30 + 1, str(10**30 + 1), (0, 31)),
        (10**30 + 1, str(10**30), None),
        (1234, "1\u2009234", (0, 5)),
        (7, "\U00011f51 7", (2, 3)),
        ("2025-03-04", "2025년 3월 4일", (0, 10)),
        ("2025-03-04", "\uff12\uff10\uff12\uff15年\uff13月\uff14日", (0, 8)),
    ],
)
def test_long_numbers_and_other_scripts(value, text, span):
    assert find(value, text) == span


def wide(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


def arabic(text):
    marks = dict(zip(",.%;", "\u066c\u066b\u066a\u060c", strict=True))
    return "".join(marks.get(character) or chr(0x660 + int(character)) for character in text)


@pytest.mark.parametrize("script", [wide, arabic])
@pytest.mark.parametrize(
    ("spelling", "right", "wrong"),
    [
        ("1,234.5", 1234.5, [1, 234, 234.5, 5]),
        ("1,234", 1234, [1.234, 234]),
        ("1.234", 1.234, [1234, 1]),
        ("12,345,678", 12345678, [12345]),
        ("7.5%", 0.075, [75]),
    ],
)
def test_the_separators_of_other_scripts(script, spelling, right, wrong):
    text = f"合計 {script(spelling)} 円"
    assert find(right, text) == (3, 3 + len(spelling.rstrip("%")))
    assert not any(find(value, text) for value in wrong)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"{wide('1')},{wide('234')}", [1234]),
        (f"100{wide(',')}200", [100, 200, 100200]),
        (f"1{wide(',')}234{wide('.')}5", [1234.5]),
        (arabic("100;200"), [100, 200, 100200]),
        (wide("2025/03/14"), ["2025-03-14"]),
        (wide("14.03.2025"), ["2025-03-14"]),
        (wide("9:05"), ["09:05:00Z"]),
    ],
)
def test_mixed_scripts_and_their_dates_and_times(text, values):
    assert all(find(value, text) for value in values)


WORDS = "tea Tea TEA ß SS i İ \u0131 I é e\u0301 ﬁ fi 東 $ - . 5 0 ²"
DATES = "2020-03-04 4/3/20 3.4.2020 20200304 4Mar20 4-3月-2020 15:00 3pm 3:00:00 am 03:00"
FRAGMENTS = st.sampled_from([*WORDS.split(), *DATES.split(), " ", "\n", " " * 40, "z9" * 20])


@given(
    st.lists(FRAGMENTS, max_size=3).map("".join) | st.sampled_from(["2020-03-04", "03:00:00Z"]),
    st.lists(FRAGMENTS, max_size=40).map("".join),
)
def test_an_index_changes_no_result(value, text):
    text, months = f"{text}{value.upper()}{text}", (("3月",),) * 12
    assert [*find_all(value, text, months, TextIndex(text))] == [*find_all(value, text, months)]
