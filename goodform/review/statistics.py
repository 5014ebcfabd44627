"""Progress, rates by field, and how many errors the audit has let through."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from goodform.audit.intervals import CONFIDENCE, wilson
from goodform.audit.reasons import REASONS
from goodform.records.run_folder import Json
from goodform.review.store.items import CLOSED, SAMPLE
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import contracts, counters, items

MOST_NAMED = 50
UNNAMED = ("", 0)

_WAITING = ("flagged_open", "flagged_second", "sample_second", "extra_second", "added_second")


class ContractMetrics(NamedTuple):
    contract: tuple[str, int]
    backlog: int
    """Fields that wait for a person, apart from spot checks."""
    accuracy: float | None


def by_contract(
    repository: RecordRepository, served: Collection[tuple[str, int]] | None
) -> list[ContractMetrics]:
    """Contracts that aren't `served` share one row. Without it, the oldest few are named."""
    amount, oldest = sa.func.sum(counters.c.amount), sa.func.min(contracts.c.id)
    query = (
        sa.select(contracts.c.label, counters.c.name, amount)
        .join_from(counters, contracts, contracts.c.id == counters.c.contract_id)
        .where(counters.c.run_id == repository.run_id)
        .group_by(contracts.c.label, counters.c.name)
        .order_by(oldest)
    )
    found: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    with repository.database.reading() as connection:
        for label, name, count in connection.execute(query):
            title, _, version = label.rpartition("@")
            own = title, int(version)
            has_room = own in found or len(found) < MOST_NAMED
            is_named = has_room if served is None else own in served
            found[own if is_named else UNNAMED][name] += int(count)
    return [ContractMetrics(own, _progress(n)["waiting"], _accuracy(n)) for own, n in found.items()]


def overview(repository: RecordRepository) -> Json:
    """Cheap, whatever the size of the queue: progress, and what there is to filter by."""
    with repository.database.reading() as connection:
        by_field = _counts_by_field(connection, repository)
    total = sum(by_field.values(), Counter[str]())
    reasons = [name.removeprefix("reason:") for name, _ in total.most_common() if ":" in name]
    return {
        "progress": _progress(total),
        "fields": sorted({field for _, field in by_field if field is not None}),
        "reasons": [{"code": code, "words": REASONS.get(code, code)} for code in reasons],
        "contracts": sorted({label for label, _ in by_field}),
    }


def statistics(repository: RecordRepository) -> Json:
    with repository.database.reading() as connection:
        by_field = _counts_by_field(connection, repository)
        checked, errors = _fair_sample(connection, repository)
    total = sum(by_field.values(), Counter[str]())
    fields = [
        {"contract": label, "field": field, **_rates(counts)}
        for (label, field), counts in by_field.items()
        if field is not None
    ]
    return {
        "progress": _progress(total),
        "records": {status: total[f"records_{status}"] for status in ("ok", "review", "failed")},
        "overall": _rates(total),
        "fields": sorted(fields, key=lambda row: (-row["flagged"], row["contract"], row["field"])),
        "remaining_errors": _estimate(total, checked, errors),
    }


def _counts_by_field(
    connection: sa.Connection, repository: RecordRepository
) -> dict[tuple[str, str | None], Counter[str]]:
    query = sa.select(
        contracts.c.label, counters.c.field, counters.c.name, counters.c.amount
    ).join_from(counters, contracts, contracts.c.id == counters.c.contract_id)
    found: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    own = counters.c.run_id == repository.run_id, counters.c.amount > 0
    for label, field, name, amount in connection.execute(query.where(*own)):
        found[label, field][name] += amount
    return found


def _progress(counts: Counter[str]) -> Json:
    return {
        "waiting": sum(counts[name] for name in _WAITING),
        "second": sum(counts[name] for name in _WAITING[1:]),
        "decided": counts["flagged_kept"] + counts["flagged_changed"],
        "sample_waiting": counts["sample_open"],
        "sample_decided": counts["sample_kept"] + counts["sample_changed"],
    }


def _rates(counts: Counter[str]) -> Json:
    values = counts["flagged"] + counts["passed"] + counts["exempt"]
    decided = counts["flagged_kept"] + counts["flagged_changed"]
    return {
        "values": values,
        "flagged": counts["flagged"],
        "pass_rate": 1 - counts["flagged"] / values if values else None,
        "decided": decided,
        "corrected": counts["flagged_changed"],
        "correction_rate": counts["flagged_changed"] / decided if decided else None,
        "unflagged_corrected": counts["sample_changed"] + counts["extra_changed"],
    }


def _accuracy(counts: Counter[str]) -> float | None:
    """Over all fields, since the flagged ones that people mostly see are the worst.

    Unflagged fields count as right until a spot check has been done.
    """
    decided = counts["flagged_kept"] + counts["flagged_changed"]
    checked = counts["sample_kept"] + counts["sample_changed"]
    if not (decided if counts["flagged"] else checked):
        return None
    wrong = counts["flagged"] * counts["flagged_changed"] / (decided or 1)
    wrong += counts["passed"] * counts["sample_changed"] / (checked or 1)
    return 1 - wrong / (counts["flagged"] + counts["passed"])


def _fair_sample(connection: sa.Connection, repository: RecordRepository) -> tuple[int, int]:
    """Spot checks count in their drawn order, up to the first that nobody has met yet.

    One that is done early, beside a flagged field or under a filter, is not a random pick.
    """
    own = items.c.run_id == repository.run_id
    unmet = sa.select(items.c.rank).where(own, items.c.lane == SAMPLE, items.c.skippers == "")
    frontier = connection.scalar(unmet.order_by(items.c.rank).limit(1))
    query = sa.select(items.c.changed, sa.func.count()).group_by(items.c.changed)
    query = query.where(own, items.c.lane == CLOSED, items.c.kind == "sample", items.c.rank >= 0)
    rows = connection.execute(query.where(items.c.rank < (1 if frontier is None else frontier)))
    counts = {row[0]: row[1] for row in rows}
    return sum(counts.values()), counts.get(True, 0)


def _estimate(total: Counter[str], checked: int, errors: int) -> Json:
    seen = sum(total[f"{k}_{end}"] for k in ("sample", "extra") for end in ("kept", "changed"))
    unchecked = max(0, total["passed"] - seen)
    known: Json = {
        "unchecked": unchecked,
        "checked": checked,
        "errors": errors,
        "confidence": CONFIDENCE,
    }
    known["out_of_turn"] = total["sample_kept"] + total["sample_changed"] - checked
    if not checked:
        return known | {"estimate": None, "low": None, "high": None}
    low, high = wilson(errors / checked, checked)
    return known | {
        "estimate": round(unchecked * errors / checked),
        "low": math.floor(unchecked * low),
        "high": math.ceil(unchecked * high),
    }
