"""Where the gateway keeps the records of /v1/extract, and the review app over them."""

import asyncio
import functools
import threading
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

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

_NO_DATABASE = "this endpoint keeps no records; give it a `database`"


class OnlineStore:
    """Opened when it is first needed, so an endpoint that only chats leaves no file behind."""

    def __init__(self, settings: Settings, access: "ReviewAccess") -> None:
        self._location = None if settings.database == "none" else settings.database
        self._sample = settings.review_sample
        self._access = access
        self._opening = threading.Lock()
        self._opened: ReviewService | None = None

    async def add(
        self, record: Record, contract: Contract, on_absent: OnAbsent, upload: Upload | None
    ) -> None:
        def write() -> None:
            stored_contract = with_weights(contract).model_dump(mode="json")
            schema = contract.run_schema(on_absent)
            self._store().add_online(record, stored_contract, schema, upload)

        if self._location:
            await asyncio.to_thread(write)

    async def reviewed(self, id: str) -> Record:
        def read() -> Record | None:
            return self._store().reviewed(id) if self._exists() else None

        found = await asyncio.to_thread(read)
        if not found:
            reason = f"no record has the id '{id[:200]}'" if self._location else _NO_DATABASE
            raise HttpError(404, "record_not_found", reason, "id")
        return found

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
