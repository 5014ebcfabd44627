"""Renders a run's self-contained report page."""

from importlib import resources
from typing import Any

import jinja2

from goodform import jsontext
from goodform.extraction.records import REASONS
from goodform.pipelines.summary import Summary, field_rows


def render_report(manifest: dict[str, Any], summary: Summary) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["json"] = jsontext.dumps
    source = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        manifest=manifest, summary=summary, reasons=REASONS, field_rows=field_rows
    )
