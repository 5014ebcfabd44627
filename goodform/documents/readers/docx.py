"""The text of a .docx file in reading order, as it is with tracked changes accepted."""

import io
from collections.abc import Iterator
from typing import Any

from goodform.documents.readers import formats, table
from goodform.documents.readers.file_text import FileText

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A Fallback repeats its text box for older programs.
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "Fallback"}


def read(data: bytes) -> FileText:
    return FileText(to_text(data))


def to_text(data: bytes) -> str:
    from docx.opc.package import OpcPackage
    from docx.oxml.parser import parse_xml

    file = io.BytesIO(data)
    formats.check_office_file(file)
    # python-docx's paragraphs leave out insertions, content controls, text boxes and notes.
    main = OpcPackage.open(file).main_document_part
    related: dict[str, list[str]] = {"header": [], "footnotes": [], "endnotes": [], "footer": []}
    for link in main.rels.values():
        texts = related.get(link.reltype.rpartition("/")[2])
        if texts is not None and not link.is_external:
            text = _text(parse_xml(link.target_part.blob))
            # Sections often repeat a header or a footer.
            if text not in texts:
                texts.append(text)
    body = _text(parse_xml(main.blob))
    notes = [*related["footnotes"], *related["endnotes"]]
    return "\n\n".join(filter(None, [*related["header"], body, *notes, *related["footer"]]))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _text(element: Any) -> str:
    return "".join(_fragments(element)).strip()


def _fragments(parent: Any) -> Iterator[str]:
    for element in parent:
        name = _name(element)
        if name == "t":
            yield element.text or ""
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name == "tr":
            cells = list(_cells(element))
            nested = any(True for _ in element.iter("{*}tbl"))
            line = "\n".join(cells) if nested or len(cells) == 1 else table.to_line(cells)
            if line.strip():
                yield line + "\n"
        elif name not in _UNSEEN:
            yield from _fragments(element)
            if name == "p":
                yield "\n"


def _cells(parent: Any) -> Iterator[str]:
    for element in parent:
        if _name(element) == "tc":
            yield _text(element)
            for span in element.iterfind("{*}tcPr/{*}gridSpan"):
                yield from [""] * (min(int(span.values()[0]), 64) - 1)
        else:
            yield from _cells(element)
