"""Log lines that name their request and trace."""

import contextlib
import datetime
import json
import logging
from collections.abc import Callable, Iterator
from typing import Any

from goodform.settings import Settings
from goodform.telemetry.context import current_scope
from goodform.telemetry.log_pipe import log_handler

_CONTEXT_FIELDS = ("request_id", "route", "model", "contract", "contract_version")

_content = logging.getLogger("goodform.content")
# A program that logs everything at INFO has not thereby asked for documents.
_content.setLevel(logging.WARNING)


def log_content(given: object, output: str) -> None:
    """A document or prompt and its answer, logged only under the `log_content` setting."""
    _content.info("content", extra={"fields": {"input": given, "output": output}})


def attach(settings: Settings) -> Callable[[], None]:
    """Sets up the logging that the settings ask for, and returns a function that undoes it."""
    is_json = settings.log_format == "json"
    undo = contextlib.ExitStack()
    if is_json or settings.log_content:
        undo.enter_context(_handled("goodform" if is_json else _content.name, _JsonFormatter()))
    if not is_json:
        # Ray would keep these in a file, where the person who runs the command does not look.
        undo.enter_context(_handled("goodform.faults", logging.Formatter("goodform: %(message)s")))
    _content.setLevel(logging.INFO if settings.log_content else logging.WARNING)
    undo.callback(_content.setLevel, logging.WARNING)
    return undo.close


@contextlib.contextmanager
def _handled(name: str, formatter: logging.Formatter) -> Iterator[None]:
    logger = logging.getLogger(name)
    handler = log_handler()
    handler.setFormatter(formatter)
    level = logger.level
    propagates = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
        logger.setLevel(level)
        logger.propagate = propagates


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.datetime.fromtimestamp(record.created, datetime.UTC)
        line: dict[str, Any] = {
            "time": when.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if scope := current_scope():
            for name in _CONTEXT_FIELDS:
                if value := getattr(scope.context, name):
                    line[name] = value
            if traceparent := scope.traceparent():
                _, line["trace_id"], line["span_id"], _ = traceparent.split("-")
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}), default=str)
