"""Lays out the sheets of a spreadsheet that is itself the document."""

import re
from collections.abc import Iterator, Mapping, Sequence

from goodform.documents.readers import limits, table
from goodform.documents.readers.office import markup


def to_blocks(sheets: Mapping[str, Sequence[Mapping[int, str]]]) -> Iterator[str]:
    """A sheet is its rows, and a row is its filled cells by their column.

    Columns that are empty all the way down are left out, so a far cell adds only one.
    """
    filled = {name: rows for name, rows in sheets.items() if rows}
    length = 0
    for name, rows in filled.items():
        columns = sorted({column for row in rows for column in row})
        lines = [markup.without_controls(name)] if len(filled) > 1 else []
        for row in rows:
            lines.append(table.to_line(row.get(column, "") for column in columns))
            length += len(lines[-1]) + 1
            limits.check_text_length(length - 1)
        yield "\n".join(lines)


def is_worded(margin: str) -> bool:
    """Whether a header or a footer says more than "Page 1 of 2" does without its numbers."""
    return not re.fullmatch(r"\W*(page\W*(of\W*)?)?", margin, re.IGNORECASE)
