"""Lessons and retrieved examples, with real OCR, vLLM and PEFT."""

import json

from goodform.contracts.learnt import BaseModelId
from goodform.documents.document import Document
from goodform.documents.readers import ReadOptions
from goodform.engine.prompting import Prompter
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.labelled import LabelledText
from goodform.learning.document_lessons import lessons_of
from goodform.learning.learnt_folder import Knowledge, with_adapter, write_folder
from goodform.learning.lessons import encoded
from goodform.learning.training import Trainer
from goodform.pipelines.learning.labelled_documents import from_gold
from goodform.records import record_json
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import notes
from tests.support.scans import scan_of, scanned_pdf
from tests.support.schemas import record


async def test_the_line_items_of_a_scan_train_an_adapter(engine, tmp_path):
    scan = tmp_path / "scan.pdf"
    scan.write_bytes(scanned_pdf(scan_of("Rolls 60.00", "Cake 24.00", "Total 84.00")))
    items = [{"name": "Rolls", "price": 60}, {"name": "Cake", "price": 24}]
    gold = tmp_path / "gold.jsonl"
    gold.write_text(json.dumps({"id": "scan.pdf", "gold": {"items": items}}))
    line = record(name={"type": "string"}, price={"type": "number"})
    contract = notes.contract(record(items={"type": "array", "items": line}))
    [labelled] = from_gold([str(scan)], str(gold), contract, ReadOptions(), print)
    assert labelled.document.ocr_pages == (1,)

    spec, files = engine.host.spec, engine.host.spec.files()
    folder = storage_path(str(tmp_path / "learnt"))
    contract = write_folder(folder, contract, Knowledge.of_examples([], {}))
    learnt = with_adapter(contract.learnt, BaseModelId.of(files), engine.context_length)
    reader = DocumentReader(engine, contract.model_copy(update={"learnt": learnt}), Settings())
    lessons = await lessons_of(reader, labelled.example)
    answers = sorted(lesson.answer[0].text for lesson in lessons)
    assert answers == ['24.00"}', '60.00"}', 'Cake"}', 'Rolls"}']

    tokenizer = spec.tokenizer(files)
    tokens = [encoded(lesson, Prompter(tokenizer, []), tokenizer) for lesson in lessons]
    first, *_, last = Trainer(spec, tokens, folder / "checkpoint").train(3600)
    assert last.loss < first.loss


async def test_a_retrieved_example_reaches_the_model_and_not_the_record(engine, tmp_path):
    contract = notes.contract(record(desk={"enum": ["north", "south"]}))
    example = LabelledText("a", "Bill for Mara Quill", {"desk": "north"})
    knowledge = Knowledge.of_examples([example], {})
    learnt = write_folder(storage_path(str(tmp_path)), contract, knowledge)
    document, settings = Document("1", "1", "Bill for Tom Ash"), Settings(max_tokens=40)
    plain = await DocumentExtractor(engine, contract, settings).extract(document)
    shown = await DocumentExtractor(engine, learnt, settings).extract(document)
    assert shown.data["desk"] in ("north", "south", None)
    assert shown.unconstrained_text != plain.unconstrained_text
    assert "Quill" not in json.dumps(record_json.to_json(shown))
