"""Parquet, with the schema's types. A value that its type would change stops the export."""

import contextlib
import decimal
import itertools
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from goodform import jsontext
from goodform.pipelines.export.column_types import DECIMAL_DIGITS, INT64, ColumnKind, ColumnType
from goodform.pipelines.export.table import ColumnTypes, Notes, TableRow, does_not_fit
from goodform.pipelines.export.values import as_date, as_decimal, as_instant, as_text

_BATCH_ROWS = 1024
_GROUP_BYTES = 16 << 20
_EXACT = decimal.Context(DECIMAL_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])
_PLAIN_TYPES = {
    ColumnKind.BOOLEAN: pa.bool_(),
    ColumnKind.INTEGER: pa.int64(),
    ColumnKind.FLOAT: pa.float64(),
    ColumnKind.DATE: pa.date32(),
    ColumnKind.TIMESTAMP: pa.timestamp("us", "UTC"),
}


def write(file: BinaryIO, columns: ColumnTypes, rows: Iterable[TableRow], notes: Notes) -> None:
    whole = ColumnType(ColumnKind.OBJECT, members=columns)
    schema = pa.schema(_arrow_type(whole))
    typed = (_typed(whole, row.values, row.source, notes) for row in rows)
    group: list[Any] = []
    size = 0
    with pq.ParquetWriter(file, schema) as writer:
        while batch := list(itertools.islice(typed, _BATCH_ROWS)):
            group.append(pa.RecordBatch.from_pylist(batch, schema))
            size += group[-1].nbytes
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
                size = 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _arrow_type(column_type: ColumnType) -> Any:
    match column_type.kind:
        case ColumnKind.OBJECT:
            return pa.struct(
                {name: _arrow_type(inner) for name, inner in column_type.members.items()}
            )
        case ColumnKind.LIST:
            return pa.list_(_arrow_type(column_type.item))
        case ColumnKind.DECIMAL:
            return pa.decimal128(DECIMAL_DIGITS, column_type.scale)
    return _PLAIN_TYPES.get(column_type.kind) or pa.string()


def _typed(column_type: ColumnType, value: Any, source: str, notes: Notes) -> Any:
    if value is None:
        return None
    match column_type.kind:
        case ColumnKind.TEXT | ColumnKind.NUMBER_OR_TEXT:
            return as_text(value)
        case ColumnKind.JSON:
            return jsontext.dumps(value)
        case ColumnKind.OBJECT:
            members = column_type.members.items()
            return {name: _typed(inner, value.get(name), source, notes) for name, inner in members}
        case ColumnKind.LIST:
            return [_typed(column_type.item, item, source, notes) for item in value]
        case ColumnKind.BOOLEAN if isinstance(value, bool):
            return value
        case ColumnKind.DATE if day := as_date(value):
            return day
        case ColumnKind.TIMESTAMP if moment := as_instant(value):
            if moment.utcoffset():
                notes["times with an offset are stored as the same instant in UTC"] += 1
            return moment
        case ColumnKind.INTEGER | ColumnKind.FLOAT | ColumnKind.DECIMAL:
            if (number := _number(column_type, value)) is not None:
                return number
    raise does_not_fit(source, column_type, value, f"Parquet's {_arrow_type(column_type)}")


def _number(column_type: ColumnType, value: Any) -> int | float | Decimal | None:
    if (exact := as_decimal(value)) is None:
        return None
    if column_type.kind is ColumnKind.INTEGER:
        whole = int(exact)
        return whole if whole == exact and whole in INT64 else None
    if column_type.kind is ColumnKind.FLOAT:
        nearest = float(exact)
        # A float holds the number if it equals it, or if it prints as the same digits.
        return nearest if exact in (Decimal(repr(nearest)), nearest) else None
    with contextlib.suppress(decimal.DecimalException):
        return exact.quantize(Decimal(1).scaleb(-column_type.scale), context=_EXACT)
    return None
