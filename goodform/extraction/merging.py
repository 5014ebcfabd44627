"""Merges the answers for the chunks of a long document into one."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from goodform import jsontext
from goodform.audit.comparison import agree
from goodform.audit.grounding import search
from goodform.audit.reasons import Reason
from goodform.documents.chunking import Chunk
from goodform.documents.document import Span
from goodform.records.record import FieldAudit
from goodform.schema import json_pointer

Merged: TypeAlias = tuple[Any, dict[str, FieldAudit]]
"""A value, and the audits at and below it by relative pointer."""


@dataclass(frozen=True)
class ChunkValue:
    """One chunk's answer, or a value inside it."""

    chunk: Chunk
    value: Any
    audits: dict[str, FieldAudit]
    """Those at and below the value, by relative pointer. Their spans are in the whole text."""

    @property
    def audit(self) -> FieldAudit:
        return self.audits.get("", FieldAudit())

    def below(self, step: str | int) -> "ChunkValue":
        value = self.value.get(step) if isinstance(self.value, dict) else self.value[step]
        return ChunkValue(self.chunk, value, self._by_step.get(json_pointer.join([step]), {}))

    @functools.cached_property
    def _by_step(self) -> dict[str, dict[str, FieldAudit]]:
        groups: dict[str, dict[str, FieldAudit]] = {}
        for pointer, audit in self.audits.items():
            first_step = "/".join(pointer.split("/", 2)[:2])
            groups.setdefault(first_step, {})[pointer.removeprefix(first_step)] = audit
        return groups


@dataclass(frozen=True)
class _LocatedItem:
    """A list item, and where it stands in the text."""

    item: ChunkValue
    start: int
    line_start: int
    is_found: bool = True
    """If not, it is taken to stand just after the item before it."""


def merge(text: str, values: Sequence[ChunkValue], *, join_lists: bool = True) -> Merged:
    """Without `join_lists`, one chunk's list is chosen, as a single value would be."""
    stated = [each for each in values if each.value is not None]
    if not stated:
        return _choose(values)
    if all(isinstance(each.value, dict) and each.value for each in stated):
        return _merge_objects(text, stated, join_lists)
    if join_lists and all(isinstance(each.value, list) for each in stated):
        return _join_lists(text, [replace(each, value=each.value or []) for each in values])
    return _choose(stated)


def _merge_objects(text: str, objects: Sequence[ChunkValue], join_lists: bool) -> Merged:
    written = dict.fromkeys(name for each in objects for name in each.value)
    # A declared field that every chunk left out has an audit, and no value.
    audited = [json_pointer.steps(pointer)[0] for pointer in objects[0].audits if pointer]
    merged: dict[str, Any] = {}
    audits: dict[str, FieldAudit] = {}
    for name in dict.fromkeys([*written, *audited]):
        members = [each.below(name) for each in objects]
        value, member_audits = merge(text, members, join_lists=join_lists)
        if name in written:
            merged[name] = value
        audits |= _under(name, member_audits)
    return merged, audits


def _choose(values: Sequence[ChunkValue]) -> Merged:
    """The least doubtful value, which is flagged if another chunk gave a different one."""
    best = min(values, key=_doubt)
    rivals = (each.value for each in values if each.value != [])
    if all(_is_same(best.value, rival) for rival in rivals):
        return best.value, best.audits
    return best.value, {pointer: _in_conflict(audit) for pointer, audit in best.audits.items()}


def _doubt(candidate: ChunkValue) -> tuple[bool, bool, float]:
    risk = candidate.audit.risk or 0
    if candidate.value is None:
        # Of several nulls, the riskiest stands for all.
        return False, False, -risk
    return candidate.value == [], candidate.audit.span is None, risk


def _is_same(value: Any, rival: Any) -> bool:
    return bool(rival == value) if isinstance(rival, list | dict) else agree(value, rival)


def _join_lists(text: str, lists: Sequence[ChunkValue]) -> Merged:
    located = [_locate_items(text, each) for each in lists]
    # An item with a list inside it may run over a cut, and then come once from each side.
    in_doubt = any(
        not each.is_found or _holds_a_list(each.item) for each in itertools.chain(*located)
    )
    kept = located[0]
    for (earlier, later), items in zip(itertools.pairwise(lists), located[1:], strict=True):
        overlap = range(later.chunk.start, earlier.chunk.end)
        if _values_in(overlap, kept) != _values_in(overlap, items):
            in_doubt = True
        kept = _join_at(overlap, kept, items)
    if in_doubt:
        kept.sort(key=lambda each: each.start)
    worst = max((each.audit for each in lists), key=lambda audit: (audit.flagged, audit.risk or 0))
    audits = {"": _in_conflict(worst) if in_doubt else replace(worst, unconstrained=None)}
    for index, each in enumerate(kept):
        audits |= _under(index, each.item.audits)
    return [each.item.value for each in kept], audits


def _values_in(overlap: range, items: list[_LocatedItem]) -> str:
    return jsontext.dumps([each.item.value for each in items if each.start in overlap])


def _join_at(
    overlap: range, earlier: list[_LocatedItem], later: list[_LocatedItem]
) -> list[_LocatedItem]:
    """Where both chunks read a line of their overlap, the nearer chunk's items are kept."""
    middle = (overlap.start + overlap.stop) // 2
    earlier_lines = {each.line_start for each in earlier if each.start in overlap}
    later_lines = {each.line_start for each in later if each.start in overlap}
    from_earlier = [
        each
        for each in earlier
        if each.start < middle or each.line_start not in later_lines or not each.is_found
    ]
    from_later = [
        each
        for each in later
        if each.start >= middle or each.line_start not in earlier_lines or not each.is_found
    ]
    return from_earlier + from_later


def _locate_items(text: str, chunk_list: ChunkValue) -> list[_LocatedItem]:
    """The search goes on from the item before, so identical items take one line after another."""
    located = []
    chunk = chunk_list.chunk
    cursor = chunk.start
    taken: set[Span] = set()
    for item in map(chunk_list.below, range(len(chunk_list.value))):
        leaves = {
            pointer: value
            for pointer, value in json_pointer.walk(item.value)
            if search.can_be_found(value)
        }
        span = _find_item(list(leaves.values()), text, chunk, cursor, taken)
        if not span:
            located.append(_LocatedItem(item, cursor, cursor, is_found=False))
            continue
        taken.add(span)
        line_start = text.rfind("\n", 0, span[0]) + 1
        search_start = max(line_start, cursor) if cursor <= span[0] else line_start
        audits = dict(item.audits)
        for pointer, audit in item.audits.items():
            if audit.span and pointer in leaves:
                on_its_line = _find(leaves[pointer], text, search_start, chunk.end)
                audits[pointer] = replace(audit, span=on_its_line or audit.span)
        located.append(_LocatedItem(replace(item, audits=audits), span[0], line_start))
        cursor = span[1]
    return located


def _find_item(
    leaves: list[Any], text: str, chunk: Chunk, cursor: int, taken: set[Span]
) -> Span | None:
    if not leaves:
        return None
    # Words tell one line from another better than a number such as 1 does.
    best, *others = sorted(
        leaves, key=lambda value: (isinstance(value, str), len(str(value))), reverse=True
    )
    if span := _find(best, text, cursor, chunk.end):
        return span
    # The model may have listed the items out of order.
    span = _find(best, text, chunk.start, chunk.end)
    if span and span not in taken:
        return span
    spans = (_find(value, text, cursor, chunk.end) for value in others)
    return next(filter(None, spans), None)


def _holds_a_list(item: ChunkValue) -> bool:
    return any(isinstance(value, list) and value for _, value in json_pointer.walk(item.value))


def _find(value: Any, text: str, start: int, end: int) -> Span | None:
    span = search.find(value, text[start:end])
    return (start + span[0], start + span[1]) if span else None


def _in_conflict(audit: FieldAudit) -> FieldAudit:
    risk = None if audit.risk is None else max(audit.risk, 0.5)
    reasons = tuple(dict.fromkeys((Reason.PIECES_CONFLICT.code, *audit.reasons)))
    return replace(audit, risk=risk, flagged=True, reasons=reasons)


def _under(step: str | int, audits: dict[str, FieldAudit]) -> dict[str, FieldAudit]:
    prefix = json_pointer.join([step])
    return {prefix + pointer: audit for pointer, audit in audits.items()}
