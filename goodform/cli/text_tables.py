"""Tables of plain text, for standard output."""

from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from goodform.cli.console import printable


def text_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Container[int] = ()
) -> Table:
    """`numeric` holds the indexes of the columns that are aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", justify="right" if index in numeric else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def print_tables(*tables: Table) -> None:
    """Each after an empty line. One without rows is left out."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 140
    for table in tables:
        if table.row_count:
            console.print("", table)
