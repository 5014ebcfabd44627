"""Which items a reviewer wants to see."""

from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from goodform.review.store.intake import searchable
from goodform.review.store.items import ASIDE, CLOSED, DISAGREEMENTS, MAIN, SAMPLE, tag
from goodform.review.store.repository import Reviewer
from goodform.review.store.tables import contracts, items, records

_STATES = {
    "skipped": items.c.skippers != "",
    "second": items.c.state == "second",
    "kept": ~items.c.changed,
    "changed": items.c.changed,
}


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str | None = Field(None, description="A JSON Pointer, with * for a list's index.")
    reason: str | None = Field(
        None,
        description="A reason's code, `disagreement` for any kind, `disagreement_alone` for "
        "fields with no other reason, or `sample` for spot checks. Those about disagreement "
        "also give fields that were not flagged.",
    )
    contract: str | None = Field(None, description="As `name@version`.")
    state: Literal["open", "skipped", "second", "kept", "changed", "all"] = "open"
    q: str = Field("", max_length=500, description="Sought in the id, source, text and data.")

    @property
    def lanes(self) -> list[int]:
        if self.state == "kept":
            return [CLOSED]
        has_aside = self.reason in (*DISAGREEMENTS, "disagreement", "disagreement_alone")
        return [MAIN, SAMPLE, *[ASIDE] * has_aside, *[CLOSED] * (self.state != "open")]

    def conditions(self, lane: int | None = None) -> list[Any]:
        """On `items` joined with `records`."""
        # Given two conditions on the lane, SQLite may index by the wider, and sort the whole queue.
        found: list[Any] = [items.c.lane.in_(self.lanes) if lane is None else items.c.lane == lane]
        if self.state in _STATES:
            found.append(_STATES[self.state])
        if self.field is not None:
            found.append(items.c.field == self.field)
        if self.reason:
            found.append(_has_reason(self.reason))
        if self.contract:
            named = sa.select(contracts.c.id).where(contracts.c.label == self.contract)
            found.append(items.c.contract_id.in_(named))
        if self.q.strip():
            found.append(mentions(self.q))
        return found

    def conditions_for(self, reviewer: Reviewer, lane: int | None = None) -> list[Any]:
        """Without what this reviewer has already approved or passed over."""
        mine = tag(reviewer.name)
        skipped = [] if self.state == "skipped" else [~items.c.skippers.contains(mine)]
        return [*self.conditions(lane), ~items.c.approvers.contains(mine), *skipped]


def mentions(words: str) -> Any:
    return records.c.search.contains(searchable(words), autoescape=True)


def _has_reason(reason: str) -> Any:
    tags = [tag(code) for code in DISAGREEMENTS]
    match reason:
        case "sample":
            return items.c.kind == "sample"
        case "disagreement":
            return sa.or_(*map(items.c.reasons.contains, tags))
        case "disagreement_alone":
            return items.c.reasons.in_([*tags, "".join(tags)])
    return items.c.reasons.contains(tag(reason))
