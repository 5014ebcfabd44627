"""Merges the answers for the pieces of a long document into one."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.comparison import agree
from goodform.audit.grounding import search
from goodform.documents.chunking import Chunk
from goodform.documents.document import Span
from goodform.records.record import FieldAudit
from goodform.schema import json_pointer

_CONFLICT = "pieces_conflict"


@dataclass(frozen=True)
class Finding:
    """What one piece says at one place, with the audits at and below it by relative pointer."""

    piece: Chunk
    value: Any
    audits: dict[str, FieldAudit]
    """Their spans are in the whole text."""

    def below(self, step: str | int) -> "Finding":
        value = self.value.get(step) if isinstance(self.value, dict) else self.value[step]
        return Finding(self.piece, value, self._by_step.get(json_pointer.join([step]), {}))

    @functools.cached_property
    def _by_step(self) -> dict[str, dict[str, FieldAudit]]:
        groups: dict[str, dict[str, FieldAudit]] = {}
        for at, audit in self.audits.items():
            base = "/".join(at.split("/", 2)[:2])
            groups.setdefault(base, {})[at.removeprefix(base)] = audit
        return groups


@dataclass(frozen=True)
class _Item:
    finding: Finding
    at: int
    line: int
    """Where its line begins."""
    found: bool = True


Merged = tuple[Any, dict[str, FieldAudit]]


def merge(text: str, findings: Sequence[Finding], *, join_lists: bool = True) -> Merged:
    """Without `join_lists`, one piece's list is chosen, as a single value would be."""
    stated = [finding for finding in findings if finding.value is not None]
    if stated and all(isinstance(finding.value, dict) and finding.value for finding in stated):
        value: dict[str, Any] = {}
        audits: dict[str, FieldAudit] = {}
        names = [name for finding in stated for name in finding.value]
        # A declared field that every piece left out has an audit, and no value.
        names += (json_pointer.steps(at)[0] for at in stated[0].audits if at)
        for name in dict.fromkeys(names):
            item, own = merge(text, [f.below(name) for f in stated], join_lists=join_lists)
            if any(name in finding.value for finding in stated):
                value[name] = item
            audits |= _under(name, own)
        return value, audits
    if join_lists and stated and all(isinstance(finding.value, list) for finding in stated):
        return _joined(text, [replace(f, value=f.value or []) for f in findings])
    return _chosen(stated or findings)


def _chosen(findings: Sequence[Finding]) -> Merged:
    def doubt(finding: Finding) -> tuple[bool, bool, float]:
        audit = finding.audits.get("", FieldAudit())
        # Of several nulls, the most doubtful stands for all.
        risk = -(audit.risk or 0) if finding.value is None else audit.risk or 0
        return finding.value == [], audit.span is None and finding.value is not None, risk

    best = min(findings, key=doubt)
    rivals = (other.value for other in findings if other.value != [])
    same = all(
        value == best.value if isinstance(value, list | dict) else agree(best.value, value)
        for value in rivals
    )
    return best.value, best.audits if same else {at: _flagged(a) for at, a in best.audits.items()}


def _joined(text: str, findings: Sequence[Finding]) -> Merged:
    """An item belongs to the piece in whose half of the overlap it stands."""
    placed = [_placed(text, finding) for finding in findings]
    # An item with lists of its own may run over a cut, and then come once from each side.
    in_doubt = not all(item.found and not _holds_a_list(item) for own in placed for item in own)
    kept = placed[0]
    for earlier, later, own in zip(findings, findings[1:], placed[1:], strict=False):
        shared = range(later.piece.start, earlier.piece.end)
        middle = (shared.start + shared.stop) // 2
        sides = [[item for item in side if item.at in shared] for side in (kept, own)]
        in_doubt |= len({jsontext.dumps([item.finding.value for item in s]) for s in sides}) > 1
        # What only the other side saw on a line is kept too, and so is what can't be placed.
        lines = [{item.line for item in side} for side in sides]
        kept = [
            item for item in kept if item.at < middle or item.line not in lines[1] or not item.found
        ]
        kept += (
            item for item in own if item.at >= middle or item.line not in lines[0] or not item.found
        )
    if in_doubt:
        kept.sort(key=lambda item: item.at)
    items = [item.finding for item in kept]
    audits = max(
        (f.audits.get("", FieldAudit()) for f in findings), key=lambda a: (a.flagged, a.risk or 0)
    )
    merged = {"": _flagged(audits) if in_doubt else replace(audits, unconstrained=None)}
    for index, item in enumerate(items):
        merged |= _under(index, item.audits)
    return [item.value for item in items], merged


def _placed(text: str, finding: Finding) -> list[_Item]:
    """Each item's place in the text, and whether it was found there.

    The search goes on from the item before, so identical items take one line after another.
    """
    placed = []
    cursor, end = finding.piece.start, finding.piece.end
    taken: set[Span] = set()
    for item in map(finding.below, range(len(finding.value))):
        leaves = {at: v for at, v in json_pointer.walk(item.value) if search.can_be_found(v)}
        # Words tell one line from another better than a number such as 1 does.
        ranked = sorted(
            leaves.values(), key=lambda v: (isinstance(v, str), len(str(v))), reverse=True
        )
        onward = (_find(value, text, cursor, end) for value in ranked)
        anywhere = (_find(value, text, finding.piece.start, end) for value in ranked[:1])
        span = next(onward, None) or next((s for s in anywhere if s not in taken), None)
        if not (span := span or next(filter(None, onward), None)):
            placed.append(_Item(item, cursor, cursor, found=False))
            continue
        taken.add(span)
        line = text.rfind("\n", 0, span[0]) + 1
        start = max(line, cursor if cursor <= span[0] else 0)
        audits = {
            at: replace(audit, span=_find(leaves[at], text, start, end) or audit.span)
            if audit.span and at in leaves
            else audit
            for at, audit in item.audits.items()
        }
        placed.append(_Item(replace(item, audits=audits), span[0], line))
        cursor = span[1]
    return placed


def _holds_a_list(item: _Item) -> bool:
    return any(
        isinstance(value, list) and value for _, value in json_pointer.walk(item.finding.value)
    )


def _find(value: Any, text: str, start: int, end: int) -> Span | None:
    span = search.find(value, text[start:end])
    return span and (span[0] + start, span[1] + start)


def _flagged(audit: FieldAudit) -> FieldAudit:
    risk = None if audit.risk is None else max(audit.risk, 0.5)
    reasons = tuple(dict.fromkeys((_CONFLICT, *audit.reasons)))
    return replace(audit, risk=risk, flagged=True, reasons=reasons)


def _under(step: str | int, audits: dict[str, FieldAudit]) -> dict[str, FieldAudit]:
    return {json_pointer.join([step]) + at: audit for at, audit in audits.items()}
