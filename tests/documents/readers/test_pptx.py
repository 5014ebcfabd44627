import io

import pytest
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Pt

from goodform.documents.readers import pptx
from goodform.documents.readers.file_text import PICTURE_MARK
from goodform.documents.readers.limits import UnreadableError
from tests.documents.readers.files import saved
from tests.documents.readers.office_files import members_of, picture
from tests.documents.readers.workbooks import zipped

TWO_COLUMNS, BLANK = 3, 6


@pytest.fixture
def deck():
    return Presentation()


def slide_of(deck, layout=BLANK):
    return deck.slides.add_slide(deck.slide_layouts[layout])


def box(shapes, text, left=0, top=0):
    shape = shapes.add_textbox(Pt(left), Pt(top), Pt(100), Pt(30))
    shape.text = text
    return shape


def read(deck):
    return pptx.read(saved(deck.save))


def test_slides_come_in_the_order_shown_with_their_notes(deck):
    for text in ("Last", "First"):
        slide = slide_of(deck)
        box(slide.shapes, text)
    slide.notes_slide.notes_text_frame.text = "Say this."
    order = deck.element.sldIdLst
    order.append(order[0])
    assert read(deck).text == "First\nNotes: Say this.\n\nLast"


def test_shapes_come_in_reading_order_and_a_group_stays_together(deck):
    shapes = slide_of(deck).shapes
    box(shapes, "Foot", 0, 400)
    box(shapes, "Value", 200, 97)
    box(shapes, "Label", 0, 100)
    box(shapes, "Aside", 300, 200)
    group = shapes.add_group_shape().shapes
    box(group, "Below", 0, 300)
    box(group, "Above", 0, 200)
    assert read(deck).text.split() == ["Label", "Value", "Above", "Below", "Aside", "Foot"]


def test_placeholders_inherit_their_places_and_bullets(deck):
    slide = slide_of(deck, TWO_COLUMNS)
    title, left, right = slide.placeholders
    title.text, left.text, right.text = "Terms", "Left", "Right"
    box(slide.shapes, "Between", 0, 60)
    left.element.addprevious(right.element)
    assert read(deck).text == "Terms\nBetween\n• Left\n• Right"


def test_lists_are_numbered_and_superscripts_set_apart(deck):
    paragraphs = box(slide_of(deck).shapes, "a\nb\nc\nd\n340").text_frame.paragraphs
    schemes = ["arabicPeriod", "romanLcParenBoth", "romanLcParenBoth", "arabicPeriod"]
    for paragraph, scheme in zip(paragraphs, schemes, strict=False):
        paragraph.level = int(scheme.startswith("roman"))
        properties = paragraph._p.pPr
        tag = properties.tag.replace("pPr", "buAutoNum")
        properties.append(properties.makeelement(tag, type=scheme))
    mark = paragraphs[-1].add_run()
    mark.text = "2"
    mark.font._element.set("baseline", "30000")
    assert read(deck).text == "1. a\n(i) b\n(ii) c\n2. d\n340 ²"


def test_a_table_keeps_its_empty_and_merged_cells(deck):
    table = slide_of(deck).shapes.add_table(2, 3, 0, 0, Pt(300), Pt(60)).table
    table.cell(0, 1).text, table.cell(0, 2).text = "Out\nnet", "In"
    table.cell(1, 0).merge(table.cell(1, 1))
    table.cell(1, 0).text, table.cell(1, 2).text = "Refund", "45.10"
    assert read(deck).text == "| Out net | In\nRefund | | 45.10"


def test_a_chart_gives_its_data(deck):
    data = CategoryChartData(number_format="0.0%")
    data.categories = ["North", "South"]
    data.add_series("2023", [0.125, None])
    data.add_series("2024", [0.2, 0.3])
    frame = slide_of(deck).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, Pt(300), Pt(200), data)
    frame.chart.chart_title.text_frame.text = "Share"
    assert read(deck).text == "Share\n| 2023 | 2024\nNorth | 12.5% | 20.0%\nSouth | | 30.0%"


def test_pictures_are_marked_in_reading_order(deck):
    shapes = slide_of(deck).shapes
    for shade, top, width in ((1, 300, 200), (2, 0, 200), (3, 100, 12)):
        shapes.add_picture(io.BytesIO(picture(shade)), 0, Pt(top), Pt(width))
    box(shapes, f"Order{PICTURE_MARK}", 0, 200)
    shapes.add_ole_object(io.BytesIO(b"any"), "Package", 0, Pt(450))
    found = read(deck)
    assert found.text.split() == [PICTURE_MARK, "Order", PICTURE_MARK, PICTURE_MARK]
    assert found.pictures == (picture(2), picture(1), b"")


def test_what_the_master_shows_on_every_slide_is_read_once(deck):
    for text in ("One", "Two"):
        shapes = slide_of(deck).shapes
        box(shapes, text)
    deck.slide_master.shapes._spTree.append(box(shapes, "Acme Ltd").element)
    assert read(deck).text == "One\n\nTwo\n\nAcme Ltd"


def test_a_missing_slide_is_damage(deck):
    slide_of(deck)
    members = members_of(saved(deck.save))
    del members["ppt/slides/slide1.xml"]
    with pytest.raises(UnreadableError, match="damaged"):
        pptx.read(zipped(members))
