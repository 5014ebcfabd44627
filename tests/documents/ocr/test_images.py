"""Image files, read by the real OCR."""

import io
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageDraw

from goodform.documents.readers import ReadOptions, ocr_calls, read_documents
from goodform.documents.readers import options as options_module
from goodform.documents.readers.options import OcrOptions
from goodform.documents.readers.page_images import render_page
from goodform.errors import FileError, SettingsError
from goodform.settings import Settings
from tests.support.scans import RECEIPT, as_file, drawn, scan_of, scanned, smudged

TEXT = "\n".join(RECEIPT)


def read(content, label="a.png", **ocr):
    [document] = read_documents(io.BytesIO(content), label, ReadOptions(ocr=OcrOptions(**ocr)))
    return document


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def without(content, document, value):
    """The page as it is shown, with the value's box painted over."""
    page = Image.open(io.BytesIO(render_page(content, 1))).convert("RGB")
    start = document.text.index(value)
    [found] = document.boxes((start, start + len(value)))
    corners = [share * side for share, side in zip(found.box, page.size * 2, strict=True)]
    ImageDraw.Draw(page).rectangle(corners, "white")
    return as_file(page)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_every_format_is_read_whatever_its_name(kind):
    document = read(as_file(scan_of(), kind), "upload")
    assert (document.text, document.ocr_pages, document.unread_pages) == (TEXT, (1,), ())


def test_a_heic_photo_is_turned_once():
    content = Path(__file__).with_name("sideways.heic").read_bytes()
    document = read(content, "photo.HEIC")
    assert (document.text, document.pages[0].size) == (TEXT, (750, 500))
    assert Image.open(io.BytesIO(render_page(content, 1))).size == (750, 500)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 4, -7, 95])
def test_a_turned_photo_is_read_and_its_boxes_fit_it_as_it_is_shown(degrees):
    content = as_file(scan_of().rotate(degrees, Image.BICUBIC, expand=True, fillcolor="white"))
    document = read(content)
    assert document.text == TEXT
    assert read(without(content, document, "318.40")).text == TEXT.removesuffix(" 318.40")


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "WEBP"])
def test_a_photo_is_turned_as_its_exif_says(kind):
    content = as_file(scan_of().rotate(90, expand=True), kind, exif=exif(6))
    document = read(content)
    assert (document.text, document.pages[0].size) == (TEXT, (750, 500))
    assert Image.open(io.BytesIO(render_page(content, 1))).size == (750, 500)
    [total] = document.boxes((len(TEXT) - 6, len(TEXT)))
    assert total.box == pytest.approx((0.27, 0.35, 0.40, 0.42), abs=0.02)


def test_a_tiff_has_pages():
    pages = [scan_of("First sheet"), Image.new("RGB", (400, 400), "white"), scan_of("Third sheet")]
    content = as_file(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    document = read(content, "a.tif")
    assert document.text.split("\n\n") == ["First sheet", "", "Third sheet"]
    assert (document.ocr_pages, document.unread_pages) == ((1, 2, 3), ())
    assert document.page_at(document.text.index("Third")) == 3
    assert Image.open(io.BytesIO(render_page(content, 2))).size == (400, 400)
    with pytest.raises(FileError, match="it has 3 pages"):
        render_page(content, 4)


def on_nothing(colour):
    layer = Image.new("RGBA", (750, 500), colour)
    layer.putalpha(ImageChops.invert(scan_of().convert("L")))
    return as_file(layer)


def fax():
    return as_file(
        scan_of().resize((750, 250)).convert("1", dither=None),
        "TIFF",
        dpi=(200, 100),
        compression="group4",
    )


def sixteen_bits():
    deep = scan_of().convert("L").convert("I").point(lambda value: 2000 + value * 200)
    return as_file(deep.convert("I;16"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: on_nothing("black"),
        lambda: on_nothing("white"),
        lambda: as_file(scan_of().convert("CMYK"), "JPEG"),
        lambda: as_file(ImageChops.invert(scan_of())),
        sixteen_bits,
        fax,
    ],
    ids=["transparent", "white on transparent", "cmyk", "negative", "16 bits", "fax"],
)
def test_other_kinds_of_pixels(make):
    assert read(make()).text == TEXT


def test_small_print_on_a_large_page_is_looked_at_closely():
    lines = [f"Clause {number} covers item {7000 + 13 * number}" for number in range(1, 9)]

    def draw(canvas):
        canvas.setFont("Helvetica", 6)
        for number, line in enumerate(lines):
            canvas.drawString(60, 900 - 8 * number, line)

    assert read(as_file(scanned(drawn(draw, (842, 1191)), 3))).text.splitlines() == lines


def test_a_scanned_table_keeps_its_empty_cells_and_its_footnote_marks_apart():
    rows = [
        ("Date", "Details", "Paid out", "Paid in", "Balance"),
        ("02 May", "Chemist", "12.70", "", "987.30"),
        ("03 May", "Salary", "", "12.70", "1,000.00"),
    ]

    def draw(canvas):
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                canvas.drawString(30 + 90 * column, 170 - 20 * number, cell)
        text = canvas.beginText(30, 40)
        text.textOut("Members this year: 568")
        text.setRise(4.5)
        text.setFont("Helvetica", 8)
        text.textOut("3")
        canvas.drawText(text)

    text = read(as_file(scanned(drawn(draw, (500, 200))).rotate(2, fillcolor="white"))).text
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[1:3] == [
        "02 May | Chemist | 12.70 | | 987.30",
        "03 May | Salary | | 12.70 | 1,000.00",
    ]
    assert "568" in text
    assert "5683" not in text


@pytest.mark.parametrize("pixels", [(13, 5), (9, 3)])
def test_a_smudged_amount_is_uncertain_and_does_not_vanish(pixels):
    document = read(as_file(smudged(pixels)))
    [word] = [word for word in document.uncertain_words if word.confidence < 0.9]
    assert (document.text[: word.start].startswith(TEXT[:-11]), word.end) == (
        True,
        len(document.text),
    )


def test_lone_digits_are_not_overlooked():
    def draw(canvas):
        canvas.setFont("Helvetica", 8)
        for row in range(12):
            canvas.drawString(40, 780 - 30 * row, f"Bracket of size {20 + row}")
            canvas.drawString(330, 780 - 30 * row, "1")
            canvas.drawString(500, 780 - 30 * row, "4.60")

    lines = read(as_file(scanned(drawn(draw, (595, 842)), 2))).text.splitlines()
    assert lines == [f"Bracket of size {20 + row} | 1 | 4.60" for row in range(12)]


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    head = b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))
    return head + b"\0\0\0\0IDAT"


def test_a_file_past_a_limit_is_refused_before_any_ocr(monkeypatch):
    monkeypatch.delattr(ocr_calls, "recognise")
    huge = read(png_header(20_000, 10_000)).failure
    assert huge.code == "too_large"
    assert "20,000 by 10,000, and the limit is 120,000,000 pixels" in huge.message
    page = Image.new("1", (100, 100))
    long = read(as_file(page, "TIFF", save_all=True, append_images=[page] * 3), most_pages=3)
    assert long.failure.code == "too_large"
    assert "4 pages for OCR, and the limit is 3" in long.failure.message


def test_a_damaged_or_blank_image_fails_with_its_cause():
    assert read(as_file(scan_of(), "JPEG")[:3000]).failure.code == "corrupt_file"
    assert read(as_file(Image.new("RGB", (1, 1)))).failure.code == "empty_text"
    assert read(as_file(Image.new("RGB", (9000, 3), "white"))).failure.code == "empty_text"


def test_without_ocr_an_image_fails_and_names_the_remedy(monkeypatch):
    content = as_file(scan_of())
    never = read(content, mode="never").failure
    assert (never.code, "set to never" in never.message) == ("scanned", True)
    monkeypatch.setattr(options_module, "is_installed", lambda: False)
    missing = read(content).failure
    assert (missing.code, "`ocr` extra" in missing.message) == ("scanned", True)
    with pytest.raises(SettingsError, match="`ocr` extra"):
        ReadOptions.of(Settings(ocr="always"))
