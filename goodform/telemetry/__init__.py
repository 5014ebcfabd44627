"""Metrics, traces and logs. Until a process calls `start`, every call here records nothing."""

from goodform.telemetry.asgi import Middleware
from goodform.telemetry.context import Context, label, outgoing, within
from goodform.telemetry.events import (
    attempt_failed,
    drafts_checked,
    evaluated,
    expect,
    fell_back,
    fields_audited,
    finished,
    forwarded,
    grammar_found,
    masks_timed,
    request_failed,
    retried,
    watch_reviews,
)
from goodform.telemetry.generation import Generation
from goodform.telemetry.log_pipe import relaying_logs
from goodform.telemetry.logs import log_content
from goodform.telemetry.review_metrics import ReviewFigures
from goodform.telemetry.runtime import flush, start, stop
from goodform.telemetry.spans import note, span

__all__ = [
    "Context",
    "Generation",
    "Middleware",
    "ReviewFigures",
    "attempt_failed",
    "drafts_checked",
    "evaluated",
    "expect",
    "fell_back",
    "fields_audited",
    "finished",
    "flush",
    "forwarded",
    "grammar_found",
    "label",
    "log_content",
    "masks_timed",
    "note",
    "outgoing",
    "relaying_logs",
    "request_failed",
    "retried",
    "span",
    "start",
    "stop",
    "watch_reviews",
    "within",
]
