from email.message import EmailMessage

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from goodform.documents.readers import limits
from tests.documents.readers.files import NO_OCR, outcomes, pdf, png, read, saved, scan, xlsx


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_file_is_one_document_named_by_its_label(encoding):
    [document] = read("# Grüße\r\nid,text\r\n5 €".encode(encoding), "in/A.MD")
    assert (document.id, document.source) == ("in/A.MD", "in/A.MD")
    assert document.text == "# Grüße\nid,text\n5 €"


def test_html_keeps_rows_together_and_drops_code():
    page = """<html><head><meta charset="iso-8859-2"><style>p {}</style></head><body><!-- no -->
        <p>To <b>Ł</b>ukasz,
        hello<br>again</p><script>x()</script>
        <table><tr><td><table>
          <tr><th>Item</th><th>Note</th><th>Sum</th></tr>
          <tr><td><p>Blue</p><p>pen</p></td><td></td><td>5&nbsp;zł</td></tr>
          <tr><td colspan=2>Total</td><td>5</td></tr>
        </table></td><td>Aside</td></tr></table><pre>a\n  b</pre>"""
    assert outcomes(read(page.encode("iso-8859-2"), "a.htm")) == [
        "To Łukasz, hello\nagain\nItem | Note | Sum\nBlue pen | | 5 zł\nTotal | | 5\nAside\na\n  b"
    ]


def test_docx_is_read_in_order_with_changes_accepted():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme"
    paragraph = document.add_paragraph("Due in ")._p
    for change, text in (("del", "delText"), ("ins", "t")):
        xml = f"<w:{change} {nsdecls('w')}><w:r><w:{text}>{change}</w:{text}></w:r></w:{change}>"
        paragraph.append(parse_xml(xml))
    grid = document.add_table(2, 3)
    grid.cell(0, 0).text, grid.cell(0, 1).text, grid.cell(0, 2).text = "Blue\npen", "2", "5.00"
    grid.cell(1, 0).merge(grid.cell(1, 1)).text, grid.cell(1, 2).text = "Total", "10.00"
    document.add_paragraph("Thanks")
    assert outcomes(read(saved(document.save), "a.docx")) == [
        "Acme\n\nDue in ins\nBlue pen | 2 | 5.00\nTotal | | 10.00\nThanks"
    ]


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_pdf_table_drawn_by_column_is_read_by_row(turn):
    def draw(canvas):
        canvas.translate(300, 400)
        canvas.rotate(turn)
        for x, column in ((0, ["Item", "Blue pen", "Ink"]), (150, ["Sum", "5.00", "7.50"])):
            for row, text in enumerate(column):
                canvas.drawString(x, -15 * row, text)

    assert outcomes(read(pdf(draw), "a.pdf")) == ["Item | Sum\nBlue pen | 5.00\nInk | 7.50"]


@pytest.mark.parametrize("shift", [0, 7])
def test_columns_of_prose_are_not_interleaved(shift):
    lines = [f"this is line number {n} of the article" for n in range(10)]

    def draw(canvas):
        for n, line in enumerate(lines):
            canvas.drawString(50 + n // 5 * 260, 700 - n % 5 * 14 - n // 5 * shift, line)

    assert outcomes(read(pdf(draw), "a.pdf")) == ["\n".join(lines)]


def test_a_filled_form_shows_its_values():
    def draw(canvas):
        canvas.drawString(50, 700, "Name")
        canvas.acroForm.textfield(name="n", value="Ann Lee", x=150, y=696, height=16)

    assert outcomes(read(pdf(draw), "a.pdf")) == ["Name | Ann Lee"]


def test_pages_are_placed_and_scanned_ones_are_listed():
    [document] = read(pdf("One", scan, "", "Four"), "a.pdf", ocr=NO_OCR)
    starts = [page.start for page in document.pages]
    ends = [*starts[1:], None]
    pages = [document.text[a:b].strip() for a, b in zip(starts, ends, strict=True)]
    assert (pages, document.unread_pages) == (["One", "", "", "Four"], (2,))


def stamped_scan(canvas):
    scan(canvas)
    canvas.drawString(50, 20, "Scanned with a phone")


FAILING = {
    "scan.pdf": (pdf(scan, ""), "scanned"),
    "stamped.pdf": (pdf(stamped_scan), "scanned"),
    "photo.png": (png(), "scanned"),
    "photo": (png(), "scanned"),
    "locked.pdf": (pdf("a", encrypt="secret"), "encrypted"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "cut.pdf": (pdf("a")[:200], "corrupt_file"),
    "cut.docx": (b"PK\x03\x04abc", "corrupt_file"),
    "words.pdf": (b"Access denied", "corrupt_file"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "unsupported_format"),
    "data.bin": (bytes(range(256)), "unsupported_format"),
    "blank.pdf": (pdf(""), "empty_text"),
    "blank.txt": (b" \n", "empty_text"),
    "blank.eml": (b"", "empty_text"),
}


@pytest.mark.parametrize("label", FAILING)
def test_an_unreadable_file_is_one_failed_document(label):
    content, code = FAILING[label]
    assert outcomes(read(content, label, ocr=NO_OCR)) == [code]


def test_a_file_over_the_limit_fails(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 10)
    assert outcomes(read("x" * 11, "a.txt")) == outcomes(read("x" * 11, "a.eml")) == ["too_large"]


def test_a_pdf_with_too_many_pages_fails():
    assert outcomes(read(pdf(*[lambda _: None] * (limits.PAGES + 1)), "a.pdf")) == ["too_large"]


def test_each_attachment_is_a_document():
    forwarded = EmailMessage()
    forwarded.set_content("Inner")
    forwarded.add_attachment(pdf("Total 5"), "application", "octet-stream", filename="März.pdf")
    message = EmailMessage()
    message["Subject"] = "Grüße"
    message.set_content("See the HTML version")
    message.add_alternative("<table><tr><td>Café<td>5</table>", subtype="html", charset="latin-1")
    message.get_payload()[1].add_related(png(), "image", "png", cid="<logo>")
    message.add_attachment(xlsx(S=[["a", "b"], [1, 2]]), "application", "x", filename="t.xlsx")
    message.add_attachment("a,b\n1,2", subtype="csv", filename="t.csv")
    message.add_attachment(png(), "image", "png", filename="scan.png")
    message.add_attachment(forwarded)
    documents = read(bytes(message), "a.eml", ocr=NO_OCR)
    assert list(zip([d.source for d in documents], outcomes(documents), strict=True)) == [
        ("a.eml", "Subject: Grüße\n\nCafé | 5"),
        ("a.eml#1-t.xlsx", "a | b\n1 | 2"),
        ("a.eml#2-t.csv", "a,b\n1,2\n"),
        ("a.eml#3-scan.png", "scanned"),
        ("a.eml#4-message.eml", "Inner"),
        ("a.eml#5-März.pdf", "Total 5"),
    ]
    assert documents[-1].metadata == {"subject": "Grüße", "attachment": "März.pdf"}
    assert [page.start for page in documents[-1].pages] == [0]


def test_an_email_with_raw_bytes_in_its_headers_is_read():
    raw = "From: Jörg <j@example.com>\nSubject: Grüße\n\nKöln"
    assert outcomes(read(raw, "a.eml")) == outcomes(read(raw.encode("cp1252"), "a.eml")) == [raw]
