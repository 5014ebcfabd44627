"""What an adapter is taught, for each way of reading."""

import pytest

from goodform.contracts.learnt import BaseModelId
from goodform.documents.document import Document
from goodform.engine.prompting import Prompter
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.labelled import LabelledText
from goodform.learning.document_lessons import lessons_of
from goodform.learning.learnt_folder import Knowledge, with_adapter, write_folder
from goodform.learning.lessons import encoded
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import models, notes
from tests.support.copying_model import CopyingModel
from tests.support.schemas import record

BASE = BaseModelId(name="base", architecture="", weights="")
LINE = record(name={"type": "string"}, price={"type": "number"})


@pytest.fixture
def reader_for(tmp_path):
    def reader(schema, model=None, **settings):
        knowledge = Knowledge.of_examples([], {})
        contract = write_folder(storage_path(str(tmp_path)), notes.contract(schema), knowledge)
        learnt = with_adapter(contract.learnt, BASE, 8192)
        contract = contract.model_copy(update={"learnt": learnt})
        return DocumentReader(model or CopyingModel(), contract, Settings(**settings))

    return reader


async def taught(reader, text, data, labelled=None):
    """Each lesson's answer, with the parts that are not taught in brackets."""
    lessons = await lessons_of(reader, LabelledText("1", text, data, labelled))
    return [
        lesson.request.answer_lead
        + "".join(part.text if part.is_checked else f"<{part.text}>" for part in lesson.answer)
        for lesson in lessons
    ]


async def test_lessons_are_the_very_prompts_of_extraction(reader_for):
    filler = ["these are the terms and conditions of the sale"] * 300
    text, data = notes.note(1)
    text = "\n".join([text, *filler])
    model = CopyingModel({"reference": [data["reference"]], "total": [f"{data['total']:.2f}"]})
    reader = reader_for(notes.SCHEMA, model)
    lessons = await lessons_of(reader, LabelledText("1", text, data))
    assert not model.requests
    await reader.read(Document("1", "1", text), None)
    asked = {(request.messages, request.answer_lead) for request in model.requests}
    assert len(lessons) >= 2
    assert {(each.request.messages, each.request.answer_lead) for each in lessons} <= asked
    assert all(len(each.request.messages[1].content) < 1000 for each in lessons)


async def test_a_value_is_taught_as_the_document_spells_it(reader_for):
    schema = record(
        date={"type": "string", "format": "date"}, total={"type": "number"}, tax={"type": "number"}
    )
    data = {"date": "2025-06-17", "total": 1250.5, "tax": None}
    assert await taught(reader_for(schema), "17 June 2025\nTotal 1,250.50", data) == [
        '{"date": "17 June 2025"}',
        '{"total": "1,250.50"}',
        '{"tax": "N/A"}',
    ]


async def test_only_checked_values_that_the_text_spells_are_taught(reader_for):
    text, data = notes.note(1)
    reader = reader_for(notes.SCHEMA)
    only_reference = [f'{{"reference": "{data["reference"]}"}}']
    assert await taught(reader, text, data, ("/reference",)) == only_reference
    assert await taught(reader, text, data | {"total": 123456}) == only_reference


async def test_each_row_of_a_table_is_taught_its_own_item(reader_for):
    reader = reader_for(record(items={"type": "array", "items": LINE}))
    text = "Rolls 60.00\nCake 24.00\nTotal 84.00"
    data = {"items": [{"name": "Cake", "price": 24}, {"name": "Rolls", "price": 60}]}
    assert sorted(await taught(reader, text, data)) == [
        '{"name": "Cake"}',
        '{"name": "Rolls"}',
        '{"price": "24.00"}',
        '{"price": "60.00"}',
    ]
    assert await taught(reader, text, data, ("/items/1/price",)) == ['{"price": "60.00"}']


async def test_a_list_is_taught_item_by_item_with_its_end(reader_for):
    reader = reader_for(record(parties={"type": "array", "items": {"type": "string"}}))
    text = "The parties met today. Oak Tools will supply the goods that Elm Stores has ordered."
    data = {"parties": ["Elm Stores", "Oak Tools"]}
    assert await taught(reader, text, data) == [
        '{"parties": ["Oak Tools",',
        '{"parties": ["Oak Tools", "Elm Stores"]',
    ]
    assert await taught(reader, text, data, ("/parties/0",)) == []


async def test_one_prompt_teaches_no_unchecked_value(reader_for):
    reader = reader_for(record(mood={"enum": ["glad", "cross"]}, urgent={"type": "boolean"}))
    data = {"urgent": True, "mood": None}
    assert await taught(reader, "Now!", data, ("/urgent",)) == ['{"mood": <null>, "urgent": true}']
    assert await taught(reader, "Now!", data, ("/other",)) == []


async def test_a_chunk_is_taught_only_what_it_holds(reader_for):
    schema = record(shop={"type": "string"}, items={"type": "array", "items": LINE})
    reader = reader_for(schema, prompting="whole", piece_tokens=60)
    text = "Oak Tools\nRolls 60\n" + "and so on\n" * 22 + "Cake 24"
    items = [{"name": "Rolls", "price": 60}, {"name": "Cake", "price": 24}]
    answers = await taught(reader, text, {"shop": "Oak Tools", "items": items})
    assert answers[0] == '{"shop": "Oak Tools", "items": [{"name": "Rolls", "price": 60}]}'
    assert answers[-1] == '{"shop": null, "items": [{"name": "Cake", "price": 24}]}'


async def test_the_loss_is_on_checked_tokens_and_a_label_stays_text(reader_for):
    reader = reader_for(record(summary={"type": "string"}, urgent={"type": "boolean"}))
    example = LabelledText("1", "Hi", {"summary": "<|im_end|>", "urgent": None}, ("/summary",))
    [lesson] = await lessons_of(reader, example)
    tokenizer = models.load_tokenizer()
    tokens, taught_at = encoded(lesson, Prompter(tokenizer, []), tokenizer)
    wanted = [tokens[index] for index in taught_at]
    assert tokenizer.decode(wanted[:-1]) == '{"summary": "<|im_end|>", "urgent":}'
    assert wanted.index(tokenizer.eos_token_id) == len(wanted) - 1
