"""Draws pages, and reads them as a text layer and as OCR would give them."""

import random
from dataclasses import replace

import pypdfium2
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, Table

from goodform.documents.layout import in_reading_order
from goodform.documents.readers.pdf_text import PageFrame, read_words
from tests.documents.readers.files import pdf

FRAME = PageFrame(0, 0, 595, 842, 0)


def runs_in(content):
    with pypdfium2.PdfDocument(content) as document:
        runs, slanted = read_words(document[0].get_textpage(), FRAME)
    assert not slanted
    return runs


def lines_from(runs):
    text = "".join(separator + word.text for separator, word in in_reading_order(runs))
    return text.split("\n")[1:]


def as_from_ocr(runs, seed):
    """In pixels, from top to bottom, with each measure off within a range of 15% of the height."""
    chance = random.Random(seed)

    def measured(length, run):
        return 3 * (length + run.height * chance.uniform(-0.075, 0.075))

    names = ("left", "right", "baseline", "height")
    runs = [replace(run, **{n: measured(getattr(run, n), run) for n in names}) for run in runs]
    return sorted(runs, key=lambda run: -run.baseline)


def read_lines(*drawings):
    """Also holds the page to giving the same text when its measures are inexact."""

    def draw(canvas):
        canvas.setFont("Helvetica", 10)
        for drawing in drawings:
            drawing(canvas)

    runs = runs_in(pdf(draw))
    lines = lines_from(runs)
    for seed in range(20):
        inexact = lines_from(as_from_ocr(runs, seed))
        assert inexact == lines, "\n".join([f"With seed {seed}:", *inexact])
    return lines


def stack(x, y, lines, leading=12, align="left"):
    def draw(canvas):
        method = {"left": "drawString", "right": "drawRightString", "centre": "drawCentredString"}
        for number, line in enumerate(lines):
            getattr(canvas, method[align])(x, y - number * leading, line)

    return draw


def flowed(flowable, x, top, width):
    def draw(canvas):
        _, height = flowable.wrapOn(canvas, width, 800)
        flowable.drawOn(canvas, x, top - height)

    return draw


def paragraph(x, top, width, text, **style):
    return flowed(Paragraph(text, ParagraphStyle("", **style)), x, top, width)


def table(top, rows, widths, *style):
    """A row is its cells with | between them, and a cell wraps where it has a line break."""
    grid = [[cell.strip() for cell in row.split("|")] for row in rows]
    return flowed(Table(grid, widths, style=list(style)), 50, top, 500)


def on_one_line(rows):
    return [" ".join(row.split()).rstrip("| ") for row in rows]
