"""Recovers the HTML that Outlook has wrapped in RTF, as [MS-OXRTFEX] describes.

Read as RTF, such a body would lose its tables and the places of its pictures.
"""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from striprtf.striprtf import charset_map

_TOKEN = re.compile(
    rb"\\(?P<word>[a-z]+)(?P<number>-?\d+)? ?|\\'(?P<hex>[0-9a-f]{2})|\\(?P<symbol>.)|[^\r\n]",
    re.IGNORECASE | re.DOTALL,
)
_FONT = re.compile(rb"\\f(\d+)[^;{}]{0,99}?\\fcharset(\d+)")
_TABLES = {b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"pntext"}
_CHARACTERS = {
    b"par": "\n", b"line": "\n", b"tab": "\t", b"~": "\xa0", b"_": "-", b"bullet": "•",
    b"lquote": "\u2018", b"rquote": "\u2019", b"ldblquote": "“", b"rdblquote": "”",
    b"endash": "\u2013", b"emdash": "—", b"{": "{", b"}": "}", b"\\": "\\",
}  # fmt: skip
_UTF16 = "utf-16-le"


@dataclass
class _Group:
    """What holds until the closing brace."""

    encoding: str
    is_skipped: bool = False
    is_rtf_only: bool = False
    substitute_length: int = 1
    """How many characters follow a Unicode one, to stand in for it in old programs."""


def wraps_html(rtf: bytes) -> bool:
    return b"\\fromhtml" in rtf[:200]


def wraps_text(rtf: bytes) -> bool:
    return b"\\fromtext" in rtf[:200]


def unwrap(rtf: bytes) -> str:
    html = io.StringIO()
    # A character may take several tokens, so each run in one encoding is decoded as a whole.
    for encoding, run in itertools.groupby(_encoded(rtf), key=lambda piece: piece[0]):
        html.write(b"".join(data for _, data in run).decode(encoding, "replace"))
    return html.getvalue()


def _encoded(rtf: bytes) -> Iterator[tuple[str, bytes]]:
    """The HTML in pieces, each with its encoding."""
    code_page = re.search(rb"\\ansicpg([1-9]\d*)", rtf)
    default = f"cp{int(code_page[1]) if code_page else 1252}"
    # Character sets 0 to 2 name no code page.
    fonts = {int(font): charset_map.get(int(n)) for font, n in _FONT.findall(rtf) if int(n) > 2}
    groups = [_Group(default)]
    substitutes = 0
    for token in _TOKEN.finditer(rtf):
        group = groups[-1]
        name = token["word"] or token["symbol"]
        number = int(token["number"] or 1)
        is_shown = not (group.is_skipped or group.is_rtf_only)
        if token[0] == b"{":
            groups.append(replace(group))
            substitutes = 0
        elif token[0] == b"}":
            groups = groups[:-1] or groups
            substitutes = 0
        elif substitutes:
            substitutes -= 1
        elif name == b"*" or name in _TABLES:
            group.is_skipped = True
        elif name == b"htmltag":
            groups[-1] = _Group(default, substitute_length=group.substitute_length)
        elif name == b"htmlrtf":
            group.is_rtf_only = number != 0
        elif name == b"f":
            group.encoding = fonts.get(number) or default
        elif name == b"uc":
            group.substitute_length = number
        elif name == b"u":
            substitutes = group.substitute_length
            if is_shown:
                yield _UTF16, (number % 0x10000).to_bytes(2, "little")
        elif is_shown and name in _CHARACTERS:
            yield _UTF16, _CHARACTERS[name].encode(_UTF16)
        elif is_shown and not name:
            yield group.encoding, bytes.fromhex(token["hex"].decode()) if token["hex"] else token[0]
