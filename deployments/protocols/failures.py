"""Errors as statuses, and in each protocol's shape."""

from typing import Any

from goodform.errors import (
    ConstraintError,
    ContractError,
    DiskFullError,
    EndpointError,
    EngineError,
    GoodformError,
    HttpError,
    InvalidAnswerError,
    MaskError,
    OutageError,
    PromptError,
    PromptTooLongError,
    StorageError,
    TokenLimitError,
    UnknownContractError,
    UsageError,
)

# Only a body knows which of its fields held a constraint or a prompt: see `blame.py`.
_STATUS_AND_PARAM: dict[type, tuple[int, str | None]] = {
    ConstraintError: (400, None),
    UsageError: (400, None),
    ContractError: (400, "contract"),
    UnknownContractError: (404, "contract"),
    StorageError: (500, None),
    OutageError: (503, None),
    DiskFullError: (507, None),
    PromptError: (400, None),
    PromptTooLongError: (400, None),
    InvalidAnswerError: (422, None),
    MaskError: (422, None),
    TokenLimitError: (422, None),
    EngineError: (503, None),
    EndpointError: (502, None),
    GoodformError: (500, None),
}
_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}
_ANTHROPIC_TYPES = {
    413: "request_too_large",
    500: "api_error",
    503: "api_error",
    504: "timeout_error",
    507: "api_error",
}


def as_http(error: GoodformError) -> HttpError:
    if isinstance(error, HttpError):
        return error
    nearest_class = next(base for base in type(error).__mro__ if base in _STATUS_AND_PARAM)
    status, usual_param = _STATUS_AND_PARAM[nearest_class]
    param = getattr(error, "param", usual_param)
    code = InvalidAnswerError.code if status == 422 else error.code
    if isinstance(error, InvalidAnswerError):
        last_text = error.attempts[-1][0]
        return HttpError(status, code, str(error), param, partial_text=last_text)
    return HttpError(status, code, str(error), param)


def bad_request(message: str, param: str | None = None) -> HttpError:
    return HttpError(400, "invalid_request", message, param)


def openai_error(error: HttpError) -> dict[str, Any]:
    usual = "server_error" if error.status >= 500 else "invalid_request_error"
    fields = {"type": _TYPES.get(error.status, usual), "param": error.param, "code": error.kind}
    return {"error": {"message": str(error), **fields, **error.details}}


def anthropic_error(error: HttpError) -> dict[str, Any]:
    body = openai_error(error)["error"]
    kind = _ANTHROPIC_TYPES.get(error.status, body["type"])
    return {"type": "error", "error": body | {"type": kind}}
