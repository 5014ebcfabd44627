"""Which items a reviewer wants to see."""

from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from goodform.pipelines.review.intake import searchable
from goodform.pipelines.review.items import ASIDE, CLOSED, DISAGREEMENTS, tag
from goodform.pipelines.review.shelf import Reviewer
from goodform.pipelines.review.tables import contracts, items, records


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
    def seeks_disagreements(self) -> bool:
        return self.reason in (*DISAGREEMENTS, "disagreement", "disagreement_alone")

    def conditions(self) -> list[Any]:
        """On `items` joined with `records`."""
        found: list[Any] = [
            {
                "open": items.c.lane < CLOSED,
                "skipped": items.c.skippers != "",
                "second": items.c.state == "second",
                "kept": (items.c.lane == CLOSED) & ~items.c.changed,
                "changed": items.c.changed,
                "all": sa.true(),
            }[self.state]
        ]
        if not self.seeks_disagreements:
            found.append(items.c.lane != ASIDE)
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

    def conditions_for(self, reviewer: Reviewer) -> list[Any]:
        """Without what this reviewer has already approved or passed over."""
        mine = tag(reviewer.name)
        skipped = [] if self.state == "skipped" else [~items.c.skippers.contains(mine)]
        return [*self.conditions(), ~items.c.approvers.contains(mine), *skipped]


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
