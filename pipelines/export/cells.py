"""Rows as a spreadsheet has them: dotted headers, and one plain value in each cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from goodform import jsontext
from goodform.pipelines.export.column_types import ColumnKind, ColumnType
from goodform.pipelines.export.table import ColumnTypes, TableRow
from goodform.pipelines.export.values import as_date, as_decimal, as_text

Cell = str | bool | Decimal | date | None

# Not `007` or `+49`, which would lose a character as numbers.
_PLAIN_NUMERAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


@dataclass(frozen=True)
class FlatColumn:
    """A column of a spreadsheet. Each field of a nested object gets one."""

    header: str
    path: tuple[str, ...]
    column_type: ColumnType

    def cell(self, row: TableRow) -> Cell:
        value: Any = row.values
        for name in self.path:
            if (value := value.get(name)) is None:
                return None
        match self.column_type.kind:
            case ColumnKind.JSON | ColumnKind.LIST:
                return jsontext.dumps(value)
            case ColumnKind.BOOLEAN if isinstance(value, bool):
                return value
            case ColumnKind.DATE:
                return as_date(value) or as_text(value)
            case ColumnKind.NUMBER_OR_TEXT if not _PLAIN_NUMERAL.fullmatch(str(value)):
                return as_decimal(value) if isinstance(value, float) else as_text(value)
            case (
                ColumnKind.INTEGER
                | ColumnKind.FLOAT
                | ColumnKind.DECIMAL
                | ColumnKind.NUMBER_OR_TEXT
            ):
                if (number := as_decimal(value)) is not None:
                    return number
        return as_text(value)


def flatten(columns: ColumnTypes) -> list[FlatColumn]:
    leaves = dict(_leaves(columns, ()))
    headers = {path: ".".join(path) for path in leaves}
    # Only names that clash are escaped, so that a header such as `No. of items` stays readable.
    while len(set(headers.values())) < len(headers):
        counts = Counter(headers.values())
        headers |= {path: _escaped(path) for path, name in headers.items() if counts[name] > 1}
    return [FlatColumn(headers[path], path, column_type) for path, column_type in leaves.items()]


def _leaves(
    columns: ColumnTypes, above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], ColumnType]]:
    for name, column_type in columns.items():
        if column_type.kind is ColumnKind.OBJECT:
            yield from _leaves(column_type.members, (*above, name))
        else:
            yield (*above, name), column_type


def _escaped(path: tuple[str, ...]) -> str:
    return ".".join(name.replace("\\", "\\\\").replace(".", "\\.") for name in path)
