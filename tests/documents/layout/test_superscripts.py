import pytest

from goodform.documents.layout import DrawnWord, TextRun
from goodform.documents.page import Box
from tests.documents.layout.pages import lines_from, paragraph, read_lines, stack


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Members: 520<super>3</super>", "Members: 520 ³"),
        ("Paid 1,200.50<super>12</super> in May", "Paid 1,200.50 ¹² in May"),
        ("Ended in 2019.<super>4</super> Then", "Ended in 2019. ⁴ Then"),
        ("Members: 520<super rise=6.5>3</super> in all", "Members: 520 ³ in all"),
        ("Members: 520<super>a</super>", "Members: 520 a"),
        ("Members: 520<super>1,2</super>", "Members: 520 ¹,²"),
        ("<super>3</super>520 of them paid", "³ 520 of them paid"),
        ("A floor of 75 m<super>2</super>.", "A floor of 75 m²."),
        ("On the 9<super>th</super> of June", "On the 9th of June"),
        ("Some CO<sub>2</sub> escaped", "Some CO2 escaped"),
        ("Order 52<font size=7>03</font> came", "Order 5203 came"),
    ],
)
def test_a_raised_mark_is_told_from_its_number(markup, text):
    assert read_lines(paragraph(50, 700, 300, markup)) == [text]


def test_a_mark_that_is_drawn_last_makes_no_cell_or_line():
    def mark(canvas):
        canvas.setFontSize(6)
        canvas.drawString(217, 690, "3")

    assert read_lines(
        stack(50, 700, ["Clubs", "Members"], 14),
        stack(200, 700, ["14", "520"], 14),
        stack(300, 700, ["12", "480"], 14),
        mark,
    ) == ["Clubs | 14 | 12", "Members | 520 3 | 480"]


def test_a_mark_from_ocr_follows_its_number():
    box = Box(0, 0, 1, 1)
    mark = TextRun([DrawnWord("3", box)], 161, 172, 116, 18)
    assert lines_from([mark, TextRun([DrawnWord("520", box)], 100, 160, 100, 32)]) == ["520 3"]
