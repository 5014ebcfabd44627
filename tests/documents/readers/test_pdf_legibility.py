import codecs
import random
import string

import pypdfium2 as pdfium
import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from goodform.documents.readers import pdf_legibility
from tests.documents.readers.files import pdf
from tests.documents.readers.garbled import embedded, garbled_pdf, shifted, with_wrong_map

PROSE = [
    "Invoice 5520 from Birch Lane Joinery",
    "Two oak shelves, cut, oiled and fitted in the kitchen",
    "Payment is due within thirty days of the date above.",
    "Total due: 612.40",
]
AMOUNTS = ["1,250.00", "387.45", "96.10"]
FONTS = ["Vera.ttf", "VeraBd.ttf", "VeraIt.ttf"]


def is_nonsense(data):
    layer = pdfium.PdfDocument(data)[0].get_textpage()
    return pdf_legibility.is_nonsense(layer, layer.get_text_range())


def keeping_spaces(claim):
    return lambda character: character if character == " " else claim(character)


def permuted(alphabet):
    table = dict(zip(alphabet, random.Random(1).sample(alphabet, len(alphabet)), strict=True))
    return lambda character: table.get(character, character)


def drawing(lines, font=None, angle=0, mode=0):
    def draw(canvas):
        canvas.translate(300, 400)
        canvas.rotate(angle)
        text = canvas.beginText(0, 0)
        text.setFont(font or embedded(), 9)
        text.setTextRenderMode(mode)
        text.textLines(lines)
        canvas.drawText(text)

    return draw


def boxes_pdf(text, boxes):
    """`text` in a font that draws each character as its (bottom, top, width), in 1/1000 em."""
    names = " ".join(f"{ord(character)} /uni{ord(character):04X}" for character in boxes)
    glyphs = " ".join(f"/uni{ord(c):04X} {number} 0 R" for number, c in enumerate(boxes, 6))
    streams = [f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"]
    for bottom, top, width in boxes.values():
        streams.append(f"600 0 0 {bottom} {width} {top} d1 0 {bottom} {width} {top - bottom} re f")
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 5 0 R"
        "/Resources<</Font<</F 4 0 R>>>>>>",
        "<</Type/Font/Subtype/Type3/FontMatrix[.001 0 0 .001 0 0]/FontBBox[0 -300 1000 1000]"
        f"/FirstChar 0/LastChar 127/Widths[{'600 ' * 128}]"
        f"/Encoding<</Differences[{names}]>>/CharProcs<<{glyphs}>>>>",
        *(f"<</Length {len(stream)}>>stream\n{stream}\nendstream" for stream in streams),
    ]
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


WRONG_MAPS = {
    "glyph ids": shifted(-29),
    "glyph ids with spaces": keeping_spaces(shifted(-29)),
    "shifted up": keeping_spaces(shifted(29)),
    "shifted by one": keeping_spaces(shifted(1)),
    "permuted": permuted(string.ascii_letters + string.digits + string.punctuation),
    "unmapped": keeping_spaces(lambda character: "\ufffd"),
    "private use": shifted(0xF000),
    "Chinese": shifted(0x4E00),
    "Korean": shifted(0xAC00),
    "Cyrillic": keeping_spaces(shifted(0x3D0)),
    "Hebrew": keeping_spaces(shifted(0x570)),
    "Thai": keeping_spaces(shifted(0xDE0)),
    "dingbats": keeping_spaces(shifted(0x26E0)),
}


@pytest.mark.parametrize("font", FONTS)
@pytest.mark.parametrize("name", WRONG_MAPS)
def test_a_wrong_map_is_nonsense(name, font):
    assert is_nonsense(garbled_pdf(PROSE, WRONG_MAPS[name], font=font))


@pytest.mark.parametrize("name", ["glyph ids", "shifted up", "permuted", "unmapped", "Chinese"])
@pytest.mark.parametrize(
    ("lines", "honest"), [(["Total due 612.40"], []), (AMOUNTS, PROSE * 8)], ids=["alone", "among"]
)
def test_a_little_broken_text_is_enough(name, lines, honest):
    assert is_nonsense(garbled_pdf(lines, WRONG_MAPS[name], honest=honest))


@pytest.mark.parametrize(
    "claim", [permuted(string.ascii_lowercase), lambda letter: codecs.encode(letter, "rot13")]
)
def test_letters_swapped_among_themselves_are_nonsense(claim):
    assert is_nonsense(garbled_pdf(PROSE, claim))


def test_a_map_that_lacks_only_the_digits_is_nonsense():
    assert is_nonsense(garbled_pdf(PROSE, lambda c: "\ufffd" if c.isdigit() else c))


def test_cyrillic_read_as_latin_accents_is_nonsense():
    # Vera has no Cyrillic, so Latin letters of the same shapes stand in for it.
    cyrillic = dict(zip("aeopcyxnuvsrwz", "аеорсухпивзгшя", strict=True))

    def claim(letter):
        return cyrillic.get(letter, letter).encode("cp1251", "replace").decode("latin-1")

    assert is_nonsense(garbled_pdf(["cnpaerux opravuz wecyn sarpysua"], claim))


@pytest.mark.parametrize("angle", [20, 90, 180, 270])
def test_turned_text_is_judged_like_upright_text(angle):
    assert is_nonsense(with_wrong_map(drawing(PROSE, angle=angle), permuted(string.ascii_letters)))
    assert not is_nonsense(pdf(drawing(PROSE, angle=angle)))


@pytest.mark.parametrize("font", [*FONTS, "Helvetica", "Times-Italic", "Courier", "Courier-Bold"])
@pytest.mark.parametrize(
    "lines",
    [
        PROSE,
        AMOUNTS,
        [line.upper() for line in PROSE],
        ["QX-7731/b  0.25%  (1,204.00)  #A9f3", "zq_81.x  [n/a]  <=5  j.p@x.io  ***1234"],
        ["Name: __________  Date: __/__/____", "Tax . . . . . . . . 12", "-----=====-----"],
        ["àáâãäåæçèéêëìíîïñòóôõöøùúûüýþß ÀÉÎÕÜ", "Größe: 5 m² ± ½ « déjà » § 4 © ® ™"],
        [string.punctuation],
        ["7"],
        [],
    ],
)
def test_honest_text_is_not_nonsense(lines, font):
    assert not is_nonsense(pdf(drawing(lines, embedded(font) if font in FONTS else font)))


def test_small_letters_drawn_as_capitals_are_not_nonsense():
    assert not is_nonsense(garbled_pdf([line.upper() for line in PROSE], lambda c: c.lower()[0]))


def test_old_style_figures_are_not_nonsense():
    boxes = dict.fromkeys("012", (0, 450, 400)) | dict.fromkeys("34579", (-200, 450, 400))
    boxes |= dict.fromkeys("68", (0, 660, 400)) | {".": (0, 100, 100)}
    assert not is_nonsense(boxes_pdf("1234567.890", boxes))
    assert is_nonsense(boxes_pdf("1234567.890", boxes | {".": boxes["8"], "8": boxes["."]}))


def test_a_signature_with_tiny_letters_and_long_tails_is_not_nonsense():
    boxes = dict.fromkeys("aemnors", (0, 220, 250)) | dict.fromkeys("Hdhkl", (0, 750, 300))
    boxes |= dict.fromkeys("gy", (-500, 220, 250))
    assert not is_nonsense(boxes_pdf("Henry Holmesdark Hogg", boxes))


def test_barcodes_are_not_nonsense():
    assert not is_nonsense(boxes_pdf("*ab-1.g9*", dict.fromkeys("*ab-1.g9", (0, 900, 550))))
    postal = {"A": (0, 700, 90), "D": (-250, 450, 90), "F": (-250, 700, 90), "T": (0, 450, 90)}
    assert not is_nonsense(boxes_pdf("AFDTTADFFATD", postal))


def test_bullets_and_tick_boxes_with_no_map_are_not_nonsense():
    def draw(canvas):
        for row, mark in enumerate("•¤*+#§"):
            canvas.setFont(embedded(), 12)
            canvas.drawString(50, 700 - 20 * row, mark)
            canvas.setFont("Helvetica", 12)
            canvas.drawString(70, 700 - 20 * row, PROSE[row % 4])

    assert not is_nonsense(with_wrong_map(draw, shifted(0xE000 - 0x20)))


@pytest.mark.parametrize(
    ("font", "line"), [("ZapfDingbats", "✓✗❏■●★☎✂✈✉"), ("Symbol", "∑(αβ+γδ)≤∫θ∂φ≠∞")]
)
def test_symbol_fonts_are_not_nonsense(font, line):
    assert not is_nonsense(pdf(drawing([line], font)))


def test_chinese_is_not_nonsense():
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    assert not is_nonsense(pdf(drawing(["发票号码 5520 请于三十日内付款。"], "STSong-Light")))


def test_the_glyphs_of_a_scans_hidden_text_mean_nothing():
    assert not is_nonsense(with_wrong_map(drawing(PROSE, mode=3), permuted(string.ascii_letters)))
