"""Why the queue won't do what a reviewer asked."""

from typing import Any, Literal

from goodform.errors import RequestError

Cause = Literal[
    "not_found",
    "stale",
    "leased",
    "invalid_change",
    "schema_failed",
    "rule_failed",
    "unreadable_file",
]


class RefusalError(RequestError):
    """The web app sends `cause` as the error's code, with `details` beside it."""

    code = "review_refused"

    def __init__(self, cause: Cause, message: str, **details: Any) -> None:
        super().__init__(message)
        self.cause = cause
        self.details = details
