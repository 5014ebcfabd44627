"""Tells a file's format from its name and its first bytes."""

import re
import zipfile
from typing import IO, Literal

from goodform.documents.readers import decoding, limits
from goodform.documents.readers.content import Content
from goodform.documents.readers.limits import UnreadableError, too_large

Format = Literal[
    "json", "csv", "parquet", "workbook", "mail", "text", "html", "docx", "pdf", "image", "other"
]

WHOLE: frozenset[Format] = frozenset({"text", "html", "docx", "pdf", "image", "other"})

_ENDINGS: dict[Format, str] = {
    "json": "json jsonl ndjson",
    "csv": "csv tsv tab psv",
    "parquet": "parquet parq pq",
    "workbook": "xlsx xlsm xlsb xls ods",
    "mail": "eml",
    "text": "txt text md markdown",
    "html": "html htm xhtml",
    "docx": "docx",
    "pdf": "pdf",
    "image": "png jpg jpeg gif tif tiff bmp webp heic",
    "other": "doc rtf odt ppt pptx msg",
}
_BY_ENDING = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|.{4}ftyp(heic|avif)",
    re.DOTALL,
)
_OTHER = re.compile(rb"\{\\rtf|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b")
_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--(?:(?!-->).)*-->\s*)*<(!doctype html|html|head|body|table|meta)\b",
    re.IGNORECASE | re.DOTALL,
)
_CONTROLS = re.compile("[\0\x02-\x08\x0e-\x19]")
_MAIL_HEADERS = re.compile(r"(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)+")


def by_name(label: str) -> Format | None:
    name = re.sub(r"\.gz(ip)?$", "", label.lower())
    return _BY_ENDING.get(name.rpartition(".")[2]) if "." in name else None


def by_signature(content: Content) -> Format | None:
    """None for what seems to be text."""
    head = content.head
    if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", head):
        return "pdf"
    if head.startswith((b"PAR1\x15", b"PARE")) and _CONTROLS.search(head[:999].decode("latin-1")):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return _zipped(content)
    if _IMAGE.match(head):
        return "image"
    if head.startswith(_OLD_OFFICE) or _OTHER.match(head):
        return "other"
    start = _start(head)
    return "other" if len(_CONTROLS.findall(start)) > max(len(start) / 20, 1) else None


def _zipped(content: Content) -> Format:
    try:
        with content.seekable() as file, zipfile.ZipFile(file) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise UnreadableError("corrupt_file", "its zip data is damaged or cut short") from None
    if any(name.startswith("word/") for name in names):
        return "docx"
    sheet = b"opendocument.spreadsheet" in content.head[:200]
    return "workbook" if sheet or any(name.startswith("xl/") for name in names) else "other"


def _start(head: bytes) -> str:
    encoding = decoding.marked_encoding(head) or "latin-1"
    return head[:8192].decode(encoding, "replace").lstrip("\ufeff")


def is_old_office(head: bytes) -> bool:
    """The container of .xls, .doc and .msg, and of any Office file that has a password."""
    return head.startswith(_OLD_OFFICE)


def is_html(head: bytes) -> bool:
    return bool(_HTML.match(_start(head)))


def is_json(head: bytes) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"(\\.|[^"\\])*"\s*:|\s*\[\s*\]\s*$', _start(head)))


def is_mail(head: bytes) -> bool:
    headers = _MAIL_HEADERS.match(decoding.tidy(_start(head)))
    marks = re.compile("^(mime-version|message-id|received):", re.IGNORECASE | re.MULTILINE)
    return bool(headers and marks.search(headers[0]))


def refusal(data: bytes) -> UnreadableError:
    if is_old_office(data) and "EncryptedPackage".encode("utf-16-le") in data:
        return UnreadableError("encrypted", "it is protected by a password")
    if is_old_office(data) or data.startswith(b"{\\rtf"):
        advice = "save it as .docx, .xlsx, .eml or PDF"
    elif data.startswith(b"PK") or _OTHER.match(data):
        advice = "unpack it if it is an archive, or else save it as PDF"
    else:
        advice = "it is neither text nor a known kind of document"
    return UnreadableError("unsupported_format", f"its format is not supported; {advice}")


def check_office_file(file: IO[bytes]) -> None:
    """Refuses a zip bomb. One that understates its size meets the parser's memory limit."""
    # An .xls file may hold its theme as a zip, which is not one that can be opened in place.
    if not is_old_office(file.read(len(_OLD_OFFICE))) and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNZIPPED_BYTES:
                raise too_large("its decompressed size", limits.UNZIPPED_BYTES)
    else:
        file.seek(0)
        if (fault := refusal(file.read())).code == "encrypted":
            raise fault
    file.seek(0)
