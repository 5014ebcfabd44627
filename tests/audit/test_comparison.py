import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goodform.audit.comparison import agree, readings

DATA = {"shop_name": "Oak", "total": 12}


def read(text, data=DATA, **options):
    return {pointer: r.value for pointer, r in readings(text, data, **options).items() if pointer}


@pytest.mark.parametrize(
    "text",
    [
        '{"shop_name": "Elm", "total": null}',
        'Sure!\n```json\n{\n  "shop_name": "Elm",\n  "total": null,\n}\n```\nAnything {else}?',
        "{'Shop Name': 'Elm', 'total': None}",
        '{"receipt": {"shop_name": "Elm", "total": null}}',
        '[{"shop_name": "Elm", "total": null}]',
        '{"shop_name": "Elm"}',
        "- **Shop name**: Elm\n- total: null",
    ],
)
def test_loose_answers_are_read(text):
    assert read(text) == {"/shop_name": "Elm", "/total": None}


def test_an_object_that_the_reading_lacks_has_no_values():
    assert read('{"flags": "none given"}', {"flags": {"paid": True}})["/flags/paid"] is None


def test_prose_gives_nothing():
    assert read("I am sorry, but that is not a receipt.") == {}


def test_a_renamed_key_is_not_taken_for_an_absent_one():
    assert "/shop_name" not in read('{"store": "Oak", "total": 12}')


def test_the_end_of_a_cut_off_reading_is_not_used():
    assert read('{"shop_name": "Oak", "total": 1', cut_off=True) == {"/shop_name": "Oak"}
    assert read('{"shop_name": "Oak", "total": 1} and so', cut_off=True)["/total"] == 1


def test_list_items_are_paired_by_likeness():
    data = {"items": [{"n": "tea", "q": 1}, {"n": "jam", "q": 2}, {"n": "egg", "q": 3}]}
    found = read('{"items": [{"n": "egg", "q": 4}, {"n": "tea", "q": 1}]}', data)
    assert [found[f"/items/{n}/q"] for n in range(3)] == [1, None, 4]
    assert not agree(data["items"], found["/items"])


@pytest.mark.parametrize(
    ("value", "other", "same"),
    [
        ("Green Man", "green man.", True),
        ("Green Man", "The Green Man", False),
        ("2026-03-04", "4 March 2026", True),
        ("7738", 7738, True),
        (1500, "$1,500.00", True),
        ("A-", "A+", False),
        ("C++", "C#", False),
        ("50.00", "-50.00", False),
        ("$100", "€100", False),
        (5, "5 million", False),
        (100, "less than 100", False),
        (100, "100 EUR", True),
        (1234, "1 234", True),
        (234, "1 234", False),
        (1234, "1 234 5", False),
        (None, "€", False),
        (15, 15.0, True),
        (15, 16, False),
        (5, "-5", False),
        (5, "\u22125", False),
        (-1234.5, "\uff0d\uff11\uff0c\uff12\uff13\uff14\uff0e\uff15", True),
        (1, True, False),
        (True, "Yes", True),
        (False, None, False),
        (None, "N/A", True),
        (None, 0, False),
        (None, "雪", False),
        ("pub", None, False),
        ([], None, True),
    ],
)
def test_agreement(value, other, same):
    assert agree(value, other) is same


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(JSON, JSON.map(json.dumps) | st.text('{}[]":, a1\n\\'), st.booleans())
def test_whatever_is_read_can_be_stored(data, text, cut_off):
    for reading in readings(text, data, cut_off=cut_off).values():
        assert json.loads(json.dumps(reading.value, allow_nan=False)) == reading.value
        assert agree(data, reading.value) in (True, False)


@given(JSON)
def test_an_answer_never_disagrees_with_itself(data):
    from goodform.schema.json_pointer import walk

    found = readings(json.dumps(data), data)
    assert all(agree(value, found[at].value) for at, value in walk(data))
