"""A chart as its titles and a table of its data, of which the chart's part holds a copy."""

import datetime
import re
from xml.etree.ElementTree import Element

from goodform.documents.readers.office import markup, number_formats
from goodform.documents.readers.office.package import is_on

_DATE_FORMAT = re.compile("yy|dd|mmm", re.IGNORECASE)


def to_text(chart: Element) -> str:
    """Empty if the chart holds no data."""
    epoch = datetime.date(1904, 1, 1) if is_on(chart, "date1904") else datetime.date(1899, 12, 30)
    # Series share a table if they have the same categories, which those of a scatter may not.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for series in chart.iter("ser"):
        categories = _points(series, "cat", epoch) or _points(series, "xVal", epoch)
        if values := _points(series, "val", epoch) or _points(series, "yVal", epoch):
            name = " ".join(part.text or "" for part in series.iterfind("tx//v"))
            tables.setdefault(tuple(categories.items()), []).append((name, values))
    if not tables:
        return ""
    rows = [[_title(title)] for title in chart.iter("title")]
    for shared, columns in tables.items():
        categories = dict(shared)
        rows.append(["", *(name for name, _ in columns)])
        for index in sorted(set(categories).union(*(values for _, values in columns))):
            cells = [values.get(index, "") for _, values in columns]
            rows.append([categories.get(index, ""), *cells])
    return "".join(map(markup.table_row, rows))


def _title(title: Element) -> str:
    return "".join(part.text or "" for part in title.iter() if part.tag in ("t", "v"))


def _points(series: Element, axis: str, epoch: datetime.date) -> dict[int, str]:
    code = series.findtext(f"{axis}//formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{axis}//pt"):
        text = point.findtext("v", "")
        if code is not None and re.fullmatch(r"-?\d+(\.\d+)?([Ee][-+]?\d+)?", text):
            if _DATE_FORMAT.search(code) and 0 < float(text) < 1e6:
                text = (epoch + datetime.timedelta(float(text))).isoformat()
            else:
                text = number_formats.shown(float(text), code)
        # Categories may have levels, such as quarters and then their years.
        index = int(point.get("idx", 0))
        points[index] = f"{text} {points.get(index, '')}".strip()
    return points
