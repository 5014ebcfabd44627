"""The text of HTML, with a line for each block and each table row.

Renderers such as inscriptis lay a row out over several lines, which parts a value from its label.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_to_bytes

from goodform.documents.readers import table
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import PICTURE_MARK, FileText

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


@dataclass(frozen=True)
class _Pictures:
    """Collects the pictures that lie within the file. One that lies elsewhere is never fetched."""

    inline: Mapping[str, bytes]
    found: list[bytes] = field(default_factory=list)

    def mark(self, address: str) -> str:
        scheme, _, rest = address.strip().partition(":")
        if scheme.lower() == "cid" and unquote(rest) in self.inline:
            self.found.append(self.inline[unquote(rest)])
        elif scheme.lower() == "data" and not rest.lower().startswith("image/svg"):
            self.found.append(_embedded(rest))
        else:
            return ""
        return PICTURE_MARK


def read(data: bytes, decoder: TextDecoder, inline: Mapping[str, bytes] | None = None) -> FileText:
    """`inline` holds an email's pictures, by their content ids."""
    pictures = _Pictures(inline or {})
    text = _text(_parse(data, decoder), pictures)
    return FileText(text, pictures=tuple(pictures.found))


def tables(data: bytes, decoder: TextDecoder) -> list[list[list[str]]]:
    return [
        [_cells(row, None) for row in grid.find_all("tr")]
        for grid in _parse(data, decoder).find_all("table")
        if not grid.find("table")
    ]


def _parse(data: bytes, decoder: TextDecoder) -> "Tag":
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector

    declared = decoder.declared or EncodingDetector.find_declared_encoding(data, is_html=True)
    markup = TextDecoder(decoder.chosen, declared).to_text(data)
    # Without `huge_tree`, lxml drops any value over 10 MB, such as an embedded photo.
    return BeautifulSoup(markup.replace(_EDGE, ""), "lxml", huge_tree=True)


def _embedded(address: str) -> bytes:
    """The file in what follows "data:". Empty if it is damaged."""
    media_type, _, encoded = address.partition(",")
    data = unquote_to_bytes(encoded)
    if not media_type.lower().endswith("base64"):
        return data
    try:
        # Browsers don't ask for the padding.
        return base64.b64decode(data + b"==")
    except ValueError:
        return b""


def _text(tag: "Tag", pictures: _Pictures | None) -> str:
    text = re.sub(" +", " ", "".join(_fragments(tag, pictures)))
    text = re.sub(f" *{_EDGE}[ {_EDGE}]*", _EDGE, text)
    lines = text.replace(f"\n{_EDGE}", "\n").replace(_EDGE, "\n").split("\n")
    text = "\n".join(line.strip(" ") for line in lines).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _cells(row: "Tag", pictures: _Pictures | None) -> list[str]:
    cells = []
    for cell in row.find_all(["td", "th"]):
        if cell.find_parent("tr") is row:
            cells.append(_text(cell, pictures))
            span = str(cell.get("colspan", "")).strip()
            if span.isdecimal():
                cells += [""] * (int(span[:2]) - 1)
    return cells


def _is_data_row(row: "Tag") -> bool:
    """Tables that hold tables, and rows of one cell, only lay the page out."""
    cells = row.find_all(["td", "th"])
    return len(cells) > 1 and all(len(inner.find_all("tr")) < 2 for inner in row.find_all("table"))


def _fragments(root: "Tag", pictures: _Pictures | None) -> Iterator[str]:
    from bs4 import Tag
    from bs4.element import PreformattedString

    # Not recursive, because unclosed tags nest without end.
    stack: list[tuple[object, bool]] = [(child, False) for child in reversed(root.contents)]
    while stack:
        node, verbatim = stack.pop()
        if node is _EDGE:
            yield _EDGE
        elif isinstance(node, str) and not isinstance(node, PreformattedString):
            text = node.replace(PICTURE_MARK, "")
            yield text.replace(" ", "\xa0") if verbatim else _SPACES.sub(" ", text)
        elif not isinstance(node, Tag) or node.name in _UNSEEN:
            continue
        elif node.name == "br":
            yield "\n"
        elif node.name == "img" and pictures:
            yield pictures.mark(str(node.get("src", "")))
        elif node.name == "input" and node.get("type", "text") in ("text", "number", "date"):
            yield f" {node.get('value', '')} ".replace(PICTURE_MARK, "")
        elif node.name == "tr" and _is_data_row(node):
            yield _EDGE + table.to_line(_cells(node, pictures)) + _EDGE
        else:
            if _BLOCKS.fullmatch(node.name):
                yield _EDGE
                stack.append((_EDGE, False))
            verbatim = verbatim or node.name in ("pre", "textarea")
            stack += [(child, verbatim) for child in reversed(node.contents)]
