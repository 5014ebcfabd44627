"""Single values: chosen among those that the document spells, and converted by code."""

import pytest

from tests.support.copying_model import CopyingModel, extracted
from tests.support.schemas import record

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
DATE = {"type": "string", "format": "date"}
FILLER = "".join(
    f"The tenant keeps room {n} clean and dry, and lets the owner see it on fair notice.\n"
    for n in range(300)
)


@pytest.mark.parametrize(
    ("field", "spelling", "value"),
    [
        (NUMBER, "1.250,50", 1250.5),
        (NUMBER, "-$2,408.15", -2408.15),
        (NUMBER, "87,40-", -87.4),
        (NUMBER, "3.4 million", 3_400_000),
        (NUMBER, "1'234.50", 1234.5),
        (NUMBER | {"description": "As a positive amount."}, "-5.25", 5.25),
        (NUMBER | {"description": "In millions."}, "3.4 million", 3.4),
        ({"type": "integer"}, "15.000", 15000),
        (DATE, "9th day of June, 2016", "2016-06-09"),
        (DATE, "5. März 2024", "2024-03-05"),
        (DATE, "03/04/25", "2025-04-03"),
        (DATE | {"description": "The pages print the month first."}, "03/04/25", "2025-03-04"),
        (TEXT | {"description": "Such as 3 weeks."}, "two (2) years", "2 years"),
        (TEXT | {"description": "Such as 5 kg."}, "12.5kg", "12.5 kg"),
        (TEXT | {"pattern": "^[A-Z]{2}[0-9]{4}$"}, "ab-1234", "AB1234"),
        (TEXT, "Åsa & Co. “Nord”", "Åsa & Co. “Nord”"),
    ],
)
async def test_a_value_is_copied_and_then_converted(field, spelling, value):
    text = f"Harbour notice\nBerth: 7\nEntry: {spelling}\nThanks"
    result = await extracted(CopyingModel({"entry": [spelling]}), record(entry=field), text)
    start, end = result["fields"]["/entry"]["span"]
    assert (result["data"], text[start:end]) == ({"entry": value}, spelling)
    assert "not_in_text" not in result["fields"]["/entry"]["reasons"]


async def test_the_runners_up_satisfy_the_schema_and_stand_in_the_document():
    text = "Fee 12.50\nLate fee 40.00\nEarly fee 9.00\nOther fee 700.00"
    schema = record(fee=NUMBER | {"maximum": 100})
    audit = (await extracted(CopyingModel(), schema, text))["fields"]["/fee"]
    others = audit["alternatives"]
    assert len(others) == 2
    assert [audit["share"], *(other["probability"] for other in others)] == sorted(
        [audit["share"], *(other["probability"] for other in others)], reverse=True
    )
    assert all(float(text[slice(*other["span"])]) == other["value"] <= 100 for other in others)


async def test_a_long_document_is_shown_in_passages():
    model = CopyingModel({"deposit": ["900.00"]})
    text = f"{FILLER}Deposit: 900.00\n{FILLER}"
    result = await extracted(model, record(deposit=NUMBER), text)
    assert (result["data"], result["status"]) == ({"deposit": 900}, "ok")
    assert sum(map(len, model.passages)) < len(text) / 50


async def test_a_null_from_passages_is_flagged_while_other_places_are_unseen():
    model = CopyingModel({"deposit": []})
    result = await extracted(model, record(deposit=NUMBER), FILLER)
    assert result["data"] == {"deposit": None}
    assert "partly_read" in result["fields"]["/deposit"]["reasons"]
    assert result["status"] == "review"
    assert len(model.passages) == 3


async def test_a_null_is_flagged_if_unseen_lines_may_spell_the_value_in_an_unknown_way():
    text = f"{FILLER}Podpisano: 5 marca 2024"
    result = await extracted(CopyingModel({"signed": []}), record(signed=DATE), text)
    assert "partly_read" in result["fields"]["/signed"]["reasons"]


async def test_a_null_is_trusted_where_no_line_could_spell_the_value():
    text = "".join(character for character in FILLER if not character.isdigit())
    result = await extracted(CopyingModel({"signed": []}), record(signed=DATE), text)
    assert result["data"] == {"signed": None}
    assert "partly_read" not in result["fields"]["/signed"]["reasons"]


async def test_a_later_passage_can_overturn_a_null():
    dates = "".join(f"Moved in: {day} May 2024\n" for day in range(1, 29))
    model = CopyingModel({"handover": ["2 June 2024"]})
    result = await extracted(model, record(handover=DATE), f"{dates}Keys: 2 June 2024")
    assert result["data"] == {"handover": "2024-06-02"}


async def test_two_fields_take_the_two_ends_of_a_range():
    schema = record(stay=record(start=DATE, end=DATE))
    result = await extracted(CopyingModel(), schema, "Stay: 14 May 2024 - 21 May 2024")
    assert result["data"] == {"stay": {"start": "2024-05-14", "end": "2024-05-21"}}


async def test_composed_fields_get_one_prompt_of_their_own():
    schema = record(summary=TEXT, fee=NUMBER, guest_count={"type": "integer"}, blurb=TEXT)
    composed = {"summary": "A short visit.", "guest_count": 2, "blurb": "Lovely"}
    model = CopyingModel({"fee": ["12.50"]}, composed)
    terms = {"fields": {"/blurb": {"verbatim": False}}}
    result = await extracted(model, schema, "Ann and Bo came.\nFee 12.50", terms)
    assert list(result["data"].items()) == [
        (k, (composed | {"fee": 12.5})[k]) for k in schema["properties"]
    ]
    [request] = [each for each in model.requests if "Fields:" in each.messages[0].content]
    assert list(request.constraint.schema["properties"]) == list(composed)
    assert "not_in_text" not in result["fields"]["/blurb"]["reasons"]


async def test_a_wide_schema_is_split():
    schema = record(fee=NUMBER, **{f"flag_{n}": {"type": "boolean"} for n in range(20)})

    class Denies(CopyingModel):
        def attempt(self, request):
            if not request.answer_lead and request.constraint:
                self.composed = dict.fromkeys(request.constraint.schema["properties"], False)
            return super().attempt(request)

    model = Denies()
    result = await extracted(model, schema, "Fee 12.50")
    sizes = [
        len(r.constraint.schema["properties"])
        for r in model.requests
        if hasattr(r.constraint, "schema")
    ]
    assert (sorted(sizes), len(result["data"])) == ([4, 16], 21)


async def test_verbatim_keeps_the_very_characters():
    model = CopyingModel({"owner": ["Oak Tools Ltd"]})
    terms = {"fields": {"/owner": {"verbatim": True}}}
    result = await extracted(model, record(owner=TEXT), "Owner: Oak  Tools Ltd", terms)
    assert result["data"] == {"owner": "Oak  Tools Ltd"}


@pytest.mark.parametrize(
    ("context", "examples", "prompting", "is_staged"),
    [
        (8192, False, "auto", True),
        (8192, True, "auto", False),
        (8192, True, "staged", True),
        (8192, False, "whole", False),
        (131_072, False, "auto", False),
    ],
)
async def test_the_way_of_reading_follows_the_model_and_the_contract(
    context, examples, prompting, is_staged
):
    model = CopyingModel({"fee": ["12.50"]}, {"fee": 12.5})
    model.context_length = context
    terms = {"examples": [{"text": "Fee 3.00", "data": {"fee": 3}}] if examples else []}
    result = await extracted(model, record(fee=NUMBER), "Fee 12.50", terms, prompting=prompting)
    assert (result["data"], bool(model.passages)) == ({"fee": 12.5}, is_staged)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "   ",
        "Owner: Ann\n\x1c\nFee: 5\x7f",
        '"""|||"',
        "x" * 5000,
        "\x00 \u0663\u066b\u0665 \U0001d7d9",
    ],
)
async def test_an_odd_text_still_gets_a_record(text):
    schema = record(owner=TEXT, fee=NUMBER, signed=DATE)
    assert (await extracted(CopyingModel(), schema, text))["error"] is None


async def test_a_defined_term_labels_the_name_before_it():
    text = (
        'This is agreed between Harold Finch ("Owner") and Maria de la Cruz (the "Tenant") today.'
    )
    result = await extracted(CopyingModel(), record(tenant=TEXT, owner=TEXT), text)
    assert result["data"] == {"tenant": "Maria de la Cruz", "owner": "Harold Finch"}


@pytest.mark.parametrize(
    ("field", "spelling", "changed"),
    [
        (TEXT | {"maxLength": 12}, "War and Peace", "WarandPeace"),
        (NUMBER | {"minimum": 0}, "-40.00", 40),
    ],
)
async def test_a_value_is_not_bent_to_fit_a_limit(field, spelling, changed):
    model = CopyingModel({"entry": [spelling]})
    result = await extracted(model, record(entry=field), f"Entry: {spelling}")
    assert result["data"]["entry"] != changed
    assert result["status"] == "review"


async def test_a_schema_that_refers_to_its_root_is_not_split():
    schema = record(name=TEXT, children={"type": "array", "items": {"$ref": "#"}})
    family = {"name": "Ann", "children": [{"name": "Bo", "children": []}]}
    model = CopyingModel(composed=family)
    assert (await extracted(model, schema, "Ann has a son, Bo."))["data"] == family
    assert model.passages == set()


async def test_a_null_that_overrules_the_model_is_flagged():
    schema = record(warranty=TEXT | {"description": "Such as 3 weeks."})
    text = (
        f"{FILLER[:2000]}\nThe keys are then kept at the office of the owner for two years or so."
    )
    result = await extracted(CopyingModel({"warranty": ["two years"]}), schema, text)
    audit = result["fields"]["/warranty"]
    assert (result["data"], audit["unconstrained"]) == ({"warranty": None}, "2 years")
    assert audit["flagged"]
    assert "disagrees" in audit["reasons"]
