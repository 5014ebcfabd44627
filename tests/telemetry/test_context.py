import asyncio
import pickle
import subprocess
import sys

import pytest

from goodform import telemetry
from goodform.telemetry import Context
from goodform.telemetry.context import current

PARENT = f"00-{'a' * 32}-{'b' * 16}-01"


def test_the_callers_ids_reach_another_process():
    headers = {"x-request-id": "mine-1", "traceparent": PARENT, "tracestate": "a=b"}
    with telemetry.within(Context.from_headers(headers, "/v1/extract")):
        telemetry.label(model="small", contract=("invoice", 2))
        sent = pickle.loads(pickle.dumps(telemetry.outgoing()))
    assert sent == Context("/v1/extract", "small", "invoice", "2", "mine-1", PARENT, "a=b")


@pytest.mark.parametrize("bad", ["", "a b", "x" * 200, "é", "a\n", PARENT.replace("a", "0") + " "])
def test_malformed_headers_are_passed_over(bad):
    context = Context.from_headers({"x-request-id": bad, "traceparent": bad}, "")
    assert context.request_id.startswith("req_")
    assert context.traceparent == ""


async def test_a_generator_closed_by_another_task_leaves_no_context_behind():
    async def events():
        with telemetry.within(Context("inner")):
            yield

    with telemetry.within(Context("outer")):
        stream = events()
        await anext(stream)
        await asyncio.ensure_future(stream.aclose())
        assert current().route == "outer"
        late = events()
        await anext(late)
    await late.aclose()
    assert current().route == ""


def test_a_program_that_starts_no_telemetry_loads_none_of_it():
    program = (
        "import sys; from tests.telemetry import calls; calls.extract();"
        "print({m.split('.')[0] for m in sys.modules} & {'opentelemetry', 'ray', 'grpc'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
