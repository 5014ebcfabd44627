import asyncio
from types import SimpleNamespace

import pytest

from goodform.engine.vllm.host import VllmHost
from goodform.errors import EngineError


async def test_a_call_in_flight_when_the_engine_dies_fails_and_does_not_hang():
    async def die_without_answering(*_, **__):
        llm.errored = True
        await asyncio.Event().wait()

    llm = SimpleNamespace(errored=False, collective_rpc=die_without_answering)
    with pytest.raises(EngineError):
        await VllmHost(llm, None, SimpleNamespace(speculates=False)).call_masks("load_grammar")
