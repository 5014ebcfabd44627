"""Builds input files in memory, and reads them."""

import io
import zipfile
from email.message import EmailMessage

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from goodform.documents.readers import Columns, ReadOptions, count_documents, read_documents
from goodform.documents.readers.options import OcrOptions

COLUMNS = Columns("text", "id")
OPTIONS = ReadOptions(COLUMNS)
NO_OCR = OcrOptions("never")


def read(content, label, columns=COLUMNS, encoding=None, **more_options):
    """Also holds every file to the promises about counts and sources."""
    data = content if isinstance(content, bytes) else content.encode()
    options = ReadOptions(columns, encoding, **more_options)
    documents = list(read_documents(io.BytesIO(data), label, options))
    assert count_documents(lambda: io.BytesIO(data), label, options) == len(documents)
    assert len({document.source for document in documents}) == len(documents)
    return documents


def as_rows(documents):
    assert [d.failure for d in documents] == [None] * len(documents)
    return [{"id": d.id, "text": d.text, **d.metadata} for d in documents]


def by_source(documents):
    return dict(zip([d.source for d in documents], outcomes(documents), strict=True))


def outcomes(documents):
    return [d.failure.code if d.failure else d.text for d in documents]


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        for row in grid:
            sheet.append(row)
    return saved(book.save)


def parquet(columns, **options):
    return saved(lambda file: pq.write_table(pa.table(columns), file, **options))


def archive(members, method=zipfile.ZIP_DEFLATED):
    def save(file):
        with zipfile.ZipFile(file, "w", method) as opened:
            for name, content in members.items():
                opened.writestr(name, content)

    return saved(save)


def eml(body, attachments=None, subject="Hello"):
    """Each attachment is a mere file, whatever its name."""
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body)
    for name, data in (attachments or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return bytes(message)


def png(size=(8, 8)):
    return saved(lambda file: Image.new("L", size).save(file, "PNG"))


def scan(canvas):
    canvas.drawImage(ImageReader(io.BytesIO(png())), 0, 0, 595, 842)


def pdf(*pages, **options):
    """A page is its text, or a function that draws it."""
    canvas = Canvas(None, **options)
    for page in pages:
        page(canvas) if callable(page) else canvas.drawString(50, 700, page)
        canvas.showPage()
    return canvas.getpdfdata()
