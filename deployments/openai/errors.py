"""Errors in OpenAI's shape."""

from typing import Any

from fastapi.responses import JSONResponse

from goodform.errors import (
    ConstraintError,
    EngineError,
    GoodformError,
    InvalidAnswerError,
    PromptError,
    PromptTooLongError,
    TokenLimitError,
)

_STATUS_AND_PARAM: dict[type[GoodformError], tuple[int, str | None]] = {
    ConstraintError: (400, "response_format"),
    PromptError: (400, "messages"),
    PromptTooLongError: (400, "messages"),
    InvalidAnswerError: (422, "response_format"),
    TokenLimitError: (422, "max_tokens"),
    EngineError: (503, None),
}


def refusal(status: int, message: str, code: str, param: str | None = None) -> JSONResponse:
    return JSONResponse(_body(status, message, code, param), status)


def error_response(error: GoodformError) -> JSONResponse:
    return JSONResponse(error_body(error), _classify(error)[0])


def error_body(error: GoodformError) -> dict[str, Any]:
    status, param = _classify(error)
    body = _body(status, str(error), error.code, param)
    if isinstance(error, InvalidAnswerError):
        body["error"]["partial_text"] = error.attempts[-1][0]
    return body


def _classify(error: GoodformError) -> tuple[int, str | None]:
    known = (_STATUS_AND_PARAM.get(kind) for kind in type(error).__mro__)
    return next(filter(None, known), (500, None))


def _body(status: int, message: str, code: str, param: str | None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}
