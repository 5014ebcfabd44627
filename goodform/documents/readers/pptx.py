"""The text of a .pptx file: slide by slide, with each one's shapes in reading order."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import drawing, markup
from goodform.documents.readers.office.drawing import EMU_PER_POINT, DrawingReader
from goodform.documents.readers.office.markup import Pictures
from goodform.documents.readers.office.package import Package, Part, attribute

_SHAPES = {"sp", "pic", "graphicFrame", "cxnSp", "grpSp", "AlternateContent"}
_MASTER_KINDS = {"ctrTitle": "title", "subTitle": "body", "obj": "body"}
_PAGE_FURNITURE = {"sldNum", "hdr", "ftr", "dt"}
_SAME_ROW_POINTS = 18


@dataclass(frozen=True)
class _Shape:
    text: str
    is_title: bool
    left: float
    top: float
    height: float


def read(data: bytes) -> FileText:
    presentation = Package(io.BytesIO(data)).main_part()
    pictures = Pictures()
    blocks = []
    shown_templates: dict[Part, None] = {}
    for entry in presentation.xml.iterfind("sldIdLst/sldId"):
        slide = presentation.required_target(entry.get("r:id"))
        layouts = slide.related("slideLayout")
        templates = layouts + [part for layout in layouts for part in layout.related("slideMaster")]
        reader = DrawingReader(slide, pictures)
        text = "".join(reader.text(each) for each in slide.xml.iterfind("cSld/bg"))
        for tree in slide.xml.iterfind("cSld/spTree"):
            text += _group(tree, reader, templates)
        blocks.append(text + _notes(slide, pictures) + _comments(slide, pictures))
        for part, template in zip([slide, *templates], templates, strict=False):
            if part.xml.get("showMasterSp") in ("0", "false"):
                break
            shown_templates[template] = None
    fixed = [text for template in shown_templates for text in _fixed_texts(template, pictures)]
    return pictures.to_file_text([*blocks, *markup.without_repeats(fixed)])


def _group(
    group: Element, reader: DrawingReader, templates: Sequence[Part], scale: float = 1
) -> str:
    """`scale` is how much the groups around it stretch their shapes."""
    shapes = []
    for element in group:
        if element.tag not in _SHAPES:
            continue
        lineage = [element, *_inherited_shapes(element, templates)]
        frame = _frame(lineage)
        width, height = drawing.size_of(frame.find("ext"))
        if element.tag == "grpSp":
            inner_width, _ = drawing.size_of(frame.find("chExt"))
            stretch = width / inner_width if inner_width else 1
            text = _group(element, reader, templates, scale * stretch)
        else:
            list_styles = [style for each in lineage[1:] for style in each.iter("lstStyle")]
            if templates and _kind(element) == "body":
                list_styles += templates[-1].xml.findall("txStyles/bodyStyle")
            text = reader.text(element, (width * scale, height * scale), list_styles)
        if text.strip():
            left, top = (float(attribute(frame, "off", axis) or 0) / EMU_PER_POINT for axis in "xy")
            is_title = _kind(element) == "title"
            shapes.append(_Shape(text, is_title, left, top * scale, height * scale))
    return "".join(shape.text for shape in _in_reading_order(shapes))


def _in_reading_order(shapes: list[_Shape]) -> Iterator[_Shape]:
    """The title, then rows of shapes. The file has them in the order in which they were drawn."""
    yield from (shape for shape in shapes if shape.is_title)
    rows: list[list[_Shape]] = []
    for shape in sorted((each for each in shapes if not each.is_title), key=lambda each: each.top):
        if rows and shape.top - rows[-1][0].top <= min(_SAME_ROW_POINTS, rows[-1][0].height / 2):
            rows[-1].append(shape)
        else:
            rows.append([shape])
    for row in rows:
        yield from sorted(row, key=lambda each: each.left)


def _kind(shape: Element) -> str | None:
    """Of a placeholder, by the name that a master has for it. None for other shapes."""
    placeholder = shape.find("*/nvPr/ph")
    if placeholder is None:
        return None
    kind = placeholder.get("type", "obj")
    return _MASTER_KINDS.get(kind, kind)


def _inherited_shapes(shape: Element, templates: Sequence[Part]) -> Iterator[Element]:
    """A placeholder takes its place and its bullets from the layout's, and then the master's."""
    kind = _kind(shape)
    if kind is None:
        return
    index = attribute(shape, "*/nvPr/ph", "idx")
    for template in templates:
        for other in template.xml.iterfind("cSld/spTree/*"):
            by_index = index is not None and template.xml.tag == "sldLayout"
            if attribute(other, "*/nvPr/ph", "idx") == index if by_index else _kind(other) == kind:
                yield other
                break


def _frame(lineage: list[Element]) -> Element:
    frames = (frame for shape in lineage for frame in shape.iter("xfrm"))
    return next(frames, Element("xfrm"))


def _fixed_texts(template: Part, pictures: Pictures) -> Iterator[str]:
    """What a layout or a master shows on each of its slides. Placeholders only hold prompts."""
    reader = DrawingReader(template, pictures)
    for element in template.xml.iterfind("cSld/spTree/*"):
        if element.tag in _SHAPES and _kind(element) is None:
            yield reader.text(element, drawing.size_of(_frame([element]).find("ext")))


def _notes(slide: Part, pictures: Pictures) -> str:
    text = "".join(
        DrawingReader(notes, pictures).text(shape)
        for notes in slide.related("notesSlide")
        for shape in notes.xml.iterfind("cSld/spTree/*")
        if _kind(shape) not in _PAGE_FURNITURE
    )
    return f"Notes: {text}" if text.strip() else ""


def _comments(slide: Part, pictures: Pictures) -> str:
    texts = [
        comment.findtext("text") or DrawingReader(part, pictures).text(comment)
        for part in slide.related("comments")
        for comment in part.xml
    ]
    return "\n".join(map(markup.comment, texts))
