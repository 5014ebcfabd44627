"""Progress, rates by field, and how many errors the audit has let through.

The figures come from the store's counters, whose names `store/items.py` explains.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from goodform.audit.intervals import CONFIDENCE, wilson
from goodform.audit.reasons import REASONS
from goodform.records.run_folder import Json
from goodform.review.store.items import CLOSED, MAIN, SAMPLE
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import contracts, counters, items

MOST_NAMED = 50
UNNAMED = ("", 0)

_KINDS = ("flagged", "sample", "extra", "added")
# The checks are enough once the upper bound is within this much of the error rate that they found.
_WIDEST_MARGIN = 0.05


class _SpotChecks(NamedTuple):
    """Those that count towards the estimate."""

    checked: int
    errors: int
    skipped: int


class ContractMetrics(NamedTuple):
    contract: tuple[str, int]
    """Its name and version."""
    backlog: int
    """Fields that wait for a person, apart from spot checks."""
    accuracy: float | None


def by_contract(
    repository: RecordRepository, served: Collection[tuple[str, int]] | None
) -> list[ContractMetrics]:
    """Contracts that aren't `served` share one row. If it is None, the oldest few get rows."""
    query = (
        sa.select(contracts.c.label, counters.c.name, sa.func.sum(counters.c.amount))
        .join_from(counters, contracts, contracts.c.id == counters.c.contract_id)
        .where(counters.c.run_id == repository.run_id)
        .group_by(contracts.c.label, counters.c.name)
        .order_by(sa.func.min(contracts.c.id))
    )
    rows: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    with repository.database.reading() as connection:
        for label, counter, amount in connection.execute(query):
            name, _, version = label.rpartition("@")
            contract = name, int(version)
            if served is None:
                is_named = contract in rows or len(rows) < MOST_NAMED
            else:
                is_named = contract in served
            rows[contract if is_named else UNNAMED][counter] += int(amount)
    return [
        ContractMetrics(contract, _progress(counts)["waiting"], _accuracy(counts))
        for contract, counts in rows.items()
    ]


def overview(repository: RecordRepository) -> Json:
    """Progress, and what there is to filter by. It is cheap however long the queue is."""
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
        spot_checks = _fair_sample(connection, repository)
    total = sum(by_field.values(), Counter[str]())
    fields = [
        {"contract": label, "field": field, **_rates(counts)}
        for (label, field), counts in by_field.items()
        if field is not None
    ]
    by_status = {status: total[f"records_{status}"] for status in ("ok", "review", "failed")}
    if forgotten := total["records_forgotten"]:
        by_status["forgotten"] = forgotten
    return {
        "progress": _progress(total),
        "records": by_status,
        "overall": _rates(total),
        "fields": sorted(fields, key=lambda row: (-row["flagged"], row["contract"], row["field"])),
        "remaining_errors": _remaining_errors(total, spot_checks),
    }


def _counts_by_field(
    connection: sa.Connection, repository: RecordRepository
) -> dict[tuple[str, str | None], Counter[str]]:
    """By contract label and field. Whole records are counted under the field None."""
    query = sa.select(
        contracts.c.label, counters.c.field, counters.c.name, counters.c.amount
    ).join_from(counters, contracts, contracts.c.id == counters.c.contract_id)
    query = query.where(counters.c.run_id == repository.run_id, counters.c.amount > 0)
    by_field: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for label, field, name, amount in connection.execute(query):
        by_field[label, field][name] += amount
    return by_field


def _decided(counts: Counter[str], kind: str) -> int:
    """How many items of a kind a person has looked at and settled."""
    return counts[f"{kind}_kept"] + counts[f"{kind}_changed"]


def _seen(counts: Counter[str], kind: str) -> int:
    """How many items of a kind a person has looked at, whether or not that settled them."""
    return counts[f"{kind}_kept"] + counts[f"{kind}_unsettled_kept"] + _corrected(counts, kind)


def _corrected(counts: Counter[str], kind: str) -> int:
    return counts[f"{kind}_changed"] + counts[f"{kind}_unsettled_changed"]


def _progress(counts: Counter[str]) -> Json:
    awaiting_second = sum(counts[f"{kind}_second"] for kind in _KINDS)
    held_by_rules = sum(counts[f"{kind}_rule"] for kind in _KINDS)
    return {
        "waiting": counts["flagged_open"] + counts["added_open"] + awaiting_second + held_by_rules,
        "second": awaiting_second,
        "rule": held_by_rules,
        "decided": _decided(counts, "flagged") + counts["flagged_bulk"],
        "bulk": counts["flagged_bulk"],
        "checks_waiting": counts["check_open"],
        "sample_waiting": counts["sample_open"],
        "sample_decided": _decided(counts, "sample"),
    }


def _rates(counts: Counter[str]) -> Json:
    values = counts["flagged"] + counts["passed"] + counts["exempt"]
    seen, corrected = _seen(counts, "flagged"), _corrected(counts, "flagged")
    return {
        "values": values,
        "flagged": counts["flagged"],
        "pass_rate": 1 - counts["flagged"] / values if values else None,
        "decided": _decided(counts, "flagged"),
        "seen": seen,
        "corrected": corrected,
        "correction_rate": corrected / seen if seen else None,
        "unflagged_corrected": _corrected(counts, "sample") + _corrected(counts, "extra"),
    }


def _accuracy(counts: Counter[str]) -> float | None:
    """An estimate over all fields. The flagged ones, which people mostly see, are the worst.

    Unflagged fields count as right until a spot check has been done.
    """
    seen, checked = _seen(counts, "flagged"), _seen(counts, "sample")
    evidence = seen if counts["flagged"] else checked
    if not evidence:
        return None
    wrong = counts["flagged"] * _corrected(counts, "flagged") / max(seen, 1)
    wrong += counts["passed"] * _corrected(counts, "sample") / max(checked, 1)
    return 1 - wrong / (counts["flagged"] + counts["passed"])


def _fair_sample(connection: sa.Connection, repository: RecordRepository) -> _SpotChecks:
    """They count in the order in which they were drawn, up to the first that nobody has seen.

    One that is done early, beside a flagged field or under a filter, is not a random pick. A
    correction is an error as soon as it is made, though it may wait for a second approver.
    """
    in_run = items.c.run_id == repository.run_id
    unseen = sa.select(items.c.rank).where(in_run, items.c.lane == SAMPLE, items.c.skippers == "")
    first_unseen = connection.scalar(unseen.order_by(items.c.rank).limit(1))
    query = (
        sa.select(items.c.lane, items.c.changed, sa.func.count())
        .where(in_run, items.c.lane.in_([MAIN, SAMPLE, CLOSED]), items.c.kind == "sample")
        .where(items.c.rank >= 0, items.c.rank < (1 if first_unseen is None else first_unseen))
        .group_by(items.c.lane, items.c.changed)
    )
    groups = connection.execute(query).all()
    return _SpotChecks(
        checked=sum(count for lane, _, count in groups if lane != SAMPLE),
        errors=sum(count for _, changed, count in groups if changed),
        skipped=sum(count for lane, _, count in groups if lane == SAMPLE),
    )


def _remaining_errors(total: Counter[str], spot_checks: _SpotChecks) -> Json:
    """Scales the spot checks' error rate up to the unflagged fields that nobody has seen."""
    checked, errors, skipped = spot_checks
    sampled = _seen(total, "sample")
    unchecked = max(0, total["passed"] - sampled - _seen(total, "extra"))
    figures: Json = {
        "unchecked": unchecked,
        "checked": checked,
        "errors": errors,
        "skipped": skipped,
        "confidence": CONFIDENCE,
        "out_of_turn": sampled - checked,
        "more_checks": min(_more_checks(checked, errors), unchecked),
        "not_covered": total["exempt"] + total["flagged_bulk"],
    }
    if not checked:
        return figures | dict.fromkeys(("estimate", "low", "high", "rate_high"))
    # People skip what is hard to judge, so each skip may hide an error.
    drawn = checked + skipped
    low, _ = wilson(errors / drawn, drawn)
    _, high = wilson((errors + skipped) / drawn, drawn)
    return figures | {
        "estimate": round(unchecked * errors / checked),
        "low": math.floor(unchecked * low),
        "high": math.ceil(unchecked * high),
        "rate_high": high,
    }


def _more_checks(checked: int, errors: int) -> int:
    """How many more would make the bound tight enough to go by, if the error rate stays."""
    rate = errors / checked if checked else 0
    needed = max(checked, 1)
    while wilson(rate, needed)[1] - rate > _WIDEST_MARGIN:
        needed += 1
    return needed - checked
