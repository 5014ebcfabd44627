"""Finds the JSON in what a model wrote without a mask."""

import json
import re
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.errors import one_line

_OPENING = re.compile(r"[\[{]")
_CALL = re.compile(r'"(?:arguments|parameters)"\s*:\s*')
_MOST_OPENINGS = 20


@dataclass(frozen=True)
class Parsed:
    value: Any
    span: tuple[int, int]
    """In the text's UTF-8 bytes."""


def parse(text: str, *, is_call: bool = False) -> Parsed:
    """Skips a preamble and code fences, but repairs nothing. Raises ValueError."""
    call = _CALL.search(text) if is_call else None
    start = call.end() if call else 0
    reason = "no JSON was found"
    # A bare number or string can only stand at the start. An object or list may come later.
    offsets = [len(text) - len(text[start:].lstrip())]
    offsets += [found.start() for found in _OPENING.finditer(text, start)][:_MOST_OPENINGS]
    failed_until = 0
    for offset in dict.fromkeys(offsets):
        is_container = bool(_OPENING.match(text, offset))
        # An inner value of broken JSON is no answer.
        if offset < failed_until:
            continue
        try:
            end = json.JSONDecoder().raw_decode(text, offset)[1]
        except json.JSONDecodeError as cause:
            if is_container:
                reason = one_line(cause)
                failed_until = len(text) if '"' in text[offset : cause.pos] else cause.pos
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        else:
            if is_container or not text[end:].strip():
                span = len(text[:offset].encode()), len(text[:end].encode())
                return Parsed(jsontext.loads(text[offset:end]), span)
    raise ValueError(reason)
