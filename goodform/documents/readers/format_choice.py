"""Decides how a file is split into documents, when its name and its content may disagree."""

from goodform.documents.readers import delimited, formats
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.formats import FileFormat
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import ReadOptions

_ONCE_REFUSED = ("archive", "pptx", "odt", "rtf")
"""What had no reader when the runs that don't open archives were planned."""


def is_whole(kind: FileFormat | None, options: ReadOptions) -> bool:
    """Whether a file of this format is one document."""
    if kind in formats.ROWS:
        return options.whole_files
    if kind in ("archive", "outlook"):
        return not options.opens_archives
    return kind in formats.WHOLE


def choose(content: FileContent, name: str, options: ReadOptions) -> FileFormat:
    """Raises UnreadableError for a file that is named as rows and can give none."""
    named = formats.by_name(name)
    if named and is_whole(named, options):
        return named
    try:
        if named in ("mail", "outlook"):
            return _message_format(content, named)
        return _by_content(content, named, options)
    except UnreadableError:
        if named in formats.ROWS:
            raise
        return "other"


def _message_format(content: FileContent, named: FileFormat) -> FileFormat:
    if formats.is_mail(content):
        return "mail"
    kind = formats.by_signature(content)
    if kind is None:
        return "mail" if named == "mail" else "text"
    if formats.is_outlook(content) or (named == "outlook" and formats.is_old_office(content.head)):
        return "outlook"
    return "archive" if kind == "archive" else "other"


def _by_content(content: FileContent, named: FileFormat | None, options: ReadOptions) -> FileFormat:
    head = content.head
    if formats.is_old_office(head) and named:
        return "workbook"
    if formats.is_outlook(content):
        return "outlook"
    kind = formats.by_signature(content)
    is_refused = kind == "other" or (kind in _ONCE_REFUSED and not options.opens_archives)
    if (is_refused or kind == "archive") and named in ("workbook", "parquet"):
        return named
    if is_refused and named and not (named == "json" and formats.is_json(content)):
        raise formats.refusal(head)
    if kind and not (is_refused and named):
        return kind
    if formats.is_json(content):
        return "json"
    if formats.is_html(content):
        return "workbook" if named else "html"
    if named in ("json", "csv"):
        return named
    if formats.is_mail(content):
        return "mail"
    if (named and not head) or delimited.has_header(content, options.columns):
        return "csv"
    return named or "text"
