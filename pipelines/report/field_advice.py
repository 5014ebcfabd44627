"""What to change about one field, by what went wrong with it and by the likely cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from goodform.pipelines.report.summary import FieldCounts
from goodform.schema import json_pointer

NOTABLE = 0.1
MOSTLY = 0.5
FEWEST_ROWS = 5
"""With fewer rows, something can happen in all of them by chance."""

_OFTEN = 0.25
_NAME_LABELS = "name its usual labels in its description"
_IF_COMPOSED = "if it is composed or computed, set `verbatim: false`"

# For each reason: the least share that is worth mentioning, and what was seen.
_FINDINGS = {
    "from_example": (0, "was copied from an example"),
    "not_in_text": (_OFTEN, "is not in the text"),
    "withheld": (_OFTEN, "was withheld as unsupported"),
    "maybe_missed": (NOTABLE, "may have been missed"),
    "other_label": (NOTABLE, "seems to be another field's value"),
    "shared_span": (_OFTEN, "shares its place with another field"),
    "items_missing": (NOTABLE, "may lack items"),
    "required_absent": (NOTABLE, "is required but absent"),
    "empty_item": (NOTABLE, "is missing from its item"),
    "rule_skipped": (NOTABLE, "was missing where a rule needs it"),
    "close_alternative": (_OFTEN, "has a close rival in the document"),
    "sign_differs": (NOTABLE, "has another sign than in the document"),
    "partly_read": (_OFTEN, "was read from some passages only"),
}
_FIXED_REMEDIES = {
    "maybe_missed": _NAME_LABELS,
    "other_label": "say in its description what it is not",
    "shared_span": "tell the two apart in their descriptions",
    "close_alternative": "say in its description which of several such values is meant",
    "sign_differs": "say in its description when it is negative",
    "partly_read": f"{_NAME_LABELS}, by which the passages are found, or set `prompting: whole`",
}


class Advice(NamedTuple):
    values: int
    """How many of the field's values it concerns."""
    finding: str
    remedy: str


@dataclass(frozen=True)
class FieldSetup:
    """How a run asked for one field. No remedy may be one that is in force, or can't apply."""

    on_absent: str
    is_verbatim: bool
    has_examples: bool
    is_whole: bool
    """Whether the model was given whole documents, and so copied only what is `verbatim`."""


def setup_of(manifest: dict[str, Any], pointer: str) -> FieldSetup:
    """The nearest field options that set something outrank the run's settings."""
    settings, contract = manifest["settings"], manifest["contract"]
    on_absent, is_verbatim = settings["on_absent"], False
    field_options = contract.get("fields", {})
    for pattern in sorted(field_options, key=len):
        if json_pointer.is_within(pointer, pattern):
            on_absent = field_options[pattern].get("on_absent") or on_absent
            is_verbatim = field_options[pattern].get("verbatim") or is_verbatim
    is_whole = settings.get("prompting", "whole") == "whole"
    return FieldSetup(on_absent, is_verbatim, bool(contract.get("examples")), is_whole)


def advise(counts: FieldCounts, setup: FieldSetup) -> Iterator[Advice]:
    is_forced = counts.forced >= NOTABLE / 2 * counts.values
    if is_forced:
        yield Advice(counts.forced, "was forced", _for_forced(counts, setup))
    for reason, (least_share, finding) in _FINDINGS.items():
        count = counts.reasons[reason]
        is_explained = is_forced and reason == "not_in_text"
        if count and count >= least_share * counts.values and not is_explained:
            yield Advice(count, finding, _for_reason(reason, counts, setup))
    if counts.composed >= _OFTEN * counts.values:
        finding = "had to be copied, where the model wanted a value that is not in the text,"
        yield Advice(counts.composed, finding, _IF_COMPOSED)
    if counts.nulls == counts.values >= FEWEST_ROWS:
        yield Advice(counts.nulls, "is null", _for_always_null(counts, setup))


def _for_forced(counts: FieldCounts, setup: FieldSetup) -> str:
    # The model itself took these for absent, so it takes most of all rows to say otherwise.
    is_stated = counts.stated > MOSTLY * counts.values
    if setup.on_absent == "force":
        if is_stated:
            return f"most documents state it, so {_NAME_LABELS}; if some lack it, allow null"
        return "allow null"
    if is_stated or counts.stated_forced > MOSTLY * counts.forced:
        return _for_stated(setup)
    return f"it may already be null, so {_teach_null(setup)}"


def _for_reason(reason: str, counts: FieldCounts, setup: FieldSetup) -> str:
    if reason in _FIXED_REMEDIES:
        return _FIXED_REMEDIES[reason]
    is_stated = _is_stated(reason, counts)
    match reason:
        case "from_example":
            return _for_copied_example(setup, is_stated=is_stated)
        case "not_in_text":
            return _for_not_in_text(setup)
        case "items_missing":
            if setup.has_examples:
                return "show a longer list in an example, or lower `piece_tokens`"
            return "say in its description what an item is, or lower `piece_tokens`"
        case _ if is_stated:
            return _for_stated(setup)
        case "withheld":
            return f"if documents may lack it, {_teach_null(setup)}; {_IF_COMPOSED}"
        case "empty_item":
            return "allow null, if items may lack it, or describe what counts as an item"
        case "rule_skipped":
            return "allow null, if documents may lack it, and give it a default with `coalesce`"
        case _:
            return "allow null, if documents may lack it"


def _is_stated(reason: str, counts: FieldCounts) -> bool:
    """Whether most rows with this reason have a candidate, or most other rows have the value."""
    count, stated = counts.reasons[reason], counts.stated_reasons[reason]
    return stated > MOSTLY * count or counts.stated - stated > MOSTLY * (counts.values - count)


def _for_stated(setup: FieldSetup) -> str:
    remedy = f"documents seem to state it, so {_NAME_LABELS}"
    if setup.is_whole and not setup.is_verbatim:
        return f"{remedy}, and make it `verbatim` or set `prompting: staged`"
    return remedy


def _for_copied_example(setup: FieldSetup, *, is_stated: bool) -> str:
    if not setup.has_examples:
        remedy = "add examples from your own documents, in place of those that goodform made up"
        return f"set `prompting: staged`, or {remedy}" if setup.is_whole else remedy
    if is_stated:
        return _for_stated(setup)
    return "vary the examples, and if documents may lack it, show it as null in one"


def _for_not_in_text(setup: FieldSetup) -> str:
    remedy = "describe how documents word it"
    if setup.is_whole and not setup.is_verbatim:
        remedy = f"make it `verbatim`, or {remedy}"
    return f"{remedy}; {_IF_COMPOSED}"


def _for_always_null(counts: FieldCounts, setup: FieldSetup) -> str:
    if counts.stated > MOSTLY * counts.values:
        return _for_stated(setup)
    remedy = "if documents do state it, improve its description"
    if setup.is_whole and not setup.is_verbatim:
        return remedy
    return f"{remedy}; {_IF_COMPOSED}"


def _teach_null(setup: FieldSetup) -> str:
    if setup.has_examples:
        return "show it as null in an example"
    return "say in its description when it is null"
