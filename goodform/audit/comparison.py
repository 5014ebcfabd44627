"""Reads what the model wrote without a mask, and lines it up with the constrained answer."""

import json
import re
from typing import Any

import json_repair

from goodform import jsontext
from goodform.audit.grounding import numerals, search, words
from goodform.records.record import Reading
from goodform.schema import json_pointer

_ABSENT_WORDS = {"", "null", "none", "na", "unknown", "notstated", "notspecified", "notmentioned"}
_TRUTH_WORDS = {True: {"true", "yes"}, False: {"false", "no"}}
_LABELLED_LINE = re.compile(r"^[-*\s]*([^:\n]{1,60}?)\**:\**[ \t]*(.*?)[ \t,]*$", re.MULTILINE)


def readings(text: str, data: Any, *, cut_off: bool = False) -> dict[str, Reading]:
    """What `text` says of each place in `data`, by pointer. Unusable places have no entry."""
    parsed = _parse(text, data)
    if parsed is None:
        return {}
    other, whole = parsed
    complete = whole or not cut_off
    found: dict[str, Reading] = {}
    _align(data, other, "", found, complete=complete)
    return found


def agree(value: Any, other: Any) -> bool:
    """Whether two values say the same, apart from case, punctuation and spelling."""
    if value == other and isinstance(value, bool) == isinstance(other, bool):
        return True
    if isinstance(value, list):
        return len(value) == len(_as_list(other))
    if isinstance(other, list) and len(other) == 1:
        return agree(value, other[0])
    if value is None or value == {}:
        return _says_absent(other)
    if isinstance(value, dict) or isinstance(other, dict | list | None):
        return False
    written = other if isinstance(other, str) else jsontext.dumps(other)
    if isinstance(value, bool):
        return _plain(written) in _TRUTH_WORDS[value]
    if isinstance(value, str):
        if _plain(value) == _plain(written) and _signs(value) != _signs(written):
            return False
        span = search.find(value, written)
        return span is not None and not _plain(written[: span[0]] + written[span[1] :])
    numbers = list(numerals.numbers_in(written))
    if not (isinstance(other, str) and numbers):
        return False
    # The groups of 1 234 are also numbers of their own, and come after the whole.
    ((start, end), meanings), *others = numbers
    if any(span[0] < start or span[1] > end for span, _ in others):
        return False
    # A currency or a unit may stand beside a number, but not `million` or `less than`.
    beside = _plain(written[:start] + written[end:])
    same_sign = (value < 0) == any(minus in written[:start] for minus in "-\u2212\uff0d")
    return len(beside) in (0, 2, 3) and same_sign and numerals.means(value, meanings)


def _signs(text: str) -> list[str]:
    return [part for part in words.meaningful_parts(text.strip()) if not _plain(part)]


def _parse(text: str, data: Any) -> tuple[Any, bool] | None:
    """The value in the text, and whether its JSON is known to be whole."""
    if not isinstance(data, dict | list):
        return _scalar(text), False
    if start := re.search(r"\{" if isinstance(data, dict) else r"[\[{]", text):
        candidate = text[start.start() :].partition("```")[0]
        try:
            try:
                value, whole = json.JSONDecoder().raw_decode(text, start.start())[0], True
            except ValueError:
                value, whole = json_repair.loads(candidate, skip_json_loads=True), False
            value = jsontext.loads(jsontext.dumps(value))
        except (ValueError, RecursionError):
            return None
        return _unwrapped(value, data), whole
    lines = {label: _scalar(value) for label, value in _LABELLED_LINE.findall(text)}
    return (lines, False) if lines else None


def _scalar(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError:
        return text.strip()


def _unwrapped(value: Any, data: Any) -> Any:
    """Models like to put the answer under a key of their own, or in a list."""
    if isinstance(data, dict) and isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        expected = isinstance(data, dict) and _plain(key) in map(_plain, data)
        if isinstance(inner, type(data)) and not expected:
            return inner
    return value


def _align(value: Any, other: Any, at: str, found: dict[str, Reading], *, complete: bool) -> None:
    """`complete` is false where the text ran out inside `other`, whose end is then unknown."""
    if isinstance(value, dict) and isinstance(other, dict):
        _align_objects(value, other, at, found, complete=complete)
    elif isinstance(value, dict) and not (other and isinstance(other, list)) and complete and at:
        found.update((place, Reading(None)) for place, _ in json_pointer.walk(value, at))
    elif isinstance(value, list) and (at or isinstance(other, list)):
        _align_lists(value, _as_list(other), at, found, complete=complete)
    if complete:
        found[at] = Reading(other)


def _align_objects(
    value: dict[str, Any],
    other: dict[str, Any],
    at: str,
    found: dict[str, Reading],
    *,
    complete: bool,
) -> None:
    own_names = {_plain(name): name for name in value}
    names = {key: key if key in value else own_names.get(_plain(key), key) for key in other}
    last = next(reversed(other), None)
    for key, name in names.items():
        place = json_pointer.join([name], at)
        _align(value.get(name), other[key], place, found, complete=complete or key != last)
    # A key that was skipped is absent, unless the model may have given it another name.
    if complete and value.keys() >= set(names.values()):
        for name in value.keys() - names.values():
            _align(value[name], None, json_pointer.join([name], at), found, complete=True)


def _align_lists(
    items: list[Any], others: list[Any], at: str, found: dict[str, Reading], *, complete: bool
) -> None:
    """Pairs the most alike items first, so that one missing item doesn't shift all the rest."""
    others = others if complete else others[:-1]
    leaves = [_leaves(other) for other in others]
    pairs = sorted(
        (-len(own & theirs), abs(index - match), index, match)
        for index, own in enumerate(map(_leaves, items))
        for match, theirs in enumerate(leaves)
    )
    matches: dict[int, int] = {}
    taken = set()
    for *_, index, match in pairs:
        if index not in matches and match not in taken:
            matches[index] = match
            taken.add(match)
    for index, item in enumerate(items):
        if index in matches or complete:
            other = others[matches[index]] if index in matches else None
            _align(item, other, f"{at}/{index}", found, complete=True)


def _leaves(value: Any) -> set[tuple[str, str]]:
    places = json_pointer.walk(value)
    return {(_plain(at), _plain(str(x))) for at, x in places if not isinstance(x, dict | list)}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if _says_absent(value) else [value]


def _says_absent(value: Any) -> bool:
    if isinstance(value, str):
        return _plain(value) in _ABSENT_WORDS and not _signs(value)
    return value in (None, [], {})


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
