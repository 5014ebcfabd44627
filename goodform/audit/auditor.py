"""Judges each field of an answer, from what the model did and what the document says.

Nothing here runs a model, so a stored record can be judged again.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform.audit.calibration import risk_of
from goodform.audit.grounding.contract_profile import ContractProfile
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.grounding.search import can_be_found
from goodform.audit.reasons import Reason
from goodform.audit.signals import (
    bias,
    choice,
    lists,
    model,
    ocr,
    position,
    record,
    registry,
    second_model,
    several_documents,
)
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example, FieldOptions
from goodform.contracts.rules.rule_set import RuleSet
from goodform.documents.document import Document, Span
from goodform.records.record import FieldAudit
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import Field, list_fields
from goodform.settings import OnAbsent

_LOW_PROBABILITY = 0.5
_LATER_SIGNALS = (lists.EMPTY_ITEM, position.LINE_ON_TOTAL, several_documents.SEVERAL_DOCUMENTS)


@dataclass(frozen=True)
class AuditResult:
    """The audit of one answer."""

    fields: dict[str, FieldAudit]
    rules: dict[str, str]
    required_nulls: tuple[str, ...]
    signals: dict[str, dict[str, float]]
    """By pointer and then by name, what each risk was worked out from."""


class Auditor:
    """Judges the answers of one contract."""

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
        self.options = functools.lru_cache(4096)(contract.options)
        self.calibration = calibration
        self._profile = ContractProfile(contract, self.schema, prompt_examples)
        self._on_absent = on_absent
        self._options_by_pattern = contract.fields
        self._has_later_checks = not _is_from_an_earlier_release(calibration)

    def supports(
        self,
        text: str,
        fields: Sequence[Field],
        known_spans: Mapping[str, Span | None] | None = None,
    ) -> dict[str, Support]:
        """By pointer, what the text says for and against each field's value."""
        return registry.measure_text(GroundedAnswer(self._profile, text, fields, known_spans or {}))

    def judge(
        self,
        document: Document,
        data: Any,
        observed: Mapping[str, FieldAudit],
        *,
        audited: bool,
        spans_are_known: bool = False,
    ) -> AuditResult:
        """`observed` holds what the model did. With `spans_are_known`, its spans are kept."""
        fields = list_fields(self.schema, data)
        outcomes = self.rules.check(data)
        failures = [outcome for outcome in outcomes.values() if outcome.state == "failed"]
        rule_pointers = {pointer for failure in failures for pointer in failure.pointers}
        rule_breakers = record.fields_named_by(rule_pointers, fields)
        read_in_vain = {pointer for outcome in outcomes.values() for pointer in outcome.read}
        unchecked = record.fields_named_by(read_in_vain, fields)
        supports = {}
        if audited or any(self.options(field.pointer).require_evidence for field in fields):
            # A staged reading chooses a place in the text, and its value follows from that.
            spans = {
                pointer: audit.span
                for pointer, audit in observed.items()
                if spans_are_known or audit.share is not None
            }
            supports = self.supports(document.text, fields, spans)

        audits = {}
        strengths: dict[str, dict[str, float]] = {}
        for field in fields:
            before = observed.get(field.pointer, FieldAudit())
            support = supports.get(field.pointer, Support())
            signals = dict(record.measure(before, breaks_rule=field.pointer in rule_breakers))
            risk = None
            if audited:
                signals |= support.signals
                if not self._has_later_checks:
                    for signal in _LATER_SIGNALS:
                        signals.pop(signal, None)
                if before.share is None:
                    signals.update(model.measure(field, before, support))
                else:
                    signals.update(choice.measure(field, before))
                    for signal in choice.SUPERSEDED:
                        signals.pop(signal, None)
                if support.span and field.value is not None:
                    signals.update(ocr.measure(document, support.span))
                signals.update(second_model.measure(before))
                strengths[field.pointer] = _with_biases(field, signals)
                risk = round(risk_of(strengths[field.pointer], self.calibration), 4)
            demands = list(self._demands(field, support, document))
            if self._has_later_checks:
                demands += _demands_of_a_gap(field, before, is_unchecked=field.pointer in unchecked)
            flagged = self._is_flagged(field, risk, signals, demands)
            reasons = _reasons(field, before, signals, demands, flagged=flagged)
            audits[field.pointer] = replace(
                before, risk=risk, span=support.span, flagged=flagged, reasons=reasons
            )

        rules: dict[str, str] = {name: outcome.state for name, outcome in outcomes.items()}
        nulls = [field.pointer for field in fields if field.value is None and field.needs_value]
        return AuditResult(audits, rules, tuple(nulls), strengths)

    def _demands(self, field: Field, support: Support, document: Document) -> Iterator[Reason]:
        """Reasons for which the contract or the settings want a person, whatever the risk."""
        options = self.options(field.pointer)
        members = self._options_under_null(field)
        if any(each.review == "always" for each in (options, *members)):
            yield Reason.ALWAYS_REVIEW
        if options.require_evidence and can_be_found(field.value) and not support.span:
            yield Reason.NOT_IN_TEXT
        if field.value is None and field.needs_value:
            on_absent = options.on_absent or self._on_absent
            if on_absent == "review" or any(member.on_absent == "review" for member in members):
                yield Reason.REQUIRED_ABSENT
        if document.unread_pages:
            yield Reason.UNREAD_PAGES
        if document.unread_pictures:
            yield Reason.UNREAD_PICTURES

    def _options_under_null(self, field: Field) -> list[FieldOptions]:
        """A null object has no members to flag, so their options apply to it."""
        if field.value is not None:
            return []
        members = []
        for pattern, options in self._options_by_pattern.items():
            steps = json_pointer.steps_beyond(field.pointer, pattern)
            if steps and "*" not in steps:
                members.append(options)
        return members

    def _is_flagged(
        self,
        field: Field,
        risk: float | None,
        signals: Mapping[Signal, float],
        demands: Sequence[Reason],
    ) -> bool:
        if self.options(field.pointer).review == "never":
            return record.INVALID_ANSWER in signals or Reason.ALWAYS_REVIEW in demands
        if demands or (risk or 0) >= self.calibration.threshold:
            return True
        outright = set(signals)
        if self.calibration.trusts_ranking and choice.CHOSEN in signals:
            outright.discard(model.DISAGREES)
        is_chosen = self.calibration.is_chosen
        return any(signal.flags_outright(is_threshold_chosen=is_chosen) for signal in outright)


def _is_from_an_earlier_release(calibration: Calibration) -> bool:
    """Whether these are the default weights that a run stored before the later checks existed.

    When such a run resumes, its new records must be flagged as its old ones were.
    """
    weights = calibration.weights or {}
    # A run stores every weight, where a calibration that was written by hand has a few.
    if calibration.labels or record.INVALID_ANSWER.name not in weights:
        return False
    return not any(signal.name in weights for signal in _LATER_SIGNALS)


def _demands_of_a_gap(
    field: Field, observed: FieldAudit, *, is_unchecked: bool
) -> Iterator[Reason]:
    """`is_unchecked` says that a rule which reads the field was skipped."""
    if field.value is None and is_unchecked and field.needs_value:
        yield Reason.RULE_SKIPPED
    if observed.withheld:
        yield Reason.WITHHELD


def _with_biases(field: Field, signals: Mapping[Signal, float]) -> dict[str, float]:
    """By name, all that a field's risk is worked out from."""
    biases = {bias.BASE.name: 1.0, bias.name_for(field): 1.0}
    return biases | {signal.name: strength for signal, strength in signals.items()}


def _reasons(
    field: Field,
    observed: FieldAudit,
    signals: Mapping[Signal, float],
    demands: Sequence[Reason],
    *,
    flagged: bool,
) -> tuple[str, ...]:
    """The codes that the record lists for a field, whether or not it is flagged."""
    found = {
        signal.reason
        for signal, strength in signals.items()
        if signal.reason and strength >= signal.shown_from
    }
    # A reviewer is told of this also where it is no signal, as for a repaired value.
    if model.differs_unconstrained(field, observed):
        found.add(Reason.DISAGREES)
    sureness = observed.probability if observed.share is None else observed.share
    is_unsure = sureness is not None and sureness <= _LOW_PROBABILITY
    is_unexplained = flagged and not found and not demands
    if is_unsure or is_unexplained:
        found.add(Reason.LOW_PROBABILITY)
    shown = [reason for reason in found if flagged or not reason.is_faint]
    shown.sort(key=lambda reason: reason.rank)
    return tuple(dict.fromkeys(reason.code for reason in (*demands, *shown)))
