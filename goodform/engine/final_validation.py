"""Checks a finished attempt against its constraint. This gate makes every success valid."""

import re
from dataclasses import replace

from goodform.engine.requests import Attempt, Request
from goodform.engine.tools.calls import Calling
from goodform.grammar.checking import Checker


def validated(
    attempt: Attempt, request: Request, checker: Checker, calling: Calling | None
) -> Attempt:
    """The attempt with its errors, or closed at the token limit if the request asks for that."""
    if not (request.masked or calling):
        attempt = replace(attempt, text=_unfenced(attempt.text))
    text = attempt.text
    if calling and calling.allows_text:
        content = calling.text_before_calls(text)
        stops = [(content.index(stop), stop) for stop in request.sampling.stop if stop in content]
        if stops:
            end, stop = min(stops)
            return replace(attempt, text=content[:end], finish_reason="stop", stop_string=stop)
    errors = checker.errors(text)
    # A whole answer may lack only its end token. One that could go on may have lost more.
    if attempt.finish_reason == "stop" or not (errors or checker.may_go_on(text)):
        return replace(attempt, finish_reason="stop", errors=tuple(errors))
    if calling and not errors and calling.is_plain_text(text):
        return attempt
    if request.on_token_limit == "close" and (ending := (calling or checker).close(text)):
        closed = text + ending.text
        return replace(attempt, text=closed, finish_reason="stop", closed_early=ending.fields)
    return replace(attempt, errors=(cut_off_error(attempt),))


def cut_off_error(attempt: Attempt) -> str:
    return f"the answer was cut off at the limit of {attempt.token_count} tokens"


def _unfenced(text: str) -> str:
    """Without a mask, models like to put their answer in a Markdown block."""
    block = re.fullmatch(r"\s*```\w*\n(.*?)\n?```\s*", text, re.DOTALL)
    return block[1] if block else text
