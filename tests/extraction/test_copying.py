"""No value comes out that the document lacks: with real masks, and with real weights."""

import asyncio

import jsonschema
import pytest

from goodform.contracts.contract import Contract
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.schema import json_pointer
from tests.support.copying_model import CopyingModel, extracted
from tests.support.schemas import record

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
SCHEMA = record(vessel=TEXT, arrival={"type": "string", "format": "date"}, berth_fee=NUMBER)
NOTICE = 'Port of Kalmar\nVessel: Nordic "Tern" II\nArrival: 23 May 2024\nBerth fee: 1.250,50 EUR'
EXAMPLE = {
    "text": "Vessel: Quiet Heron\nArrival: 19 July 2021\nBerth fee: 777.25",
    "data": {"vessel": "Quiet Heron", "arrival": "2021-07-19", "berth_fee": 777.25},
}


@pytest.mark.parametrize("terms", [{}, {"examples": [EXAMPLE]}], ids=["staged", "one prompt"])
async def test_a_babbling_model_gives_only_what_the_document_spells(engine, terms):
    texts = [f"{'Notice ' * n}{NOTICE}" for n in range(6)]
    results = await asyncio.gather(*(extracted(engine, SCHEMA, text, terms) for text in texts))
    for text, result in zip(texts, results, strict=True):
        jsonschema.validate(result["data"], Contract(name="c", schema=SCHEMA).nullable_schema())
        vessel, arrival, fee = result["data"].values()
        assert (vessel or "") in " ".join(text.split())
        assert arrival in (None, "2024-05-23")
        assert fee in (None, 1250.5, 23, 2024)
        # It wanted something else at every step.
        assert all(field["flagged"] for field in result["fields"].values())


async def test_a_speculating_engine_reads_in_stages(speculating_engine):
    result = await extracted(speculating_engine, SCHEMA, NOTICE)
    assert result["data"]["arrival"] == "2024-05-23"


@pytest.mark.parametrize("terms", [{}, {"examples": [EXAMPLE]}], ids=["made up", "real"])
async def test_real_weights_copy_no_example(trained_engine, terms):
    schema = record(**SCHEMA["properties"], summary=TEXT, tags={"type": "array", "items": TEXT})
    terms = {
        "examples": [
            e | {"data": e["data"] | {"summary": None, "tags": []}}
            for e in terms.get("examples", ())
        ]
    }
    texts = [NOTICE, "The harbour office is closed on public holidays."]
    stated, absent = await asyncio.gather(
        *(extracted(trained_engine, schema, text, terms, max_tokens=120) for text in texts)
    )
    assert (stated["data"]["arrival"], stated["data"]["berth_fee"]) == ("2024-05-23", 1250.5)
    assert (absent["data"]["arrival"], absent["data"]["berth_fee"]) == (None, None)
    examples = prompt_examples(Contract(name="c", schema=schema, **terms), "auto")
    shown = {value for each in examples for value in leaves(each.data)}
    assert shown
    assert shown.isdisjoint([*leaves(stated["data"]), *leaves(absent["data"])])


def leaves(data):
    return [value for _, value in json_pointer.walk(data) if isinstance(value, str | int | float)]


async def test_a_composed_value_from_an_example_is_withheld_and_flagged():
    schema = record(blurb=TEXT, tags={"type": "array", "items": TEXT})
    terms = {"fields": {"/blurb": {"verbatim": False}}}
    [example, _] = prompt_examples(Contract(name="c", schema=schema), "auto")
    tags = [example.data["tags"][0], "harbour"]
    model = CopyingModel(composed={"blurb": example.data["blurb"], "tags": tags})
    result = await extracted(model, schema, "The harbour is shut.", terms)
    assert result["data"] == {"blurb": None, "tags": ["harbour"]}
    for audit, withheld in zip(
        result["fields"].values(), (example.data["blurb"], tags), strict=False
    ):
        assert (audit["flagged"], audit["withheld"]) == (True, withheld)


def test_the_items_of_a_made_up_example_have_no_nulls():
    schema = record(lines={"type": "array", "items": record(name=TEXT, price=NUMBER)})
    [example, *_] = prompt_examples(Contract(name="c", schema=schema), "auto")
    assert [None in line.values() for line in example.data["lines"]] == [False, False]
