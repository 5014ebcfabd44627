"""Reads the answer that a model wrote without a mask, which may be broken JSON, or no JSON."""

import json
import re
from typing import Any, NamedTuple

import json_repair

from goodform import jsontext
from goodform.audit.grounding.words import bare

_LABELLED_LINE = re.compile(r"^[-*\s]*([^:\n]{1,60}?)\**:\**[ \t]*(.*?)[ \t,]*$", re.MULTILINE)


class LooseAnswer(NamedTuple):
    """A value that was made out in a model's text."""

    value: Any
    is_closed: bool = False
    """Whether it was valid JSON up to its closing bracket, so that its end is known."""


def parse(text: str, constrained: Any) -> LooseAnswer | None:
    """`constrained` is the answer under the mask, which says what kind of value to look for."""
    if not isinstance(constrained, dict | list):
        return LooseAnswer(_scalar(text))
    opening = re.search(r"\{" if isinstance(constrained, dict) else r"[\[{]", text)
    if not opening:
        lines = {label: _scalar(value) for label, value in _LABELLED_LINE.findall(text)}
        return LooseAnswer(lines) if lines else None
    try:
        value, is_closed = _first_json(text[opening.start() :])
        # This refuses what no record can store, such as NaN.
        value = jsontext.loads(jsontext.dumps(value))
    except (ValueError, RecursionError):
        return None
    return LooseAnswer(_unwrapped(value, constrained), is_closed)


def _first_json(text: str) -> LooseAnswer:
    try:
        value, _ = json.JSONDecoder().raw_decode(text)
    except ValueError:
        before_fence = text.partition("```")[0]
        return LooseAnswer(json_repair.loads(before_fence, skip_json_loads=True))
    return LooseAnswer(value, is_closed=True)


def _scalar(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError:
        return text.strip()


def _unwrapped(value: Any, constrained: Any) -> Any:
    """Models like to put the answer in a list, or under a key that they make up."""
    if isinstance(constrained, dict) and isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        is_field = isinstance(constrained, dict) and bare(key) in map(bare, constrained)
        if isinstance(inner, type(constrained)) and not is_field:
            return inner
    return value
