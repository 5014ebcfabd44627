"""One decision for a whole filtered set, in two steps: count, then confirm."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.changes import Change, Verdict, apply_changes, check_changes
from goodform.review.filters import Filter
from goodform.review.keys import key_of
from goodform.review.offers import other_value
from goodform.review.queue import JOINED, ORDER
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.selection import value_for
from goodform.review.store.items import ASIDE, MAIN
from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository, StoredRecord
from goodform.review.store.tables import decisions, drafts, items, records
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

MOST_FIELDS = 10_000


class _Match(NamedTuple):
    """A field that the filter picks."""

    record: int
    version: int
    pointer: str
    is_taken: bool
    """Another reviewer has its record open, or someone has a draft on it."""


@dataclass
class _Outcome:
    decided: int = 0
    records: int = 0
    left: Counter[str] = field(default_factory=Counter)
    """Fields by the cause for which they are not decided."""
    objection: str | None = None
    """What is wrong with the first value that does not fit."""
    example: Decision | None = None
    """The first decision."""

    def to_json(self) -> Json:
        return {"fields": self.decided, "records": self.records, "left": dict(+self.left)}


def decide_all(
    repository: RecordRepository,
    item_filter: Filter,
    verdict: Verdict,
    reviewer: Reviewer,
    confirm: str | None,
) -> Json:
    """Without `confirm` this is a trial, which returns its counts and the token to confirm them."""
    if verdict.action not in ("keep", "other", "absent", "edit"):
        raise RefusalError("invalid_change", "a set can be given keep, other, absent or edit")
    has_value = verdict.text is not None or verdict.given() is not MISSING
    if verdict.action == "edit" and (item_filter.field is None or not has_value):
        raise RefusalError("invalid_change", "to edit a set, filter by a field and give a value")
    matches = _matches(repository, item_filter, reviewer)
    has_more = len(matches) > MOST_FIELDS
    matches = matches[:MOST_FIELDS]
    token = key_of(matches, verdict.model_dump(), reviewer.name)
    # The id follows from the token, so a request can be sent again when its reply is lost.
    bulk = _BulkDecision(repository, verdict, key_of(confirm, reviewer.name), reviewer)
    if confirm is None:
        trial = bulk.run(matches, is_trial=True)
        reply = trial.to_json() | {"more": has_more, "confirm": token, "objection": trial.objection}
        if trial.example and verdict.action == "edit":
            reply["value"] = trial.example.detail.get("value")
        return reply
    outcome = bulk.already_made()
    if not outcome.decided:
        if confirm != token:
            raise RefusalError("stale", "the set has changed since it was counted")
        outcome = bulk.run(matches, is_trial=False)
    save = bulk.save if outcome.decided else None
    return outcome.to_json() | {"more": has_more, "save": save, "decided": outcome.decided}


def _matches(repository: RecordRepository, item_filter: Filter, reviewer: Reviewer) -> list[_Match]:
    """The riskiest, and one more if there are too many."""
    is_leased = (records.c.held_until > time.time()) & (records.c.holder_name != reviewer.name)
    is_taken = is_leased | sa.exists().where(drafts.c.record_id == records.c.id)
    query = sa.select(items.c.record_id, records.c.version, items.c.pointer, is_taken)
    query = query.select_from(JOINED).where(
        items.c.run_id == repository.run_id,
        items.c.lane.in_([MAIN, ASIDE]),
        # A check is worth something only if someone looks at it.
        items.c.kind.not_in(["sample", "check"]),
        *item_filter.conditions_for(reviewer),
    )
    with repository.database.reading() as connection:
        rows = connection.execute(query.order_by(*ORDER).limit(MOST_FIELDS + 1))
        return [_Match(*row) for row in rows]


@dataclass(frozen=True)
class _BulkDecision:
    repository: RecordRepository
    verdict: Verdict
    save: str
    reviewer: Reviewer

    def already_made(self) -> _Outcome:
        counts = sa.func.count(), sa.func.count(decisions.c.record_id.distinct())
        with self.repository.database.reading() as connection:
            query = sa.select(*counts).where(decisions.c.save == self.save)
            return _Outcome(*connection.execute(query).one())

    def run(self, matches: list[_Match], *, is_trial: bool) -> _Outcome:
        outcome = _Outcome()
        by_record: dict[int, list[_Match]] = defaultdict(list)
        for match in matches:
            if match.is_taken:
                outcome.left["leased"] += 1
            else:
                by_record[match.record].append(match)
        numbers = sorted(by_record)
        for start in range(0, len(numbers), RECORDS_AT_ONCE):
            in_batch = records.c.id.in_(numbers[start : start + RECORDS_AT_ONCE])
            if is_trial:
                with self.repository.database.reading() as connection:
                    for stored in self.repository.load(connection, in_batch):
                        self._decide_in(stored, by_record[stored.id], outcome)
                continue
            with self.repository.writing() as transaction:
                for stored in self.repository.load(transaction.connection, in_batch, lock=True):
                    if made := self._decide_in(stored, by_record[stored.id], outcome):
                        transaction.append(stored, made)
        return outcome

    def _decide_in(
        self, stored: StoredRecord, matches: list[_Match], outcome: _Outcome
    ) -> list[Decision]:
        """Applies what can be decided to `stored`, and counts it and the rest in `outcome`."""
        if stored.version != matches[0].version or stored.is_leased_to_another(self.reviewer):
            outcome.left["leased"] += len(matches)
            return []
        pointers = [match.pointer for match in matches]
        eligible = self._eligible(stored.reviewed, pointers, outcome)
        made = list(self._apply(stored, eligible, outcome))
        outcome.decided += len(made)
        if made:
            outcome.records += 1
            outcome.example = outcome.example or made[0]
        return made

    def _eligible(
        self, reviewed: ReviewedRecord, pointers: list[str], outcome: _Outcome
    ) -> list[str]:
        protected = self._protected(reviewed)
        eligible: dict[str, None] = {}
        for pointer in sorted(pointers, key=lambda pointer: pointer.count("/")):
            is_replaced = self.verdict.action != "keep" and any(
                above in eligible for above in json_pointer.ancestors(pointer)
            )
            cause = "in_replaced_list" if is_replaced else protected.get(pointer)
            if cause := cause or self._fault_of_value(reviewed, pointer, outcome):
                outcome.left[cause] += 1
            else:
                eligible[pointer] = None
        return list(eligible)

    def _protected(self, reviewed: ReviewedRecord) -> dict[str, str]:
        """The fields that need a person to look at them, with the cause."""
        causes: dict[str, str] = {}
        if self.verdict.action == "keep":
            for rule in reviewed.unaccepted_rules().values():
                causes |= dict.fromkeys(reviewed.fields_of(rule), "rule_failed")
        for pointer, reviewed_field in reviewed.fields.items():
            is_overruled = self.verdict.action != "keep" and bool(reviewed_field.approvers)
            if is_overruled or reviewed.is_changed(pointer) or reviewed_field.origin is None:
                causes |= dict.fromkeys(json_pointer.ancestors(pointer), "worked_on")
        return causes

    def _fault_of_value(
        self, reviewed: ReviewedRecord, pointer: str, outcome: _Outcome
    ) -> str | None:
        verdict = self.verdict
        if verdict.action == "keep":
            return None
        if verdict.action == "other":
            return "no_other_value" if other_value(reviewed, pointer) is MISSING else None
        value = None if verdict.action == "absent" else verdict.given()
        try:
            if verdict.text is not None:
                value = value_for(reviewed, pointer, verdict.text)
            objection = reviewed.objection_to(pointer, value)
        except RefusalError as refusal:
            objection = str(refusal)
        outcome.objection = outcome.objection or objection
        return "schema_failed" if objection else None

    def _apply(
        self, stored: StoredRecord, pointers: list[str], outcome: _Outcome
    ) -> Iterator[Decision]:
        """Tries them together and, if that is refused, each half by itself."""
        if not pointers:
            return
        reviewed = stored.reviewed
        old_data, history = reviewed.data, list(reviewed.history)
        failing = list(reviewed.unaccepted_rules())
        given = self.verdict.model_dump(exclude_unset=True)
        changes = [Change(**given, pointer=pointer) for pointer in pointers]
        try:
            made = apply_changes(reviewed, changes, self.save, self.reviewer.name, is_bulk=True)
            check_changes(reviewed, old_data, made, ())
            if any(reviewed.rules[name].state == "skipped" for name in failing):
                raise RefusalError("rule_failed", "a failing rule could no longer be checked")
        except RefusalError as refusal:
            stored.reviewed = reviewed.replayed(history)
            if len(pointers) == 1:
                outcome.left[refusal.cause] += 1
                return
            middle = len(pointers) // 2
            yield from self._apply(stored, pointers[:middle], outcome)
            yield from self._apply(stored, pointers[middle:], outcome)
        else:
            yield from made
