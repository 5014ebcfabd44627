"""Reads Parquet in batches. Each row of a damaged row group fails, so the footer's count holds."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from goodform.documents.document import Document
from goodform.documents.readers import limits, rows, table
from goodform.documents.readers.buffered_stream import WINDOW_BYTES
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import PendingDocument
from goodform.errors import one_line

_BATCH_ROWS = 512
_BATCH_BYTES = 16 << 20
_ARROW_ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError)


@contextlib.contextmanager
def _open(content: FileContent) -> Iterator[Any]:
    with content.seekable() as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=WINDOW_BYTES, pre_buffer=False)
        except _ARROW_ERRORS as cause:
            if "ncrypt" in str(cause):
                raise UnreadableError("encrypted", "it is encrypted") from None
            reason = f"it is not a complete Parquet file ({one_line(cause)})"
            raise UnreadableError("corrupt_file", reason) from None
        yield file


def _groups(file: Any) -> list[Any]:
    return [file.metadata.row_group(group) for group in range(file.num_row_groups)]


def _checked_names(file: Any, label: str, columns: Columns) -> list[str]:
    names = rows.unique_names(file.schema_arrow.names)
    if not file.metadata.num_rows:
        return names
    example: dict[str, Any] = dict.fromkeys(names)
    if rows.column_in(example, columns.text) is None:
        # The first row's values let the error suggest a column.
        with contextlib.suppress(UnreadableError):
            example.update(zip(names, next(_cells(file, 0), ()), strict=False))
    rows.check_columns(label, columns, example)
    return names


def count(content: FileContent, label: str, columns: Columns) -> int:
    with _open(content) as file:
        _checked_names(file, label, columns)
        return sum(group.num_rows for group in _groups(file))


def read(content: FileContent, label: str, columns: Columns) -> Iterator[PendingDocument]:
    with _open(content) as file:
        names = _checked_names(file, label, columns)
        first = 1
        for index, group in enumerate(_groups(file)):
            number = first
            end = first + group.num_rows
            error = UnreadableError("corrupt_file", "its row group is cut short")
            try:
                for _, cells in zip(range(first, end), _cells(file, index), strict=False):
                    row = dict(zip(names, cells, strict=True))
                    yield partial(_to_document, row, f"{label}:{number}", columns)
                    number += 1
            except UnreadableError as cause:
                error = cause
            for lost in range(number, end):
                reason = f"the row can't be read: {error.reason}"
                yield partial(rows.failed_row, f"{label}:{lost}", "", error.code, reason)
            first = end


def lines(content: FileContent) -> Iterator[str]:
    with _open(content) as file:
        yield table.to_line(file.schema_arrow.names)
        for group in range(file.num_row_groups):
            yield from map(table.to_line, _cells(file, group))


def _cells(file: Any, index: int) -> Iterator[tuple[Any, ...]]:
    group = file.metadata.row_group(index)
    if group.total_byte_size > limits.ROW_GROUP_BYTES:
        raise too_large("its row group", limits.ROW_GROUP_BYTES)
    size = min(_BATCH_ROWS, 1 + _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1))
    try:
        for batch in file.iter_batches(size, row_groups=[index], use_threads=False):
            yield from zip(*map(_values, batch.columns), strict=True)
    except _ARROW_ERRORS as cause:
        reason = f"its row group is damaged ({one_line(cause)})"
        raise UnreadableError("corrupt_file", reason) from None


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except _ARROW_ERRORS:
        return [_value(scalar) for scalar in column]


def _value(scalar: Any) -> Any:
    """Python has no year 10000, no nanoseconds, and no strings that are not Unicode."""
    try:
        return scalar.as_py()
    except _ARROW_ERRORS:
        if hasattr(scalar, "as_buffer"):
            return scalar.as_buffer().to_pybytes().decode(errors="replace")
        if isinstance(scalar, pa.StructScalar):
            return {key: _value(item) for key, item in scalar.items()}
        if isinstance(scalar, pa.ListScalar):
            return _values(scalar.values)
        return scalar.cast(pa.string()).as_py()


def _to_document(row: dict[str, Any], source: str, columns: Columns) -> Document:
    if key := rows.column_in(row, columns.text):
        # Older writers store strings as plain bytes.
        if isinstance(row[key], bytes):
            row[key] = TextDecoder().to_text(row[key])
        if isinstance(row[key], str) and len(row[key]) > limits.ROW_CHARACTERS:
            return rows.long_row(source, row[key])
    if key := rows.column_in(row, columns.id):
        if isinstance(row[key], bytes):
            with contextlib.suppress(UnicodeDecodeError):
                row[key] = row[key].decode()
        row[key] = rows.as_text(row[key])
    return rows.to_document({key: rows.plain(cell) for key, cell in row.items()}, source, columns)
