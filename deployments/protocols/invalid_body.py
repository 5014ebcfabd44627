"""Turns pydantic's account of an invalid body into one error that names the field."""

from typing import Any

from pydantic import ValidationError

from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.field_rules import UnsupportedError
from goodform.errors import HttpError, describe_fault


def invalid_body(body: Any, cause: ValidationError) -> HttpError:
    # A refusal has a remedy. Of the ways in which a union failed, the furthest says the most.
    fault = max(cause.errors(), key=lambda item: (bool(_refusal(item)), len(item["loc"])))
    is_missing = fault["type"] == "missing"
    steps = _steps_in(body, fault["loc"][:-1] if is_missing else fault["loc"])
    refusal = _refusal(fault)
    if refusal and refusal.key:
        steps.append(refusal.key)
    elif is_missing:
        steps.append(fault["loc"][-1])
    message = describe_fault({**fault, "loc": steps})
    if fault["type"] == "extra_forbidden":
        message += ", so leave it out"
    return bad_request(message, ".".join(map(str, steps)) or None)


def _refusal(fault: Any) -> UnsupportedError | None:
    error = fault.get("ctx", {}).get("error")
    return error if isinstance(error, UnsupportedError) else None


def _steps_in(body: Any, location: tuple[str | int, ...]) -> list[str | int]:
    """A location also names the members of unions, which are no keys of the body."""
    steps = []
    value = body
    for step in location:
        is_key = isinstance(value, dict) and step in value
        if is_key or (isinstance(value, list) and isinstance(step, int)):
            steps.append(step)
            value = value[step]
    return steps
