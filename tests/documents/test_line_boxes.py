"""A table row whose wrapped cells are joined onto one line of text, as the layout joins them."""

import re

import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont

from goodform.documents.document import Document
from goodform.documents.page import Box, Page, Word, Words

SIZE = 900, 700
FONT = ImageFont.load_default(20)
CELLS = {
    60: ["Galvanised countersunk bolts", "internationalisation", "M8 x 40", "of 12"],
    400: ["4 of", "10"],
    480: ["1 186.50"],
}


def ink_of(word, x, y, degrees):
    """The box around a word's whole line height, on a page turned by this angle."""
    image = Image.new("1", SIZE)
    ImageDraw.Draw(image).rectangle((x, y, x + FONT.getlength(word), y + 22), fill=1)
    return image.rotate(degrees, expand=True)


def share_box(image):
    left, top, right, bottom = image.getbbox()
    return Box(left / image.width, top / image.height, right / image.width, bottom / image.height)


def printed_row(degrees, line_pitch):
    """The document, and the box around each printed line."""
    text = " | ".join(" ".join(lines) for lines in CELLS.values())
    places = re.finditer(r"[^ |]+", text)
    words, line_boxes = [], []
    for x, lines in CELLS.items():
        for number, line in enumerate(lines):
            line_ink = None
            for word in re.finditer(r"\S+", line):
                left = x + FONT.getlength(line[: word.start()])
                ink = ink_of(word[0], left, 200 + number * line_pitch, degrees)
                words.append(Word(*next(places).span(), share_box(ink)))
                line_ink = ImageChops.logical_or(line_ink or ink, ink)
            line_boxes.append(share_box(line_ink))
    return Document("a", "a", text, pages=(Page(0, size=ink.size, words=Words(words)),)), line_boxes


@pytest.mark.parametrize("line_pitch", [18, 26], ids=["lines overlap", "lines apart"])
@pytest.mark.parametrize("askew", [0, 2, -5, 5])
@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_each_printed_line_of_each_cell_has_its_own_box(turn, askew, line_pitch):
    document, lines = printed_row(turn + askew, line_pitch)
    found = [each.box for each in document.boxes((0, len(document.text)))]
    assert found == [pytest.approx(line, abs=1e-4) for line in lines]
    # These words are too short to show which way the text runs.
    start = document.text.index("4 of 10")
    short = [each.box for each in document.boxes((start, start + 7))]
    assert short == found[4:6]


def test_words_far_apart_are_not_joined():
    words = [Word(0, 5, Box(0.1, 0.1, 0.2, 0.12)), Word(6, 11, Box(0.7, 0.1, 0.8, 0.12))]
    document = Document("a", "a", "Stamp Paid.", pages=(Page(0, False, (600, 800), Words(words)),))
    assert [each.box for each in document.boxes((0, 11))] == [word.box for word in words]


def test_words_are_rounded_kept_on_the_page_and_can_be_shifted():
    words = Words([Word(2, 5, Box(-0.1, float("nan"), 0.123456, 1.5))])
    assert list(words.shifted(10)) == [Word(12, 15, Box(0, 0, 0.1235, 1))]
    assert words.shifted(10).shifted(-10) == words
