"""Renders a run's self-contained report page."""

import itertools
from collections import Counter
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2

from goodform import jsontext
from goodform.audit.reasons import REASONS
from goodform.pipelines.report.suggestions import suggest
from goodform.pipelines.report.summary import RunSummary
from goodform.records.record import FieldAudit, Record
from goodform.review.certificate import Certificate
from goodform.wording import percent

_TEXT_CHARACTERS = 3000
_FIELD_ROWS = 40
_STEPS = {
    "retry": "Retried with the error fed back",
    "looser_schema": "Asked with a looser schema",
    "json_mode": "Asked in JSON mode",
    "review": "Sent to review",
}


@dataclass(frozen=True)
class ReviewState:
    summary: RunSummary | None = None
    """Of the records with their decisions, if there are any."""
    certificate: Certificate | None = None
    unread: str | None = None
    """Why neither is known."""


def render_report(
    manifest: dict[str, Any], summary: RunSummary, review: ReviewState | None = None
) -> str:
    review = review or ReviewState()
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "json": jsontext.dumps,
        "percent": percent,
        "commas": "{:,}".format,
        "compact": _compact,
        "explained": lambda reason: REASONS.get(reason, reason),
    }
    source = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    page = environment.from_string(source).render(
        manifest=manifest,
        summary=summary,
        current=review.summary or summary,
        unread_review=review.unread,
        certificate=review.certificate,
        threshold=manifest["settings"].get("risk_threshold"),
        suggestions=suggest(manifest, summary),
        reasons=sum((counts.reasons for counts in summary.fields.values()), Counter[str]()),
        checks={rule["name"]: rule["check"] for rule in manifest["contract"].get("rules", ())},
        steps=_STEPS,
        shown_rows=_shown_rows,
        marked=_marked,
    )
    # A file's name may not be UTF-8.
    return page.encode(errors="backslashreplace").decode()


def _compact(count: int) -> str:
    for size, letter in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= size:
            decimals = 1 if count < 10 * size else 0
            return f"{count / size:.{decimals}f}{letter}"
    return str(count)


def _shown_rows(record: Record) -> list[tuple[str, Any, FieldAudit]]:
    """Of a long record, the flagged fields before any others."""
    rows = record.field_rows()
    if len(rows) > _FIELD_ROWS:
        rows.sort(key=lambda row: not row[2].flagged)
    return rows[:_FIELD_ROWS]


def _marked(record: Record) -> list[tuple[str, str]]:
    """The start of the text in stretches, each marked `found`, `doubted` or not at all."""
    text = record.document.text[:_TEXT_CHARACTERS]
    marks = [""] * len(text)
    # Flagged fields come last, so that their mark wins where spans overlap.
    for audit in sorted(record.fields.values(), key=lambda audit: audit.flagged):
        start, end = audit.span or (0, 0)
        mark = "doubted" if audit.flagged else "found"
        marks[start:end] = [mark] * len(text[start:end])
    stretches = []
    for mark, pairs in itertools.groupby(zip(text, marks, strict=True), key=lambda pair: pair[1]):
        stretches.append(("".join(character for character, _ in pairs), mark))
    if len(record.document.text) > len(text):
        stretches.append((" …", ""))
    return stretches
