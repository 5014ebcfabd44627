"""What the running code is working on, held in a context variable."""

import contextlib
import re
import uuid
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_REQUEST_ID = re.compile(r"[\w.:/+=-]{1,128}", re.ASCII)
_TRACEPARENT = re.compile(r"(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}")
_MAX_TRACESTATE = 512


@dataclass(slots=True)
class Context:
    """The labels and trace of one request or record. It is pickled for other processes."""

    route: str = ""
    model: str = ""
    """Left empty, it is the model that this process hosts."""
    contract: str = ""
    contract_version: str = ""
    request_id: str = field(default_factory=lambda: f"req_{uuid.uuid4().hex}")
    traceparent: str = ""
    tracestate: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    """These two are the longest of any generation so far."""
    failure: tuple[int, str] | None = None
    """The HTTP status and the error's code."""

    @classmethod
    def from_headers(cls, headers: Mapping[str, str], route: str) -> Self:
        """A header that is not well formed is ignored."""
        context = cls(route)
        if _REQUEST_ID.fullmatch(given := headers.get("x-request-id", "")):
            context.request_id = given
        if _TRACEPARENT.fullmatch(given := headers.get("traceparent", "")):
            state = headers.get("tracestate", "")
            context.traceparent = given
            context.tracestate = state if len(state) <= _MAX_TRACESTATE else ""
        return context


@dataclass(slots=True)
class Scope:
    """One `within` block.

    When it ends it is marked as over. Resetting the context variable would fail where a generator
    is closed by another task.
    """

    context: Context
    span: "Span | None"
    outer: "Scope | None"
    is_over: bool = False

    def traceparent(self) -> str:
        if not self.span:
            return self.context.traceparent
        ids = self.span.get_span_context()
        return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"


_scope: ContextVar[Scope | None] = ContextVar("goodform.telemetry", default=None)


def current_scope() -> Scope | None:
    scope = _scope.get()
    while scope and scope.is_over:
        scope = scope.outer
    return scope


def current() -> Context:
    """The current context. Outside any request, this is a blank one that is not kept."""
    scope = current_scope()
    return scope.context if scope else Context(request_id="")


@contextlib.contextmanager
def within(context: Context, span: "Span | None" = None) -> Iterator[None]:
    scope = Scope(context, span, current_scope())
    _scope.set(scope)
    try:
        yield
    finally:
        scope.is_over = True


def label(*, model: str | None = None, contract: tuple[str, int] | None = None) -> None:
    """Labels the current context. Give only configured names, never a caller's unchecked text."""
    context = current()
    if model:
        context.model = model
    if contract:
        name, version = contract
        context.contract = name
        context.contract_version = str(version)


def outgoing() -> Context:
    """The context to send to another process, whose spans then hang under the current one."""
    scope = current_scope()
    return replace(scope.context, traceparent=scope.traceparent()) if scope else Context()
