"""Routes that only the page uses. They are not public, and may change with any release."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from goodform.deployments.review import bodies
from goodform.deployments.review.dependencies import (
    CurrentReviewer,
    RecordNumber,
    Service,
    signed_in,
)
from goodform.deployments.review.guard import AsciiJsonResponse
from goodform.records import record_json
from goodform.review import drafts, undo
from goodform.review.leads import best_lead
from goodform.review.page_words import words_on

router = APIRouter(dependencies=[Depends(signed_in)], include_in_schema=False)


@router.get("/records/{number}/document")
def document(number: RecordNumber, service: Service) -> AsciiJsonResponse:
    """All of a record that no decision changes."""
    found = service.repository.read(number).reviewed.record.document
    pages = [{"start": page.start, "size": page.size} for page in found.pages]
    return AsciiJsonResponse({"text": found.text, "metadata": found.metadata, "pages": pages})


@router.get("/records/{number}/words/{page}")
def words(
    number: RecordNumber, page: int, service: Service, reviewer: CurrentReviewer
) -> AsciiJsonResponse:
    reviewed = drafts.as_drafted(service.repository, number, reviewer)
    return AsciiJsonResponse(words_on(reviewed, page))


@router.get("/records/{number}/lead")
def lead(
    number: RecordNumber, pointer: str, service: Service, reviewer: CurrentReviewer
) -> AsciiJsonResponse:
    reviewed = drafts.as_drafted(service.repository, number, reviewer)
    if not (found := best_lead(reviewed, pointer)):
        return AsciiJsonResponse({"lead": None})
    boxes = record_json.boxes_to_json(found.span, reviewed.record.document)
    return AsciiJsonResponse({"lead": {"kind": found.kind, "span": found.span, "boxes": boxes}})


@router.post("/records/{number}/draft")
def shorten_draft(
    number: RecordNumber, body: bodies.ShorterDraft, service: Service, reviewer: CurrentReviewer
) -> AsciiJsonResponse:
    drafts.shorten_draft(service.repository, number, reviewer, body.steps_left)
    return AsciiJsonResponse({})


@router.get("/saves")
def saves(
    service: Service, reviewer: CurrentReviewer, only_bulk: Annotated[bool, Query()] = False
) -> AsciiJsonResponse:
    found = undo.latest_saves(service.repository, reviewer, only_bulk=only_bulk)
    return AsciiJsonResponse({"saves": found})
