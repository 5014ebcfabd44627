"""Regular languages over code points, closed under intersection and complement.

Build them only with the functions here. These simplify as they go and give equal parts one
object, so languages compare and hash by identity.
"""

import math
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Sorted and inclusive, and without the surrogates, which UTF-8 can't write."""

_LAST_CODE_POINT = 0x10FFFF


@dataclass(frozen=True, eq=False, repr=False)
class Language:
    kind: Literal["text", "chars", "sequence", "either", "repeat", "both", "other"]
    parts: tuple["Language", ...] = ()
    text: str = ""
    ranges: Ranges = ()
    counts: tuple[int, int | None] = (1, 1)
    has_empty: bool = False
    lengths: tuple[float, float] = (0, math.inf)
    """No text is shorter or longer. Only in a plain language are these sure to be reached."""
    plain: bool = True
    """Whether it is free of intersections and complements."""


_languages: weakref.WeakValueDictionary[Any, Language] = weakref.WeakValueDictionary()
_languages_lock = threading.Lock()


def _interned(key: Any, language: Language) -> Language:
    with _languages_lock:
        return _languages.setdefault((language.kind, key), language)


def text(exactly: str) -> Language:
    size = len(exactly)
    return _interned(
        exactly, Language("text", text=exactly, has_empty=not size, lengths=(size, size))
    )


NOTHING = Language("either", lengths=(math.inf, 0))
EMPTY = text("")


def chars(ranges: Iterable[tuple[int, int]]) -> Language:
    """Any one character of these."""
    if not (merged := merge(ranges)):
        return NOTHING
    return _interned(merged, Language("chars", ranges=merged, lengths=(1, 1)))


def one_of(characters: str) -> Language:
    return chars((ord(character), ord(character)) for character in characters)


def sequence(*items: Language | str) -> Language:
    parts = tuple(part for part in _flattened("sequence", items) if part is not EMPTY)
    if NOTHING in parts:
        return NOTHING
    if len(parts) < 2:
        return parts[0] if parts else EMPTY
    if all(part.kind == "text" for part in parts):
        return text("".join(part.text for part in parts))
    language = Language(
        "sequence",
        parts,
        has_empty=all(part.has_empty for part in parts),
        lengths=(sum(part.lengths[0] for part in parts), sum(part.lengths[1] for part in parts)),
        plain=all(part.plain for part in parts),
    )
    return _interned(parts, language)


def either(*items: Language | str) -> Language:
    parts = tuple(dict.fromkeys(_flattened("either", items)))
    if len(parts) < 2:
        return parts[0] if parts else NOTHING
    if ANYTHING in parts:
        return ANYTHING
    language = Language(
        "either",
        parts,
        has_empty=any(part.has_empty for part in parts),
        lengths=(min(part.lengths[0] for part in parts), max(part.lengths[1] for part in parts)),
        plain=all(part.plain for part in parts),
    )
    return _interned(frozenset(parts), language)


def repeat(part: Language, fewest: int = 0, most: int | None = None) -> Language:
    if most is not None and fewest > most:
        return NOTHING
    if most == 0 or part in (EMPTY, NOTHING):
        return NOTHING if fewest and part is NOTHING else EMPTY
    fewest = 0 if part.has_empty else fewest
    if (fewest, most) == (1, 1) or part.counts == (0, None):
        return part
    shortest, longest = part.lengths
    language = Language(
        "repeat",
        (part,),
        counts=(fewest, most),
        has_empty=not fewest,
        lengths=(fewest * shortest, math.inf if most is None else most * longest),
        plain=part.plain,
    )
    return _interned((part, fewest, most), language)


def optional(*items: Language | str) -> Language:
    return repeat(sequence(*items), 0, 1)


def both(*items: Language) -> Language:
    parts = tuple(dict.fromkeys(p for p in _flattened("both", items) if p is not ANYTHING))
    if len(parts) < 2:
        return parts[0] if parts else ANYTHING
    has_empty = all(part.has_empty for part in parts)
    shortest = max(not has_empty, *(part.lengths[0] for part in parts))
    longest = min(part.lengths[1] for part in parts)
    if shortest > longest or any(p.kind == "other" and p.parts[0] in parts for p in parts):
        return NOTHING
    if not longest:
        return EMPTY
    language = Language(
        "both", parts, has_empty=has_empty, lengths=(shortest, longest), plain=False
    )
    return _interned(frozenset(parts), language)


def other_than(part: Language) -> Language:
    if part in (NOTHING, ANYTHING):
        return ANYTHING if part is NOTHING else NOTHING
    if part.kind == "other":
        return part.parts[0]
    return _interned(part, Language("other", (part,), has_empty=not part.has_empty, plain=False))


def merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    halves = ((0, 0xD7FF), (0xE000, _LAST_CODE_POINT))
    clipped = ((max(low, a), min(high, b)) for low, high in merged for a, b in halves)
    return tuple((low, high) for low, high in clipped if low <= high)


def inverse(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged = merge(ranges)
    starts = (0, *(high + 1 for _, high in merged))
    ends = (*(low - 1 for low, _ in merged), _LAST_CODE_POINT)
    return merge((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


def _flattened(kind: str, items: Iterable[Language | str]) -> Iterable[Language]:
    for item in items:
        if isinstance(item, str):
            yield text(item)
        elif item.kind == kind:
            yield from item.parts
        else:
            yield item


ANY_CHARACTER = chars([(0, _LAST_CODE_POINT)])
ANYTHING = repeat(ANY_CHARACTER)
