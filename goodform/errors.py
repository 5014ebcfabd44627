"""Every error that goodform raises on purpose.

GoodformError
├── UsageError              bad usage or input: exit 2
│   ├── SettingsError
│   ├── InputError
│   │   └── FileError
│   │       └── ColumnError
│   ├── SpeculationError
│   ├── VisionError
│   ├── ContractError
│   │   └── UnknownContractError
│   ├── ModelError
│   └── ConstraintError
│       └── CompileLimitError
├── RequestError            one request or row failed, and the rest go on
│   ├── PromptError
│   │   └── ImageError
│   ├── PromptTooLongError
│   ├── MaskError
│   ├── RejectedError       the user's own server won't do it: engine/endpoint/transport.py
│   ├── RefusalError        the review queue won't do it: review/refusal.py
│   └── InvalidAnswerError
│       └── TokenLimitError
├── HttpError               what the endpoint answers in place of a reply
└── RunError                the work could not finish: exit 1
    ├── EngineError
    ├── EndpointError       the user's own server is out of service, or refuses the key
    └── StorageError
        ├── OutageError
        └── DiskFullError
"""

import errno
from typing import Any, ClassVar

from pydantic import ValidationError

_UNREADABLE = "not valid JSON"


class GoodformError(Exception):
    code: ClassVar[str] = "internal_error"

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross processes, and subclasses have constructors of their own.
        return BaseException.__new__, (type(self), *self.args), self.__dict__


class UsageError(GoodformError):
    code = "invalid_usage"


class SettingsError(UsageError):
    code = "invalid_settings"


class InputError(UsageError):
    code = "invalid_input"


class FileError(InputError):
    """A whole input file that gives no documents."""

    code = "unreadable_file"


class ColumnError(FileError):
    """A table without the column asked for."""

    code = "missing_column"


class SpeculationError(UsageError):
    """Something that an engine can't do while it speculates."""

    code = "unsupported_with_speculation"

    def __init__(self, reason: str, param: str) -> None:
        super().__init__(reason)
        self.param = param


class VisionError(UsageError):
    """Images for a model that can't see them."""

    code = "model_cannot_see"


class ContractError(UsageError):
    code = "invalid_contract"


class UnknownContractError(ContractError):
    code = "contract_not_found"


class ModelError(UsageError):
    code = "model_unavailable"


class ConstraintError(UsageError):
    """A constraint that can't be used, with the keyword at fault and its JSON Pointer."""

    code = "invalid_constraint"

    def __init__(self, reason: str, *, keyword: str | None = None, pointer: str = "") -> None:
        super().__init__(f"'{keyword}' at {pointer or '/'}: {reason}" if keyword else reason)
        self.reason = reason
        self.keyword = keyword
        self.pointer = pointer


class CompileLimitError(ConstraintError):
    """A compile that crashed, or met its limit on time or memory."""


class RequestError(GoodformError):
    code = "request_failed"


class PromptError(RequestError):
    code = "invalid_prompt"


class ImageError(PromptError):
    """An image that is damaged or over a limit."""

    code = "invalid_image"


class PromptTooLongError(RequestError):
    code = "context_length_exceeded"


class MaskError(RequestError):
    code = "mask_failure"


class InvalidAnswerError(RequestError):
    """No attempt satisfied the constraint. `attempts` holds each one's text and faults."""

    code = "schema_constraint_failure"

    def __init__(self, message: str, attempts: tuple[tuple[str, tuple[str, ...]], ...]) -> None:
        super().__init__(message)
        self.attempts = attempts


class TokenLimitError(InvalidAnswerError):
    """An answer that was cut off at the limit on tokens."""


class HttpError(GoodformError):
    def __init__(
        self, status: int, kind: str, message: str, param: str | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind
        self.param = param
        self.details = details


class RunError(GoodformError):
    code = "run_failed"


class EngineError(RunError):
    code = "engine_unavailable"


class EndpointError(RunError):
    code = "endpoint_unavailable"


class StorageError(RunError):
    code = "storage_failure"


class OutageError(StorageError):
    """Storage that may answer later."""


class DiskFullError(StorageError):
    code = "disk_full"


def one_line(error: BaseException | str) -> str:
    """An error's message with no line breaks, or its type's name if it has no message."""
    if isinstance(error, ValidationError):
        return "; ".join(describe_fault(item) for item in error.errors()[:3])
    return " ".join(str(error).split()) or type(error).__name__


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def unreadable(cause: Exception) -> str:
    """The error of an answer that could not be parsed."""
    return f"{_UNREADABLE}: {one_line(cause)}"


def is_unreadable(error: str) -> bool:
    return error.startswith(_UNREADABLE)


def describe_fault(item: Any) -> str:
    """One of the faults in a pydantic error."""
    path = ".".join(str(step) for step in item["loc"])
    if item["type"] == "extra_forbidden":
        return f"'{path}' is not supported"
    message = one_line(item["msg"]).removeprefix("Value error, ")
    return f"{path}: {message}" if path else message
