"""Spans. Their parents come from our own context, so Ray's and a host program's are left alone."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from goodform.telemetry import runtime
from goodform.telemetry.context import current, current_scope, within

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

Attributes: TypeAlias = Mapping[str, str | bool | int | float | Sequence[str] | None]

_NO_SPAN = contextlib.nullcontext()


def span(name: str, *, is_server: bool = False) -> contextlib.AbstractContextManager[None]:
    if runtime.active and runtime.active.tracer:
        return _span(runtime.active.tracer, name, is_server)
    return _NO_SPAN


def note(attributes: Attributes) -> None:
    """Sets attributes on the current span. Never give it a document's or an answer's text."""
    if (scope := current_scope()) and scope.span:
        _set(scope.span, attributes)


def mark_failed(kind: str) -> None:
    if (scope := current_scope()) and scope.span:
        _fail(scope.span, kind)


@contextlib.contextmanager
def _span(tracer: "Tracer", name: str, is_server: bool) -> Iterator[None]:
    from opentelemetry import context as otel
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    scope = current_scope()
    context = current()
    if scope and scope.span:
        parent = trace.set_span_in_context(scope.span, otel.Context())
    else:
        headers = {"traceparent": context.traceparent, "tracestate": context.tracestate}
        parent = TraceContextTextMapPropagator().extract(headers, otel.Context())
    kind = trace.SpanKind.SERVER if is_server else trace.SpanKind.INTERNAL
    started = tracer.start_span(name, parent, kind)
    try:
        with within(context, started):
            yield
    except Exception as cause:
        # The message is left out, since it may quote the document.
        _fail(started, type(cause).__name__)
        raise
    except BaseException:
        started.set_attribute("goodform.cancelled", True)
        raise
    finally:
        labels = {
            "goodform.request.id": context.request_id,
            "goodform.contract.name": context.contract,
            "goodform.contract.version": context.contract_version,
        }
        _set(started, {name: value for name, value in labels.items() if value})
        started.end()


def _set(span: "Span", attributes: Attributes) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})


def _fail(span: "Span", kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_status(StatusCode.ERROR)
    span.set_attribute("error.type", kind)
