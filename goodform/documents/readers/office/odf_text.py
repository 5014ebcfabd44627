"""The text of OpenDocument content: paragraphs, lists, tables, frames and form fields."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from goodform.documents.readers import limits
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.office import markup, symbols
from goodform.documents.readers.office.markup import Pictures, Size
from goodform.documents.readers.office.odf_numbering import ListCounter
from goodform.documents.readers.office.package import Package, attribute

_CHARACTERS = {"tab": "\t", "line-break": "\n"}
# Deleted text lies in `tracked-changes`, and a list item's `number` may be out of date.
_UNSEEN = {"tracked-changes", "forms", "number"}
_ROW_GROUPS = {"table-header-rows", "table-rows", "table-row-group"}
_WHITE_SPACE = re.compile("[ \t\r\n]+")

Cells = dict[int, str]
"""The cells of a row that are not empty, by their column."""


@dataclass
class _ListPosition:
    counter: ListCounter
    style_name: str | None
    depth: int


class OdfReader:
    def __init__(self, package: Package) -> None:
        manifest = package.find("META-INF/manifest.xml")
        # Not parsed, since some manifests leave it to a DTD to declare their namespace.
        if manifest and b"encryption-data" in manifest.data:
            raise UnreadableError("encrypted", "it is protected by a password")
        self.pictures = Pictures()
        self.notes: list[str] = []
        """The footnotes, endnotes and comments that have been met."""
        self._frames: list[str] = []
        """The text boxes and floating pictures of the paragraph that is being read."""
        self.content = package.part("content.xml").xml
        self._package = package
        self._is_sheet = self.content.find("body/spreadsheet") is not None
        shared = package.find("styles.xml")
        self._shared = shared.xml if shared else Element("document-styles")
        self._styles: dict[tuple[str | None, str | None], Element] = {}
        self._use_styles(self._shared.findall("styles/*"))
        self._use_styles(self.content.findall("automatic-styles/*"))
        self._controls = {
            control.get("id"): control for form in self.content.iter("form") for control in form
        }
        self._headings = ListCounter()
        self._list: _ListPosition | None = None
        self._latest_list = ListCounter()
        self._lists_by_id: dict[str | None, ListCounter] = {}
        self._lists_by_style: dict[str | None, ListCounter] = {}

    def _use_styles(self, styles: list[Element]) -> None:
        for style in styles:
            self._styles[style.get("family", style.tag), style.get("name")] = style

    def margins(self) -> tuple[list[str], list[str]]:
        """The headers and the footers. Read them last: their styles reuse the body's names."""
        self._use_styles(self._shared.findall("automatic-styles/*"))
        pages = self._shared.findall("master-styles/master-page")
        if self._is_sheet:
            # Every spreadsheet has a spare page style for reports.
            used = {style.get("master-page-name") for style in self.content.iter("style")}
            pages = [page for page in pages if page.get("name") in used]
        found = [margin for page in pages for margin in page]
        shown = [margin for margin in found if margin.get("display") != "false"]
        headers = [self.blocks(margin) for margin in shown if margin.tag.startswith("header")]
        footers = [self.blocks(margin) for margin in shown if margin.tag.startswith("footer")]
        return headers, footers

    def blocks(self, elements: Iterable[Element]) -> str:
        return "".join(map(self._block, elements))

    def _block(self, element: Element) -> str:
        if element.tag in _UNSEEN or element.tag.endswith("-source"):
            return ""
        match element.tag:
            case "p":
                return self._paragraph(element, "")
            case "h":
                return self._paragraph(element, self._heading_label(element))
            case "list":
                return self._list_text(element)
            case "numbered-paragraph":
                return markup.labelled(element.findtext("number", ""), self.blocks(element))
            case "table":
                return self._table(element)
            case "frame":
                return self._frame(element) + "\n"
            case "control":
                return self._control(element) + "\n"
            case "annotation":
                return self._inline(element)
        return self.blocks(element)

    def _paragraph(self, paragraph: Element, label: str) -> str:
        outer_frames, self._frames = self._frames, []
        font = self._property(paragraph, "paragraph", "font-name")
        text = markup.labelled(label, self._spans(paragraph, font))
        frames = "".join(f"{frame.strip()}\n" for frame in self._frames if frame.strip())
        self._frames = outer_frames
        return frames if frames and not text else f"{frames}{text}\n"

    def _spans(self, parent: Element, font: str | None, *, is_raised: bool = False) -> str:
        def characters(stored: str | None) -> str:
            text = symbols.to_unicode(_WHITE_SPACE.sub(" ", stored or ""), font)
            return markup.raised(text) if is_raised else text

        text = characters(parent.text)
        for element in parent:
            if element.tag == "span":
                position = self._property(element, "text", "text-position")
                span_font = self._property(element, "text", "font-name") or font
                is_above = bool(re.match(r"super|[1-9]", position)) if position else is_raised
                text += self._spans(element, span_font, is_raised=is_above)
            else:
                text += self._inline(element)
            text += characters(element.tail)
        return text

    def _inline(self, element: Element) -> str:
        if element.tag in _UNSEEN or element.tag == "ruby-text":
            return ""
        if element.tag in _CHARACTERS:
            return _CHARACTERS[element.tag]
        match element.tag:
            case "s":
                count = int(element.get("c", 1))
                limits.check_text_length(count)
                return " " * count
            case "sheet-name" | "file-name" | "page-number" | "page-count" if self._is_sheet:
                # A spreadsheet's margins hold mere examples in these fields, such as "???".
                return ""
            case "note":
                mark = f"[{element.findtext('note-citation', '')}]"
                self.notes.append(markup.labelled(mark, self._apart(element).strip()))
                return mark
            case "annotation":
                self.notes.append(markup.comment(self._apart(element)))
                return ""
            case "control":
                return self._control(element)
            case "fieldmark":
                return _field_state(element)
            case "frame" if element.get("anchor-type") == "as-char":
                return self._frame(element)
        # Frames and drawn shapes have an anchor, or paragraphs of their own.
        if element.tag == "frame" or "anchor-type" in element.attrib or element.findall("p"):
            text = self._frame(element) if element.tag == "frame" else self._apart(element)
            self._frames.append(text)
            return ""
        return self._spans(element, None)

    def _apart(self, parent: Element) -> str:
        """Blocks that are no part of the list in which they are anchored."""
        outer, self._list = self._list, None
        text = self.blocks(parent)
        self._list = outer
        return text

    def _property(self, element: Element, family: str, name: str) -> str | None:
        for style in self._lineage(element, family):
            if value := attribute(style, "text-properties", name):
                return value
        return None

    def _lineage(self, element: Element, family: str) -> list[Element]:
        styles: list[Element] = []
        style = self._styles.get((family, element.get("style-name")))
        while style is not None and style not in styles:
            styles.append(style)
            style = self._styles.get((family, style.get("parent-style-name")))
        return styles

    def _list_style_name(self, paragraph: Element) -> str | None:
        names = (style.get("list-style-name") for style in self._lineage(paragraph, "paragraph"))
        return next((name for name in names if name is not None), None)

    def _heading_label(self, heading: Element) -> str:
        if heading.get("is-list-header") == "true" or self._list_style_name(heading) == "":
            return ""
        style = self._shared.find("styles/outline-style")
        start = heading.get("start-value") if heading.get("restart-numbering") == "true" else None
        return self._headings.next_label(style, int(heading.get("outline-level", 1)), start)

    def _list_text(self, element: Element) -> str:
        outer = self._list
        name = element.get("style-name")
        if outer:
            position = _ListPosition(outer.counter, name or outer.style_name, outer.depth + 1)
        else:
            position = _ListPosition(self._counter(element), name, 1)
        self._list = position
        text = "".join(self._item(item, position) for item in element)
        self._list = outer
        return text

    def _counter(self, element: Element) -> ListCounter:
        name = element.get("style-name")
        if continued := element.get("continue-list"):
            # LibreOffice may leave out the id of the list that it means.
            counter = self._lists_by_id.get(continued, self._latest_list)
        elif element.get("continue-numbering") == "true" and name in self._lists_by_style:
            counter = self._lists_by_style[name]
        else:
            counter = ListCounter()
        self._lists_by_id[element.get("id")] = self._lists_by_style[name] = counter
        self._latest_list = counter
        return counter

    def _item(self, item: Element, position: _ListPosition) -> str:
        # An item that begins with a list only indents it.
        is_numbered = item.tag == "list-item"
        text = ""
        for element in item:
            if element.tag in ("p", "h"):
                label = ""
                if is_numbered:
                    name = item.get("style-override") or position.style_name
                    name = name or self._list_style_name(element)
                    style = self._styles.get(("list-style", name))
                    start = item.get("start-value")
                    label = position.counter.next_label(style, position.depth, start)
                text += self._paragraph(element, label)
            else:
                text += self._block(element)
            is_numbered = is_numbered and element.tag in ("number", "soft-page-break")
        return text

    def _table(self, table: Element) -> str:
        text = []
        length = 0
        for row, repeats in rows(table):
            cells = filled_cells(row, [self._apart(cell) for cell in row])
            texts = [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]
            line = markup.table_row(texts, holds_table=row.find("*/table") is not None)
            length += len(line) * repeats
            limits.check_text_length(length)
            text.append(line * repeats)
        return "".join(text)

    def _frame(self, frame: Element) -> str:
        """Its children are alternatives, such as an object and then a picture of it."""
        if (box := frame.find("text-box")) is not None:
            return f"\n{self._apart(box)}"
        if (table := frame.find("table")) is not None:
            return f"\n{self._table(table)}"
        folder = attribute(frame, "object", "href")
        inner = self._package.find(f"{folder}/content.xml") if folder else None
        if inner and (body := inner.xml.find("body")) is not None:
            # A chart has its data as a table, and so does a spreadsheet.
            return f"\n{self._apart(body)}"
        if images := frame.findall("image"):
            size: Size = (markup.points(frame.get("width")), markup.points(frame.get("height")))
            # A vector picture comes before its copy as pixels.
            return self.pictures.mark(self._image(images[-1]), size) + self._apart(images[0])
        return self.pictures.unread()

    def _image(self, image: Element) -> bytes:
        if part := self._package.find(image.get("href", "")):
            return part.data
        return base64.b64decode(image.findtext("binary-data", ""))

    def _control(self, shape: Element) -> str:
        control = self._controls.get(shape.get("control", ""))
        if control is None:
            return ""
        label = control.get("label", "")
        if control.tag in ("checkbox", "radio"):
            state = control.get("current-state") or control.get("current-selected")
            return f"{symbols.tick_box(ticked=state in ('checked', 'true'))} {label}".strip()
        if control.tag == "listbox":
            chosen = control.findall("option[@current-selected='true']")
            chosen = chosen or control.findall("option[@selected='true']")
            return ", ".join(option.get("label", "") for option in chosen)
        return control.get("current-value") or control.get("value") or label


def rows(parent: Element) -> Iterator[tuple[Element, int]]:
    """Each row of a table, and how often it is repeated."""
    for element in parent:
        if element.tag == "table-row":
            yield element, int(element.get("number-rows-repeated", 1))
        elif element.tag in _ROW_GROUPS:
            yield from rows(element)


def filled_cells(row: Element, texts: list[str]) -> Cells:
    """`texts` has one for each child of the row. A cell that another spans keeps its column."""
    cells: Cells = {}
    column = 0
    for cell, text in zip(row, texts, strict=True):
        if cell.tag not in ("table-cell", "covered-table-cell"):
            continue
        repeats = int(cell.get("number-columns-repeated", 1))
        if text.strip():
            limits.check_text_length((column + repeats) * 3 + len(text) * repeats)
            cells.update(dict.fromkeys(range(column, column + repeats), text))
        column += repeats
    return cells


def _field_state(field: Element) -> str:
    """Of a form field that LibreOffice took over from Word."""
    values = {parameter.get("name"): parameter.get("value", "") for parameter in field}
    if field.get("type", "").endswith("FORMCHECKBOX"):
        return symbols.tick_box(ticked=values.get("Checkbox_Checked") == "true")
    entries = [each.get("value", "") for each in field if each.get("name") == "Dropdown_ListEntry"]
    chosen = int(values.get("Dropdown_Selected") or 0)
    return entries[chosen] if 0 <= chosen < len(entries) else ""
