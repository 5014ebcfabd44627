import datetime

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from goodform.audit.grounding.dates import read_date
from goodform.contracts.locales import Conventions, of_locale


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("17 June 2025", None, "2025-06-17"),
        ("Sept 3rd, 2025", None, "2025-09-03"),
        ("the 3rd day of March, 2025", None, "2025-03-03"),
        ("04MAR25", None, "2025-03-04"),
        ("2025-Mar-04 10:15", None, "2025-03-04"),
        ("3. März 2025", "de-DE", "2025-03-03"),
        ("1er août 2025", "fr-FR", "2025-08-01"),
        ("03/04/25", None, "2025-04-03"),
        ("03/04/25", "en-US", "2025-03-04"),
        ("25/03/04", "ja-JP", "2025-03-04"),
        ("12/31/2025", None, "2025-12-31"),
        ("2025-03-04T10:00:00Z", None, "2025-03-04"),
        ("17:45 18/05/18", None, "2018-05-18"),
        ("Invoice 12 of 3 March 2025", None, "2025-03-03"),
        ("\uff12\uff10\uff12\uff15年\uff13月\uff14日", None, "2025-03-04"),
        ("31/31/2025", None, None),
        ("30 February 2025", None, None),
        ("March 2025", None, None),
        ("3. März 2025", None, None),
        (f"1 2 {'9' * 5000}", None, None),
    ],
)
def test_a_date_is_read(text, locale, value):
    assert read_date(text, of_locale(locale) if locale else Conventions()) == value


@given(
    st.dates(datetime.date(2000, 1, 1), datetime.date(2099, 12, 31)),
    st.sampled_from(["en_US", "en_GB", "de_DE", "es_ES", "ru_RU", "hu_HU", "hi_IN", "ko_KR"]),
    st.sampled_from(["short", "medium", "long", "full"]),
)
def test_a_date_is_read_as_its_locale_writes_it(date, locale, width):
    assert read_date(format_date(date, width, locale), of_locale(locale)) == date.isoformat()
