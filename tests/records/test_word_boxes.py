"""A field's boxes, and the stored words from which they are derived."""

import base64
import json
import pickle
import zlib
from dataclasses import replace

import pytest
from PIL import ImageChops

from goodform.contracts.contract import Contract
from goodform.documents.document import Document, UncertainWord
from goodform.documents.page import Box
from goodform.pipelines.jobs.rescore import RescoreOptions, rescore
from goodform.records import word_boxes
from goodform.records.record import ContractId, FieldAudit, Record
from goodform.records.record_json import from_json, pages_to_json, to_json, to_public_json
from goodform.records.run_folder import RunFolder, records_to_lines
from goodform.storage import storage_path
from tests.documents.readers.files import pdf, read
from tests.documents.test_pages import image_of, in_pixels, invoice, span_of
from tests.support import schemas

CONTENT = pdf("Cover", "", invoice)


@pytest.fixture(scope="module")
def record():
    [document] = read(CONTENT, "a.pdf")
    fields = {"/total": FieldAudit(span=span_of(document, "186.50")), "/tax": FieldAudit()}
    return Record(document, ContractId("c", 1), data={"total": 186.5, "tax": None}, fields=fields)


def stored(record):
    return json.loads(json.dumps(to_json(record)))


def test_a_stored_box_lies_on_its_value(record):
    fields = stored(record)["fields"]
    [found] = fields["/total"]["boxes"]
    image = image_of(CONTENT, found["page"])
    red, green, _ = image.split()
    red_ink = ImageChops.subtract(red, green).getbbox()
    assert in_pixels(Box(*found["box"]), image) == pytest.approx(red_ink, abs=14)
    assert found["box"] == [round(edge, 4) for edge in found["box"]]
    assert (fields["/total"]["page"], fields["/tax"]["boxes"]) == (3, [])


def test_the_words_come_back_and_boxes_follow_a_new_span(record):
    loaded = from_json(stored(record))
    assert json.dumps(to_json(loaded)) == json.dumps(to_json(record))
    assert pickle.loads(pickle.dumps(loaded)) == loaded == record
    moved = {"/total": FieldAudit(span=span_of(record.document, "Print\n12 Quay"))}
    fields = to_json(loaded.judged_again(moved, {}))["fields"]
    assert fields == to_json(record.judged_again(moved, {}))["fields"]
    assert len(fields["/total"]["boxes"]) == 2


def test_a_rescoring_finds_a_span_again_and_its_boxes_with_it(record, tmp_path):
    schema = schemas.record(total={"type": "number"}, tax={"type": "number"})
    contract = Contract.model_validate({"name": "c", "schema": schema})
    misplaced = {"/total": FieldAudit(span=(0, 5), probability=0.9)}
    run = RunFolder(storage_path(str(tmp_path)))
    run.part("0").write(records_to_lines([replace(record, audited=True, fields=misplaced)]))
    settings = {"on_absent": "allow", "audit": True, "risk_threshold": 0.15}
    run.write_json("schema.json", contract.run_schema("allow"))
    run.write_manifest(
        {"kind": "extract", "state": "done", "ended": None, "terms": {}}
        | {"model": {"name": "any"}, "settings": settings, "counts": {"documents": 1}}
        | {"contract": contract.model_dump(mode="json")}
    )
    rescore(RescoreOptions(str(tmp_path)), print)
    [rescored] = run.records_as(dict)
    assert rescored["fields"]["/total"]["boxes"] == stored(record)["fields"]["/total"]["boxes"]
    assert rescored["_word_boxes"] == stored(record)["_word_boxes"]


def test_only_the_pages_that_are_used_are_unpacked(record, monkeypatch):
    unpack, calls = word_boxes._unpacked, []
    monkeypatch.setattr(word_boxes, "_unpacked", lambda *given: calls.append(1) or unpack(*given))
    loaded = from_json(stored(record))
    assert (loaded.field_rows()[0][1], loaded.document.ocr_pages, calls) == (186.5, (), [])
    to_json(loaded)
    assert len(calls) == 1


def test_the_public_form_lacks_only_the_words(record):
    public = to_public_json(record)
    assert to_json(record) == public | {"_word_boxes": to_json(record)["_word_boxes"]}
    assert "_word_boxes" not in public
    assert from_json(public).fields == record.fields


def test_a_record_says_how_its_pages_were_read(record):
    assert stored(record)["ocr_pages"] == []
    assert {"unread_pictures", "uncertain_words"}.isdisjoint(stored(record))
    first, *others = record.document.pages
    document = replace(record.document, pages=(replace(first, from_ocr=True), *others))
    assert pages_to_json(document)["ocr_pages"] == [1]
    assert from_json(stored(replace(record, document=document))).document == document


def test_a_document_without_pages_has_no_boxes_and_may_have_pictures():
    doubts = (UncertainWord(0, 4, 0.625),)
    document = Document("a", "a.docx", "Totl 5", unread_pictures=2, uncertain_words=doubts)
    record = Record(document, ContractId("c", 1), fields={"": FieldAudit(span=(5, 6))})
    written = stored(record)
    assert (written["unread_pictures"], written["uncertain_words"]) == (2, [[0, 4, 0.625]])
    assert {"boxes", "ocr_pages", "_word_boxes"}.isdisjoint({*written, *written["fields"][""]})
    assert pages_to_json(document) == {"unread_pictures": 2}
    assert from_json(written).document.uncertain_words[0].confidence == 0.625


def test_a_paged_record_of_the_first_release_gains_no_key(record):
    released = stored(record)
    del released["ocr_pages"], released["_word_boxes"]
    for audit in released["fields"].values():
        del audit["boxes"]
    assert json.dumps(to_json(from_json(released))) == json.dumps(released)


@pytest.mark.parametrize(
    "damage",
    [
        lambda pages: pages.pop(),
        lambda pages: pages[2].update(words=pages[2]["words"][:-8]),
        lambda pages: pages[2].update(words="\ud800"),
        lambda pages: pages[2].update(size=[1]),
        lambda pages: pages[2].pop("crc"),
    ],
)
def test_damage_is_found_when_the_record_is_read(record, damage):
    written = stored(record)
    damage(written["_word_boxes"])
    with pytest.raises(ValueError, match=r"a\.pdf has a wrong or missing value at /_word_boxes"):
        from_json(written)


@pytest.mark.parametrize(
    "raw", [b"odd", b"\xff" * 16, bytes(8) + b"\x7f" * 8, bytes(1 << 20)], ids=len
)
def test_nonsense_with_a_right_checksum_is_named_at_first_use(record, raw):
    written = stored(record)
    packed = base64.b64encode(zlib.compress(raw))
    written["_word_boxes"][2] |= {"words": packed.decode(), "crc": zlib.crc32(packed)}
    with pytest.raises(ValueError, match=r"a\.pdf has a wrong or missing value at /_word_boxes"):
        to_json(from_json(written))
