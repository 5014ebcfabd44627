"""Makes scans: pages that are drawn as a PDF, and then kept only as pixels."""

import io

import pypdfium2 as pdfium
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

SIZE = 300, 200
RECEIPT = ("Heron Quay Chandlers", "Invoice HQ-4417 of 9 March 2026", "Total due 318.40")


def drawn(draw, size=SIZE):
    canvas = Canvas(None, pagesize=size)
    draw(canvas)
    canvas.showPage()
    return canvas.getpdfdata()


def typed(lines=RECEIPT, size=SIZE):
    """A PDF with a text layer."""

    def draw(canvas):
        for number, line in enumerate(lines):
            canvas.drawString(30, size[1] - 40 - 20 * number, line)

    return drawn(draw, size)


def scanned(pdf, scale=2.5):
    with pdfium.PdfDocument(pdf) as document:
        return document[0].render(scale=scale).to_pil().convert("RGB")


def scan_of(*lines):
    return scanned(typed(lines or RECEIPT))


def smudged(pixels):
    """The receipt, with its total blurred to this many pixels."""
    page = scan_of()
    page.paste(page.crop((205, 172, 300, 208)).resize(pixels).resize((95, 36)), (205, 172))
    return page


def as_file(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def paste(canvas, image, left=0, bottom=0, width=SIZE[0], height=SIZE[1]):
    canvas.drawImage(ImageReader(image), left, bottom, width, height, mask="auto")


def scanned_pdf(*pages):
    """A page is an image, or the text of a page that has a text layer."""
    canvas = Canvas(None, pagesize=SIZE)
    for page in pages:
        canvas.drawString(30, 160, page) if isinstance(page, str) else paste(canvas, page)
        canvas.showPage()
    return canvas.getpdfdata()
