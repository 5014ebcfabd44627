"""A receipt with its total in red, as a PDF and as scans, so that a box can be checked by eye."""

import io
from email.message import EmailMessage

import pypdfium2
import pytest
from PIL import Image, ImageChops

from tests.documents.readers.files import pdf, saved

TOTAL = "186.50"


def draw_receipt(canvas):
    canvas.setFont("Helvetica", 16)
    canvas.drawString(60, 700, "Harbour Print Limited")
    canvas.drawString(60, 670, "12 Quay Street, Bristol")
    canvas.drawString(60, 500, "Total to pay")
    canvas.setFillColorRGB(0.8, 0, 0)
    canvas.drawString(400, 500, TOTAL)


RECEIPT_PDF = pdf("A cover page", draw_receipt)
"""The receipt is its second page."""


def scanned_receipt(kind="PNG", degrees=0):
    with pypdfium2.PdfDocument(RECEIPT_PDF) as document:
        image = document[1].render(scale=1.5).to_pil().convert("RGB")
    turned = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    return saved(lambda file: turned.save(file, kind))


def mailed(attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "shop@example.com", "Your receipt"
    message.set_content("It is attached.")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return bytes(message)


def assert_is_on_the_total(box, png):
    image = Image.open(io.BytesIO(png)).convert("RGB")
    red, green, _ = image.split()
    ink = ImageChops.subtract(red, green).point(lambda level: 255 * (level > 80)).getbbox()
    shares = [edge / length for edge, length in zip(ink, image.size * 2, strict=True)]
    assert box == pytest.approx(shares, abs=0.015)
