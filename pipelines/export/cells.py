"""Rows as a spreadsheet has them: dotted headers, and one plain value in each cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from goodform import jsontext
from goodform.pipelines.export.column_types import Kind, Shape
from goodform.pipelines.export.table import Columns, Row
from goodform.pipelines.export.values import as_date, as_decimal, as_text

Cell = str | bool | Decimal | date | None

# Not `007` or `+49`, which would lose a character as numbers.
_PLAIN_NUMERAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


@dataclass(frozen=True)
class FlatColumn:
    header: str
    path: tuple[str, ...]
    shape: Shape

    def cell(self, row: Row) -> Cell:
        value: Any = row.values
        for name in self.path:
            if (value := value.get(name)) is None:
                return None
        match self.shape.kind:
            case Kind.JSON | Kind.LIST:
                return jsontext.dumps(value)
            case Kind.BOOLEAN if isinstance(value, bool):
                return value
            case Kind.DATE:
                return as_date(value) or as_text(value)
            case Kind.NUMBER_OR_TEXT if not _PLAIN_NUMERAL.fullmatch(str(value)):
                return as_decimal(value) if isinstance(value, float) else as_text(value)
            case Kind.INTEGER | Kind.FLOAT | Kind.DECIMAL | Kind.NUMBER_OR_TEXT:
                return as_text(value) if (number := as_decimal(value)) is None else number
        return as_text(value)


def flatten(columns: Columns) -> list[FlatColumn]:
    leaves = dict(_leaves(columns, ()))
    headers = {path: ".".join(path) for path in leaves}
    # Only names that clash are escaped, so that a header such as `No. of items` stays readable.
    while len(counts := Counter(headers.values())) < len(headers):
        headers |= {path: _escaped(path) for path, name in headers.items() if counts[name] > 1}
    return [FlatColumn(headers[path], path, shape) for path, shape in leaves.items()]


def _leaves(columns: Columns, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Shape]]:
    for name, shape in columns.items():
        if shape.kind is Kind.OBJECT:
            yield from _leaves(shape.members, (*above, name))
        else:
            yield (*above, name), shape


def _escaped(path: tuple[str, ...]) -> str:
    return ".".join(name.replace("\\", "\\\\").replace(".", "\\.") for name in path)
