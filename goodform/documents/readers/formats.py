"""Tells a file's format from its name and its first bytes."""

import re
import zipfile
from typing import IO, Literal

from goodform.documents.readers import decoding, limits
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.limits import UnreadableError, too_large

FileFormat = Literal[
    "json", "csv", "parquet", "workbook",
    "mail", "outlook", "archive",
    "text", "html", "docx", "pptx", "odt", "rtf", "pdf", "image", "other",
]  # fmt: skip

ROWS: frozenset[FileFormat] = frozenset({"json", "csv", "parquet", "workbook"})
WHOLE: frozenset[FileFormat] = frozenset(
    {"text", "html", "docx", "pptx", "odt", "rtf", "pdf", "image", "other"}
)
"""The formats in which a file is always one document."""

# ".zip" is not among them: such a file is told by its content, as it may be an office file.
_ENDINGS: dict[FileFormat, str] = {
    "json": "json jsonl ndjson",
    "csv": "csv tsv tab psv",
    "parquet": "parquet parq pq",
    "workbook": "xlsx xlsm xlsb xls ods",
    "mail": "eml",
    "outlook": "msg",
    "text": "txt text md markdown",
    "html": "html htm xhtml",
    "docx": "docx",
    "pptx": "pptx",
    "odt": "odt",
    "rtf": "rtf",
    "pdf": "pdf",
    "image": "png jpg jpeg gif tif tiff bmp webp heic",
    "other": "doc ppt",
}
_BY_ENDING = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_OUTLOOK_STREAM = "__substg1.0_".encode("utf-16-le")
_RTF = b"{\\rtf"
_OFFICE_FOLDERS: dict[str, FileFormat] = {"word/": "docx", "xl/": "workbook", "ppt/": "pptx"}
_OFFICE_PARTS = ("word/document.xml", "xl/workbook.xml", "xl/workbook.bin", "ppt/presentation.xml")
# OpenDocument, EPUB and Apple's office files.
_PACKAGE_PARTS = ("mimetype", "META-INF/manifest.xml", "Index/Document.iwa")
# BigTIFF, and the kinds of HEIF that chardet takes for video.
_RARE_IMAGE = re.compile(rb"II\+\0\x08\0|MM\0\+\0\x08|\0\0..ftyphe(v[cxms]|i[ms])", re.DOTALL)
_ARCHIVE_TYPE = re.compile(r"application/(x-)?(g?zip|bzip2|xz|zstd|7z-compressed|vnd\.rar|tar)")
_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--(?:(?!-->).)*-->\s*)*<(!doctype html|html|head|body|table|meta)\b",
    re.IGNORECASE | re.DOTALL,
)
_CONTROLS = re.compile("[\0\x02-\x08\x0e-\x19]")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"(\\.|[^"\\])*"\s*:|\s*\[\s*\]\s*$')
_MAIL_HEADERS = re.compile(r"(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)+")
_MAIL_ONLY_HEADER = re.compile("^(mime-version|message-id|received):", re.IGNORECASE | re.MULTILINE)


def by_name(label: str) -> FileFormat | None:
    name = re.sub(r"\.gz(ip)?$", "", label.lower())
    return _BY_ENDING.get(name.rpartition(".")[2]) if "." in name else None


def by_signature(content: FileContent) -> FileFormat | None:
    """None for what seems to be text."""
    head = content.head
    # PDF viewers allow white space before the signature, so some writers put it there.
    if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", head):
        return "pdf"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zipped(content)
    # chardet does not know these two, nor encrypted Parquet.
    if head.startswith(_OLD_OFFICE):
        return "other"
    if head.startswith(_RTF):
        return "rtf"
    media_type = _media_type(head)
    if media_type.endswith("parquet") or (head.startswith(b"PARE") and b"\0" in head[:999]):
        return "parquet"
    if media_type.startswith("image/") or _RARE_IMAGE.match(head):
        return "image"
    if _ARCHIVE_TYPE.fullmatch(media_type):
        return "other"
    # To chardet, a table with \x01 between its cells is binary too.
    controls = len(_CONTROLS.findall(content.opening))
    return "other" if controls > max(len(content.opening) / 20, 1) else None


def _media_type(data: bytes) -> str:
    import chardet

    return chardet.detect(data, max_bytes=1024)["mime_type"] or ""


def _zipped(content: FileContent) -> FileFormat:
    """By the zip's whole directory, since the telling member need not be among the first."""
    with content.as_zip() as archive:
        names = set(archive.namelist())
    # An archive may well have a folder that is called "word".
    is_office = "[Content_Types].xml" in names or not names.isdisjoint(_OFFICE_PARTS)
    for folder, kind in _OFFICE_FOLDERS.items():
        if is_office and any(name.startswith(folder) for name in names):
            return kind
    if b"opendocument.spreadsheet" in content.head[:200]:
        return "workbook"
    if b"opendocument.text" in content.head[:200]:
        return "odt"
    return "other" if is_office or not names.isdisjoint(_PACKAGE_PARTS) else "archive"


def is_old_office(head: bytes) -> bool:
    """The container of .xls, .doc and .msg, and of any Office file that has a password."""
    return head.startswith(_OLD_OFFICE)


def is_outlook(content: FileContent) -> bool:
    """By the names of its streams, which may be listed anywhere in the file."""
    return is_old_office(content.head) and _OUTLOOK_STREAM in content.read(limits.DOCUMENT_BYTES)


def is_html(content: FileContent) -> bool:
    return bool(_HTML.match(content.opening))


def is_json(content: FileContent) -> bool:
    return bool(_JSON.match(content.opening))


def is_mail(content: FileContent) -> bool:
    headers = _MAIL_HEADERS.match(decoding.normalize(content.opening))
    return bool(headers and _MAIL_ONLY_HEADER.search(headers[0]))


def refusal(data: bytes) -> UnreadableError:
    """The error for a file that no reader takes, with advice."""
    if is_old_office(data) and "EncryptedPackage".encode("utf-16-le") in data:
        return UnreadableError("encrypted", "it is protected by a password")
    if is_old_office(data):
        advice = "save it as .docx, .xlsx, .pptx or PDF"
    elif data.startswith(b"PK") or _ARCHIVE_TYPE.fullmatch(_media_type(data)):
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
        error = refusal(file.read())
        if error.code == "encrypted":
            raise error
    file.seek(0)
