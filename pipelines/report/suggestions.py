"""What a run's counts suggest changing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.pipelines.report.summary import FieldCounts, RunSummary
from goodform.schema import json_pointer
from goodform.wording import percent

_NOTABLE = 0.1
_MOSTLY = 0.5
_MOST_NAMES = 5
_FEWEST_ROWS = 5
"""With fewer rows, something can happen in all of them by chance."""

# For each reason: the least share that is worth mentioning, what was seen, and what to do.
_BY_REASON = {
    "from_example": (
        0,
        "was copied from an example",
        "vary the examples, and show it as null in one",
    ),
    "not_in_text": (
        0.25,
        "is not in the text",
        "make it `verbatim`, or describe how documents word it",
    ),
    "withheld": (0.25, "was withheld as unsupported", "show it as null in an example"),
    "maybe_missed": (_NOTABLE, "may have been missed", "name its usual labels in its description"),
    "other_label": (
        _NOTABLE,
        "seems to be another field's value",
        "say in its description what it is not",
    ),
    "shared_span": (
        0.25,
        "shares its place with another field",
        "tell the two apart in their descriptions",
    ),
    "items_missing": (
        _NOTABLE,
        "may lack items",
        "show a longer list in an example, or lower `piece_tokens`",
    ),
    "required_absent": (_NOTABLE, "is required but absent", "allow null, if documents may lack it"),
}
# These have one remedy for all fields, and so are said once.
_ON_LOCALE = {
    "ambiguous": ("had a spelling with two readings", "set a `locale` in the contract"),
    "against_locale": ("went against the locale", "check the contract's `locale`"),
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
    found = [*_on_rows(summary), *_on_rules(summary), *_on_locale(summary)]
    for pointer, counts in summary.fields.items():
        found += _on_field(pointer, counts, _on_absent(manifest, pointer))
    return sorted(found, key=lambda suggestion: -suggestion.share)


def _on_absent(manifest: dict[str, Any], pointer: str) -> str:
    """That of the nearest field options which set one, or else the run's."""
    on_absent: str = manifest["settings"]["on_absent"]
    field_options = manifest["contract"].get("fields", {})
    for pattern in sorted(field_options, key=len):
        if json_pointer.is_within(pointer, pattern) and field_options[pattern].get("on_absent"):
            on_absent = field_options[pattern]["on_absent"]
    return on_absent


def _field_name(pointer: str) -> str:
    return pointer.removeprefix("/") or "/"


def _on_field(pointer: str, counts: FieldCounts, on_absent: str) -> Iterator[Suggestion]:
    name = _field_name(pointer)
    unit = "items" if "/*" in pointer else "rows"

    def suggestion(count: int, finding: str, remedy: str) -> Suggestion:
        share = count / counts.values
        return Suggestion(share, name, f"{finding} in {percent(share)} of {unit}", remedy)

    is_forced = counts.forced >= _NOTABLE / 2 * counts.values
    if is_forced:
        if on_absent == "force":
            remedy = "allow null"
        else:
            remedy = "it may already be null, so show it as null in an example"
        yield suggestion(counts.forced, "was forced", remedy)
    for reason, (least_share, finding, remedy) in _BY_REASON.items():
        if is_forced and reason == "not_in_text":
            continue
        count = counts.reasons[reason]
        if count and count >= least_share * counts.values:
            yield suggestion(count, finding, remedy)
    if counts.nulls == counts.values >= _FEWEST_ROWS:
        remedy = "if documents do state it, improve its description"
        yield suggestion(counts.nulls, "is null", remedy)


def _on_locale(summary: RunSummary) -> Iterator[Suggestion]:
    for reason, (finding, remedy) in _ON_LOCALE.items():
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
        if states["failed"] > _MOSTLY * decided:
            finding = f"failed in {percent(states['failed'] / decided)} of the rows that it judged"
            remedy = "check the rule and its tolerance, then apply it with `goodform rescore`"
            yield Suggestion(states["failed"] / states.total(), name, finding, remedy)
        if states.total() >= _FEWEST_ROWS and states["skipped"] > _MOSTLY * states.total():
            share = states["skipped"] / states.total()
            remedy = "give its optional fields a default, as in `coalesce(discount, 0)`"
            yield Suggestion(share, name, f"was skipped in {percent(share)} of rows", remedy)


def _on_rows(summary: RunSummary) -> Iterator[Suggestion]:
    for code, count in summary.errors.items():
        share = count / summary.total
        remedy = _BY_ERROR.get(code, "see the message under Failures")
        yield Suggestion(share, code, f"failed {percent(share)} of rows", remedy)
    share = summary.steps.total() / summary.total if summary.steps else 0
    if share >= _NOTABLE / 2:
        remedy = "run `goodform check` for keywords that the mask defers, or raise `max_tokens`"
        yield Suggestion(
            share, "", f"{percent(share)} of rows needed more than one attempt", remedy
        )
