"""Puts RTF's stream of text and of cell and row ends together into paragraphs and tables."""

import bisect
from dataclasses import dataclass, field

from goodform.documents.readers.office import markup

_SAME_EDGE_TWIPS = 120


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    left_edges: list[int]
    holds_table: bool


@dataclass
class Flow:
    """A body, a header, a note or a text box."""

    table_depth: int = 0
    """How many tables the present paragraph lies within."""
    label: str = ""
    """The present paragraph's number or bullet."""
    boxes: list[str] = field(default_factory=list)
    """The text boxes that are anchored in the present paragraph."""
    row_left: int = 0
    right_edges: list[int] = field(default_factory=list)
    """Of the present row's cells, in twips."""
    _pieces: list[str] = field(default_factory=list)
    _cell: list[str] = field(default_factory=list)
    _cells: list[str] = field(default_factory=list)
    _inner_cell: list[str] = field(default_factory=list)
    _inner_cells: list[str] = field(default_factory=list)
    _holds_table: bool = False
    _rows: list[_Row] = field(default_factory=list)
    _finished: list[str] = field(default_factory=list)

    def write(self, text: str) -> None:
        self._pieces.append(text)

    def end_paragraph(self) -> None:
        text = self._take_paragraph()
        if self.table_depth > 1:
            self._inner_cell.append(text)
        elif self.table_depth or self._cells:
            self._cell.append(text)
        else:
            self._end_table()
            self._finished.append(text)

    def end_inner_cell(self) -> None:
        self._inner_cells.append("".join(self._inner_cell) + self._take_paragraph())
        self._inner_cell = []

    def end_inner_row(self) -> None:
        self._cell.append(markup.table_row(self._inner_cells))
        self._inner_cells = []
        self._holds_table = True

    def end_cell(self) -> None:
        unended = self._inner_cells + self._inner_cell
        self._cells.append("".join([*self._cell, *unended, self._take_paragraph()]))
        self._cell, self._inner_cells, self._inner_cell = [], [], []

    def end_row(self) -> None:
        edges = [self.row_left, *self.right_edges][: len(self._cells)]
        is_complete = len(self.right_edges) >= len(self._cells) and edges == sorted(edges)
        self._rows.append(_Row(self._cells, edges if is_complete else [], self._holds_table))
        self._cells, self._holds_table = [], False

    def finish(self) -> str:
        if self._cell or self._cells or self._inner_cells or self._inner_cell:
            self.end_cell()
            self.end_row()
        self._end_table()
        return "".join([*self._finished, self._take_paragraph()]).strip()

    def _take_paragraph(self) -> str:
        boxes = "".join(f"{box}\n" for box in self.boxes if box)
        text = markup.labelled(self.label, "".join(self._pieces))
        self.label, self.boxes, self._pieces = "", [], []
        return boxes if boxes and not text else f"{boxes}{text}\n"

    def _end_table(self) -> None:
        """RTF has no columns. A cell that spans two, or a row that starts late, shows by edges."""
        starts: list[int] = []
        for edge in sorted({edge for row in self._rows for edge in row.left_edges}):
            if not starts or edge - starts[-1] > _SAME_EDGE_TWIPS:
                starts.append(edge)
        for row in self._rows:
            cells: list[str] = []
            for cell, edge in zip(row.cells, row.left_edges, strict=False):
                cells += [""] * (bisect.bisect(starts, edge) - 1 - len(cells))
                cells.append(cell)
            self._finished.append(markup.table_row(cells or row.cells, holds_table=row.holds_table))
        self._rows = []
