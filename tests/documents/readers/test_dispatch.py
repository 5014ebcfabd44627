import gzip
import io
import zipfile

import docx
import pptx
import pytest
from PIL import Image

from goodform.documents.readers import (
    ReadOptions,
    count_documents,
    file_of,
    find_documents,
    is_one_document,
    may_hold_pictures,
    paged,
    read_document,
)
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.options import OcrOptions
from goodform.errors import FileError
from tests.documents.readers.files import (
    OPTIONS,
    archive,
    eml,
    outcomes,
    pdf,
    png,
    read,
    saved,
)
from tests.documents.readers.outlook_files import attachment, msg

PDF = pdf("Total 5")
MAIL = eml("Body", {"b.pdf.gz": gzip.compress(PDF), "z.zip": archive({"c.pdf": PDF})})
ARCHIVE = archive(
    {
        "a.pdf": PDF,
        "rows.csv": "text\none\ntwo",
        "bad.csv": "a,b\n1,2",
        "m.eml": MAIL,
        "m.msg": msg([attachment("d.pdf", PDF)], body="Body"),
    }
)
FILES = {"a.zip": ARCHIVE, "a.eml": MAIL, "a.pdf": PDF, "noname": PDF, "a.csv": b"text\na\nb"}


@pytest.mark.parametrize("label", FILES)
def test_documents_can_be_found_and_then_read_one_by_one(label):
    documents = read(FILES[label], label)
    stream = io.BytesIO(FILES[label])
    expected = [d if ".csv:" in d.source else d.source for d in documents]
    assert list(find_documents(stream, label, OPTIONS)) == expected
    assert [read_document(stream, label, d.source, OPTIONS) for d in documents] == documents
    for function in (read_document, file_of):
        with pytest.raises(FileError, match="has no document"):
            function(stream, label, f"{label}#9-x", OPTIONS)


def test_finding_and_counting_parse_no_document(monkeypatch):
    monkeypatch.setattr(paged, "read_pdf", pytest.fail)
    assert len(list(find_documents(io.BytesIO(ARCHIVE), "a.zip", OPTIONS))) == 9
    assert count_documents(lambda: io.BytesIO(ARCHIVE), "a.zip", OPTIONS) == 9


def test_one_member_is_read_without_unpacking_another(monkeypatch):
    opened = []
    unpack = zipfile.ZipFile.open

    def recording(archive, entry):
        opened.append(entry.filename)
        return unpack(archive, entry)

    monkeypatch.setattr(zipfile.ZipFile, "open", recording)
    document = read_document(io.BytesIO(ARCHIVE), "a.zip", "a.zip#4-m.eml#1-b.pdf.gz", OPTIONS)
    assert (document.text, opened) == ("Total 5", ["m.eml"])


@pytest.mark.parametrize(
    ("source", "name", "content"),
    [
        ("a.zip#1-a.pdf", "a.pdf", PDF),
        ("a.zip#4-m.eml", "m.eml", MAIL),
        ("a.zip#4-m.eml#1-b.pdf.gz", "b.pdf.gz", PDF),
        ("a.zip#4-m.eml#2-z.zip#1-c.pdf", "c.pdf", PDF),
        ("a.zip#5-m.msg#1-d.pdf", "d.pdf", PDF),
    ],
    ids=range(5),
)
def test_a_documents_file_can_be_had_again(source, name, content):
    assert file_of(io.BytesIO(ARCHIVE), "a.zip", source, OPTIONS) == (name, content)


def test_a_row_has_no_file_of_its_own():
    with pytest.raises(FileError, match="is a row"):
        file_of(io.BytesIO(ARCHIVE), "a.zip", "a.zip#2-rows.csv:2", OPTIONS)


def test_the_options_for_ocr_reach_every_file(monkeypatch):
    for reader in ("read_pdf", "read_image"):
        monkeypatch.setattr(paged, reader, lambda _, ocr: FileText(ocr.mode))
    data = archive({"a.png": png(), "m.eml": eml("Body", {"b.pdf": PDF})})
    assert outcomes(read(data, "a.zip", ocr=OcrOptions("always")))[::2] == ["always"] * 2


@pytest.mark.parametrize(
    "data",
    [
        saved(lambda file: Image.new("L", (8, 8)).save(file, "WEBP")),
        saved(lambda file: Image.new("L", (8, 8)).save(file, "TIFF")),
        saved(lambda file: Image.new("L", (8, 8)).save(file, "TIFF", big_tiff=True)),
        *(b"\0\0\0\x18ftyp" + brand + bytes(99) for brand in (b"heic", b"mif1", b"hevc")),
    ],
    ids=range(6),
)
def test_an_image_is_known_by_its_content(data, monkeypatch):
    monkeypatch.setattr(paged, "read_image", lambda *_: FileText("image"))
    assert outcomes(read(data, "noname")) == outcomes(read(data, "a.txt")) == ["image"]


def office_files():
    letter, slides = docx.Document(), pptx.Presentation()
    letter.add_paragraph("Total 5")
    slides.slides.add_slide(slides.slide_layouts[5]).shapes.title.text = "Total 5"
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<document-content xmlns="{urn}:office:1.0" xmlns:text="{urn}:text:1.0">'
        "<body><text><text:p>Total 5</text:p></text></body></document-content>"
    )
    members = {"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content}
    return {
        "docx": saved(letter.save),
        "pptx": saved(slides.save),
        "odt": archive(members, zipfile.ZIP_STORED),
        "rtf": rb"{\rtf1 Total 5}",
    }


@pytest.mark.parametrize("ending", ["docx", "pptx", "odt", "rtf"])
def test_an_office_file_is_known_by_its_name_or_its_content(ending):
    data = office_files()[ending]
    for label in (f"a.{ending}", "noname", "a.doc", "a.zip"):
        [document] = read(data, label)
        assert (document.source, "Total 5" in document.text) == (label, True)


@pytest.mark.parametrize(
    ("label", "is_one", "has_pictures", "is_one_if_whole", "has_pictures_if_whole"),
    [
        ("a.PDF.gz", True, True, True, True),
        ("a.html", True, True, True, True),
        ("a.txt", True, False, True, False),
        ("a.csv", False, False, True, False),
        ("a.xlsx", False, False, True, True),
        *[(name, False, True, False, True) for name in ("a.eml", "a.msg", "a.zip", "a.xyz", "a")],
    ],
)
def test_what_a_name_tells(label, is_one, has_pictures, is_one_if_whole, has_pictures_if_whole):
    whole = ReadOptions(whole_files=True)
    assert (is_one_document(label, OPTIONS), is_one_document(label, whole)) == (
        is_one,
        is_one_if_whole,
    )
    assert may_hold_pictures(label, OPTIONS) == has_pictures
    assert may_hold_pictures(label, whole) == has_pictures_if_whole
