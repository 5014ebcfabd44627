"""Compares what the model wrote without a mask with the constrained answer, field by field."""

from typing import Any

from goodform import jsontext
from goodform.audit import loose_json
from goodform.audit.grounding import numerals, search
from goodform.audit.grounding.words import bare, meaningful_parts
from goodform.records.record import Reading
from goodform.schema import json_pointer

_ABSENT_WORDS = {"", "null", "none", "na", "unknown", "notstated", "notspecified", "notmentioned"}
_TRUTH_WORDS = {True: {"true", "yes"}, False: {"false", "no"}}
_MINUS_SIGNS = "-\u2212\uff0d"


def readings(text: str, data: Any, *, cut_off: bool = False) -> dict[str, Reading]:
    """By pointer, what `text` gives for each value in `data`, where it gives anything usable."""
    answer = loose_json.parse(text, data)
    if answer is None:
        return {}
    found: dict[str, Reading] = {}
    _align(data, answer.value, "", found, complete=answer.is_closed or not cut_off)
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
        return bare(written) in _TRUTH_WORDS[value]
    if isinstance(value, str):
        return _spells_string(value, written)
    return isinstance(other, str) and _spells_number(value, written)


def agree_throughout(value: Any, other: Any) -> bool:
    """As `agree`, but the members of two lists or objects must agree too."""
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(agree_throughout, value, other))
    if isinstance(value, dict) and isinstance(other, dict):
        return all(agree_throughout(value.get(key), other.get(key)) for key in {*value, *other})
    return agree(value, other)


def _spells_string(value: str, written: str) -> bool:
    if bare(value) == bare(written) and _symbols(value) != _symbols(written):
        return False
    span = search.find(value, written)
    return span is not None and not bare(written[: span[0]] + written[span[1] :])


def _spells_number(value: float, written: str) -> bool:
    numbers = list(numerals.numbers_in(written))
    if not numbers:
        return False
    # The groups of 1 234 are also listed as numbers, after the whole.
    ((start, end), meanings), *others = numbers
    if any(span[0] < start or span[1] > end for span, _ in others):
        return False
    # A currency or a unit may stand beside a number, but not `million` or `less than`.
    beside = bare(written[:start] + written[end:])
    is_negative = any(minus in written[:start] for minus in _MINUS_SIGNS)
    return (
        len(beside) in (0, 2, 3) and is_negative == (value < 0) and numerals.means(value, meanings)
    )


def _symbols(text: str) -> list[str]:
    return [part for part in meaningful_parts(text.strip()) if not bare(part)]


def _align(
    value: Any, other: Any, pointer: str, found: dict[str, Reading], *, complete: bool
) -> None:
    """`complete` is false where the text ran out inside `other`, whose end is then unknown."""
    is_root = not pointer
    if isinstance(value, dict):
        has_items = isinstance(other, list) and bool(other)
        if isinstance(other, dict):
            _align_objects(value, other, pointer, found, complete=complete)
        elif complete and not is_root and not has_items:
            # The model gave no object here, and so none of its members.
            found.update((inner, Reading(None)) for inner, _ in json_pointer.walk(value, pointer))
    elif isinstance(value, list) and (isinstance(other, list) or not is_root):
        _align_lists(value, _as_list(other), pointer, found, complete=complete)
    if complete:
        found[pointer] = Reading(other)


def _align_objects(
    value: dict[str, Any],
    other: dict[str, Any],
    pointer: str,
    found: dict[str, Reading],
    *,
    complete: bool,
) -> None:
    by_bare_name = {bare(name): name for name in value}
    names = {key: key if key in value else by_bare_name.get(bare(key), key) for key in other}
    last = next(reversed(other), None)
    for key, name in names.items():
        member = json_pointer.join([name], pointer)
        _align(value.get(name), other[key], member, found, complete=complete or key != last)
    # A key that was skipped is absent, unless the model may have given it another name.
    if complete and value.keys() >= set(names.values()):
        for name in value.keys() - names.values():
            _align(value[name], None, json_pointer.join([name], pointer), found, complete=True)


def _align_lists(
    items: list[Any], others: list[Any], pointer: str, found: dict[str, Reading], *, complete: bool
) -> None:
    partners = _paired(items, others if complete else others[:-1])
    for index, item in enumerate(items):
        if index in partners or complete:
            item_pointer = json_pointer.join([index], pointer)
            _align(item, partners.get(index), item_pointer, found, complete=True)


def _paired(items: list[Any], others: list[Any]) -> dict[int, Any]:
    """By index, each item's partner. The most alike pair off first, so a gap shifts no others."""
    leaves_of_others = [_leaves(other) for other in others]
    candidates = sorted(
        (-len(leaves & other_leaves), abs(index - other_index), index, other_index)
        for index, leaves in enumerate(map(_leaves, items))
        for other_index, other_leaves in enumerate(leaves_of_others)
    )
    partners = {}
    taken = set()
    for *_, index, other_index in candidates:
        if index not in partners and other_index not in taken:
            partners[index] = others[other_index]
            taken.add(other_index)
    return partners


def _leaves(value: Any) -> set[tuple[str, str]]:
    return {
        (bare(pointer), bare(str(leaf)))
        for pointer, leaf in json_pointer.walk(value)
        if not isinstance(leaf, dict | list)
    }


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if _says_absent(value) else [value]


def _says_absent(value: Any) -> bool:
    if isinstance(value, str):
        return bare(value) in _ABSENT_WORDS and not _symbols(value)
    return value in (None, [], {})
