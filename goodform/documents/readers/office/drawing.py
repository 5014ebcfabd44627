"""DrawingML, which slides are made of, and in which Word and Excel keep pictures and charts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from goodform.documents.readers.office import charts, markup, numerals, symbols
from goodform.documents.readers.office.markup import UNKNOWN_SIZE, Pictures, Size
from goodform.documents.readers.office.package import Part, attribute

EMU_PER_POINT = 12700

_NUMBER_STYLES = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_NUMBER_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}


@dataclass(frozen=True)
class DrawingReader:
    part: Part
    pictures: Pictures

    def text(
        self, element: Element, size: Size = UNKNOWN_SIZE, list_styles: Sequence[Element] = ()
    ) -> str:
        """Of a shape or any part of one. `list_styles` are those that a placeholder inherits."""
        match element.tag:
            case "txBody":
                return _body(element, list_styles)
            case "tbl":
                return "".join(map(self._row, element.iterfind("tr")))
            case "blip":
                return self.picture(element.get("r:embed"), size) + "\n"
            case "AlternateContent":
                return next(filter(None, (self.text(each, size) for each in element)), "")
            case "graphicData" if not has_shapes(element):
                return self.graphic(element, size) + "\n"
        return "".join(self.text(child, size, list_styles) for child in element)

    def picture(self, link_id: str | None, size: Size) -> str:
        image = self.part.target(link_id)
        return self.pictures.mark(image.data if image else b"", size)

    def graphic(self, graphic: Element, size: Size) -> str:
        """A chart, a SmartArt diagram or an embedded object."""
        if chart := self.part.target(attribute(graphic, "chart", "r:id")):
            return charts.to_text(chart.xml).strip("\n") or self.pictures.unread()
        if diagram := self.part.target(attribute(graphic, "relIds", "r:dm")):
            text = "".join(_body(body) for body in diagram.xml.iterfind("ptLst/pt/t"))
            inner = DrawingReader(diagram, self.pictures)
            return text + "".join(inner.text(blip) for blip in diagram.xml.iter("blip"))
        preview = attribute(graphic, ".//blip", "r:embed")
        if preview and attribute(graphic, ".//oleObj", "showAsIcon") not in ("1", "true"):
            return self.picture(preview, size)
        return self.pictures.unread()

    def _row(self, row: Element) -> str:
        # A cell that another one spans is still there, so each keeps its column.
        return markup.table_row([self.text(cell) for cell in row.iterfind("tc")])


def has_shapes(graphic: Element) -> bool:
    """Whether a `graphicData` holds its content itself, and not in another part."""
    shapes = ("pic", "tbl", "wsp", "wgp", "wpc", "lockedCanvas")
    return any(child.tag in shapes for child in graphic)


def size_of(extent: Element | None) -> Size:
    if extent is None:
        return UNKNOWN_SIZE
    return float(extent.get("cx", 0)) / EMU_PER_POINT, float(extent.get("cy", 0)) / EMU_PER_POINT


def _body(body: Element, inherited_styles: Sequence[Element] = ()) -> str:
    list_styles = [*body.findall("lstStyle"), *inherited_styles]
    # For each level, the rule of the list that is running, and how many items it has had.
    running: dict[int, tuple[dict[str, str], int]] = {}
    lines = []
    for paragraph in body.iterfind("p"):
        text = _runs(paragraph)
        if not text.strip():
            continue
        depth = int(attribute(paragraph, "pPr", "lvl") or 0)
        sources = paragraph.findall("pPr")
        sources += [level for each in list_styles for level in each.findall(f"lvl{depth + 1}pPr")]
        bullet = _bullet(sources)
        rule, count = running.get(depth, ({}, 0))
        running = {level: state for level, state in running.items() if level < depth}
        label = ""
        if bullet.tag == "buAutoNum":
            count = count if rule == bullet.attrib else 0
            running[depth] = (bullet.attrib, count + 1)
            label = _number(int(bullet.get("startAt", 1)) + count, bullet.get("type", ""))
        elif bullet.tag != "buNone":
            font = attribute(paragraph, "pPr/buFont", "typeface")
            label = symbols.bullet(bullet.get("char", "•"), font)
        lines.append(markup.labelled(label, text) + "\n")
    return "".join(lines)


def _bullet(sources: list[Element]) -> Element:
    for source in sources:
        for element in source:
            if element.tag in ("buNone", "buAutoNum", "buChar", "buBlip"):
                return element
    return Element("buNone")


def _number(number: int, scheme: str) -> str:
    """A scheme, such as alphaLcParenR, names the numerals and then their punctuation."""
    text = numerals.spell(number, _NUMBER_STYLES.get(scheme[:7], "decimal"))
    ending = re.search("|".join(_NUMBER_PATTERNS), scheme)
    return _NUMBER_PATTERNS[ending[0]].format(text) if ending else text


def _runs(parent: Element) -> str:
    text = ""
    for element in parent:
        if element.tag == "br":
            text += "\n"
        elif element.tag in ("r", "fld"):
            font = attribute(element, "rPr/latin", "typeface")
            run = symbols.to_unicode(element.findtext("t", ""), font)
            symbol_font = attribute(element, "rPr/sym", "typeface")
            # That font serves only the private characters of the run.
            run = "".join(
                symbols.to_unicode(each, symbol_font) if each >= "\uf000" else each for each in run
            )
            is_raised = float((attribute(element, "rPr", "baseline") or "0").rstrip("%")) > 0
            text += markup.raised(run) if is_raised else run
        else:
            text += _runs(element)
    return text
