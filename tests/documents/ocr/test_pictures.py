"""Pictures within files that have no pages."""

import io
from email.message import EmailMessage

import docx
from PIL import Image

from goodform.documents.readers import ReadOptions, read_documents
from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from goodform.documents.readers.options import OcrOptions
from goodform.documents.readers.pictures import read_pictures
from tests.documents.readers.files import saved
from tests.support.scans import RECEIPT, as_file, scan_of, scanned_pdf, smudged


def read(content, label, mode="auto"):
    return list(read_documents(io.BytesIO(content), label, ReadOptions(ocr=OcrOptions(mode))))


def word_file(image, *paragraphs):
    file = docx.Document()
    file.add_paragraph("Our order:")
    file.add_picture(io.BytesIO(as_file(image)))
    for paragraph in paragraphs:
        file.add_paragraph(paragraph)
    return saved(file.save)


def test_a_pasted_picture_is_read_in_its_place_or_recorded_as_unread():
    content = word_file(scan_of(), "Thank you")
    [document] = read(content, "a.docx")
    assert list(filter(None, document.text.splitlines())) == ["Our order:", *RECEIPT, "Thank you"]
    assert (document.unread_pictures, document.pages) == (0, ())
    [document] = read(content, "a.docx", "never")
    assert (document.text.split(), document.unread_pictures) == (
        ["Our", "order:", "Thank", "you"],
        1,
    )


def test_an_uncertain_word_is_found_in_the_whole_text():
    [document] = read(word_file(smudged((13, 5)), "Thank you"), "a.docx")
    word = min(document.uncertain_words, key=lambda word: word.confidence)
    assert "Total" in document.text[: word.start]
    assert document.text[word.end :].strip() == "Thank you"


def test_a_tiny_picture_is_passed_over_and_one_that_cannot_be_opened_is_unread():
    pictures = as_file(Image.new("RGB", (16, 16))), b"", b"\x01\0\0\0 EMF"
    found = read_pictures(FileText(f"One{PICTURE_MARK * 3} two", pictures=pictures), OcrOptions())
    assert found == FileText("One two", unread_pictures=2)


def test_attachments_are_read_as_files_are():
    message = EmailMessage()
    message.set_content("Both are attached.")
    message.add_attachment(as_file(scan_of(), "JPEG"), "image", "jpeg", filename="photo.jpg")
    message.add_attachment(scanned_pdf(scan_of()), "application", "pdf", filename="scan.pdf")
    _, *attached = read(message.as_bytes(), "a.eml")
    assert [(each.text, each.ocr_pages) for each in attached] == [("\n".join(RECEIPT), (1,))] * 2
