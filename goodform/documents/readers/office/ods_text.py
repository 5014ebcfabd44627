"""An .ods file as one document. Unlike its stored values, its text is what the sheet shows."""

from xml.etree.ElementTree import Element

from goodform.documents.readers import limits
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import markup, odf_text, sheet_text
from goodform.documents.readers.office.odf_text import Cells, OdfReader
from goodform.documents.readers.office.package import Package


def read(package: Package) -> FileText:
    reader = OdfReader(package)
    sheets = {}
    drawings = []
    for table in reader.content.iterfind("body/spreadsheet/table"):
        rows: list[Cells] = []
        length = 0
        for row, repeats in odf_text.rows(table):
            cells = odf_text.filled_cells(row, [_cell(cell, reader) for cell in row])
            length += sum(map(len, cells.values())) * repeats
            limits.check_text_length(length)
            if cells:
                rows += [cells] * repeats
            # Pictures, shapes and comments lie in the cells to which they are anchored.
            drawings.append(reader.blocks(each for each in row.iterfind("*/*") if each.tag != "p"))
        drawings += map(reader.blocks, table.iterfind("shapes"))
        sheets[table.get("name", "")] = rows
    headers, footers = reader.margins()
    margins = markup.without_repeats(filter(sheet_text.is_worded, headers + footers))
    blocks = [*sheet_text.to_blocks(sheets), *margins, "\n".join(reader.notes), *drawings]
    return reader.pictures.to_file_text(blocks)


def _cell(cell: Element, reader: OdfReader) -> str:
    # A date as shown, such as 01/02/24, can't be understood without its locale.
    if date := cell.get("date-value"):
        return date.removesuffix("T00:00:00")
    return reader.blocks(cell.iterfind("p")) or cell.get("value") or cell.get("string-value", "")
