"""Boxes are checked against the pixels of the page that they are said to be on."""

import io
import pickle

import pypdfium2
import pytest
from PIL import Image, ImageChops, ImageDraw

from goodform.documents.readers.page_images import render_page
from goodform.errors import FileError
from tests.documents.readers.files import pdf, read


def invoice(canvas):
    canvas.drawString(60, 700, "Harbour Print")
    canvas.drawString(60, 684, "12 Quay Street")
    canvas.drawString(60, 300, "Total")
    canvas.setFillColorRGB(1, 0, 0)
    canvas.drawString(400, 300, "186.50")


def reshaped(content, rotation, crop):
    with pypdfium2.PdfDocument(content) as document:
        document[0].set_rotation(rotation)
        if crop:
            document[0].set_cropbox(*crop)
        document.save(saved := io.BytesIO())
    return saved.getvalue()


def span_of(document, words):
    start = document.text.index(words)
    return start, start + len(words)


def image_of(content, number=1):
    return Image.open(io.BytesIO(render_page(content, number))).convert("RGB")


def in_pixels(box, image):
    width, height = image.size
    return box.left * width, box.top * height, box.right * width, box.bottom * height


def ink_outside(boxes, image):
    draw = ImageDraw.Draw(image)
    for box in boxes:
        draw.rectangle(in_pixels(box, image), fill="white", outline="white")
    return image.convert("L").point(lambda grey: 255 if grey < 128 else 0).getbbox()


@pytest.mark.parametrize("crop", [None, (40, 200, 500, 760)])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_box_fits_its_value_on_the_page_as_a_person_sees_it(rotation, crop):
    content = reshaped(pdf(invoice), rotation, crop)
    [document] = read(content, "a.pdf")
    [found] = document.boxes(span_of(document, "186.50"))
    image = image_of(content)
    red, green, _ = image.split()
    red_ink = ImageChops.subtract(red, green).getbbox()
    assert found.page == 1
    assert in_pixels(found.box, image) == pytest.approx(red_ink, abs=14)
    width, height = document.pages[0].size
    assert width / height == pytest.approx(image.width / image.height, rel=0.01)


def test_the_words_cover_the_text_and_all_the_ink():
    def stamped(canvas):
        invoice(canvas)
        canvas.acroForm.textfield(value="Zoë", x=300, y=600, borderWidth=0, fillColor=None)
        canvas.rotate(30)
        canvas.drawString(400, 200, "PAID COPY")

    content = pdf("Cover", stamped)
    [document] = read(content, "a.pdf")
    words = [document.text[word.start : word.end] for page in document.pages for word in page.words]
    assert words == document.text.replace(" | ", " ").split()
    assert {"Zoë", "PAID"} <= set(words)
    assert ink_outside([], image_of(content, 2))
    assert not ink_outside([word.box for word in document.pages[1].words], image_of(content, 2))
    assert not any(page.from_ocr for page in document.pages)


def test_a_span_has_a_box_for_each_line_and_page():
    [document] = read(pdf("Cover", "", invoice), "a.pdf")
    cover, name, street = document.boxes((0, span_of(document, "Quay")[1]))
    assert [cover.page, name.page, street.page] == [1, 3, 3]
    assert name.box.top < street.box.top
    assert street.box.left == pytest.approx(name.box.left, abs=0.002)
    assert street.box.right == document.boxes(span_of(document, "ua"))[0].box.right


def test_a_span_without_words_has_no_box():
    [document] = read(pdf(invoice), "a.pdf")
    assert document.boxes(span_of(document, " | ")) == []
    assert document.boxes((3, 3)) == []
    assert document.without_words().boxes((0, 5)) == []
    assert read(b"Plain text", "a.txt")[0].boxes((0, 5)) == []


def test_a_document_travels_with_its_words_and_without_pixels():
    [document] = read(pdf(invoice), "a.pdf")
    assert pickle.loads(pickle.dumps(document)) == document != document.without_words()
    assert len(pickle.dumps(document)) < 2000


@pytest.mark.parametrize(
    ("content", "number", "cause"),
    [(pdf("One"), 2, "it has 1 page"), (pdf("One"), 0, "it has 1 page"), (b"%PDF-", 1, "damaged")],
    ids=["after the last", "before the first", "damaged"],
)
def test_a_page_that_cannot_be_drawn_says_why(content, number, cause):
    with pytest.raises(FileError, match=cause):
        render_page(content, number)
