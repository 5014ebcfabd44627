"""The text layer of a PDF. Text is placed by position, since tables are drawn in any order."""

import ctypes
import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped, unused-ignore]
import pypdfium2.raw as raw  # type: ignore[import-untyped, unused-ignore]

from goodform.documents.readers import limits, table
from goodform.documents.readers.limits import UnreadableError

# A scanner's stamp or a page number is not a text layer.
_STAMP_CHARACTERS = 80
_OUTLINED_LETTERS = 100
_PROSE_WORDS = 5
_BULLETS = {"•", "▪", "●", "◦"}


@dataclass
class _Run:
    """Characters that follow one another on a line."""

    order: int
    text: str
    left: float
    right: float
    baseline: float
    height: float


def to_pages(data: bytes) -> list[tuple[str, bool]]:
    """Each page's text, and whether it is a scan."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as cause:
        if cause.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("encrypted", "it is protected by a password") from None
        raise
    with document:
        document.init_forms()
        if (count := len(document)) > limits.PAGES:
            reason = f"it has {count:,} pages, and the limit is {limits.PAGES:,}"
            raise UnreadableError("too_large", reason)
        return [_read_page(document, index) for index in range(count)]


def _read_page(document: Any, index: int) -> tuple[str, bool]:
    page = document[index]
    if raw.FPDFPage_GetAnnotCount(page):
        # What was typed into a form is not on the page until the page is flattened.
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        page = document[index]
    runs, aslant = _runs(page.get_textpage())
    text = "\n".join([*_lines(runs), aslant]).strip()
    # Characters beyond the basic plane come in halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    scanned = _is_scan(page, text)
    page.close()
    return text, scanned


def _is_scan(page: Any, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        # A font that doesn't say which letters it draws is no better than a picture.
        return 2 * text.count("\ufffd") > len(text)
    objects = list(page.get_objects())
    images = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not text:
        return bool(images) or len(objects) > _OUTLINED_LETTERS
    width, height = page.get_size()
    return bool(sum(map(_area, images)) > 0.5 * width * height)


def _area(item: Any) -> float:
    """An image is a unit square, scaled by its own matrix and those of the forms around it."""
    area = 1.0
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area


def _runs(layer: Any) -> tuple[list[_Run], str]:
    """The runs in the page's main direction, and the rest, such as a watermark."""
    handle, count = layer.raw, layer.count_chars()
    matrix, box = raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()

    def direction(index: int) -> int:
        raw.FPDFText_GetMatrix(handle, index, matrix)
        return round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) % 24

    sampled = Counter(
        direction(index)
        for index in range(0, count, 1 + count // 200)
        if not raw.FPDFText_IsGenerated(handle, index)
    )
    main = max(sampled, key=sampled.__getitem__, default=0)
    cos, sin = math.cos(main * math.pi / 12), math.sin(main * math.pi / 12)
    runs: list[_Run] = []
    aslant = space = ""
    for index in range(count):
        character = _character(raw.FPDFText_GetUnicode(handle, index))
        if character.isspace():
            space = " "
            continue
        if direction(index) != main:
            aslant, space = aslant + space + character, ""
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        left, right = sorted((box.left * cos + box.top * sin, box.right * cos + box.bottom * sin))
        height = abs((box.top - box.bottom) * cos) + abs((box.right - box.left) * sin)
        baseline = y.value * cos - x.value * sin
        run = runs[-1] if runs else None
        if (
            run
            and abs(baseline - run.baseline) <= max(height, run.height) / 2
            and max(left - run.right, run.left - right) <= 0.9 * max(height, run.height)
        ):
            run.text += space + character
            run.left, run.right = min(run.left, left), max(run.right, right)
        else:
            runs.append(_Run(len(runs), character, left, right, baseline, height))
        space = ""
    return runs, aslant.strip()


def _character(code: int) -> str:
    if code in (2, 0xFFFE):
        # pdfium's mark for a hyphen at the end of a line.
        return "-"
    return chr(code) if 32 <= code <= 0x10FFFF or code in (9, 10, 13) else "\ufffd"


def _lines(runs: list[_Run]) -> list[str]:
    lines: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: -run.baseline):
        first = lines[-1][0] if lines else None
        if first and first.baseline - run.baseline <= min(first.height, run.height) / 2:
            lines[-1].append(run)
        else:
            lines.append([run])
    if _has_prose_columns(lines):
        # Columns of prose are drawn in reading order, and must not be interleaved.
        row_of = {run.order: number for number, line in enumerate(lines) for run in line}
        lines = []
        for run in runs:
            if lines and row_of[lines[-1][0].order] == row_of[run.order]:
                lines[-1].append(run)
            else:
                lines.append([run])
    return [_join(sorted(line, key=lambda run: run.left)) for line in lines]


def _has_prose_columns(lines: list[list[_Run]]) -> bool:
    def is_prose(run: _Run) -> bool:
        return run.text.count(" ") >= _PROSE_WORDS - 1

    shared = [line for line in lines if len(line) > 1]
    prose = sum(all(map(is_prose, line)) for line in shared)
    if prose >= 3 and 2 * prose > len(shared):
        return True
    # Columns whose lines are not level with each other show as prose that keeps changing sides.
    alone = [line[0] for line in lines if len(line) == 1 and is_prose(line[0])]
    return sum(b.left > a.right for a, b in itertools.pairwise(alone)) >= 3


def _join(line: list[_Run]) -> str:
    text = line[0].text
    for before, run in itertools.pairwise(line):
        near = text in _BULLETS or 0 <= run.left - before.right + 1 < run.height / 2
        text += (" " if near else table.CELL_SEPARATOR) + run.text
    return text
