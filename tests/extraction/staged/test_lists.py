"""Lists cover the whole document."""

import pytest

from tests.support.copying_model import CopyingModel, extracted
from tests.support.schemas import record

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
PROSE = "The crew then checked every seal and bolt on the deck, as the manual says they must.\n"


def list_of(item):
    return {"type": "array", "items": item}


ORDER = record(lines=list_of(record(product=TEXT, quantity=NUMBER, cost=NUMBER)))


def lines_of(result):
    return [tuple(line.values()) for line in result["data"]["lines"]]


@pytest.mark.parametrize(
    "text",
    [
        "2 Green tea 9.00\n3 Rye bun 7.50\nSum 16.50\nVAT 10% 1.65\nTo pay 18.15",
        "Green tea\n2 x 4.50 9.00\nRye bun\n3 x 2.50 7.50\nSum 16.50\nCash 20.00\nBack 3.50",
        "Ware | Preis | Menge | Betrag\nGreen tea | 4,50 | 2 | 9,00\nLoose leaf\n"
        "Rye bun | 2,50 | 3 | 7,50\nSatz | Basis | Steuer\n10 % | 16,50 | 1,65\nNetto | 16,50\n"
        "Brutto | 18,15",
    ],
)
async def test_the_rows_of_a_table_are_those_that_add_up(text):
    result = await extracted(CopyingModel(), ORDER, text)
    assert lines_of(result) == [("Green tea", 2, 9), ("Rye bun", 3, 7.5)]


async def test_a_table_goes_on_over_pages_and_sums_that_are_carried():
    header = "Product | Quantity | Cost\n"
    rows = [f"Bolt {chr(65 + n % 26)}x | 2 | {n + 1}.00\n" for n in range(60)]
    carried = "Carried forward | 465.00\n"
    text = (
        f"{header}{''.join(rows[:30])}{carried}\nPage 2 of 2\n{header}{carried}{''.join(rows[30:])}"
    )
    result = await extracted(CopyingModel(), ORDER, f"{text}Sum | 1830.00")
    assert [cost for *_, cost in lines_of(result)] == list(range(1, 61))


async def test_a_table_that_does_not_add_up_is_read_with_one_prompt():
    lines = [{"product": "Green tea", "quantity": 2, "cost": 9}]
    model = CopyingModel(composed={"lines": lines})
    result = await extracted(model, ORDER, "Two Green tea for 9.00, please.")
    assert (result["data"], model.passages) == ({"lines": lines}, set())


async def test_items_that_look_alike_are_found_far_from_the_first():
    parts = [f"KX-{1000 + 7 * n}" for n in range(50)]
    text = "".join(f"{PROSE * 6}Part: {part}\n" for part in parts)
    result = await extracted(CopyingModel({"parts": parts}), record(parts=list_of(TEXT)), text)
    assert result["data"] == {"parts": parts}


async def test_a_list_is_flagged_if_the_model_saw_only_some_of_its_places():
    opening = (
        "The guests of this long voyage are Mara Lind, a pilot, and Tom Voss, a ship's cook.\n"
    )
    model = CopyingModel({"guests": ["Mara Lind", "Tom Voss"]})
    schema = record(guests=list_of(TEXT))
    short = await extracted(model, schema, opening)
    long = await extracted(model, schema, f"{opening}{PROSE * 80}Then Ida Holm came aboard too.")
    assert short["data"] == long["data"] == {"guests": ["Mara Lind", "Tom Voss"]}
    assert "partly_read" not in short["fields"]["/guests"]["reasons"]
    assert "partly_read" in long["fields"]["/guests"]["reasons"]
    assert long["fields"]["/guests"]["flagged"]


async def test_a_list_that_no_passage_mentions_is_read_from_the_whole_document():
    model = CopyingModel(composed={"people": ["Ida Holm"]})
    result = await extracted(model, record(people=list_of(TEXT)), f"{PROSE * 20}Ida Holm left.")
    assert (result["data"], model.passages) == ({"people": ["Ida Holm"]}, set())


async def test_answers_that_break_the_schema_together_give_way_to_one_prompt():
    schema = record(lines=ORDER["properties"]["lines"] | {"maxItems": 1})
    lines = [{"product": "Green tea", "quantity": 2, "cost": 9}]
    text = "2 Green tea 9.00\n3 Rye bun 7.50\nSum 16.50"
    result = await extracted(CopyingModel(composed={"lines": lines}), schema, text)
    assert result["data"] == {"lines": lines}
    assert "items_missing" in result["fields"]["/lines"]["reasons"]


async def test_a_table_without_a_sum_is_found_by_its_header():
    schema = record(lines=list_of(record(test=TEXT, result=NUMBER, unit=TEXT)))
    text = "Lab 4\nUnit | Test | Result\ng/dL | Haemoglobin | 13.8\nFasting\nmg/dL | Glucose | 92"
    result = await extracted(CopyingModel(), schema, text)
    assert lines_of(result) == [("Haemoglobin", 13.8, "g/dL"), ("Glucose", 92, "mg/dL")]


@pytest.mark.parametrize(
    "listed",
    [
        "Tools: saw, Oak, Inc. glue; 1,5 m rule",
        "Tools\n- saw\n- Oak, Inc. glue\n- 1,5 m rule",
        "Tools:\nsaw, Oak, Inc. glue, and 1,5 m rule",
    ],
)
async def test_what_stands_under_the_label_of_a_list_is_its_items(listed):
    text = f"Bench plan\n{listed}\nTime: an hour"
    result = await extracted(CopyingModel(), record(tools=list_of(TEXT)), text)
    assert result["data"] == {"tools": ["saw", "Oak, Inc. glue", "1,5 m rule"]}


MANY = [f"tool number {n}" for n in range(40)]


@pytest.mark.parametrize(
    ("text", "item", "items", "is_flagged"),
    [
        ("Tools: saw, axe,\nfile, awl", TEXT, ["saw", "axe", "file", "awl"], False),
        ("Tools:\n- saw and its\n  blades\n- axe", TEXT, ["saw and its blades", "axe"], False),
        (f"Tools: {', '.join(MANY)}", TEXT, MANY, False),
        ("Tools:\nsaw\naxe\nfile", TEXT, ["saw", "axe", "file"], True),
        (
            "Tools: A-1, B-2 (new) and C-3",
            {"pattern": "^[A-Z]-[0-9]$", **TEXT},
            ["A-1", "B-2", "C-3"],
            False,
        ),
        ("Tools: A-1, lost", {"pattern": "^[A-Z]-[0-9]$", **TEXT}, ["A-1"], True),
        ("Tools: 1 200, 3 400, 1 200", NUMBER, [1200, 3400, 1200], False),
    ],
)
async def test_a_labelled_list_is_whole_or_flagged(text, item, items, is_flagged):
    result = await extracted(CopyingModel(), record(tools=list_of(item)), text)
    assert result["data"] == {"tools": items}
    assert ("partly_read" in result["fields"]["/tools"]["reasons"]) == is_flagged


@pytest.mark.parametrize(
    ("rows", "cities", "is_flagged"),
    [
        (
            f"---|---|---\nAnn | x | Oslo\nBob | {'long remark ' * 30}| Rome",
            ["Oslo", "Rome"],
            False,
        ),
        ("Ann | x | Oslo\nCy\nPerson X | x | City Y", ["Oslo", "City Y"], True),
        ("Ann | x | Oslo\nThanks\nOther things\nA | B | C", ["Oslo"], True),
    ],
)
async def test_a_table_under_a_header_is_whole_or_flagged(rows, cities, is_flagged):
    schema = record(lines=list_of(record(person=TEXT, city=TEXT)))
    result = await extracted(CopyingModel(), schema, f"Person | Note | City\n{rows}")
    assert [city for _, city in lines_of(result)] == cities
    assert ("partly_read" in result["fields"]["/lines"]["reasons"]) == is_flagged


BILL = record(lines=list_of(record(dish=TEXT, cost=NUMBER)))


@pytest.mark.parametrize(
    ("text", "costs", "reasons"),
    [
        ("Tea 2.00\nCake 3.00\nSoup 5.00\nSteak 19.00\nSum 29.00", [2, 3, 5, 19], []),
        ("Tea 2.00\nCake 3.50\nSum 5.50\nAle 4.00\nGin 7.25\nSum 11.25", [2, 3.5], ["partly_read"]),
    ],
)
async def test_a_sum_does_not_cut_a_table_short_in_silence(text, costs, reasons):
    result = await extracted(CopyingModel(), BILL, text)
    assert [cost for _, cost in lines_of(result)] == costs
    assert result["fields"]["/lines"]["reasons"] == reasons


async def test_two_lists_do_not_take_the_same_rows():
    schema = record(**BILL["properties"], payments=list_of(record(way=TEXT, paid=NUMBER)))
    composed = {"lines": [{"dish": "Tea", "cost": 2}], "payments": [{"way": "Card", "paid": 5.5}]}
    text = "Tea 2.00\nCake 3.50\nSum 5.50\nCard 5.50"
    assert (await extracted(CopyingModel(composed=composed), schema, text))["data"] == composed


async def test_names_in_prose_are_found_in_passages_far_apart():
    guests = ["Mara Lind", "Tom Voss", "Ida Holm"]
    arrival = "That day our guest {}, a friend of the owner, came aboard with a lot of luggage.\n"
    text = "".join(PROSE * 40 + arrival.format(guest) for guest in guests)
    result = await extracted(CopyingModel({"guests": guests}), record(guests=list_of(TEXT)), text)
    assert result["data"] == {"guests": guests}
