"""What an .xlsx file shows beyond its cells' values, which are all that calamine reads."""

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

from goodform.documents.readers.office import drawing, markup, number_formats, sheet_text
from goodform.documents.readers.office.drawing import DrawingReader
from goodform.documents.readers.office.markup import Pictures
from goodform.documents.readers.office.package import Package, Part, local_name
from goodform.documents.readers.office.xlsx_compaction import column_index

_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_MARGIN = re.compile("(odd|even|first)(Header|Footer)")
# Fonts, sizes, colours and fields such as the page number.
_MARGIN_CODE = re.compile(r'&("[^"]*"|\d+|K[\w+-]{6}|.)')

_Address = tuple[int, int]
"""A cell's row and column, counted from 0."""


@dataclass
class SheetDisplay:
    formats: dict[_Address, str] = field(default_factory=dict)
    """The number format of each cell that has one."""
    without_value: dict[_Address, str] = field(default_factory=dict)
    """Errors such as #DIV/0!, and formulas that the program which wrote them did not work out."""
    margins: list[str] = field(default_factory=list)


def format_codes(package: Package) -> dict[str, str]:
    """By the number of each cell style that has one."""
    styles = package.find("xl/styles.xml")
    if styles is None:
        return {}
    codes = {str(number): code for number, code in number_formats.BUILT_IN.items()}
    for custom in styles.xml.iterfind("numFmts/numFmt"):
        codes[custom.get("numFmtId", "")] = custom.get("formatCode", "")
    ids = [style.get("numFmtId", "") for style in styles.xml.iterfind("cellXfs/xf")]
    return {str(number): codes[each] for number, each in enumerate(ids) if each in codes}


def read_sheet(sheet: Part, codes: dict[str, str]) -> SheetDisplay:
    display = SheetDisplay()
    with sheet.open() as file:
        for _, element in ElementTree.iterparse(file):
            name = local_name(element.tag)
            if name == "c" and len(element) and (found := _ADDRESS.match(element.get("r", ""))):
                address = int(found[2]) - 1, column_index(found[1])
                value, formula = element.findtext("{*}v"), element.findtext("{*}f")
                if element.get("t") == "e" and value:
                    display.without_value[address] = value
                elif formula and not value and element.get("t", "n") == "n":
                    display.without_value[address] = f"={formula}"
                elif code := codes.get(element.get("s", "0")):
                    display.formats[address] = code
            elif name == "row":
                element.clear()
            elif _MARGIN.fullmatch(name):
                text = _MARGIN_CODE.sub(_margin_code, element.text or "")
                if sheet_text.is_worded(text):
                    display.margins.append(text)
    return display


def _margin_code(code: re.Match[str]) -> str:
    return {"&": "&", "L": "\n", "C": "\n", "R": "\n"}.get(code[1], "")


def comments(package: Package) -> list[str]:
    parts = [*package.parts_in("xl"), *package.parts_in("xl/comments")]
    return [
        markup.comment("".join(run.text or "" for run in comment.iter("t")))
        for part in parts
        if re.search(r"/comments?\d*\.xml$", part.name)
        for comment in part.xml.iter("comment")
    ]


def drawings(package: Package, pictures: Pictures) -> list[str]:
    """Text boxes, charts and pictures."""
    texts = []
    placed: set[Part | None] = set()
    for part in package.parts_in("xl/drawings"):
        if part.name.endswith(".xml"):
            reader = DrawingReader(part, pictures)
            for anchor in part.xml:
                extent = anchor.find("ext")
                size = drawing.size_of(anchor.find(".//xfrm/ext") if extent is None else extent)
                texts.append(reader.text(anchor, size))
            placed.update(part.target(each.get("r:embed")) for each in part.xml.iter())
    # The others are within cells, in headers, or the previews of embedded objects.
    others = [part for part in package.parts_in("xl/media") if part not in placed]
    texts += [pictures.mark(part.data) for part in others]
    return texts + [pictures.unread() for _ in package.parts_in("xl/embeddings")]
