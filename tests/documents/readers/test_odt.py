from goodform.documents.readers import odt
from goodform.documents.readers.file_text import PICTURE_MARK
from tests.documents.readers.office_files import open_document, picture

CLAUSES = """<text:list-style style:name="L">
  <text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
  <text:list-level-style-number text:level="2" style:num-format="a" text:display-levels="2"/>
  <text:list-level-style-bullet text:level="3" text:bullet-char="◦"/>
</text:list-style>"""


def p(text):
    return f"<text:p>{text}</text:p>"


def items(*contents, of="", first=""):
    attributes = [first] + [""] * len(contents)
    listed = (
        f"<text:list-item {own}>{content}</text:list-item>"
        for own, content in zip(attributes, contents, strict=False)
    )
    return f"<text:list {of}>{''.join(listed)}</text:list>"


def frame(content, size="5cm", anchor="as-char"):
    return (
        f'<draw:frame text:anchor-type="{anchor}" svg:width="{size}" svg:height="{size}">'
        f"{content}<svg:desc>unseen</svg:desc></draw:frame>"
    )


def image(name, size="5cm"):
    return frame(f'<draw:image xlink:href="{name}"/>', size)


def text_of(*arguments, **options):
    return odt.read(open_document(*arguments, **options)).text


def test_lists_nest_continue_and_restart():
    style = 'text:style-name="L"'
    inner = items(p("b"), p("c") + items(p("d")))
    body = (
        items(p("a") + inner + p("more"), of=f'{style} xml:id="first"')
        + items(p("e"), of=style, first='text:start-value="7"')
        + items(p("f"), of=f'{style} text:continue-numbering="true"')
        + items(items(p("g")), p("h"), of=f'{style} text:continue-list="first"')
        + items(p("i"), of=f'{style} text:continue-list="lost"')
    )
    expected = ["1. a", "1.a b", "1.b c", "• d", "more", "7. e", "8. f", "1.c g", "2. h", "3. i"]
    assert text_of(body, CLAUSES).splitlines() == expected


def test_headings_have_their_outline_numbers():
    shared = """<office:styles><text:outline-style>
      <text:outline-level-style text:level="1" style:num-format="I" style:num-prefix="Part "/>
      <text:outline-level-style text:level="2" style:num-format=""/>
    </text:outline-style></office:styles>"""
    body = "".join(f'<text:h text:outline-level="{n}">x</text:h>' for n in (1, 2, 1))
    assert text_of(body, shared=shared) == "Part I x\nx\nPart II x"


def test_repeated_and_covered_cells_keep_their_columns():
    body = f"""<table:table><table:table-header-rows><table:table-row>
        <table:table-cell table:number-columns-repeated="2"/>
        <table:table-cell table:number-columns-repeated="2">{p("0")}</table:table-cell>
      </table:table-row></table:table-header-rows>
      <table:table-row table:number-rows-repeated="2">
        <table:table-cell table:number-columns-spanned="3">{p("Total")}</table:table-cell>
        <table:covered-table-cell table:number-columns-repeated="2"/>
        <table:table-cell>{p("5")}</table:table-cell>
        <table:table-cell table:number-columns-repeated="999999999"/>
      </table:table-row></table:table>"""
    assert text_of(body) == "| | 0 | 0\nTotal | | | 5\nTotal | | | 5"


def test_changes_are_accepted_and_notes_follow_the_body():
    styles = """<style:style style:name="Up" style:family="text">
      <style:text-properties style:text-position="super 58%"/></style:style>"""
    deleted = (
        f"<text:changed-region><text:deletion>{p('old')}</text:deletion></text:changed-region>"
    )
    note = (
        "<text:note><text:note-citation>1</text:note-citation>"
        f"<text:note-body>{p('Net.')}</text:note-body></text:note>"
    )
    comment = f"<office:annotation><dc:creator>Al</dc:creator>{p('Sure?')}</office:annotation>"
    body = f"<text:tracked-changes>{deleted}</text:tracked-changes>" + p(
        f'<text:change/>340{note}<text:s text:c="2"/>and\n  5'
        f'<text:span text:style-name="Up">2</text:span>{comment}<text:tab/>end'
    )
    assert text_of(body, styles) == "340[1]  and 5 ²\tend\n\n[1] Net.\nComment: Sure?"


def test_frames_margins_and_pictures():
    files = {name: picture(shade) for shade, name in enumerate(["logo", "order", "icon"])}
    shared = f"""<office:master-styles><style:master-page>
      <style:header>{p(image("logo"))}</style:header>
      <style:header-first>{p(image("logo") + "Acme")}</style:header-first>
      <style:header-left style:display="false">{p("Unused")}</style:header-left>
      <style:footer>{p("VAT 123")}</style:footer>
    </style:master-page></office:master-styles>"""
    box = frame(f"<draw:text-box>{p('Box')}</draw:text-box>", anchor="paragraph")
    pictures = image("order") + image("icon", "4mm") + image("../linked.png")
    body = p(f"12{box}34{PICTURE_MARK}") + p(pictures + frame("<draw:object-ole/>"))
    found = odt.read(open_document(body, shared=shared, files=files))
    assert found.text.replace(PICTURE_MARK, "#") == "#\n\nAcme\n\nBox\n1234\n###\n\nVAT 123"
    assert found.pictures == (files["logo"], files["order"], b"", b"")


def test_form_controls_show_their_state():
    forms = """<office:forms><form:form>
      <form:checkbox xml:id="a" form:label="Fire" form:current-state="checked"/>
      <form:checkbox xml:id="b" form:label="Flood"/>
      <form:text xml:id="c" form:current-value="Ann"/>
      <form:listbox xml:id="d"><form:option form:label="Air"/>
        <form:option form:label="Sea" form:current-selected="true"/></form:listbox>
    </form:form></office:forms>"""
    controls = " ".join(f'<draw:control draw:control="{name}"/>' for name in "abcd")
    assert text_of(forms + p(controls)) == "☒ Fire ☐ Flood Ann Sea"


def test_a_manifest_need_not_declare_its_namespace():
    assert text_of(p("a"), files={"META-INF/manifest.xml": "<manifest:manifest/>"}) == "a"
