"""The public JSON API."""

import asyncio
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response, StreamingResponse
from fastapi.security import HTTPBearer

from goodform import jsontext
from goodform.deployments.review import bodies
from goodform.deployments.review.dependencies import (
    Around,
    CurrentReviewer,
    LeaseSeconds,
    RecordNumber,
    Service,
    sessions_of,
    signed_in,
)
from goodform.deployments.review.guard import AsciiJsonResponse
from goodform.review import bulk, decisions, spot_checks, statistics
from goodform.review.drafts import drafted_records
from goodform.review.originals import original_of
from goodform.review.results import gold_rows_in
from goodform.review.selection import value_for
from goodform.review.undo import undo as undo_save

# Pages have threads of their own, so that a burst of them holds up nobody's save.
_PAGE_DRAWERS = ThreadPoolExecutor(4, "draw-review-page")


public = APIRouter()
private = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(signed_in)])


@public.get("/session")
def session(request: Request) -> AsciiJsonResponse:
    """Who the caller is. `reviewer` is null until they have signed in."""
    sessions = sessions_of(request)
    return AsciiJsonResponse(
        {
            "reviewer": sessions.name_of(request),
            "sign_in": bool(sessions.access.digests),
            "lease_seconds": sessions.access.lease_seconds,
        }
    )


@public.post("/session")
def sign_in(body: bodies.SignIn, request: Request) -> AsciiJsonResponse:
    """Trades a token for a cookie. Programs can send the token as a bearer instead."""
    reply = AsciiJsonResponse({})
    sessions_of(request).begin(body.token, request, reply)
    return reply


@public.post("/sign-out")
def sign_out(request: Request) -> AsciiJsonResponse:
    reply = AsciiJsonResponse({})
    sessions_of(request).end(request, reply)
    return reply


@private.get("/overview")
def overview(service: Service, reviewer: CurrentReviewer) -> AsciiJsonResponse:
    """Progress, the state of the run, the values that a filter can take, and your drafts."""
    run = None
    if sync := service.sync:
        run = {
            "location": str(sync.folder),
            "state": sync.state,
            "parts_left": sync.parts_left,
            "error": sync.error,
        }
    more = {"run": run, "drafts": drafted_records(service.repository, reviewer)}
    return AsciiJsonResponse(statistics.overview(service.repository) | more)


@private.get("/statistics")
def dashboard(service: Service) -> AsciiJsonResponse:
    """Rates by field, the estimate of errors among unflagged fields, and any certificate."""
    certificate = service.certificate()
    more = {"certificate": certificate and certificate.model_dump(mode="json")}
    return AsciiJsonResponse(statistics.statistics(service.repository) | more)


@private.post("/spot-checks")
def draw_spot_checks(body: bodies.SpotChecks, service: Service) -> AsciiJsonResponse:
    """Draws more unflagged fields at random. There may be fewer left than were asked for."""
    return AsciiJsonResponse({"drawn": spot_checks.draw_more(service.repository, body.count)})


@private.post("/next")
def next_record(
    body: bodies.Next,
    service: Service,
    reviewer: CurrentReviewer,
    seconds: LeaseSeconds,
    around: Around = None,
) -> AsciiJsonResponse:
    """Leases the next record. Where there is none, `waiting` counts the open fields by cause."""
    record = service.queue.next(reviewer, body.filter, seconds, body.exclude, around)
    waiting = None if record else service.queue.waiting(reviewer, body.filter)
    return AsciiJsonResponse({"record": record, "waiting": waiting})


@private.post("/renew")
def renew(
    body: bodies.Leases, service: Service, reviewer: CurrentReviewer, seconds: LeaseSeconds
) -> AsciiJsonResponse:
    """Extends leases, and lists those that the caller still has."""
    return AsciiJsonResponse({"records": service.queue.renew(body.records, reviewer, seconds)})


@private.post("/release")
def release(body: bodies.Leases, service: Service, reviewer: CurrentReviewer) -> AsciiJsonResponse:
    return AsciiJsonResponse({"records": service.queue.renew(body.records, reviewer, 0)})


@private.get("/items")
def items(page: Annotated[bodies.ItemsQuery, Query()], service: Service) -> AsciiJsonResponse:
    """Fields in the queue, riskiest first."""
    return AsciiJsonResponse(service.queue.items(page, page.offset, page.limit))


@private.get("/records")
def find_records(
    service: Service, q: Annotated[str, Query(max_length=500)] = ""
) -> AsciiJsonResponse:
    """The first 20 records that mention `q`, flagged or not."""
    return AsciiJsonResponse({"records": service.queue.find(q, 20)})


@private.get("/records/{number}")
def record(number: RecordNumber, service: Service, reviewer: CurrentReviewer) -> AsciiJsonResponse:
    """With its fields and its history. Takes no lease."""
    return AsciiJsonResponse({"record": service.queue.read(number, reviewer)})


@private.post("/records/{number}/lease")
def lease(
    number: RecordNumber,
    body: bodies.Filtered,
    service: Service,
    reviewer: CurrentReviewer,
    seconds: LeaseSeconds,
    around: Around = None,
) -> AsciiJsonResponse:
    """Leases this record, unless its `held_by` names someone else."""
    view = service.queue.open(number, reviewer, body.filter, seconds, around)
    return AsciiJsonResponse({"record": view})


@private.post("/records/{number}/decisions")
def decide(
    number: RecordNumber,
    body: bodies.Save,
    service: Service,
    reviewer: CurrentReviewer,
    seconds: LeaseSeconds,
    around: Around = None,
) -> AsciiJsonResponse:
    """Saves all of the changes, in order, or none. Sent again, it saves nothing more."""
    saved = decisions.decide(
        service.repository,
        number,
        body.version,
        body.changes,
        reviewer,
        seconds=seconds,
        item_filter=body.filter,
        accepted=body.accept_rules,
        around=around,
    )
    return AsciiJsonResponse(saved)


@private.post("/records/{number}/preview")
def preview(
    number: RecordNumber, body: bodies.Draft, service: Service, reviewer: CurrentReviewer
) -> AsciiJsonResponse:
    """The record as the changes would leave it. Nothing is checked or saved."""
    view = decisions.preview(service.repository, number, body.version, body.changes, reviewer)
    return AsciiJsonResponse({"record": view})


@private.post("/records/{number}/selection")
def selection(number: RecordNumber, body: bodies.Selection, service: Service) -> AsciiJsonResponse:
    """Reads words from the document as a value for a field."""
    value = value_for(service.repository.read(number).reviewed, body.pointer, body.text)
    return AsciiJsonResponse({"value_json": jsontext.dumps(value)})


@private.get("/records/{number}/original")
def original(number: RecordNumber, service: Service) -> StreamingResponse:
    """The file that the record was read from."""
    folder = service.sync.folder if service.sync else None
    name, file = original_of(service.repository, folder, number)
    is_pdf = file.read(5) == b"%PDF-"
    file.seek(0)
    base_name = name.replace("\\", "/").rpartition("/")[2]
    filename = "filename*=UTF-8''" + quote(base_name, safe="", errors="replace")
    if is_pdf:
        media_type = "application/pdf"
        headers = {
            "Content-Disposition": f"inline; {filename}",
            # The app's usual policy would block a browser's PDF viewer.
            "Content-Security-Policy": "frame-ancestors 'none'",
        }
    else:
        # Any other file could be a page with scripts, and is never shown from this origin.
        media_type = "application/octet-stream"
        headers = {"Content-Disposition": f"attachment; {filename}"}
    return StreamingResponse(_blocks(file), headers=headers, media_type=media_type)


@private.get(
    "/records/{number}/pages/{page}",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
async def page_of_record(
    number: RecordNumber,
    page: int,
    service: Service,
    scale: Annotated[int, Query(ge=1, le=2, include_in_schema=False)] = 1,
) -> Response:
    """A page of the record's file, counted from 1, as an image that its fields' `boxes` fit."""
    # The review server starts without the readers, which only this route needs.
    from goodform.review.page_images import page_image

    folder = service.sync.folder if service.sync else None
    png = await asyncio.get_running_loop().run_in_executor(
        _PAGE_DRAWERS, page_image, service.repository, folder, number, page, scale
    )
    return Response(png, media_type="image/png")


@private.post("/undo")
def undo(
    body: bodies.Undo,
    service: Service,
    reviewer: CurrentReviewer,
    one_step: Annotated[bool, Query(include_in_schema=False)] = False,
) -> AsciiJsonResponse:
    """Takes back one of the caller's saves. The history keeps both."""
    return AsciiJsonResponse(undo_save(service.repository, body.save, reviewer, one_step=one_step))


@private.post("/bulk")
def decide_all(body: bodies.Bulk, service: Service, reviewer: CurrentReviewer) -> AsciiJsonResponse:
    """Counts the fields that a decision would really settle. With `confirm`, makes it."""
    return AsciiJsonResponse(
        bulk.decide_all(service.repository, body.filter, body.decision, reviewer, body.confirm)
    )


@private.get("/gold")
def gold(service: Service) -> StreamingResponse:
    """Gold rows, as JSON Lines."""
    lines = (json.dumps(row) + "\n" for row in gold_rows_in(service.repository))
    headers = {"Content-Disposition": "attachment; filename=gold.jsonl"}
    return StreamingResponse(lines, headers=headers, media_type="application/jsonl")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(1 << 20):
            yield block
