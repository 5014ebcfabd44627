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
from goodform.pipelines.export.column_types import DECIMAL_DIGITS, INT64, Kind, Shape
from goodform.pipelines.export.table import Columns, Notes, Row, unfit
from goodform.pipelines.export.values import as_date, as_decimal, as_instant, as_text

_BATCH_ROWS = 1024
_GROUP_BYTES = 16 << 20
_EXACT = decimal.Context(DECIMAL_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])
_PLAIN_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.INTEGER: pa.int64(),
    Kind.FLOAT: pa.float64(),
    Kind.DATE: pa.date32(),
    Kind.TIMESTAMP: pa.timestamp("us", "UTC"),
}


def write(file: BinaryIO, columns: Columns, rows: Iterable[Row], notes: Notes) -> None:
    whole = Shape(Kind.OBJECT, members=columns)
    schema = pa.schema(_arrow_type(whole))
    typed = (_typed(whole, row.values, row.source, notes) for row in rows)
    group: list[Any] = []
    size = 0
    with pq.ParquetWriter(file, schema) as writer:
        while batch := list(itertools.islice(typed, _BATCH_ROWS)):
            group.append(pa.RecordBatch.from_pylist(batch, schema))
            if (size := size + group[-1].nbytes) >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _arrow_type(shape: Shape) -> Any:
    match shape.kind:
        case Kind.OBJECT:
            return pa.struct({name: _arrow_type(inner) for name, inner in shape.members.items()})
        case Kind.LIST:
            return pa.list_(_arrow_type(shape.item))
        case Kind.DECIMAL:
            return pa.decimal128(DECIMAL_DIGITS, shape.scale)
    return _PLAIN_TYPES.get(shape.kind) or pa.string()


def _typed(shape: Shape, value: Any, source: str, notes: Notes) -> Any:
    if value is None:
        return None
    match shape.kind:
        case Kind.TEXT | Kind.NUMBER_OR_TEXT:
            return as_text(value)
        case Kind.JSON:
            return jsontext.dumps(value)
        case Kind.OBJECT:
            members = shape.members.items()
            return {name: _typed(inner, value.get(name), source, notes) for name, inner in members}
        case Kind.LIST:
            return [_typed(shape.item, item, source, notes) for item in value]
        case Kind.BOOLEAN if isinstance(value, bool):
            return value
        case Kind.DATE if day := as_date(value):
            return day
        case Kind.TIMESTAMP if moment := as_instant(value):
            if moment.utcoffset():
                notes["times with an offset are stored as the same instant in UTC"] += 1
            return moment
        case Kind.INTEGER | Kind.FLOAT | Kind.DECIMAL:
            if (number := _number(shape, value)) is not None:
                return number
    raise unfit(source, shape, value, f"Parquet's {_arrow_type(shape)}")


def _number(shape: Shape, value: Any) -> int | float | Decimal | None:
    if (exact := as_decimal(value)) is None:
        return None
    if shape.kind is Kind.INTEGER:
        return whole if (whole := int(exact)) == exact and whole in INT64 else None
    if shape.kind is Kind.FLOAT:
        return near if exact in (Decimal(repr(near := float(exact))), near) else None
    with contextlib.suppress(decimal.DecimalException):
        return exact.quantize(Decimal(1).scaleb(-shape.scale), context=_EXACT)
    return None
