"""The type of a request's lists that have no limit on their length."""

from typing import Annotated, TypeVar

from pydantic import Field

_T = TypeVar("_T")

LongList = Annotated[list[_T], Field(fail_fast=True)]
"""Its check ends at the first bad item. An error for each of millions would stall the gateway."""
