"""What the API's requests hold."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from goodform.review.changes import Change, Verdict
from goodform.review.filters import Filter

LARGEST_NUMBER = 2**63 - 1

RecordNumbers = Annotated[
    list[Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]], Field(max_length=500)
]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SignIn(RequestBody):
    token: str


class Filtered(RequestBody):
    filter: Filter = Field(Filter(), description="Which fields the reply's `todo` holds.")


class Next(Filtered):
    exclude: RecordNumbers = Field(
        [], description="Records not to be given, such as the one in hand."
    )


class Leases(RequestBody):
    records: RecordNumbers


class Draft(RequestBody):
    version: int = Field(description="That of the record as it was shown.")
    changes: list[Change] = Field(min_length=1, max_length=500)


class Save(Draft, Filtered):
    accept_rules: list[str] = Field([], description="Rules that are knowingly left failing.")


class Selection(RequestBody):
    pointer: str = Field(pattern=r"^(/|$)")
    text: str = Field(max_length=100_000)


class Undo(RequestBody):
    save: str = Field(pattern=r"^[0-9a-f]{32}$")


class ShorterDraft(RequestBody):
    steps_left: int = Field(ge=0)


class SpotChecks(RequestBody):
    count: int = Field(ge=1, le=1000)


class Bulk(RequestBody):
    filter: Filter = Filter()
    decision: Verdict
    confirm: str | None = Field(None, description="From the reply to the same request without it.")


class ItemsQuery(Filter):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=500)
