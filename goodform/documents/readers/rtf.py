"""The text of an .rtf file in reading order, as it is with tracked changes accepted.

striprtf would drop headers, notes, text boxes, form fields and pictures, and keep deleted text.
"""

import re
from dataclasses import dataclass, replace

from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import markup, numerals, rtf_syntax, symbols
from goodform.documents.readers.office.markup import Pictures
from goodform.documents.readers.office.rtf_flow import Flow
from goodform.documents.readers.office.rtf_syntax import Control, Group

_CHARACTERS = {
    **{"line": "\n", "tab": "\t", "~": "\xa0", "_": "-", "bullet": "•", "emdash": "—"},
    **{"endash": "\N{EN DASH}", "lquote": "\u2018", "rquote": "\u2019", "ldblquote": "“"},
    **{"rdblquote": "”", "emspace": " ", "enspace": " ", "qmspace": " ", "zwnj": "\u200c"},
    **{"zwj": "\u200d", "page": "\n", "column": "\n"},
}
# Tables of settings, index entries, and the copies that a file keeps for older programs.
_UNSEEN = {
    *("fonttbl", "colortbl", "stylesheet", "info", "listtable", "listoverridetable", "revtbl"),
    *("filetbl", "xe", "tc", "pn", "fldinst", "nonshppict", "nonesttables", "shprslt"),
}
_OPTIONAL_TEXT = {"shppict", "ud", "do", "moMath"}
_DOCUMENT_CODE_PAGES = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_FONT_CODE_PAGES = {
    **{2: "latin-1", 77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk"},
    **{136: "cp950", 161: "cp1253", 162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256"},
    **{186: "cp1257", 204: "cp1251", 222: "cp874", 238: "cp1250", 254: "cp437", 255: "cp850"},
}
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:.*\\f\s*"([^"]*)")?')
_TWIPS_PER_POINT = 20
_TICK_BOX, _DROP_DOWN = 1, 2
_UNSET_RESULT = 25


@dataclass(frozen=True)
class _Font:
    name: str
    code_page: str


@dataclass
class _Style:
    """What a group inherits, and what ends with it."""

    font: int | None
    is_raised: bool = False
    is_deleted: bool = False
    substitutes: int = 1
    """How many characters follow each \\u, for programs that don't know Unicode."""


def read(data: bytes) -> FileText:
    return _Reader(rtf_syntax.parse(data)).read()


class _Reader:
    def __init__(self, root: Group) -> None:
        self._root = root
        settings = root.controls()
        self._default_font = settings.get("deff")
        self._plain_font = _Font("", _document_code_page(settings))
        self._fonts = _fonts(root, self._plain_font.code_page)
        self._pictures = Pictures()
        self._margins: dict[str, list[str]] = {"header": [], "footer": []}
        self._notes: list[str] = []
        self._note_counts = {"decimal": 0, "lowerRoman": 0}
        self._comments: list[str] = []

    def read(self) -> FileText:
        body = self._text(self._root, _Style(self._default_font))
        headers, footers = map(markup.without_repeats, self._margins.values())
        notes, comments = "\n".join(self._notes), "\n".join(self._comments)
        return self._pictures.to_file_text([*headers, body, notes, *footers, comments])

    def _text(self, group: Group, style: _Style) -> str:
        flow = Flow()
        self._walk(group, style, flow)
        # A character beyond 16 bits is written as two halves.
        return flow.finish().encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _walk(self, group: Group, outer_style: _Style, flow: Flow) -> None:
        style = replace(outer_style)
        # A character may take two bytes, of which only one is escaped.
        encoded = bytearray()
        to_skip = 0
        for item in group.items:
            if isinstance(item, bytes):
                encoded += item[to_skip:]
                to_skip = max(to_skip - len(item), 0)
                continue
            self._write_bytes(encoded, style, flow)
            if isinstance(item, Group):
                to_skip = 0
                self._group(item, style, flow)
            elif item.name == "u" and item.number is not None:
                self._write(chr(item.number % 0x10000), style, flow)
                to_skip = style.substitutes
            elif to_skip and item.name in _CHARACTERS:
                to_skip -= 1
            else:
                to_skip = 0
                self._control(item, style, flow)
        self._write_bytes(encoded, style, flow)

    def _font(self, style: _Style) -> _Font:
        return self._fonts.get(style.font, self._plain_font)

    def _write_bytes(self, encoded: bytearray, style: _Style, flow: Flow) -> None:
        if encoded:
            self._write(encoded.decode(self._font(style).code_page, "replace"), style, flow)
            encoded.clear()

    def _write(self, text: str, style: _Style, flow: Flow) -> None:
        if not style.is_deleted:
            text = symbols.to_unicode(markup.without_controls(text), self._font(style).name)
            flow.write(markup.raised(text) if style.is_raised else text)

    def _control(self, control: Control, style: _Style, flow: Flow) -> None:
        name, number = control
        match name:
            case "f":
                style.font = number
            case "uc":
                style.substitutes = max(number or 0, 0)
            case "plain":
                style.font, style.is_raised, style.is_deleted = self._default_font, False, False
            case "super" | "up":
                style.is_raised = number != 0
            case "nosupersub" | "sub":
                style.is_raised = False
            case "deleted" | "mvf":
                style.is_deleted = number != 0
            case "par" | "sect":
                if not style.is_deleted:
                    flow.end_paragraph()
            case "pard":
                flow.table_depth = 0
            case "intbl":
                flow.table_depth = max(flow.table_depth, 1)
            case "itap":
                flow.table_depth = number or 0
            case "trowd":
                flow.row_left, flow.right_edges = 0, []
            case "trleft":
                flow.row_left = number or 0
            case "cellx":
                flow.right_edges.append(number or 0)
            case "cell":
                flow.end_cell()
            case "row":
                flow.end_row()
            case "nestcell":
                flow.end_inner_cell()
            case _ if name in _CHARACTERS and not style.is_deleted:
                flow.write(_CHARACTERS[name])

    def _group(self, group: Group, style: _Style, flow: Flow) -> None:
        name = group.name
        fresh = _Style(self._default_font, substitutes=style.substitutes)
        if name in _UNSEEN:
            return
        if re.fullmatch("(header|footer)[lrf]?", name):
            self._margins[name[:6]].append(self._text(group, fresh))
        elif name == "nesttableprops":
            flow.end_inner_row()
        elif name in ("listtext", "pntext"):
            label = self._text(group, fresh)
            # Word's second bullet is the letter o.
            is_bullet = label == "o" or (len(label) == 1 and not label.isalnum())
            flow.label = symbols.bullet(label, None) if is_bullet else label
        elif name == "upr":
            # The same text twice, the second time in Unicode.
            for unicode in group.find("ud"):
                self._walk(unicode, style, flow)
        elif name in ("footnote", "annotation", "pict", "object", "shp", "shpgrp", "field"):
            if not style.is_deleted:
                self._insertion(group, style, fresh, flow)
        elif name in _OPTIONAL_TEXT or not group.is_optional:
            self._walk(group, style, flow)

    def _insertion(self, group: Group, style: _Style, fresh: _Style, flow: Flow) -> None:
        match group.name:
            case "footnote":
                kind = "lowerRoman" if "ftnalt" in group.controls() else "decimal"
                self._note_counts[kind] += 1
                mark = f"[{numerals.spell(self._note_counts[kind], kind)}]"
                self._notes.append(markup.labelled(mark, self._text(group, fresh)))
                flow.write(mark)
            case "annotation":
                self._comments.append(markup.comment(self._text(group, fresh)))
            case "pict":
                flow.write(self._picture(group))
            case "object":
                previews = [self._text(result, fresh) for result in group.find("result")]
                is_usable = any(previews) and "objicon" not in group.controls()
                flow.write("".join(previews) if is_usable else self._pictures.unread())
            case "field":
                self._field(group, style, flow)
            case _:
                self._shape(group, fresh, flow)

    def _shape(self, shape: Group, style: _Style, flow: Flow) -> None:
        for item in shape.items:
            if not isinstance(item, Group) or item.name in _UNSEEN:
                continue
            if item.name == "shptxt":
                flow.boxes.append(self._text(item, style))
            elif item.name == "pict":
                flow.write(self._picture(item))
            elif item.name == "sp" and any(n.text == b"gtextUNICODE" for n in item.find("sn")):
                # WordArt, and watermarks such as DRAFT.
                flow.boxes += [self._text(value, style) for value in item.find("sv")]
            else:
                self._shape(item, style, flow)

    def _field(self, field: Group, style: _Style, flow: Flow) -> None:
        for form in field.find("formfield"):
            if (state := self._form_state(form, style)) is not None:
                flow.write(state)
                return
        instruction = "".join(_plain_text(group) for group in field.find("fldinst"))
        has_result = any(_plain_text(group).strip() for group in field.find("fldrslt"))
        if not has_result and (symbol := _SYMBOL_FIELD.match(instruction)):
            flow.write(symbols.symbol(int(symbol[1]), symbol[2]))
        elif not has_result and "INCLUDEPICTURE" in instruction:
            flow.write(self._pictures.unread())
        else:
            self._walk(field, style, flow)

    def _form_state(self, form: Group, style: _Style) -> str | None:
        settings = form.controls()
        for inner in form.items:
            if isinstance(inner, Group):
                settings |= inner.controls()
        result = settings.get("ffres")
        if result is None or result == _UNSET_RESULT:
            result = settings.get("ffdefres") or 0
        if settings.get("fftype") == _TICK_BOX:
            return symbols.tick_box(ticked=bool(result))
        entries = list(form.find("ffl"))
        if settings.get("fftype") == _DROP_DOWN and 0 <= result < len(entries):
            return self._text(entries[result], style)
        return None

    def _picture(self, picture: Group) -> str:
        settings = picture.controls()
        width, height = (
            (settings.get(goal) or 0) * (settings.get(scale) or 100) / 100 / _TWIPS_PER_POINT
            for goal, scale in (("picwgoal", "picscalex"), ("pichgoal", "picscaley"))
        )
        try:
            image = bytes.fromhex("".join(picture.text.decode("ascii").split()))
        except ValueError:
            image = b""
        return self._pictures.mark(image, (width, height))


def _plain_text(group: Group) -> str:
    return "".join(
        _plain_text(item) if isinstance(item, Group) else item.decode("latin-1")
        for item in group.items
        if not isinstance(item, Control)
    )


def _document_code_page(settings: dict[str, int | None]) -> str:
    if number := settings.get("ansicpg"):
        return _code_page(number)
    return next((page for name, page in _DOCUMENT_CODE_PAGES.items() if name in settings), "cp1252")


def _code_page(number: int) -> str:
    return "mac_roman" if number == 10000 else f"cp{number}"


def _fonts(root: Group, document_code_page: str) -> dict[int | None, _Font]:
    fonts: dict[int | None, _Font] = {}
    number = None
    for table in root.find("fonttbl"):
        # Each font may have a group of its own, or they may simply follow each other.
        entries = (entry.items if isinstance(entry, Group) else [entry] for entry in table.items)
        for item in (item for entry in entries for item in entry):
            font = fonts.get(number, _Font("", document_code_page))
            match item:
                case Control("f", font_number):
                    number = font_number
                case Control("fcharset", 0) if document_code_page != "cp65001":
                    fonts[number] = replace(font, code_page="cp1252")
                case Control("fcharset", int(charset)) if charset in _FONT_CODE_PAGES:
                    fonts[number] = replace(font, code_page=_FONT_CODE_PAGES[charset])
                case Control("cpg", int(page)):
                    fonts[number] = replace(font, code_page=_code_page(page))
                case bytes():
                    fonts[number] = replace(font, name=item.decode("latin-1").strip(" ;"))
    return fonts
