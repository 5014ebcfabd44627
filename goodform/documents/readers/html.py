"""The text of HTML, with a line for each block and each table row.

Renderers such as inscriptis lay a row out over several lines, which parts a value from its label.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goodform.documents.readers import table
from goodform.documents.readers.decoding import TextDecoder

if TYPE_CHECKING:
    from bs4 import Tag

_UNSEEN = {"script", "style", "template", "svg"}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|div|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|header|legend|li|main|nav|[ou]l|option|p|pre|section|summary|t[dhr]"
    "|table|title"
)
_SPACES = re.compile(r"\s+")
# Marks where a block begins or ends. Any number of them in a row make one line break.
_EDGE = "\0"


def to_text(data: bytes, decoder: TextDecoder) -> str:
    return _text(_parse(data, decoder))


def tables(data: bytes, decoder: TextDecoder) -> list[list[list[str]]]:
    return [
        [_cells(row) for row in grid.find_all("tr")]
        for grid in _parse(data, decoder).find_all("table")
        if not grid.find("table")
    ]


def _parse(data: bytes, decoder: TextDecoder) -> "Tag":
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector

    declared = decoder.declared or EncodingDetector.find_declared_encoding(data, is_html=True)
    markup = TextDecoder(decoder.chosen, declared).to_text(data)
    return BeautifulSoup(markup.replace(_EDGE, ""), "lxml")


def _text(tag: "Tag") -> str:
    text = re.sub(" +", " ", "".join(_fragments(tag)))
    text = re.sub(f" *{_EDGE}[ {_EDGE}]*", _EDGE, text)
    lines = text.replace(f"\n{_EDGE}", "\n").replace(_EDGE, "\n").split("\n")
    text = "\n".join(line.strip(" ") for line in lines).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _cells(row: "Tag") -> list[str]:
    cells = []
    for cell in row.find_all(["td", "th"]):
        if cell.find_parent("tr") is row:
            cells.append(_text(cell))
            span = str(cell.get("colspan", "")).strip()
            if span.isdecimal():
                cells += [""] * (int(span[:2]) - 1)
    return cells


def _is_data_row(row: "Tag") -> bool:
    """Tables that hold tables, and rows of one cell, only lay the page out."""
    cells = row.find_all(["td", "th"])
    return len(cells) > 1 and all(len(inner.find_all("tr")) < 2 for inner in row.find_all("table"))


def _fragments(root: "Tag") -> Iterator[str]:
    from bs4 import Tag
    from bs4.element import PreformattedString

    # Not recursive, because unclosed tags nest without end.
    stack: list[tuple[object, bool]] = [(child, False) for child in reversed(root.contents)]
    while stack:
        node, verbatim = stack.pop()
        if node is _EDGE:
            yield _EDGE
        elif isinstance(node, str) and not isinstance(node, PreformattedString):
            yield node.replace(" ", "\xa0") if verbatim else _SPACES.sub(" ", node)
        elif not isinstance(node, Tag) or node.name in _UNSEEN:
            continue
        elif node.name == "br":
            yield "\n"
        elif node.name == "input" and node.get("type", "text") in ("text", "number", "date"):
            yield f" {node.get('value', '')} "
        elif node.name == "tr" and _is_data_row(node):
            yield _EDGE + table.to_line(_cells(node)) + _EDGE
        else:
            if _BLOCKS.fullmatch(node.name):
                yield _EDGE
                stack.append((_EDGE, False))
            verbatim = verbatim or node.name in ("pre", "textarea")
            stack += [(child, verbatim) for child in reversed(node.contents)]
