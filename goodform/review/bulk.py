"""One decision for a whole filtered set, in two steps: count, then confirm."""

import uuid
from collections import Counter, defaultdict

import sqlalchemy as sa

from goodform.records.run_folder import Json
from goodform.review.changes import Verdict, apply_changes, check_changes
from goodform.review.decisions import RECORDS_AT_ONCE
from goodform.review.filters import Filter
from goodform.review.keys import key_of
from goodform.review.queue import JOINED, ORDER
from goodform.review.refusal import RefusalError
from goodform.review.reviewer import Reviewer
from goodform.review.store.items import ASIDE, MAIN
from goodform.review.store.repository import RecordRepository, StoredRecord, Transaction
from goodform.review.store.tables import items, records
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

MOST_FIELDS = 10_000

_Chosen = dict[tuple[int, int], list[str]]
"""The pointers to decide, by the number and version of their record."""


def decide_all(
    repository: RecordRepository,
    item_filter: Filter,
    verdict: Verdict,
    reviewer: Reviewer,
    confirm: str | None,
) -> Json:
    """Without `confirm` this only counts the fields, and returns the token that confirms them."""
    if verdict.action not in ("keep", "other", "absent", "edit"):
        raise RefusalError("invalid_change", "a set can be given keep, other, absent or edit")
    if verdict.action == "edit" and (item_filter.field is None or verdict.given() is MISSING):
        raise RefusalError("invalid_change", "to edit a set, filter by a field and give a value")
    chosen, has_more = _choose(repository, item_filter, reviewer)
    token = key_of(list(chosen.items()), verdict.model_dump(), reviewer.name)
    counts = {"fields": sum(map(len, chosen.values())), "records": len(chosen), "more": has_more}
    if confirm is None:
        return counts | {"confirm": token}
    if confirm != token:
        raise RefusalError("stale", "the set has changed since it was counted")
    save = uuid.uuid4().hex
    outcomes = _decide_chosen(repository, chosen, verdict, save, reviewer)
    decided = outcomes.pop("decided", 0)
    return counts | {"save": save if decided else None, "decided": decided, "left": dict(outcomes)}


def _choose(
    repository: RecordRepository, item_filter: Filter, reviewer: Reviewer
) -> tuple[_Chosen, bool]:
    """The riskiest fields that match, and whether there are more."""
    query = sa.select(items.c.record_id, records.c.version, items.c.pointer).select_from(JOINED)
    query = query.where(
        items.c.run_id == repository.run_id,
        items.c.lane.in_([MAIN, ASIDE]),
        # A spot check is worth something only if someone looks at it.
        items.c.kind != "sample",
        *item_filter.conditions_for(reviewer),
    )
    with repository.database.reading() as connection:
        rows = connection.execute(query.order_by(*ORDER).limit(MOST_FIELDS + 1)).all()
    chosen: _Chosen = defaultdict(list)
    for number, version, pointer in rows[:MOST_FIELDS]:
        chosen[number, version].append(pointer)
    return chosen, len(rows) > MOST_FIELDS


def _decide_chosen(
    repository: RecordRepository, chosen: _Chosen, verdict: Verdict, save: str, reviewer: Reviewer
) -> Counter[str]:
    """Counts each field as "decided", or under the cause for which it was left."""
    outcomes = Counter[str]()
    in_order = sorted(chosen)
    for start in range(0, len(in_order), RECORDS_AT_ONCE):
        versions = dict(in_order[start : start + RECORDS_AT_ONCE])
        in_batch = records.c.id.in_(versions)
        with repository.writing() as transaction:
            for stored in repository.load(transaction.connection, in_batch, lock=True):
                pointers = chosen[stored.id, versions[stored.id]]
                if stored.version != versions[stored.id] or stored.is_leased_to_another(reviewer):
                    outcomes["leased"] += len(pointers)
                else:
                    outcomes += _decide_in(transaction, stored, pointers, verdict, save, reviewer)
    return outcomes


def _decide_in(
    transaction: Transaction,
    stored: StoredRecord,
    pointers: list[str],
    verdict: Verdict,
    save: str,
    reviewer: Reviewer,
) -> Counter[str]:
    reviewed = stored.reviewed
    old_data = reviewed.data
    eligible = pointers
    if verdict.action == "other":
        eligible = [pointer for pointer in pointers if reviewed.other_value(pointer) is not MISSING]
    outcomes = Counter(no_other_value=len(pointers) - len(eligible))
    # Replacing a list replaces the fields in it.
    targets = eligible if verdict.action == "keep" else _outermost(eligible)
    changes = [(pointer, verdict) for pointer in targets]
    try:
        made = apply_changes(reviewed, changes, save, reviewer.name)
        check_changes(reviewed, old_data, made, ())
    except RefusalError as refusal:
        return outcomes + Counter({refusal.cause: len(eligible)})
    for decision in made:
        decision.detail["bulk"] = True
    if made:
        transaction.append(stored, made)
    return outcomes + Counter(decided=len(eligible))


def _outermost(pointers: list[str]) -> list[str]:
    return [
        pointer
        for pointer in pointers
        if not any(pointer != other and json_pointer.is_under(pointer, other) for other in pointers)
    ]
