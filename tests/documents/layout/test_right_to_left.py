"""A PDF holds glyphs as they are seen, so each case gives its stretches from left to right."""

import pytest

from tests.documents.layout.pages import as_from_ocr, lines_from, runs_in

ADVANCE = 6


def back(text):
    return text[::-1]


def page(*texts):
    """Each is (right edge, baseline, glyphs). The font only names them, so that none is needed."""
    glyphs = sorted({glyph for _, _, text in texts for glyph in text})
    codes = {glyph: f"{code:02x}" for code, glyph in enumerate(glyphs, 65)}
    content = " ".join(
        f"BT /F 10 Tf {right - ADVANCE * len(text)} {y} Td <{''.join(map(codes.get, text))}> Tj ET"
        for right, y, text in texts
    )
    names = " ".join(
        f"<{code}> <{glyph.encode('utf-16-be').hex()}>" for glyph, code in codes.items()
    )
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Count 1/Kids[3 0 R]>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 5 0 R"
        "/Resources<</Font<</F 4 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 6 0 R>>",
        *(
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream"
            for stream in (content, f"{len(codes)} beginbfchar {names} endbfchar")
        ),
    ]
    body = "".join(f"{number} 0 obj {text} endobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R>>\n%%EOF".encode()


def read_lines(*texts):
    runs = runs_in(page(*texts))
    assert lines_from(as_from_ocr(runs, 0)) == lines_from(runs)
    return lines_from(runs)


@pytest.mark.parametrize(
    ("seen", "read"),
    [
        (["8812 ", back("מספר הזמנה")], "מספר הזמנה 8812"),
        ([back("שקלים"), " 1,250.00 ", back("מחיר כולל")], "מחיר כולל 1,250.00 שקלים"),
        (["17% ", back("מס:")], "מס: 17%"),
        ([".03/06/2026 ", back("נשלח ביום")], "נשלח ביום 03/06/2026."),
        ([back("בחנות"), " Blue Pen 12 ", back("קניתי")], "קניתי Blue Pen 12 בחנות"),
        (["AB-1234 ", back("מספר דגם")], "מספר דגם AB-1234"),
        (["(", back("כולל מס"), ") ", back("מחיר")], "מחיר (כולל מס)"),
        ([")", back("כולל מס"), "( ", back("מחיר")], "מחיר (כולל מס)"),
        (["(USD) ", back("מחיר כולל")], "מחיר כולל (USD)"),
        (
            ["Sold to ", back("דני לוי"), " on the first of May"],
            "Sold to דני לוי on the first of May",
        ),
        (["8812 ", back("رقم الطلب")], "رقم الطلب 8812"),
        ([back("ريال"), " ٢٥٠ ", back("المبلغ")], "المبلغ ٢٥٠ ريال"),
        (["%15 ", back("الخصم")], "الخصم 15%"),
        (["42 ", back("\ufead\ufed7\ufee2")], "رقم 42"),
        ([back("\ufeb3\ufefc\ufee1")], "سلام"),
    ],
)
def test_a_line_comes_in_reading_order(seen, read):
    assert read_lines((500, 700, "".join(seen))) == [read]


def test_a_ligature_that_is_named_by_its_letters():
    assert read_lines((500, 700, ["م", "لا", "س"])) == ["سلام"]


def test_words_that_are_drawn_one_by_one_from_the_right():
    words = [(500, 700, back("מחיר")), (470, 700, "250"), (446, 700, back("שקלים"))]
    assert read_lines(*words) == ["מחיר 250 שקלים"]


def test_a_table_is_read_from_the_right_and_keeps_empty_cells():
    rows = [
        [back("פרטים"), back("חובה"), back("זכות"), back("יתרה")],
        [back("מכולת"), "12.40", "", "987.60"],
        [back("משכורת"), "", "500.00", "1,487.60"],
    ]
    cells = [
        (520 - 110 * column, 700 - 16 * number, text)
        for number, row in enumerate(rows)
        for column, text in enumerate(row)
        if text
    ]
    assert read_lines(*cells) == [
        "פרטים | חובה | זכות | יתרה",
        "מכולת | 12.40 | | 987.60",
        "משכורת | | 500.00 | 1,487.60",
    ]


def test_the_right_column_comes_first():
    lines = [
        "הספק ישלח את כל הסחורה",
        "אל המחסן שלנו בעיר חיפה",
        "ואת החשבונית הוא ישלח אל",
        "המשרד הראשי בתוך עשרה ימים",
    ]
    texts = [(520 - n // 2 * 250, 700 - n % 2 * 13, back(line)) for n, line in enumerate(lines)]
    assert read_lines(*texts) == lines


def test_a_line_keeps_its_own_direction_on_a_page_of_the_other():
    english = "This page is mostly written in English"
    texts = (400, 700, english), (400, 600, back("מחיר")), (200, 600, "250")
    assert read_lines(*texts) == [english, "מחיר | 250"]
    hebrew = "העמוד הזה כתוב ברובו בעברית"
    texts = (400, 700, back(hebrew)), (200, 600, "Price"), (400, 600, "250")
    assert read_lines(*texts) == [hebrew, "Price | 250"]
