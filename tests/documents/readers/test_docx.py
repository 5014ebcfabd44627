import pytest

from goodform.documents.readers import docx
from goodform.documents.readers.file_text import PICTURE_MARK
from tests.documents.readers.office_files import picture, rich_text, word

RAISED = '<w:vertAlign w:val="superscript"/>'


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def p(*pieces, properties=""):
    runs = "".join(piece if piece.startswith("<") else run(piece) for piece in pieces)
    return f"<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>"


def item(depth, list_id=1, text="x", more=""):
    numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return p(text, properties=numbered + more)


def level(depth, style, pattern, more="", start=1):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>{more}'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
    )


def definition(*levels, number=1):
    content = "".join(levels)
    return f'<w:abstractNum w:abstractNumId="{number}">{content}</w:abstractNum>' + num(
        number, of=number
    )


def num(number, overrides="", of=1):
    return f'<w:num w:numId="{number}"><w:abstractNumId w:val="{of}"/>{overrides}</w:num>'


def row(*cells, properties=""):
    content = "".join(f"<w:tc>{cell if '<' in cell else p(cell)}</w:tc>" for cell in cells)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{content}</w:tr>"


def drawing(link, points=200):
    return (
        f'<w:r><w:drawing><wp:inline><wp:extent cx="{points * 12700}" cy="{points * 6350}"/>'
        f"<a:graphic><a:graphicData><pic:pic><pic:blipFill><a:blip {link}/></pic:blipFill>"
        "</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"
    )


def text_of(body, **parts):
    return docx.read(word(body, **parts)).text


def labels(items, numbering, **parts):
    lines = text_of("".join(items), numbering=numbering, **parts).splitlines()
    return [line.removesuffix("x").strip() for line in lines]


CLAUSES = definition(
    level(0, "decimal", "%1."), level(1, "decimal", "%1.%2"), level(2, "lowerLetter", "(%3)")
)


def test_levels_count_on_and_restart():
    items = map(item, [0, 1, 2, 2, 1, 2, 0, 1])
    assert labels(items, CLAUSES) == ["1.", "1.1", "(a)", "(b)", "1.2", "(a)", "2.", "2.1"]


def test_a_skipped_level_counts_as_begun():
    assert labels(map(item, [1, 0]), CLAUSES) == ["1.1", "2."]


@pytest.mark.parametrize(
    ("style", "start", "shown"),
    [
        ("upperRoman", 49, "XLIX"),
        ("lowerRoman", 4, "iv"),
        ("upperLetter", 28, "BB"),
        ("decimalZero", 7, "07"),
        ("ordinal", 12, "12th"),
        ("ordinal", 22, "22nd"),
        ("ordinalText", 3, "Third"),
        ("chineseCounting", 12, "十二"),
        ("japaneseCounting", 21, "二十一"),
        ("lowerRoman", 0, "0"),
        ("lowerLetter", 10**9, "1000000000"),
        ("unheardOf", 5, "5"),
        ("none", 5, ""),
    ],
)
def test_number_formats(style, start, shown):
    assert labels([item(0)], definition(level(0, style, "%1", start=start))) == [shown]


def test_a_list_continues_its_definition_unless_it_overrides_the_start():
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    restyle = f'<w:lvlOverride w:ilvl="0">{level(0, "upperLetter", "%1)")}</w:lvlOverride>'
    numbering = CLAUSES + num(2) + num(3, restart) + num(4, restyle)
    items = [item(0, list_id) for list_id in (1, 2, 3, 3, 4, 0)]
    assert labels(items, numbering) == ["1.", "2.", "7.", "8.", "I)", ""]


def test_a_level_may_never_restart_and_may_be_legal():
    section = level(1, "decimalZero", "%1.%2", '<w:lvlRestart w:val="0"/><w:isLgl/>')
    numbering = definition(level(0, "upperRoman", "Part %1"), section)
    assert labels(map(item, [0, 1, 0, 1]), numbering) == ["Part I", "1.01", "Part II", "2.02"]


def test_numbering_comes_through_styles():
    numbered = '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    styles = (
        f'<w:style w:styleId="One">{numbered}</w:style>'
        '<w:style w:styleId="Two"><w:basedOn w:val="One"/></w:style>'
        '<w:style w:styleId="Red"><w:basedOn w:val="Two"/></w:style>'
        '<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>'
    )
    numbering = definition(
        level(0, "decimal", "%1."), level(1, "decimal", "%1.%2", '<w:pStyle w:val="Two"/>')
    ) + definition('<w:numStyleLink w:val="One"/>', number=2)
    items = [p("x", properties=f'<w:pStyle w:val="{s}"/>') for s in ("One", "Two", "Red", "Loop")]
    found = labels([*items, item(0, 2)], numbering, styles=styles)
    assert found == ["1.", "1.1", "1.2", "", "2."]


def test_a_deleted_item_takes_no_number():
    gone = "<w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
    items = [item(0), item(0, text=gone, more="<w:rPr><w:del/></w:rPr>"), item(0)]
    assert labels(items, CLAUSES) == ["1.", "2."]


def test_bullets_are_plain_unless_they_are_boxes():
    font = '<w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>'
    marks = [("\uf0a7", font), ("o", ""), ("\uf0a8", font), ("\uf0fd", font)]
    numbering = definition(*(level(n, "bullet", *mark) for n, mark in enumerate(marks)))
    assert labels(map(item, range(4)), numbering) == ["•", "•", "☐", "☒"]


def test_cells_keep_their_columns():
    late = row("3", "0", properties='<w:gridBefore w:val="1"/>')
    last = row("9", properties='<w:gridBefore w:val="2"/>')
    deleted = row(item(0, text=""), "", properties="<w:del/>")
    table = f"<w:tbl>{deleted}{row(item(0, text=''), '', '1')}{late}{last}</w:tbl>"
    assert text_of(table, numbering=CLAUSES) == "1. | | 1\n| 3 | 0\n| | 9"


def field(state, shown=""):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{state}</w:ffData></w:fldChar></w:r>'
        f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{run(shown)}'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def control(properties, content):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


ENTRIES = '<w:listEntry w:val="Air"/><w:listEntry w:val="Sea"/>'
TICKED = '<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>'
CHOICES = (
    '<w:dropDownList w:lastValue="2"><w:listItem w:displayText="Air" w:value="1"/>'
    '<w:listItem w:displayText="Sea" w:value="2"/></w:dropDownList>'
)


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        (field("<w:checkBox><w:checked/></w:checkBox>"), "☒"),
        (field('<w:checkBox><w:default w:val="1"/></w:checkBox>'), "☒"),
        (field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (field(f"<w:ddList>{ENTRIES}</w:ddList>"), "Air"),
        (field(f'<w:ddList><w:result w:val="1"/>{ENTRIES}</w:ddList>', "Sea"), "Sea"),
        (field("<w:textInput/>", "Ann"), "Ann"),
        (control(TICKED, run("R")), "☒"),
        (control("<w14:checkbox/>", ""), "☐"),
        (control(CHOICES, run("Sea")), "Sea"),
        (control(CHOICES, ""), "Sea"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>', "≤"),
        ('<w:r><w:sym w:font="Rare" w:char="F041"/></w:r>', "\ufffd"),
        (run("m", '<w:rFonts w:ascii="Symbol"/>'), "μ"),
        ("<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f>", "1/2"),
    ],
)
def test_fields_and_symbols_read_as_they_are_shown(markup, shown):
    assert text_of(p("(", markup, ")")) == f"({shown})"


def test_a_tick_box_may_be_a_whole_cell():
    cell = control(TICKED, f"<w:tc>{p('þ')}</w:tc>")
    assert text_of(f"<w:tbl><w:tr>{cell}<w:tc>{p('Fire')}</w:tc></w:tr></w:tbl>") == "☒ | Fire"


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        (["340", run("1", RAISED), run("2", RAISED)], "340 ¹²"),
        (["340.", run("2", RAISED)], "340. ²"),
        (["340", run("b)", '<w:rStyle w:val="Up"/>'), " t"], "340 b) t"),
        (["10", run("-3", RAISED)], "10 ⁻³"),
        (["5 m", run("2", RAISED)], "5 m²"),
        ([run("2", RAISED), "340"], "² 340"),
        (["1", run("st", RAISED), " May"], "1st May"),
    ],
)
def test_a_superscript_is_not_glued_to_a_number(pieces, shown):
    styles = f'<w:style w:styleId="Up"><w:rPr>{RAISED}</w:rPr></w:style>'
    assert text_of(p(*pieces), styles=styles) == shown


def test_notes_are_numbered_as_they_are_met():
    body = p(
        "340",
        '<w:r><w:footnoteReference w:id="5"/></w:r>',
        '<w:r><w:endnoteReference w:id="5"/></w:r>',
    )
    found = text_of(
        body,
        footnotes=f'<w:footnote w:id="0"/><w:footnote w:id="5">{p(" 12 left.")}</w:footnote>',
        endnotes=f'<w:endnote w:id="5">{p("Audited.")}</w:endnote>',
        comments=f"<w:comment>{p('Check this.')}</w:comment>",
    )
    assert found == "340[1][i]\n\n[1] 12 left.\n\n[i] Audited.\n\nComment: Check this."


def test_a_text_box_is_read_once_and_does_not_split_its_paragraph():
    box = f"<w:txbxContent>{p('Box')}</w:txbxContent>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    anchor = f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>"
    assert text_of(p("12", anchor, "34")) == "Box\n1234"


def test_pictures_come_in_the_order_of_their_marks():
    files = {name: picture(shade) for shade, name in enumerate(["logo", "order", "icon"])}
    logo = drawing('r:embed="logo"')
    body = p(f"PO{PICTURE_MARK}", drawing('r:embed="order"'), drawing('r:embed="icon"', 12))
    found = docx.read(word(body, files, header1=p(logo), header2=p(logo, "Acme")))
    assert found.text == f"{PICTURE_MARK}\n\nAcme\n\nPO{PICTURE_MARK}"
    assert found.pictures == (files["logo"], files["order"])


def embedded(aspect):
    shape = '<v:shape style="width:2in;height:50pt"><v:imagedata r:id="a.emf"/></v:shape>'
    return f'<w:r><w:object>{shape}<o:OLEObject DrawAspect="{aspect}"/></w:object></w:r>'


@pytest.mark.parametrize(
    ("markup", "image"),
    [
        (drawing('r:link="file:///order.png"'), b""),
        (drawing('r:embed="missing"'), b""),
        (embedded("Content"), b"EMF"),
        (embedded("Icon"), b""),
        ("<w:r><w:object/></w:r>", b""),
        ('<w:altChunk r:id="page.mht"/>', b""),
    ],
)
def test_what_has_no_text_is_still_marked(markup, image):
    files = {"file:///order.png": None, "missing": None, "a.emf": b"EMF", "page.mht": b"MIME"}
    found = docx.read(word(p(markup), files))
    assert (found.text, found.pictures) == (PICTURE_MARK, (image,))


def test_files_that_word_merges_in_are_read():
    files = {
        "a.docx": word(p("Word", drawing('r:embed="scan"')), {"scan": picture(0)}),
        "b.rtf": rich_text("Rich"),
        "c.html": b"<p>Web</p>",
        "d.txt": b"Plain",
    }
    found = docx.read(word("".join(f'<w:altChunk r:id="{name}"/>' for name in files), files))
    assert (found.text, found.pictures) == (f"Word{PICTURE_MARK}\nRich\nWeb\nPlain", (picture(0),))
