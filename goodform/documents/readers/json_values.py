"""Reads JSON in any layout: lines, an array, indented objects, or an envelope around an array."""

import re
from collections.abc import Iterator
from functools import partial

from goodform.documents.readers import decoding, jsonl, rows
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.json_cursor import JsonCursor
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import PendingDocument


def read(content: FileContent, label: str, columns: Columns) -> Iterator[PendingDocument]:
    if _is_lines(content, columns):
        return jsonl.read(content, label, columns)
    parser = jsonl.JsonRowParser(label, columns, content.decoder, "a JSON array of objects", "item")
    return parser.read(partial(_numbered_rows, content, columns))


def _is_lines(content: FileContent, columns: Columns) -> bool:
    """Looks at two lines, because the first of a JSON Lines file may be broken."""
    start = decoding.normalize(content.opening[:4096]).lstrip()
    opens_array = re.match(r"\[\s*\{", start)
    object_follows_array = re.match(r".*\]\s*\n\s*\{", start)
    if opens_array and not object_follows_array:
        return False
    lines = (line for _, line in jsonl.lines(content))
    first = next(lines, "")
    second = next(lines, "")
    if first.startswith("["):
        return second.startswith("{") and not first.endswith(",")
    if not first.startswith("{"):
        return True
    if not second:
        return _envelope_key(content, columns) is None
    if first.endswith("["):
        return False
    return second.startswith("{") or not first.endswith(("{", ","))


def _envelope_key(content: FileContent, columns: Columns) -> str | None:
    """The key under which a lone object, such as {"data": [...]}, holds the rows."""
    cursor = JsonCursor(content.text_blocks())
    # For each array of objects, whether any of them has the text column.
    has_text: dict[str, bool] = {}
    try:
        if not cursor.take("{"):
            return None
        for key, items in cursor.members():
            if rows.alike([key], columns.text):
                return None
            for item, _ in items:
                if isinstance(item, dict) and not has_text.get(key):
                    has_text[key] = bool(rows.alike(item, columns.text))
        if cursor.peek():
            return None
    except ValueError:
        return None
    except UnreadableError:
        # The rows before the damage are good, and reading them will report it.
        pass
    keys = [key for key in has_text if has_text[key]] or list(has_text)
    return keys[0] if len(keys) == 1 else None


def _numbered_rows(content: FileContent, columns: Columns) -> jsonl.NumberedTexts:
    key = _envelope_key(content, columns)
    cursor = JsonCursor(content.text_blocks())
    return enumerate(_top_level_rows(cursor) if key is None else _enveloped_rows(cursor, key), 1)


def _top_level_rows(cursor: JsonCursor) -> Iterator[str]:
    while cursor.peek():
        values = cursor.items() if cursor.take("[") else [cursor.value()]
        yield from (text for _, text in values)
        cursor.take(",")


def _enveloped_rows(cursor: JsonCursor, rows_key: str) -> Iterator[str]:
    cursor.take("{")
    for key, items in cursor.members():
        if key == rows_key:
            yield from (text for _, text in items)
