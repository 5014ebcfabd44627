"""The numbers that Word puts before list items and headings. The file holds only their rules."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from goodform.documents.readers.office import numerals, symbols
from goodform.documents.readers.office.package import Part, attribute, is_on


class Styles:
    def __init__(self, document: Part) -> None:
        styles = [style for part in document.related("styles") for style in part.xml.iter("style")]
        self._by_id = {style.get("styleId"): style for style in styles}

    def lineage(self, style_id: str | None) -> Iterator[Element]:
        """A style, and then those that it is based on."""
        seen = set()
        while style_id and style_id in self._by_id and style_id not in seen:
            seen.add(style_id)
            yield self._by_id[style_id]
            style_id = attribute(self._by_id[style_id], "basedOn")


def inherited(sources: list[Element], path: str, name: str = "val") -> str | None:
    """A property from the first that has it, of a paragraph or a run and its styles."""
    for source in sources:
        if (value := attribute(source, path, name)) is not None:
            return value
    return None


class Numbering:
    """Counts paragraphs, which must be given in the document's order.

    A paragraph names a list (`num`), which names a definition (`abstractNum`) and may override its
    levels. Lists with one definition count on from each other, unless one overrides a start.
    """

    def __init__(self, document: Part, styles: Styles) -> None:
        self._styles = styles
        found = [element for part in document.related("numbering") for element in part.xml]
        self._lists = {each.get("numId"): each for each in found if each.tag == "num"}
        self._definitions = {
            each.get("abstractNumId"): each for each in found if each.tag == "abstractNum"
        }
        self._counts: dict[Element, dict[int, int]] = {}
        """For each definition, the latest number at each level."""
        self._begun: set[tuple[Element, int]] = set()

    def next_label(self, paragraph: Element) -> str:
        sources = [paragraph, *self._styles.lineage(attribute(paragraph, "pPr/pStyle"))]
        numbered_list = self._lists.get(inherited(sources, "pPr/numPr/numId"))
        if numbered_list is None or (definition := self._definition(numbered_list)) is None:
            return ""
        levels = _by_depth(definition.findall("lvl"))
        overrides = _by_depth(numbered_list.findall("lvlOverride"))
        starts = {}
        for depth, override in overrides.items():
            if (level := override.find("lvl")) is not None:
                levels[depth] = level
            if start := attribute(override, "startOverride"):
                starts[depth] = int(start)
        depth = _depth(sources, levels)
        if depth not in levels:
            return ""
        counts = self._counts.setdefault(definition, {})
        if depth in starts and (numbered_list, depth) not in self._begun:
            self._begun.add((numbered_list, depth))
            counts.pop(depth, None)
        _advance(counts, depth, levels, starts)
        return _label(levels[depth], levels, counts)

    def _definition(self, numbered_list: Element) -> Element | None:
        definition = self._definitions.get(attribute(numbered_list, "abstractNumId"))
        if definition is None or not (style_id := attribute(definition, "numStyleLink")):
            return definition
        # It only stands for the definition of a list style.
        list_id = inherited(list(self._styles.lineage(style_id)), "pPr/numPr/numId")
        linked_list = self._lists.get(list_id, numbered_list)
        return self._definitions.get(attribute(linked_list, "abstractNumId"))


def _by_depth(elements: list[Element]) -> dict[int, Element]:
    return {int(element.get("ilvl", 0)): element for element in elements}


def _depth(sources: list[Element], levels: dict[int, Element]) -> int:
    """A style's level is the one that names the style, if one does."""
    by_style = {attribute(level, "pStyle"): depth for depth, level in levels.items()}
    for source in sources:
        if source.tag == "style" and source.get("styleId") in by_style:
            return by_style[source.get("styleId")]
        if depth := attribute(source, "pPr/numPr/ilvl"):
            return int(depth)
    return 0


def _advance(
    counts: dict[int, int], depth: int, levels: dict[int, Element], starts: dict[int, int]
) -> None:
    if depth in counts:
        counts[depth] += 1
    for other, level in levels.items():
        if other <= depth:
            # A level that was skipped counts as begun: after a first item 1.1 comes 2.
            counts.setdefault(other, starts.get(other, int(attribute(level, "start") or 0)))
        elif depth < int(attribute(level, "lvlRestart") or other):
            counts.pop(other, None)


def _label(level: Element, levels: dict[int, Element], counts: dict[int, int]) -> str:
    pattern = attribute(level, "lvlText") or ""
    if _format(level) == "bullet":
        return symbols.bullet(pattern, attribute(level, "rPr/rFonts", "ascii"))

    def number(match: re.Match[str]) -> str:
        depth = int(match[1]) - 1
        if depth not in counts or depth not in levels:
            return ""
        style = _format(levels[depth])
        # Legal numbering: Section 2.01 below Article II.
        if is_on(level, "isLgl") and style != "decimalZero":
            style = "decimal"
        return numerals.spell(counts[depth], style)

    return re.sub("%([1-9])", number, pattern).strip()


def _format(level: Element) -> str:
    return attribute(level, "numFmt") or attribute(level, ".//Fallback/numFmt") or "decimal"
