"""Where the gateway keeps the records of /v1/extract, and the review app over them."""

import asyncio
import functools
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.types import Receive, Scope, Send

from goodform import telemetry
from goodform.audit.calibration import with_weights
from goodform.contracts.contract import Contract
from goodform.deployments.gateway.uploads import Upload
from goodform.errors import HttpError
from goodform.records.record import Record
from goodform.settings import OnAbsent, Settings

if TYPE_CHECKING:
    from goodform.deployments.review.access import ReviewAccess
    from goodform.review import ReviewService
    from goodform.review.forgetting import Forgotten

_T = TypeVar("_T")

_WRITING_THREADS = 8
_NO_DATABASE = "this endpoint keeps no records; give it a `database`"


class OnlineStore:
    """Opened when it is first needed, so an endpoint that only chats leaves no file behind."""

    def __init__(self, settings: Settings, access: "ReviewAccess") -> None:
        self._location = None if settings.database == "none" else settings.database
        self._sample = settings.review_sample
        self._access = access
        self._opening = threading.Lock()
        # Writers may wait long for the database, and must not take the threads of other work.
        self._writers = ThreadPoolExecutor(_WRITING_THREADS, "store-record")
        self._eraser = ThreadPoolExecutor(1, "forget-record")
        self._opened: ReviewService | None = None

    async def add(
        self, record: Record, contract: Contract, on_absent: OnAbsent, upload: Upload | None
    ) -> None:
        def write() -> None:
            stored_contract = with_weights(contract).model_dump(mode="json")
            schema = contract.run_schema(on_absent)
            self._store().add_online(record, stored_contract, schema, upload)

        if self._location:
            await asyncio.wrap_future(self._writers.submit(write))

    async def reviewed(self, id: str) -> Record:
        found = await self._if_it_exists(lambda store: store.reviewed(id))
        if not found:
            raise self._not_found(id)
        if found.status == "forgotten":
            raise HttpError(404, "record_not_found", f"the record '{id[:200]}' was deleted", "id")
        return found

    async def forget(self, id: str) -> "Forgotten":
        forgotten = await self._if_it_exists(lambda store: store.forget([id]), self._eraser)
        if not forgotten or forgotten.unknown:
            raise self._not_found(id)
        return forgotten

    async def forget_older_than(self, seconds: float) -> None:
        await self._if_it_exists(lambda store: store.forget_older_than(seconds), self._eraser)

    async def last_forgotten(self) -> int | None:
        """Changes whenever any process forgets a record. It is None while there is no store."""
        return await self._if_it_exists(lambda store: store.last_forgotten())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves the review app."""
        if not self._location:
            raise HttpError(404, "unknown_route", _NO_DATABASE)
        # The first use opens the database, which must not block the event loop.
        app = await asyncio.to_thread(lambda: self._app)
        await app(scope, receive, send)

    def measures(self, served: Collection[tuple[str, int]]) -> list[telemetry.ReviewFigures]:
        """The review's metrics, for the contracts with these names and versions."""
        if not self._exists():
            return []
        return [telemetry.ReviewFigures(*row) for row in self._store().by_contract(served)]

    @functools.cached_property
    def _app(self) -> Any:
        from goodform.deployments.review.app import review_app

        return review_app(self._store(), self._access)

    async def _if_it_exists(
        self, use: Callable[["ReviewService"], _T], threads: ThreadPoolExecutor | None = None
    ) -> _T | None:
        def work() -> _T | None:
            return use(self._store()) if self._exists() else None

        return await asyncio.get_running_loop().run_in_executor(threads, work)

    def _not_found(self, id: str) -> HttpError:
        reason = f"no record has the id '{id[:200]}'" if self._location else _NO_DATABASE
        return HttpError(404, "record_not_found", reason, "id")

    def _exists(self) -> bool:
        if not self._location:
            return False
        return "://" in self._location or Path(self._location).exists()

    def _store(self) -> "ReviewService":
        from goodform.review import ReviewService

        with self._opening:
            if self._opened is None:
                self._opened = ReviewService.open(self._location or "", self._sample)
            return self._opened
