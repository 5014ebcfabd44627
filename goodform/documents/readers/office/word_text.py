"""The text of one part of a Word file, such as its body or a header."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import drawing, markup, numerals, symbols
from goodform.documents.readers.office.markup import UNKNOWN_SIZE, Pictures, Size
from goodform.documents.readers.office.package import Part, attribute, is_on
from goodform.documents.readers.office.word_numbering import Numbering, Styles, inherited

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# `rt` is a reading aid above a word, and `background` is the paper's texture.
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt", "background"}
_NOTE_STYLES = {"footnote": "decimal", "endnote": "lowerRoman"}
_MAX_COLUMNS = 64


@dataclass(frozen=True)
class WordDocument:
    """What the parts of one file share."""

    styles: Styles
    numbering: Numbering
    read_chunk: Callable[[Part], FileText | None]
    """Reads a file that Word merges into the document when it opens it."""
    pictures: Pictures = field(default_factory=Pictures)
    note_marks: dict[str, dict[str | None, str]] = field(default_factory=dict)
    """For footnotes and for endnotes, the mark of each id that has been met."""


class PartReader:
    def __init__(self, part: Part, document: WordDocument) -> None:
        self._part = part
        self._document = document
        self._drawings = drawing.DrawingReader(part, document.pictures)
        self._size = UNKNOWN_SIZE
        """Of the drawing that is being read."""
        self._boxes: list[str] = []
        """The text boxes and charts of the paragraph that is being read."""
        self._in_form_field = False

    def text(self, parent: Element) -> str:
        return "".join(map(self._element, parent))

    def _element(self, element: Element) -> str:
        if element.tag in _UNSEEN:
            return ""
        if element.tag in _CHARACTERS:
            return _CHARACTERS[element.tag]
        match element.tag:
            case "p":
                return self._paragraph(element)
            case "r":
                return self._run(element)
            case "t":
                return element.text or ""
            case "tr":
                return self._row(element)
            case "sym":
                return symbols.symbol(int(element.get("char", "0"), 16), element.get("font"))
            case "fldChar":
                return self._field(element)
            case "sdt":
                return _content_control(element, self.text(element))
            case "footnoteReference" | "endnoteReference":
                return self._note_mark(element)
            case "den":
                return f"/{self.text(element)}"
            case "sup":
                return markup.raised(self.text(element))
            case "AlternateContent":
                # Each choice repeats the one before it for older programs.
                return self._first_readable(element)
            case "altChunk" | "subDoc":
                part = self._part.target(element.get("r:id"))
                inner = self._document.read_chunk(part) if part else None
                pictures = self._document.pictures
                return (pictures.adopt(inner) if inner else pictures.unread()) + "\n"
        return self._drawing(element)

    def _drawing(self, element: Element) -> str:
        match element.tag:
            case "inline" | "anchor":
                self._size = drawing.size_of(element.find("extent"))
            case "shape" | "rect":
                self._size = _vml_size(element.get("style", ""))
            case "blip":
                return self._drawings.picture(element.get("r:embed"), self._size)
            case "imagedata" if {"r:id", "r:href", "src"} & set(element.keys()):
                return self._drawings.picture(element.get("r:id"), self._size)
            case "fill" if element.get("type") == "frame":
                return self._drawings.picture(element.get("r:id"), self._size)
            case "object" if not _has_preview(element):
                return self._document.pictures.unread()
            case "graphicData" if not drawing.has_shapes(element):
                self._boxes.append(self._drawings.graphic(element, self._size))
                return ""
            case "txbxContent":
                text = self.text(element)
                self._boxes.append(text)
                return ""
            case "textpath":
                # WordArt, and watermarks such as DRAFT.
                self._boxes.append(element.get("string", ""))
        return self.text(element)

    def _first_readable(self, choices: Element) -> str:
        boxes = len(self._boxes)
        for choice in choices:
            text = self.text(choice)
            if text or len(self._boxes) > boxes:
                return text
        return ""

    def _paragraph(self, paragraph: Element) -> str:
        # A paragraph whose end is deleted runs on into the next, which has the number.
        is_joined = is_on(paragraph, "pPr/rPr/del") or is_on(paragraph, "pPr/rPr/moveFrom")
        only_ends_section = is_on(paragraph, "pPr/sectPr") and paragraph.find(".//t") is None
        is_counted = not is_joined and not only_ends_section
        label = self._document.numbering.next_label(paragraph) if is_counted else ""
        outer_boxes, self._boxes = self._boxes, []
        text = markup.labelled(label, self.text(paragraph))
        boxes = "".join(f"{box.strip()}\n" for box in self._boxes if box.strip())
        self._boxes = outer_boxes
        self._in_form_field = False
        if not text and (boxes or is_joined):
            return boxes
        return f"{boxes}{text}\n"

    def _run(self, run: Element) -> str:
        styles = self._document.styles.lineage(attribute(run, "rPr/rStyle"))
        sources = [run, *styles] if run.find("rPr") is not None else []
        font = inherited(sources, "rPr/rFonts", "ascii")
        is_raised = inherited(sources, "rPr/vertAlign") == "superscript"
        text = ""
        for element in run:
            if element.tag != "t":
                text += self._element(element)
            elif not self._in_form_field:
                characters = symbols.to_unicode(element.text or "", font)
                text += markup.raised(characters) if is_raised else characters
        return text

    def _field(self, boundary: Element) -> str:
        """A legacy form field has its state at its start. Some programs repeat it as text."""
        if boundary.get("fldCharType") == "end":
            self._in_form_field = False
        if (box := boundary.find("ffData/checkBox")) is not None:
            self._in_form_field = True
            state = "default" if box.find("checked") is None else "checked"
            return symbols.tick_box(ticked=is_on(box, state))
        if (choices := boundary.find("ffData/ddList")) is not None:
            entries = [entry.get("val", "") for entry in choices.iterfind("listEntry")]
            chosen = int(attribute(choices, "result") or attribute(choices, "default") or 0)
            if 0 <= chosen < len(entries):
                self._in_form_field = True
                return entries[chosen]
        return ""

    def _note_mark(self, reference: Element) -> str:
        if reference.get("customMarkFollows") in ("1", "true", "on"):
            return ""
        kind = reference.tag.removesuffix("Reference")
        marks = self._document.note_marks.setdefault(kind, {})
        mark = f"[{numerals.spell(len(marks) + 1, _NOTE_STYLES[kind])}]"
        return marks.setdefault(reference.get("id"), mark)

    def _row(self, row: Element) -> str:
        if is_on(row, "trPr/del"):
            return ""
        cells = [""] * _columns(row, "trPr/gridBefore") + list(self._cells(row))
        return markup.table_row(cells, holds_table=row.find(".//tbl") is not None)

    def _cells(self, parent: Element) -> Iterator[str]:
        for element in parent:
            if element.tag == "tc":
                yield self.text(element)
                yield from [""] * (_columns(element, "tcPr/gridSpan") - 1)
            elif element.tag == "sdt" and len(element.findall("sdtContent/tc")) == 1:
                first, *spanned = self._cells(element)
                yield from [_content_control(element, first), *spanned]
            else:
                yield from self._cells(element)


def _columns(parent: Element, path: str) -> int:
    return min(int(attribute(parent, path) or 0), _MAX_COLUMNS)


def _content_control(control: Element, text: str) -> str:
    """A control's text shows its state, but a tick may be any character of any font."""
    shown = text.strip()
    if control.find("sdtPr/checkbox") is not None and len(shown) <= 1:
        box = symbols.tick_box(ticked=is_on(control, "sdtPr/checkbox/checked"))
        return text.replace(shown, box, 1)
    if not shown:
        for choices in control.iterfind("sdtPr/*[@lastValue]"):
            chosen = choices.attrib["lastValue"]
            names = {item.get("value"): item.get("displayText") for item in choices}
            return (names.get(chosen) or chosen) + text
    return text


def _has_preview(embedded: Element) -> bool:
    is_icon = attribute(embedded, "OLEObject", "DrawAspect") == "Icon"
    return not is_icon and any(each.tag in ("imagedata", "blip") for each in embedded.iter())


def _vml_size(style: str) -> Size:
    lengths = dict(re.findall(r"([\w-]+)\s*:([^;]*)", style))
    return markup.points(lengths.get("width")), markup.points(lengths.get("height"))
