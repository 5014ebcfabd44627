"""Files of the kinds that other readers are reported to get wrong."""

import io
import os
import re
from pathlib import Path

from goodform.audit.grounding.search import find_all
from goodform.documents.readers import ReadOptions, read_documents
from goodform.documents.readers.options import OcrOptions


def read(name, ocr="auto"):
    content = Path(os.environ["GOODFORM_DATA"], "reported-files", name).read_bytes()
    [document] = read_documents(io.BytesIO(content), name, ReadOptions(ocr=OcrOptions(ocr)))
    return document


def test_each_is_read_as_it_is_shown(data):
    cases = [case for case in data("reported-files/cases.jsonl") if "file" in case]
    assert cases
    for case in cases:
        document = read(case["file"])
        text = re.sub(" +", " ", document.text)
        assert (document.failure, document.unread_pages) == (None, ()), case["id"]
        in_order = ".*".join(map(re.escape, case.get("contains", ())))
        assert re.search(in_order, text, re.DOTALL), case["id"]
        assert not any(part in text for part in case.get("lacks", ())), case["id"]
        if "value" in case:
            assert find_all(case["value"], document.text), case["id"]


def test_what_needs_ocr_is_read_by_it_or_said_to_be_unread(data):
    files = {case["id"]: case.get("file") for case in data("reported-files/cases.jsonl")}
    assert read(files["garbled-font"]).ocr_pages == (1,)
    assert read(files["garbled-font"], "never").failure.code == "scanned"
    assert read(files["text-in-picture"], "never").unread_pictures == 1
