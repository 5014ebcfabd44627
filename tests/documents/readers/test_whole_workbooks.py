"""Spreadsheets that are themselves the document, and those with a stray cell."""

import datetime
import io
import re

import pytest
import xlsxwriter

from goodform.documents.readers import workbook
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import PICTURE_MARK
from goodform.documents.readers.office import number_formats
from tests.documents.readers.files import outcomes, read, xlsx
from tests.documents.readers.office_files import members_of, open_document, picture
from tests.documents.readers.workbooks import xls, zipped


def whole(data):
    return workbook.read_whole(FileContent(io.BytesIO(data), TextDecoder(None)))


def built(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        fill(book, book.add_worksheet("Main"))
    return file.getvalue()


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "", "0.0000001"),
        (1234567890123456, "", "1234567890123456"),
        (1234.5, "#,##0.00", "1234.50"),
        (2.675, "0.00", "2.68"),
        (2.5, "0.0##", "2.5"),
        (0.075, "0.0%", "7.5%"),
        (7, '"INV-"0000', "INV-0007"),
        (-5, r"#,##0.00\ [$€-407];[Red]#,##0.00\ [$€-407]", "-5.00 €"),
        (-5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_)', "-$5.00"),
        (-5, '0 "Dr";0 "Cr"', "-5 Cr"),
        (-0.001, "0.00", "0.00"),
        (1234567, '#,##0,"K"', "1234567"),
        (1234567, "0.00E+00", "1234567"),
        (0.5, "# ?/?", "0.5"),
        (5, ";;;", "5"),
    ],
)
def test_a_number_reads_as_its_format_shows_it(number, code, shown):
    assert number_formats.shown(number, code) == shown


def test_an_invoice_with_all_that_lies_around_its_cells():
    def fill(book, sheet):
        day, money = (book.add_format({"num_format": code}) for code in ("d/m/yy", "£#,##0.00"))
        sheet.write_row("B2", ["Date", f"{PICTURE_MARK}due"])
        sheet.write("E2", datetime.date(2024, 2, 1), day)
        sheet.write("B4", "Total")
        sheet.write_formula("C4", "=1/0", None, "#DIV/0!")
        sheet.write_formula("E4", "=2469/2", money, 1234.5)
        sheet.write_comment("B4", "Net")
        sheet.set_footer('&L&"Arial,Bold"&12Ash && Co&RVAT 12')
        sheet.set_header("&CPage &P of &N")
        sheet.insert_textbox("G1", "Bill to Ann")
        sheet.insert_image("G9", "order.png", {"image_data": io.BytesIO(picture(1))})
        icon = {"image_data": io.BytesIO(picture(2)), "x_scale": 0.1, "y_scale": 0.1}
        sheet.insert_image("G20", "icon.png", icon)

    found = whole(built(fill))
    assert found.text.split("\n\n") == [
        "Date | due | 2024-02-01\nTotal | #DIV/0! | £1234.50",
        "Ash & Co\nVAT 12",
        "Comment: Net",
        PICTURE_MARK,
        "Bill to Ann",
    ]
    assert found.pictures == (picture(1),)


def test_a_formula_that_was_never_worked_out_is_shown():
    assert whole(xlsx(S=[[2, "=A1*3"]])).text == "2 | =A1*3"


def test_an_ods_reads_as_shown_apart_from_its_dates():
    frame = '<draw:frame><draw:image xlink:href="order"/></draw:frame>'
    body = f"""<table:table><table:table-row>
        <table:table-cell office:date-value="2024-02-01"><text:p>01.02.24</text:p>{frame}
        </table:table-cell>
        <table:table-cell office:value="0.19"><text:p>19 %</text:p></table:table-cell>
      </table:table-row><table:table-row table:number-rows-repeated="1000000"/>
      <table:table-row><table:table-cell table:number-columns-repeated="16000"/>
        <table:table-cell><text:p>far</text:p></table:table-cell></table:table-row></table:table>"""
    found = whole(open_document(body, files={"order": picture(1)}, kind="spreadsheet"))
    assert found.text == f"2024-02-01 | 19 %\n| | far\n\n{PICTURE_MARK}"
    assert found.pictures == (picture(1),)


def test_the_pictures_of_an_xls_are_counted():
    assert whole(xls(picture(1), S=[["a"]])).pictures == (b"",)


def with_stray_cell(address, text, *, on_other_sheet=False):
    def fill(book, sheet):
        sheet.write_row("B3", ["id", "text"])
        sheet.write_row("B4", [7, "Total 3"])
        other = book.add_worksheet("Other") if on_other_sheet else sheet
        other.write("A1", "Title")
        other.write(address, text)

    return built(fill)


# As a full rectangle, a sheet that reaches XFD1048576 is far beyond the parser's memory.
@pytest.mark.parametrize("address", ["AE1048576", "XFD7000", "XFD1048576"])
def test_a_stray_blank_or_one_on_another_sheet_changes_no_row(address):
    [document] = read(with_stray_cell(address, " "), "a.xlsx")
    assert (document.source, document.id, document.text) == ("a.xlsx:4", "7", "Total 3")
    assert document.metadata == {}
    assert outcomes(read(with_stray_cell(address, "x", on_other_sheet=True), "a.xlsx")) == [
        "Total 3"
    ]


@pytest.mark.parametrize("dimension", [rb"\g<0>", b"", b'<dimension ref="A1"/>'])
def test_a_far_cell_with_text_is_kept(dimension):
    members = members_of(with_stray_cell("XFD1048576", "Paid"))
    name = "xl/worksheets/sheet1.xml"
    members[name] = re.sub(b"<dimension[^>]*>", dimension, members[name])
    book = zipped(members)
    assert whole(book).text == "Title\n| id | text\n| 7 | Total 3\n| | | Paid"
    _, far = read(book, "a.xlsx")
    assert (far.source, far.metadata) == ("a.xlsx:1048576", {"column_16384": "Paid"})


def test_a_far_cell_of_an_ods_is_kept_in_its_place():
    def cell(text, repeats=1):
        repeated = f'table:table-cell table:number-columns-repeated="{repeats}"'
        if not text:
            return f"<{repeated}/>"
        return f'<{repeated} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    def row(*cells, repeats=1):
        content = "".join(cells)
        return (
            f'<table:table-row table:number-rows-repeated="{repeats}">{content}</table:table-row>'
        )

    rows = (
        row(cell("", 16384), repeats=2)
        + row(cell("id"), cell("", 2), cell("text"), cell("", 16380))
        + row(cell("", 2), cell("same", 2), repeats=2)
        + row(cell("", 16384), repeats=1048570)
        + row(cell("", 16383), cell("Paid"))
    )
    table = f'<table:table table:name="A &amp; B">{rows}</table:table>'
    documents = read(open_document(table, kind="spreadsheet"), "a.ods")
    assert [(d.source, d.text, d.metadata) for d in documents] == [
        ("a.ods:4", "same", {"column_3": "same"}),
        ("a.ods:5", "same", {"column_3": "same"}),
        ("a.ods:1048576", "", {"column_16384": "Paid"}),
    ]
