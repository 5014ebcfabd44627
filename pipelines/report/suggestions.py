"""What a run's counts suggest changing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.pipelines.report.field_advice import FEWEST_ROWS, MOSTLY, NOTABLE, advise, setup_of
from goodform.pipelines.report.summary import RunSummary
from goodform.wording import percent

_MOST_NAMES = 5

# These have one remedy for all fields, and so are said once.
_FOR_ALL_FIELDS = {
    "ambiguous": ("had a spelling with two readings", "set a `locale` in the contract"),
    "against_locale": ("went against the locale", "check the contract's `locale`"),
    "several_documents": (
        "came from a file that seems to hold several documents",
        "split such files, or make the schema a list of documents",
    ),
}
_BY_ERROR = {
    "schema_constraint_failure": "run `goodform check` for keywords that the mask defers, or "
    "raise `max_tokens`; then use `--retry-failed`",
    "context_length_exceeded": "shorten the instructions and examples",
    "scanned": "run OCR on them first",
    "missing_text": "check `--text-column`",
    "empty_text": "check `--text-column`",
    "crashed_worker": "use `--retry-failed`",
}


@dataclass(frozen=True)
class Suggestion:
    share: float
    """Of the rows or values that it concerns."""
    subject: str
    """The name of a field, rule or error, or empty. It is shown as it is."""
    finding: str
    remedy: str
    """Has backticks around code."""


def suggest(manifest: dict[str, Any], summary: RunSummary) -> list[Suggestion]:
    """Those that touch the most rows first."""
    found = [
        *_on_rows(manifest, summary),
        *_on_rules(summary),
        *_on_all_fields(summary),
        *_on_fields(manifest, summary),
    ]
    return sorted(found, key=lambda suggestion: -suggestion.share)


def _field_name(pointer: str) -> str:
    return pointer.removeprefix("/") or "/"


def _on_fields(manifest: dict[str, Any], summary: RunSummary) -> Iterator[Suggestion]:
    for pointer, counts in summary.fields.items():
        unit = "items" if "/*" in pointer else "rows"
        for advice in advise(counts, setup_of(manifest, pointer)):
            share = advice.values / counts.values
            finding = f"{advice.finding} in {percent(share)} of {unit}"
            yield Suggestion(share, _field_name(pointer), finding, advice.remedy)


def _on_all_fields(summary: RunSummary) -> Iterator[Suggestion]:
    for reason, (finding, remedy) in _FOR_ALL_FIELDS.items():
        found = {name: counts for name, counts in summary.fields.items() if counts.reasons[reason]}
        if not found:
            continue
        count = sum(counts.reasons[reason] for counts in found.values())
        share = count / sum(counts.values for counts in found.values())
        names = [_field_name(pointer) for pointer in found]
        if len(names) > _MOST_NAMES:
            names = [*names[:_MOST_NAMES], "…"]
        subject = ", ".join(names)
        yield Suggestion(share, subject, f"{finding} in {percent(share)} of values", remedy)


def _on_rules(summary: RunSummary) -> Iterator[Suggestion]:
    for name, states in summary.rules.items():
        decided = states["passed"] + states["failed"]
        if states["failed"] > MOSTLY * decided:
            finding = f"failed in {percent(states['failed'] / decided)} of the rows that it judged"
            remedy = "check the rule and its tolerance, then apply it with `goodform rescore`"
            yield Suggestion(states["failed"] / states.total(), name, finding, remedy)
        if states.total() >= FEWEST_ROWS and states["skipped"] > MOSTLY * states.total():
            share = states["skipped"] / states.total()
            remedy = "give its optional fields a default, as in `coalesce(discount, 0)`"
            if summary.skipped_for_required[name] > MOSTLY * states["skipped"]:
                remedy = "required values were missing, so see the fields flagged `rule_skipped`"
            yield Suggestion(share, name, f"was skipped in {percent(share)} of rows", remedy)


def _on_rows(manifest: dict[str, Any], summary: RunSummary) -> Iterator[Suggestion]:
    for code, count in summary.errors.items():
        share = count / summary.total
        remedy = _BY_ERROR.get(code, "see the message under Failures")
        if code == "context_length_exceeded" and not manifest["contract"].get("examples"):
            remedy = "shorten the instructions and the schema's descriptions"
        yield Suggestion(share, code, f"failed {percent(share)} of rows", remedy)
    share = summary.steps.total() / summary.total if summary.steps else 0
    if share >= NOTABLE / 2:
        remedy = "run `goodform check` for keywords that the mask defers, or raise `max_tokens`"
        yield Suggestion(
            share, "", f"{percent(share)} of rows needed more than one attempt", remedy
        )
