import threading
import time
from functools import partial

from goodform.documents.readers import ReadOptions, ocr_calls
from goodform.documents.readers.options import OcrOptions
from goodform.pipelines.runs.input_scan import DocumentSelection, scan_inputs
from goodform.pipelines.runs.inputs import find_inputs
from goodform.pipelines.runs.planned_file import documents_in
from tests.support.scans import as_file, scan_of


def test_a_scan_that_is_being_read_ahead_stops_when_the_caller_does(tmp_path, monkeypatch):
    recognise, began, ended = ocr_calls.recognise, threading.Event(), threading.Event()

    def endless(_, ocr):
        began.set()
        try:
            return recognise({"page": partial(time.sleep, 3000)}, ocr)
        finally:
            ended.set()

    monkeypatch.setattr(ocr_calls, "recognise", endless)
    (tmp_path / "a.txt").write_text("A note")
    (tmp_path / "b.png").write_bytes(as_file(scan_of()))
    options = ReadOptions(ocr=OcrOptions(threads=2))
    files = scan_inputs(find_inputs([str(tmp_path)]), options, DocumentSelection())
    documents = documents_in(files, options)
    assert next(documents).text == "A note"
    assert began.wait(60)
    assert not ended.is_set()
    documents.close()
    assert ended.wait(60)
