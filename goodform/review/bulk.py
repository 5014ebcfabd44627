"""One decision for a whole filtered set, in two steps: count, then confirm."""

import uuid
from collections import Counter, defaultdict

import sqlalchemy as sa

from goodform.records.run_folder import Json
from goodform.review.changes import Verdict, apply_changes, check_changes
from goodform.review.decisions import RECORDS_AT_ONCE
from goodform.review.filters import Filter
from goodform.review.queue import JOINED, ORDER
from goodform.review.refusal import RefusalError
from goodform.review.store.items import ASIDE, MAIN
from goodform.review.store.repository import RecordRepository, Reviewer, StoredRecord, Transaction
from goodform.review.store.tables import items, key_of, records
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

MOST_FIELDS = 10_000


def decide_all(
    repository: RecordRepository,
    item_filter: Filter,
    verdict: Verdict,
    reviewer: Reviewer,
    confirm: str | None,
) -> Json:
    """Leaves out spot checks, which are worth something only if they are looked at."""
    if verdict.action not in ("keep", "other", "absent", "edit"):
        raise RefusalError("invalid_change", "a set can be given keep, other, absent or edit")
    if verdict.action == "edit" and (item_filter.field is None or verdict.given() is MISSING):
        raise RefusalError("invalid_change", "to edit a set, filter by a field and give a value")
    query = sa.select(items.c.record_id, records.c.version, items.c.pointer).select_from(JOINED)
    query = query.where(
        items.c.run_id == repository.run_id,
        items.c.lane.in_([MAIN, ASIDE]),
        items.c.kind != "sample",
        *item_filter.conditions_for(reviewer),
    )
    with repository.database.reading() as connection:
        rows = connection.execute(query.order_by(*ORDER).limit(MOST_FIELDS + 1)).all()
    chosen: dict[tuple[int, int], list[str]] = defaultdict(list)
    for number, version, pointer in rows[:MOST_FIELDS]:
        chosen[number, version].append(pointer)
    token = key_of(list(chosen.items()), verdict.model_dump(), reviewer.name)
    counts = {
        "fields": len(rows[:MOST_FIELDS]),
        "records": len(chosen),
        "more": len(rows) > MOST_FIELDS,
    }
    if confirm is None:
        return counts | {"confirm": token}
    if confirm != token:
        raise RefusalError("stale", "the set has changed since it was counted")

    save, outcomes = uuid.uuid4().hex, Counter[str]()
    numbers = sorted(chosen)
    for start in range(0, len(numbers), RECORDS_AT_ONCE):
        batch = dict(numbers[start : start + RECORDS_AT_ONCE])
        with repository.writing() as transaction:
            for stored in repository.load(
                transaction.connection, records.c.id.in_(batch), lock=True
            ):
                pointers = chosen[stored.id, batch[stored.id]]
                if stored.version != batch[stored.id] or stored.is_leased_to_another(reviewer):
                    outcomes["leased"] += len(pointers)
                else:
                    outcomes += _decide_in(transaction, stored, pointers, verdict, save, reviewer)
    decided = outcomes.pop("decided", 0)
    return counts | {"save": save if decided else None, "decided": decided, "left": dict(outcomes)}


def _decide_in(
    transaction: Transaction,
    stored: StoredRecord,
    pointers: list[str],
    verdict: Verdict,
    save: str,
    reviewer: Reviewer,
) -> Counter[str]:
    reviewed, before = stored.reviewed, stored.reviewed.data
    fit = [at for at in pointers if verdict.action != "other" or reviewed.other(at) is not MISSING]
    outcomes = Counter(no_other_value=len(pointers) - len(fit))
    # Replacing a list replaces the fields in it.
    outer = [
        at
        for at in fit
        if not any(at != above and json_pointer.is_under(at, above) for above in fit)
    ]
    try:
        asked = [(at, verdict) for at in (fit if verdict.action == "keep" else outer)]
        made = apply_changes(reviewed, asked, save, reviewer.name)
        check_changes(reviewed, before, made, ())
    except RefusalError as refusal:
        return outcomes + Counter({refusal.cause: len(fit)})
    for decision in made:
        decision.detail["bulk"] = True
    if made:
        transaction.append(stored, made)
    return outcomes + Counter(decided=len(fit))
