"""The calls that a request makes on its way."""

from goodform import telemetry

INVOICE = ("invoice", 2)


def extract(*, valid=True, input_tokens=600):
    """A document that meets every kind of trouble on its way."""
    telemetry.label(model="small", contract=INVOICE)
    with telemetry.span("grammar"):
        telemetry.grammar_found("compiled", 0.004)
    with telemetry.Generation.of(input_tokens, max_tokens=50, temperature=0.0) as generation:
        generation.wrote(1)
        generation.wrote(9, "stop")
    with telemetry.span("validate"):
        telemetry.attempt_failed("parse")
        telemetry.attempt_failed("validation")
    telemetry.retried()
    telemetry.fell_back("json_mode")
    with telemetry.span("audit"):
        telemetry.fields_audited(8, 2)
    telemetry.masks_timed([0.0002, 0.003])
    telemetry.drafts_checked(10, 7)
    telemetry.finished(valid=valid)


def gateway():
    """Its one route streams, and hands its context on as it would to a replica."""
    from fastapi import FastAPI
    from fastapi.responses import StreamingResponse

    app = FastAPI()
    app.add_middleware(telemetry.Middleware, routes=["/v1/extract"])

    async def replica(text, context):
        with telemetry.within(context), telemetry.span("replica"):
            telemetry.log_content(text, "{}")
            extract(valid=text != "invalid")
            yield "{}"
            if text == "late failure":
                raise ValueError(text)

    async def stream(text):
        try:
            with telemetry.forwarded():
                async for event in replica(text, telemetry.outgoing()):
                    yield event
        except ValueError:
            telemetry.request_failed(503, "engine_unavailable")

    @app.post("/v1/extract")
    async def route(text: str = ""):
        telemetry.label(model="small", contract=INVOICE)
        return StreamingResponse(stream(text))

    return app
