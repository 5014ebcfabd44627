import pytest

from goodform.documents.readers import rtf
from goodform.documents.readers.file_text import PICTURE_MARK
from tests.documents.readers.office_files import picture, rich_text

FONTS = (
    r"\ansi\ansicpg1250\deff0{\fonttbl{\f0 Arial;}{\f1\fcharset204{\*\panose 02}Arial Cyr;}"
    r"{\f2\fcharset128 Mincho;}{\f3\fcharset2 Wingdings;}}{\info{\title Unseen}}"
)


def text_of(body):
    return rtf.read(rich_text(body, FONTS)).text


def row(*cells, edges=(1000, 2000, 3000), left=0):
    layout = rf"\trowd\trleft{left}" + "".join(rf"\cellx{edge}" for edge in edges)
    return layout + "".join(rf"\pard\intbl {cell}\cell" for cell in cells) + r"\row"


def form(settings):
    return rf"{{\field{{\*\fldinst FORM{{\*\formfield{{{settings}}}}}}}{{\fldrslt}}}}"


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (r"\'a3ukasz {\f1 \'c4\'e0} \'a3", "Łukasz Да Ł"),
        (r"\f2 \'90\'bf\'8b\'81\'95\\", "請求表"),
        (r"5 \u8364? {\uc2\u35531\'90\'bf}\uc0\u233 a", "5 € 請éa"),
        (r"\u-10178?\u-8706?", "🧾"),
        (r"{\upr{?}{\*\ud{\uc0\u8364}}}", "€"),
        ("a\r\nb\\\nc\\line d\\tab\\{e\\}\\\\", "ab\nc\nd\t{e}\\"),
        (r"{\deleted old\par}{\revised new}{\*\unknown hidden}", "new"),
        (r"340{\super 2} on 1{\super st}", "340 ² on 1st"),
        (r"{\listtext 1.2\tab}Pay\par{\listtext\f3\'a7\tab}Now\par", "1.2 Pay\n• Now"),
        (r"{\listtext a\tab}Pay\par", "a Pay"),
        (r'{\field{\*\fldinst SYMBOL 253 \\f "Wingdings"}{\fldrslt\f3}}{\f3\'a8}', "☒☐"),
        (r"{\field{\*\fldinst DATE}{\fldrslt 2 May}}", "2 May"),
        (form(r"\fftype1\ffres25\ffdefres0") + form(r"\fftype1\ffres1"), "☐☒"),
        (form(r"\fftype2\ffres1{\*\ffl Air}{\*\ffl Sea}"), "Sea"),
        (r"one}\par two{}", "one\ntwo"),
        (r"a\u1?0\u2?\u-4?", "a0"),
    ],
)
def test_text_reads_as_it_is_shown(body, shown):
    assert text_of(body) == shown


def test_cells_keep_their_columns():
    body = (
        row(r"Blue\par pen", "", "5")
        + row("Total", "5", edges=(2010, 3000))
        + row("3", "0", edges=(2000, 3000), left=1000)
    )
    assert text_of(rf"Top\par{body}\pard End") == "Top\nBlue pen | | 5\nTotal | | 5\n| 3 | 0\nEnd"


def test_a_table_within_a_cell_keeps_its_rows():
    inner = r"\itap2 a\nestcell b\nestcell{\*\nesttableprops\trowd\nestrow}{\nonesttables\par}"
    assert text_of(row(rf"Items\par{inner}{inner}", "Aside")) == "Items\na | b\na | b\nAside"


def test_margins_notes_and_text_boxes():
    box = r"{\shp{\*\shpinst{\sp{\sn x}{\sv 1}}{\shptxt Box\par}}{\shprslt Box}}"
    body = (
        r"{\header Acme\par}{\headerf Acme\par}{\footer VAT 1\par}"
        rf"34{box}0{{\super\chftn}}{{\footnote{{\super\chftn}} Net.}}{{\*\annotation Sure?}}\par"
    )
    assert text_of(body) == "Acme\n\nBox\n340[1]\n\n[1] Net.\n\nVAT 1\n\nComment: Sure?"


def test_pictures():
    def pict(data, twips=4000):
        return rf"{{\pict\pngblip\picwgoal{twips}\pichgoal{twips}{{\*\blipuid 00}} {data}}}"

    body = (
        rf"{{\*\shppict{pict(picture(1).hex())}}}{{\nonshppict{pict('00')}}}"
        + pict("01", twips=200)
        + pict(r"\bin3 }{\ ".strip())
        + rf"{{\shp{{\*\shpinst{{\sp{{\sn pib}}{{\sv{pict('02')}}}}}}}}}"
        + r"{\object{\*\objdata 00}}"
    )
    found = rtf.read(rich_text(body))
    assert (found.text, found.pictures) == (PICTURE_MARK * 4, (picture(1), b"}{\\", b"\2", b""))
