"""What the API's routes take from a request."""

from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request

from goodform.deployments.review import bodies
from goodform.deployments.review.sessions import BrowserSessions
from goodform.errors import HttpError
from goodform.review import ReviewService
from goodform.review.reviewer import Reviewer

_LONGEST_POINTER = 2000


def sessions_of(request: Request) -> BrowserSessions:
    sessions: BrowserSessions = request.app.state.sessions
    return sessions


def signed_in(
    request: Request,
    x_desk: Annotated[str, Header(description="Gives this client leases of its own.")] = "",
) -> Reviewer:
    if not (name := sessions_of(request).name_of(request)):
        raise HttpError(401, "sign_in_required", "sign in, or send a reviewer's token")
    return Reviewer(name, x_desk)


def _service(request: Request) -> ReviewService:
    service: ReviewService = request.app.state.service
    return service


def _lease_seconds(request: Request) -> float:
    return sessions_of(request).access.lease_seconds


Service = Annotated[ReviewService, Depends(_service)]
LeaseSeconds = Annotated[float, Depends(_lease_seconds)]
CurrentReviewer = Annotated[Reviewer, Depends(signed_in)]
RecordNumber = Annotated[int, Path(ge=1, le=bodies.LARGEST_NUMBER)]
Around = Annotated[str | None, Query(include_in_schema=False, max_length=_LONGEST_POINTER)]
"""The page sends a pointer, and so gets its own view of the record, with the rows near that."""
