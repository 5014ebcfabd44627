"""Which items a reviewer wants to see."""

from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from goodform.review.reviewer import Reviewer
from goodform.review.store.items import ASIDE, CLOSED, DISAGREEMENTS, FAILED, MAIN, SAMPLE, tag
from goodform.review.store.searchable import searchable
from goodform.review.store.tables import contracts, items, records

_STATES = {
    "skipped": items.c.skippers != "",
    "second": items.c.state == "second",
    "kept": ~items.c.changed,
    "changed": items.c.changed,
    "rule": items.c.state == "rule",
    "bulk": items.c.bulk,
}


# The names and docstrings of request models are part of the OpenAPI document.
class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str | None = Field(None, description="A JSON Pointer, with * for a list's index.")
    reason: str | None = Field(
        None,
        description="A reason's code, `disagreement` for any kind, `disagreement_alone` for "
        "fields with no other reason, `sample` for spot checks, or `check` for a certificate's. "
        "Those about disagreement also give fields that were not flagged.",
    )
    contract: str | None = Field(None, description="As `name@version`.")
    state: Literal[
        "open", "skipped", "second", "rule", "kept", "changed", "bulk", "all", "failed"
    ] = "open"
    q: str = Field("", max_length=500, description="Sought in the id, source, text and data.")

    @property
    def lanes(self) -> list[int]:
        """The lanes of the queue in which matching items can be."""
        if self.state == "kept":
            return [CLOSED]
        if self.state == "failed":
            return [FAILED]
        lanes = [MAIN, SAMPLE]
        if self.reason in (*DISAGREEMENTS, "disagreement", "disagreement_alone"):
            lanes.append(ASIDE)
        if self.state != "open":
            lanes.append(CLOSED)
        return lanes

    def conditions(self, lane: int | None = None) -> list[Any]:
        """The filter as SQL conditions, on `items` joined with `records`."""
        # Given two conditions on the lane, SQLite may index by the wider, and sort the whole queue.
        in_lane = items.c.lane.in_(self.lanes) if lane is None else items.c.lane == lane
        conditions: list[Any] = [in_lane]
        if self.state in _STATES:
            conditions.append(_STATES[self.state])
        if self.field is not None:
            conditions.append(items.c.field == self.field)
        if self.reason:
            conditions.append(_has_reason(self.reason))
        if self.contract:
            named = sa.select(contracts.c.id).where(contracts.c.label == self.contract)
            conditions.append(items.c.contract_id.in_(named))
        if self.q.strip():
            conditions.append(mentions(self.q))
        return conditions

    def conditions_for(self, reviewer: Reviewer, lane: int | None = None) -> list[Any]:
        """Also leaves out what this reviewer has already approved or skipped."""
        reviewer_tag = tag(reviewer.name)
        conditions = self.conditions(lane)
        if self.state != "rule":
            conditions.append(~items.c.approvers.contains(reviewer_tag))
        if self.state != "skipped":
            conditions.append(~items.c.skippers.contains(reviewer_tag))
        return conditions


def mentions(words: str) -> Any:
    """A condition on `records`: that the record, or a value that a reviewer gave it, has them."""
    sought = searchable(words)
    changed = items.alias("changed")
    in_a_change = sa.exists().where(
        changed.c.record_id == records.c.id, changed.c.search.contains(sought, autoescape=True)
    )
    in_the_record = records.c.search.contains(sought, autoescape=True)
    return in_the_record | ((records.c.version > 0) & in_a_change)


def _has_reason(reason: str) -> Any:
    tags = [tag(code) for code in DISAGREEMENTS]
    match reason:
        case "sample" | "check":
            return items.c.kind == reason
        case "disagreement":
            return sa.or_(*map(items.c.reasons.contains, tags))
        case "disagreement_alone":
            return items.c.reasons.in_([*tags, "".join(tags)])
    return items.c.reasons.contains(tag(reason))
