"""The Serve replica that hosts one engine."""

import contextlib
from collections.abc import AsyncGenerator

from goodform.engine.engine import Engine
from goodform.engine.requests import Event, Request
from goodform.engine.spec import EngineSpec
from goodform.errors import GoodformError
from goodform.grammar.cache import ClusterCache


class ModelReplica:
    _engine: Engine | None = None

    async def __init__(self, spec: EngineSpec) -> None:  # type: ignore[misc]
        self._engine = await Engine.start(spec, ClusterCache())

    async def generate(
        self, request: Request, *, affinity: bytes
    ) -> AsyncGenerator[Event | GoodformError]:
        """An error is the last item. If it were raised, Serve would log it with the user's text.

        `affinity` is for the router.
        """
        assert self._engine
        try:
            async with contextlib.aclosing(self._engine.generate(request)) as events:
                async for event in events:
                    yield event
        except GoodformError as cause:
            yield cause

    async def check_health(self) -> None:
        assert self._engine
        self._engine.host.check_health()

    def __del__(self) -> None:
        if self._engine:
            self._engine.shutdown()
