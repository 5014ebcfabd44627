"""Judges each field of an answer, from what the model did and what the document says.

Nothing here runs a model, so a stored record can be judged again.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform.audit.calibration import risk_of
from goodform.audit.comparison import agree
from goodform.audit.grounding.search import can_be_found, find
from goodform.audit.signals.support import Reader, Support
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example, FieldOptions
from goodform.contracts.rules.rule_set import RuleSet
from goodform.documents.document import Document
from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import Field, list_fields
from goodform.settings import OnAbsent

# These come from how the answer was got, and can't be worked out again from the record.
_KEPT = ("pieces_conflict", "invalid_answer", "second_look")
_OUTRIGHT = {"pieces_conflict", "invalid_answer", "ambiguous", "against_locale", "rule_failed"}
# The promise of honesty. Only a threshold that the user has picked for a target outranks it.
_FORCED_OR_UNSUPPORTED = {"forced", "disagrees", "not_in_text", "second_look"}
_SHOWN_AS = {
    "choice_not_in_text": "not_in_text",
    "null_choice_named": "maybe_missed",
    "null_labelled_number": "maybe_missed",
    "null_mentioned": "maybe_missed",
    "null_spare_number": "maybe_missed",
    "null_spare_date": "maybe_missed",
    "null_unusual": "maybe_missed",
    "holds_span": "shared_span",
    "lines_skipped": "items_missing",
    "label_elsewhere": "other_label",
    "several_labelled": "several_values",
}
_ALWAYS_SHOWN = (
    *("disagrees", "independent_disagrees", "withheld", "not_in_text", "from_example"),
    *("maybe_missed", "items_missing", "other_choice", "other_label", "shared_span"),
    *("no_label", "several_values", "long_text"),
    *("unmentioned", "polarity_differs", "ambiguous", "against_locale", "rule_failed", *_KEPT),
)
# These are so common that they are worth saying only beside a flag.
_FAINT = {"maybe_missed", "unmentioned", "no_label", "several_values", "long_text"}
_LEAST_PROBABILITY = 0.002


@dataclass(frozen=True)
class AuditResult:
    fields: dict[str, FieldAudit]
    rules: dict[str, str]
    required_nulls: tuple[str, ...]
    signals: dict[str, dict[str, float]]
    """By pointer, what each risk was worked out from."""


class Auditor:
    def __init__(
        self,
        contract: Contract,
        on_absent: OnAbsent,
        calibration: Calibration,
        prompt_examples: Sequence[Example],
    ) -> None:
        """`prompt_examples` are those that the model was shown, whether real or synthetic."""
        self.schema = SchemaDocument(contract.json_schema)
        self.rules = RuleSet(contract.rules, contract.json_schema)
        shown = () if contract.examples else prompt_examples
        self.reader = Reader(self.schema, contract.examples, contract.locale, shown)
        self.options = functools.lru_cache(4096)(contract.options)
        self._on_absent = on_absent
        self._given = contract.fields
        self.calibration = calibration

    def supports(self, text: str, fields: Sequence[Field]) -> dict[str, Support]:
        """By pointer, what the text says for and against each field's value."""
        return self.reader.supports(text, fields)

    def judge(
        self,
        document: Document,
        data: Any,
        seen: Mapping[str, FieldAudit],
        *,
        audited: bool,
        is_placed: bool = False,
    ) -> AuditResult:
        """`seen` holds what the model did, and with `is_placed` also the spans in its lists."""
        fields, outcomes = list_fields(self.schema, data), self.rules.check(data)
        failed = (at for o in outcomes.values() if o.state == "failed" for at in o.pointers)
        broken = _named_by(set(failed), fields)
        placed = {
            f.pointer: seen[f.pointer].span for f in fields if f.pointer in seen and is_placed
        }
        needs_text = audited or any(self.options(f.pointer).require_evidence for f in fields)
        supports = self.reader.supports(document.text, fields, placed) if needs_text else {}
        audits, all_signals = {}, {}
        for own in fields:
            at = own.pointer
            before, support = seen.get(at, FieldAudit()), supports.get(at, Support())
            signals = {name: 1.0 for name in _KEPT if name in before.reasons}
            if at in broken:
                signals["rule_failed"] = 1.0
            if audited:
                signals |= {"base": 1.0, own.pattern or "/": 1.0} | support.signals
                all_signals[at] = signals = signals | dict(_model_signals(own, before, support))
            risk = round(risk_of(signals, self.calibration), 4) if audited else None
            demands = tuple(self._demands(own, support, document))
            audits[at] = self._decided(
                replace(before, risk=risk, span=support.span), own, signals, demands
            )
        nulls = tuple(f.pointer for f in fields if f.value is None and f.needs_value)
        return AuditResult(
            audits, {name: o.state for name, o in outcomes.items()}, nulls, all_signals
        )

    def _demands(self, own: Field, support: Support, document: Document) -> Iterator[str]:
        """Reasons for which the contract or the settings want a person, whatever the risk."""
        options = self.options(own.pointer)
        inner = list(self._lost_with(own))
        if any(o.review == "always" for o in (options, *inner)):
            yield "always_review"
        if options.require_evidence and can_be_found(own.value) and not support.span:
            yield "not_in_text"
        modes = (options.on_absent or self._on_absent, *(o.on_absent for o in inner))
        if "review" in modes and own.value is None:
            yield from ["required_absent"] * own.needs_value
        if document.unread_pages:
            yield "unread_pages"

    def _lost_with(self, own: Field) -> Iterator[FieldOptions]:
        """The options of the fields in an object that is null, for which it must stand."""
        for pattern, options in self._given.items() if own.value is None else ():
            if (rest := json_pointer.steps_beyond(own.pointer, pattern)) and "*" not in rest:
                yield options

    def _decided(
        self, audit: FieldAudit, own: Field, signals: Mapping[str, float], demands: tuple[str, ...]
    ) -> FieldAudit:
        present = {_SHOWN_AS.get(name, name) for name in signals}
        if _differs(own, audit.unconstrained):
            present.add("disagrees")
        outright = _OUTRIGHT if self.calibration.is_chosen else _OUTRIGHT | _FORCED_OR_UNSUPPORTED
        is_risky = (audit.risk or 0) >= self.calibration.threshold
        flagged = is_risky or bool(demands or outright & signals.keys())
        if self.options(own.pointer).review == "never":
            flagged = "invalid_answer" in signals or "always_review" in demands
        present -= set() if flagged else _FAINT
        present -= {"long_text"} if signals.get("long_text", 0) < 0.4 else set()
        reasons = [*demands, *(name for name in _ALWAYS_SHOWN if name in present)]
        if signals.get("wanted_null", 0) >= 0.25:
            reasons.append("wanted_null")
        is_unsure = audit.probability is not None and audit.probability <= 0.5
        if is_unsure or (flagged and not reasons):
            reasons.append("low_probability")
        return replace(audit, flagged=flagged, reasons=tuple(dict.fromkeys(reasons)))


def _named_by(pointers: set[str], fields: list[Field]) -> set[str]:
    """The fields that these stand for. A key that a map lacks stands for the map."""
    inside = defaultdict(list)
    for own in fields if pointers else ():
        at = own.pointer
        inside[at].append(at)
        # A rule over a list is about its whole, which flags the list and not each item.
        while at and at != own.item:
            inside[at := at.rpartition("/")[0]].append(own.pointer)
    named: set[str] = set()
    for at in pointers:
        while at and at not in inside:
            at = at.rpartition("/")[0]
        named.update(inside.get(at, ()))
    return named


def _differs(own: Field, reading: Reading | None) -> bool:
    return bool(reading and not agree(own.value, reading.value))


def _model_signals(own: Field, seen: FieldAudit, support: Support) -> Iterator[tuple[str, float]]:
    # A revised value differs from the model's by design, so the usual weights don't fit it.
    is_revised = seen.withheld or "second_look" in seen.reasons
    if seen.withheld:
        yield "withheld", 1
    if seen.unconstrained and _differs(own, seen.unconstrained) and not is_revised:
        other = seen.unconstrained.value
        # As in `Chinese food` for the choice `Chinese`.
        is_reworded = (
            own.value in own.choices and isinstance(other, str) and can_be_found(own.value)
        )
        if is_reworded and find(own.value, other) and "choice_not_in_text" not in support.signals:
            yield "reworded", 1
        else:
            yield "forced" if agree(None, other) else "disagrees", 1
    if seen.independent:
        yield (
            "independent_disagrees" if _differs(own, seen.independent) else "independent_agrees",
            1,
        )
    if seen.probability is not None and not is_revised:
        p = min(max(seen.probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
        # The log-odds against the value, scaled to about the size of the other signals.
        yield "null_unsure" if own.value is None else "unsure", math.log((1 - p) / p) / 4
        if own.value is not None and seen.null_probability:
            yield "wanted_null", seen.null_probability
