"""The JSON API. The page does nothing that doesn't go through here."""

import json
from collections.abc import Iterator
from typing import Annotated, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from goodform import jsontext
from goodform.deployments.review import bodies
from goodform.deployments.review.guard import Reply
from goodform.deployments.review.sessions import Sessions
from goodform.errors import HttpError
from goodform.review import ReviewService, bulk, decisions, statistics
from goodform.review.originals import original_of
from goodform.review.results import gold_on
from goodform.review.selection import value_in
from goodform.review.store.repository import Reviewer


def _store(request: Request) -> ReviewService:
    store: ReviewService = request.app.state.store
    return store


def _sessions(request: Request) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions


def _seconds(request: Request) -> float:
    return _sessions(request).access.lease_seconds


def _reviewer(
    request: Request,
    x_desk: Annotated[str, Header(description="Gives this client leases of its own.")] = "",
) -> Reviewer:
    if not (name := _sessions(request).name_of(request)):
        raise HttpError(401, "sign_in_required", "sign in, or send a reviewer's token")
    return Reviewer(name, x_desk)


Store = Annotated[ReviewService, Depends(_store)]
Seconds = Annotated[float, Depends(_seconds)]
Who = Annotated[Reviewer, Depends(_reviewer)]
Number = Annotated[int, Path(ge=1, le=bodies.LARGEST_NUMBER)]

public = APIRouter()
private = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(_reviewer)])


@public.get("/session")
def session(request: Request) -> Reply:
    """Who the caller is. `reviewer` is null until they have signed in."""
    access, name = _sessions(request).access, _sessions(request).name_of(request)
    known = {"sign_in": bool(access.digests), "lease_seconds": access.lease_seconds}
    return Reply({"reviewer": name, **known})


@public.post("/session")
def sign_in(body: bodies.SignIn, request: Request) -> Reply:
    """Trades a token for a cookie. Programs can send the token as a bearer instead."""
    reply = Reply({})
    _sessions(request).begin(body.token, request, reply)
    return reply


@public.post("/sign-out")
def sign_out(request: Request) -> Reply:
    reply = Reply({})
    _sessions(request).end(request, reply)
    return reply


@private.get("/overview")
def overview(store: Store) -> Reply:
    """Progress, the state of the run, and the values that a filter can take."""
    sync = store.sync
    run = sync and {
        "location": str(sync.folder),
        "state": sync.state,
        "parts_left": sync.parts_left,
        "error": sync.error,
    }
    return Reply(statistics.overview(store.repository) | {"run": run})


@private.get("/statistics")
def dashboard(store: Store) -> Reply:
    """Rates by field, and the estimate of errors among unflagged fields."""
    return Reply(statistics.statistics(store.repository))


@private.post("/next")
def next_record(body: bodies.Next, store: Store, who: Who, seconds: Seconds) -> Reply:
    """Leases the next record. Where there is none, `waiting` counts the open fields by cause."""
    record = store.queue.next(who, body.filter, seconds, body.exclude)
    waiting = None if record else store.queue.waiting(who, body.filter)
    return Reply({"record": record, "waiting": waiting})


@private.post("/renew")
def renew(body: bodies.Leases, store: Store, who: Who, seconds: Seconds) -> Reply:
    """Extends leases, and lists those that the caller still has."""
    return Reply({"records": store.queue.renew(body.records, who, seconds)})


@private.post("/release")
def release(body: bodies.Leases, store: Store, who: Who) -> Reply:
    return Reply({"records": store.queue.renew(body.records, who, 0)})


@private.get("/items")
def items(page: Annotated[bodies.Page, Query()], store: Store) -> Reply:
    """Fields in the queue, riskiest first."""
    return Reply(store.queue.items(page, page.offset, page.limit))


@private.get("/records")
def find_records(store: Store, q: Annotated[str, Query(max_length=500)] = "") -> Reply:
    """The first 20 records that mention `q`, flagged or not."""
    return Reply({"records": store.queue.find(q, 20)})


@private.get("/records/{number}")
def record(number: Number, store: Store, who: Who) -> Reply:
    """With its fields and its history. Takes no lease."""
    return Reply({"record": store.queue.read(number, who)})


@private.post("/records/{number}/lease")
def lease(number: Number, body: bodies.Filtered, store: Store, who: Who, seconds: Seconds) -> Reply:
    """Leases this record, unless its `held_by` names someone else."""
    return Reply({"record": store.queue.open(number, who, body.filter, seconds)})


@private.post("/records/{number}/decisions")
def decide(number: Number, body: bodies.Save, store: Store, who: Who, seconds: Seconds) -> Reply:
    """Saves all of the changes, in order, or none."""
    saved = decisions.decide(
        store.repository,
        number,
        body.version,
        body.changes,
        who,
        seconds=seconds,
        wanted=body.filter,
        accepted=body.accept_rules,
    )
    return Reply(saved)


@private.post("/records/{number}/preview")
def preview(number: Number, body: bodies.Draft, store: Store, who: Who) -> Reply:
    """The record as the changes would leave it. Nothing is checked or saved."""
    return Reply(
        {"record": decisions.preview(store.repository, number, body.version, body.changes, who)}
    )


@private.post("/records/{number}/selection")
def selection(number: Number, body: bodies.Selection, store: Store) -> Reply:
    """Reads words from the document as a value for a field."""
    value = value_in(store.repository, number, body.pointer, body.text)
    return Reply({"value_json": jsontext.dumps(value)})


@private.get("/records/{number}/original")
def original(number: Number, store: Store) -> StreamingResponse:
    """The file that the record was read from."""
    name, file = original_of(store.repository, store.sync.folder if store.sync else None, number)
    is_pdf = file.read(5) == b"%PDF-"
    file.seek(0)
    # Anything else could be a page with scripts, and is never shown from this origin.
    how, kind = ("inline", "pdf") if is_pdf else ("attachment", "octet-stream")
    encoded = quote(name.replace("\\", "/").rpartition("/")[2], safe="", errors="replace")
    headers = {"Content-Disposition": f"{how}; filename*=UTF-8''{encoded}"}
    if is_pdf:
        # The page's own policy would block a browser's PDF viewer.
        headers["Content-Security-Policy"] = "frame-ancestors 'none'"
    return StreamingResponse(_blocks(file), headers=headers, media_type=f"application/{kind}")


@private.post("/undo")
def undo(body: bodies.Undo, store: Store, who: Who) -> Reply:
    """Takes back one of the caller's saves. The history keeps both."""
    return Reply(decisions.undo(store.repository, body.save, who))


@private.post("/bulk")
def decide_all(body: bodies.Bulk, store: Store, who: Who) -> Reply:
    """Counts the fields that a decision would reach. With `confirm`, makes it."""
    return Reply(bulk.decide_all(store.repository, body.filter, body.decision, who, body.confirm))


@private.get("/gold")
def gold(store: Store) -> StreamingResponse:
    """Gold rows, as JSON Lines."""
    lines = (json.dumps(row) + "\n" for row in gold_on(store.repository))
    headers = {"Content-Disposition": "attachment; filename=gold.jsonl"}
    return StreamingResponse(lines, headers=headers, media_type="application/jsonl")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(1 << 20):
            yield block
