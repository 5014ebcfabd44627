"""Builds PDFs that look right, but whose fonts say that they draw other characters."""

import re

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

_ENTRY = re.compile(rb"(<[0-9A-F]{2}> <)([0-9A-F]{4})>")


def shifted(by):
    return lambda character: chr(max(ord(character) + by, 0))


def embedded(file="Vera.ttf"):
    """The name under which a TrueType font can be drawn with."""
    if file not in pdfmetrics.getRegisteredFontNames():
        pdfmetrics.registerFont(TTFont(file, file))
    return file


def garbled_pdf(lines, claim=None, *, honest=(), font="Vera.ttf"):
    """A page of `lines`, in whose text layer each character is replaced by `claim(character)`.

    By default the map is shifted by 29, as when glyph ids are taken for characters. The `honest`
    lines come first, in a font with nothing wrong.
    """

    def draw(canvas):
        text = canvas.beginText(50, 790)
        for name, block in (("Helvetica", honest), (embedded(font), lines)):
            text.setFont(name, 12, leading=18)
            for line in block:
                text.textLine(line)
        canvas.drawText(text)

    return with_wrong_map(draw, claim or shifted(-29))


def with_wrong_map(draw, claim):
    """A page drawn by `draw(canvas)`, with `claim` applied to the maps of its embedded fonts."""

    def rewrite(entry):
        # The same length, so that the file's offsets stay right.
        return b"%s%04X>" % (entry[1], ord(claim(chr(int(entry[2], 16)))))

    canvas = Canvas(None, pageCompression=0)
    draw(canvas)
    return re.sub(
        rb"(?s)beginbfchar.*?endbfchar",
        lambda entries: _ENTRY.sub(rewrite, entries[0]),
        canvas.getpdfdata(),
    )
