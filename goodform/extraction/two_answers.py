"""Settles each flagged field between the answers of a first and a second model."""

import statistics
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.auditor import AuditResult
from goodform.audit.comparison import agree_throughout
from goodform.audit.reasons import Reason
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.one_prompt import DocumentAnswer
from goodform.extraction.token_probabilities import rounded
from goodform.records.record import Alternative, FieldAudit, Reading, Record
from goodform.schema import json_pointer
from goodform.schema.fields import in_schema_order
from goodform.schema.json_pointer import MISSING

_NOT_ITS_OWN = {each.code for each in (Reason.WITHHELD, Reason.INVALID_ANSWER, Reason.PARTLY_READ)}


@dataclass(frozen=True)
class _Side:
    """One model's data and its audit, at one place of the record."""

    data: Any
    audits: Mapping[str, FieldAudit]

    @property
    def risk(self) -> float:
        return statistics.fmean([audit.risk or 0 for audit in self.audits.values()] or [1])

    @property
    def is_flagged(self) -> bool:
        return any(audit.flagged for audit in self.audits.values())


def with_second_answer(
    first: Record, answer: DocumentAnswer, keys: Set[str] | None, reader: DocumentReader
) -> Record:
    """`answer` has at least these top-level keys, or with None all of them."""
    assert first.escalation
    document = first.document

    def judged(data: Any, observed: Mapping[str, FieldAudit], *, is_chunked: bool) -> AuditResult:
        return reader.auditor.judge(
            document, data, observed, audited=True, spans_are_known=is_chunked
        )

    second_data, second_observed = _completed(first, answer, keys)
    second_audits = judged(second_data, second_observed, is_chunked=bool(answer.chunks)).fields
    data, observed = first.data, dict(first.fields)
    places = (_place_of(pointer, first.data, second_data) for pointer in first.flagged)
    for place in dict.fromkeys(places):
        is_only_a_length = _have_one_shape(first.data, second_data, place)
        old = _Side(first.data, _audits_at(first.fields, place, alone=is_only_a_length))
        new = _Side(second_data, _audits_at(second_audits, place, alone=is_only_a_length))
        if _only_seems_to_agree(old, new, place):
            observed |= {
                at: replace(each, model=first.escalation.model) for at, each in old.audits.items()
            }
            continue
        kept, other = old, new
        if _second_is_likelier(old, new, place):
            value = json_pointer.find(second_data, place, MISSING)
            changed = data if is_only_a_length else json_pointer.put(data, place, value)
            if not reader.whole.checker.errors(changed, document.text):
                data, kept, other = changed, new, old
        for pointer in old.audits:
            del observed[pointer]
        for pointer, audit in kept.audits.items():
            if kept is new or audit.flagged or pointer == place:
                audit = replace(audit, model=first.escalation.model)
            # The items of two lists of different lengths can't be compared by their places.
            if pointer == place or place not in kept.audits:
                audit = _with_both_answers(audit, pointer, old, new, other)
            observed[pointer] = audit
    data = in_schema_order(reader.auditor.schema, data)
    result = judged(data, observed, is_chunked=bool(first.chunks))
    settled = first.judged_again(result.fields, result.rules)
    return replace(settled, data=data, required_nulls=result.required_nulls)


def _completed(
    first: Record, answer: DocumentAnswer, keys: Set[str] | None
) -> tuple[Any, dict[str, FieldAudit]]:
    """The second answer with the first's other fields, among which its risks are worked out."""
    if keys is None or not isinstance(answer.data, dict):
        return answer.data, answer.observed

    def is_asked(pointer: str) -> bool:
        return bool(pointer) and json_pointer.steps(pointer)[0] in keys

    data = {key: value for key, value in first.data.items() if key not in keys}
    data |= {key: value for key, value in answer.data.items() if key in keys}
    observed = {at: audit for at, audit in first.fields.items() if not is_asked(at)}
    return data, observed | {at: audit for at, audit in answer.observed.items() if is_asked(at)}


def _place_of(pointer: str, first: Any, second: Any) -> str:
    """The field itself, or the value around it where the two answers take different shapes."""
    from_the_root = reversed(list(json_pointer.ancestors(pointer)))
    return next((at for at in from_the_root if not _have_one_shape(first, second, at)), pointer)


def _have_one_shape(first: Any, second: Any, pointer: str) -> bool:
    """Whether both have an object there, or both a list of the same length."""
    one, other = json_pointer.find(first, pointer), json_pointer.find(second, pointer)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other)
    return isinstance(one, dict) and isinstance(other, dict) and bool(one) == bool(other)


def _audits_at(
    audits: Mapping[str, FieldAudit], place: str, *, alone: bool
) -> dict[str, FieldAudit]:
    if alone:
        return {place: audits[place]} if place in audits else {}
    return {at: audit for at, audit in audits.items() if json_pointer.is_under(at, place)}


def _only_seems_to_agree(first: _Side, second: _Side, place: str) -> bool:
    """Whether the second answer matches the first without being the second model's own."""
    values = (json_pointer.find(side.data, place) for side in (first, second))
    reasons = (reason for audit in second.audits.values() for reason in audit.reasons)
    return agree_throughout(*values) and not _NOT_ITS_OWN.isdisjoint(reasons)


def _second_is_likelier(first: _Side, second: _Side, place: str) -> bool:
    deciding = [first.audits[place]] if place in first.audits else first.audits.values()
    if not second.audits or not all(audit.flagged for audit in deciding):
        # A doubt about one member is no reason to replace those that nobody doubted.
        return False
    is_agreed = agree_throughout(
        json_pointer.find(first.data, place), json_pointer.find(second.data, place)
    )
    # A value that the first model was forced into is no longer forced if the second chose it.
    return second.risk <= first.risk or (is_agreed and not second.is_flagged)


def _with_both_answers(
    audit: FieldAudit, pointer: str, first: _Side, second: _Side, outvoted: _Side
) -> FieldAudit:
    values = [json_pointer.find(side.data, pointer) for side in (first, second)]
    audit = replace(audit, first_answer=Reading(values[0]), second_answer=Reading(values[1]))
    if agree_throughout(*values):
        return audit
    rivals = list(_as_alternative(outvoted, pointer))
    rest = [
        each
        for each in audit.alternatives
        if not any(jsontext.same(each.value, rival.value) for rival in rivals)
    ]
    likeliest_first = sorted([*rivals, *rest], key=lambda each: -each.probability)
    return replace(audit, alternatives=tuple(likeliest_first))


def _as_alternative(side: _Side, pointer: str) -> Iterator[Alternative]:
    """Nothing unless the value stands in the document."""
    value, audit = json_pointer.find(side.data, pointer), side.audits.get(pointer)
    if audit and audit.span and not isinstance(value, dict | list | None):
        yield Alternative(value, rounded(1 - (audit.risk or 0)), audit.span)
