"""Builds Word, OpenDocument and RTF files from the markup that a test is about."""

import io
import zipfile

from PIL import Image

from tests.documents.readers.files import saved
from tests.documents.readers.workbooks import zipped

_OOXML = "http://schemas.openxmlformats.org"
_LINKS = f"{_OOXML}/officeDocument/2006/relationships"
_WORD_SPACES = {
    "w": f"{_OOXML}/wordprocessingml/2006/main",
    "r": _LINKS,
    "a": f"{_OOXML}/drawingml/2006/main",
    "pic": f"{_OOXML}/drawingml/2006/picture",
    "wp": f"{_OOXML}/drawingml/2006/wordprocessingDrawing",
    "mc": f"{_OOXML}/markup-compatibility/2006",
    "m": f"{_OOXML}/officeDocument/2006/math",
    "w14": "http://schemas.microsoft.com/office/word/2010/wordml",
    "wps": "http://schemas.microsoft.com/office/word/2010/wordprocessingShape",
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
}
_ODF_SPACES = {
    name: f"urn:oasis:names:tc:opendocument:xmlns:{full}:1.0"
    for name, full in {
        **{name: name for name in ("office", "text", "table", "style", "form", "manifest")},
        "draw": "drawing",
        "svg": "svg-compatible",
    }.items()
} | {"xlink": "http://www.w3.org/1999/xlink", "dc": "http://purl.org/dc/elements/1.1/"}


def picture(shade):
    return saved(lambda file: Image.new("L", (200, 100), shade).save(file, "PNG"))


def _xml(root, spaces, content):
    declared = " ".join(f'xmlns:{name}="{uri}"' for name, uri in spaces.items())
    return f"<{root} {declared}>{content}</{root}>"


def _links(targets):
    links = "".join(
        f'<Relationship Id="{link_id}" Type="{_LINKS}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if ":" in target else "/>")
        for link_id, kind, target in targets
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{links}</Relationships>'


def word(body, files=None, **parts):
    """`parts` are such as header1 and styles. Any part may link to `files`, by their names."""
    files = files or {}
    members = {"_rels/.rels": _links([("main", "officeDocument", "word/document.xml")])}
    shared = [(name, "image", name) for name in files]
    for name, content in parts.items():
        members[f"word/{name}.xml"] = _xml(f"w:{name.rstrip('123')}", _WORD_SPACES, content)
        members[f"word/_rels/{name}.xml.rels"] = _links(shared)
    members["word/document.xml"] = _xml("w:document", _WORD_SPACES, f"<w:body>{body}</w:body>")
    linked = [(name, name.rstrip("123"), f"{name}.xml") for name in parts]
    members["word/_rels/document.xml.rels"] = _links(linked + shared)
    return zipped(members | {f"word/{name}": data for name, data in files.items() if data})


def open_document(body, styles="", shared="", files=None, kind="text"):
    """`styles` are the body's automatic styles, and `shared` is the content of styles.xml."""
    content = (
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    )
    members = {
        "mimetype": f"application/vnd.oasis.opendocument.{kind}",
        "META-INF/manifest.xml": _xml("manifest:manifest", _ODF_SPACES, ""),
        "content.xml": _xml("office:document-content", _ODF_SPACES, content),
        "styles.xml": _xml("office:document-styles", _ODF_SPACES, shared),
    }
    return zipped(members | (files or {}))


def rich_text(body, head=r"\ansi\ansicpg1252"):
    return f"{{\\rtf1{head}{{}}{body}}}".encode("latin-1")


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
