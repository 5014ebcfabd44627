"""PDFs that need OCR for all, some or none of what they show."""

import io
import threading
import time
from functools import partial

import pypdfium2 as pdfium
import pytest
from PIL import Image

from goodform.abandonment import Abandoned, abandoned_when
from goodform.documents.readers import ReadOptions, isolation, ocr_calls, read_documents
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import OcrOptions
from tests.documents.readers.garbled import garbled_pdf
from tests.support.scans import RECEIPT, drawn, paste, scan_of, scanned, scanned_pdf, typed

TEXT = "\n".join(RECEIPT)
TERMS = (
    "Payment is due within thirty days of the date,",
    "and goods stay ours until they are paid.",
)


def read(content, **ocr):
    [document] = read_documents(io.BytesIO(content), "a.pdf", ReadOptions(ocr=OcrOptions(**ocr)))
    return document


def box_of(document, value):
    start = document.text.index(value)
    [found] = document.boxes((start, start + len(value)))
    return found


def with_letterhead(name="Wren Valley Timber", lines=TERMS):
    def draw(canvas):
        paste(canvas, scanned(typed([name], (200, 60))), 0, 130, 200, 60)
        for number, line in enumerate(lines):
            canvas.drawString(30, 100 - 20 * number, line)

    return drawn(draw)


def turned(content, degrees):
    file = io.BytesIO()
    with pdfium.PdfDocument(content) as document:
        document[0].set_rotation(degrees)
        document.save(file)
    return file.getvalue()


@pytest.fixture
def reads(monkeypatch):
    """The images that OCR is given."""
    keys = []
    read = ocr_calls._read
    monkeypatch.setattr(ocr_calls, "_read", lambda key, *rest: keys.append(key) or read(key, *rest))
    ocr_calls._recent.clear()
    return keys


def test_only_the_scanned_pages_are_read_by_ocr(reads):
    document = read(scanned_pdf("Covering note", scan_of(), "Last page"))
    assert document.text == f"Covering note\n\n{TEXT}\n\nLast page"
    assert (document.ocr_pages, document.unread_pages, len(reads)) == ((2,), (), 1)
    assert box_of(document, "318.40").page == 2
    assert box_of(document, "Last").page == 3


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_scan_has_the_boxes_that_its_text_layer_would_have(degrees):
    document = read(turned(scanned_pdf(scan_of()), degrees))
    wanted = box_of(read(turned(typed(), degrees)), "HQ-4417")
    assert document.text == TEXT
    assert box_of(document, "HQ-4417").box == pytest.approx(wanted.box, abs=0.02)


@pytest.mark.parametrize("degrees", [0, 90, 270])
def test_a_picture_on_a_page_of_text_is_read_in_its_place(degrees):
    document = read(turned(with_letterhead(), degrees))
    assert document.text.splitlines() == ["Wren Valley Timber", *TERMS]
    assert (document.ocr_pages, document.unread_pictures) == ((1,), 0)


def test_values_typed_on_the_picture_of_a_form_follow_their_labels_once():
    def filled(number):
        def draw(canvas):
            paste(canvas, scan_of("Policy number:", "Claim amount:"))
            canvas.drawString(160, 160, number)
            canvas.drawString(160, 140, "1,250.00")
            for line, text in enumerate(TERMS):
                canvas.drawString(30, 60 - 20 * line, text)

        return drawn(draw)

    for number in ("PN-7731", "PN-2"):
        assert read(filled(number)).text.splitlines() == [
            f"Policy number: | {number}",
            "Claim amount: | 1,250.00",
            *TERMS,
        ]


def test_a_scan_in_strips_under_a_long_stamp_is_one_picture(reads):
    page = scan_of()

    def draw(canvas):
        for top in range(0, 500, 5):
            paste(canvas, page.crop((0, top, 750, top + 5)), 0, 198 - top * 0.4, 300, 2)
        for line, text in enumerate(TERMS):
            canvas.drawString(30, 40 - 15 * line, text)

    assert read(drawn(draw)).text.splitlines() == [*RECEIPT, *TERMS]
    assert len(reads) == 1


def test_a_letterhead_is_read_once_for_all_files(reads):
    for closing in ("Yours truly", "With thanks"):
        assert "Wren Valley" in read(with_letterhead(lines=[*TERMS, closing])).text
    assert "Moss Lane" in read(with_letterhead("Moss Lane Dairy")).text
    assert len(reads) == 2


def test_what_needs_no_ocr_gets_none(reads):
    def searchable_scan(canvas):
        paste(canvas, scan_of())
        text = canvas.beginText(30, 160)
        text.setTextRenderMode(3)
        text.textLines([*RECEIPT, *TERMS])
        canvas.drawText(text)

    def ornaments(canvas):
        paste(canvas, Image.new("RGB", (2, 2), "navy"), 0, 170, 300, 30)
        paste(canvas, Image.new("RGB", (200, 200), "red"), 10, 100, 12, 12)
        canvas.drawString(30, 100, "A bullet and a band")

    for mode in ("auto", "never"):
        for draw in (searchable_scan, ornaments):
            document = read(drawn(draw), mode=mode)
            assert (document.failure, document.unread_pictures) == (None, 0)
    assert reads == []


def test_always_passes_over_the_text_layer():
    def draw(canvas):
        paste(canvas, scan_of())
        text = canvas.beginText(30, 160)
        text.setTextRenderMode(3)
        text.textLines([*TERMS, "Tota1 dve 8l8.4O"])
        canvas.drawText(text)

    assert "8l8" in read(drawn(draw)).text
    assert read(drawn(draw), mode="always").text == TEXT


def test_a_nonsense_text_layer_is_never_passed_on():
    content = garbled_pdf([*RECEIPT, *TERMS])
    assert read(content).text.splitlines() == [*RECEIPT, *TERMS]
    assert read(content, mode="never").failure.code == "scanned"


def test_without_ocr_what_was_not_read_is_recorded():
    assert read(scanned_pdf(scan_of()), mode="never").failure.code == "scanned"
    assert read(scanned_pdf("A note", scan_of()), mode="never").unread_pages == (2,)
    document = read(with_letterhead(), mode="never")
    assert (document.text.splitlines(), document.unread_pictures) == (list(TERMS), 1)


def test_a_page_in_a_script_that_ocr_lacks_is_unread():
    mirrored = scan_of(*TERMS, *RECEIPT).transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    assert read(scanned_pdf("A note", mirrored)).unread_pages == (2,)


def test_too_many_scans_refuse_a_file_and_too_many_pictures_are_left_unread(reads):
    assert read(scanned_pdf(scan_of(), scan_of()), most_pages=1).failure.code == "too_large"
    assert read(with_letterhead(), most_pages=0).unread_pictures == 1
    assert reads == []


def test_a_page_that_crashes_ocr_costs_only_that_page(monkeypatch, reads):
    call = isolation.call

    def crashing(parser, *arguments):
        if getattr(parser, "args", ())[1:2] == (0,):
            raise UnreadableError("corrupt_file", "its parser crashed")
        return call(parser, *arguments)

    monkeypatch.setattr(isolation, "call", crashing)
    document = read(scanned_pdf(scan_of("Lost"), scan_of("Second sheet")))
    assert (document.text.strip(), document.unread_pages) == ("Second sheet", (1,))


def test_ocr_stops_in_the_middle_of_a_page_once_its_document_is_abandoned():
    endless = dict.fromkeys("abc", partial(time.sleep, 3000))
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    with abandoned_when(stop), pytest.raises(Abandoned):
        ocr_calls.recognise(endless, OcrOptions(threads=2))
