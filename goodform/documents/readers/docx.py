"""The text of a .docx file in reading order, as it is with tracked changes accepted."""

import io
from collections.abc import Iterator

from goodform.documents.readers import html, rtf
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from goodform.documents.readers.office import markup
from goodform.documents.readers.office.package import Package, Part
from goodform.documents.readers.office.word_numbering import Numbering, Styles
from goodform.documents.readers.office.word_text import PartReader, WordDocument


def read(data: bytes) -> FileText:
    main = Package(io.BytesIO(data)).main_part()
    styles = Styles(main)
    document = WordDocument(styles, Numbering(main, styles), _read_chunk)
    # The body comes first, because it gives the notes their numbers.
    body = PartReader(main, document).text(main.xml)
    notes = ["\n".join(_notes(main, kind, document)) for kind in ("footnote", "endnote")]
    headers, footers = (
        markup.without_repeats(PartReader(part, document).text(part.xml) for part in parts)
        for parts in (main.related("header"), main.related("footer"))
    )
    comments = "\n".join(
        markup.comment(PartReader(part, document).text(comment))
        for part in main.related("comments")
        for comment in part.xml
    )
    return document.pictures.to_file_text([*headers, body, *notes, *footers, comments])


def _notes(main: Part, kind: str, document: WordDocument) -> Iterator[str]:
    marks = document.note_marks.get(kind, {})
    for part in main.related(f"{kind}s"):
        reader = PartReader(part, document)
        for note in part.xml:
            if text := reader.text(note).strip():
                yield markup.labelled(marks.get(note.get("id"), ""), text)


def _read_chunk(part: Part) -> FileText | None:
    """None for a format that is not read here, such as a web archive."""
    if part.data.startswith(b"PK"):
        return read(part.data)
    if part.data.startswith(b"{\\rtf"):
        return rtf.read(part.data)
    if part.name.endswith(".txt"):
        return FileText(TextDecoder(None).to_text(part.data).replace(PICTURE_MARK, ""))
    if part.name.endswith((".htm", ".html", ".xhtml")):
        return html.read(part.data, TextDecoder(None))
    return None
