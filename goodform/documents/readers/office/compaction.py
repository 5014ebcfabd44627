"""A copy of a workbook without the empty rows and columns of sheets that have a far, stray cell.

calamine keeps a sheet as a full rectangle, so one cell at XFD7000 would cost it 4 GB.
"""

import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO

from goodform.documents.readers.office.package import Package

FREE_AREA = 500_000
"""A rectangle of so many cells is read quickly, however few are filled."""


@dataclass(frozen=True)
class UsedLines:
    """The rows and the columns of a sheet that have cells, in order and counted from 0."""

    rows: list[int]
    columns: list[int]

    @property
    def area(self) -> int:
        return (self.rows[-1] + 1) * (self.columns[-1] + 1) if self.rows else 0


@dataclass
class Compaction:
    sheets: dict[str, UsedLines] = field(default_factory=dict)
    """By name, the sheets whose cells are moved."""
    members: dict[str, Iterable[bytes]] = field(default_factory=dict)
    """The new content of the zip's members that change."""

    def write(self, package: Package, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as copy:
            for member in dict.fromkeys(package.archive.namelist()):
                with copy.open(member, "w", force_zip64=True) as target:
                    if member in self.members:
                        target.writelines(self.members[member])
                    else:
                        with package.archive.open(member) as source:
                            shutil.copyfileobj(source, target)
