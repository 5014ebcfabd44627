"""Regular languages over code points, closed under intersection and complement.

Build them only with the functions here. These simplify as they go and give equal parts one
object, so languages compare and hash by identity.

For example, `sequence("a", "b")` is the very object `text("ab")`, and the strings of digits other
than "0" are `both(repeat(one_of("0123456789"), 1), other_than(text("0")))`.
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
_AROUND_SURROGATES = ((0, 0xD7FF), (0xE000, _LAST_CODE_POINT))


@dataclass(frozen=True, eq=False, repr=False)
class Language:
    """A set of texts, as a tree. "both" is an intersection, and "other" a complement."""

    kind: Literal["text", "chars", "sequence", "either", "repeat", "both", "other"]
    parts: tuple["Language", ...] = ()
    text: str = ""
    ranges: Ranges = ()
    counts: tuple[int, int | None] = (1, 1)
    """The fewest and the most times that a "repeat" has its part. None means no limit."""
    has_empty: bool = False
    """Whether the empty text is in the language."""
    lengths: tuple[float, float] = (0, math.inf)
    """Bounds on the length of its texts. They are tight only in a plain language."""
    plain: bool = True
    """Whether it is free of intersections and complements."""


_languages: weakref.WeakValueDictionary[Any, Language] = weakref.WeakValueDictionary()
_languages_lock = threading.Lock()


def _interned(key: Any, language: Language) -> Language:
    """The one object that stands for the language with this kind and key."""
    with _languages_lock:
        return _languages.setdefault((language.kind, key), language)


def text(exactly: str) -> Language:
    size = len(exactly)
    return _interned(
        exactly, Language("text", text=exactly, has_empty=not size, lengths=(size, size))
    )


NOTHING = Language("either", lengths=(math.inf, 0))
"""The language with no text at all."""
EMPTY = text("")
"""The language whose only text is the empty one."""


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
    if part is NOTHING:
        return NOTHING if fewest else EMPTY
    if most == 0 or part is EMPTY:
        return EMPTY
    if part.has_empty:
        fewest = 0
    # Repeating `x*` gives `x*` again.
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
    """The texts that are in all of these."""
    parts = tuple(dict.fromkeys(p for p in _flattened("both", items) if p is not ANYTHING))
    if len(parts) < 2:
        return parts[0] if parts else ANYTHING
    has_empty = all(part.has_empty for part in parts)
    shortest = max(0 if has_empty else 1, *(part.lengths[0] for part in parts))
    longest = min(part.lengths[1] for part in parts)
    if shortest > longest:
        return NOTHING
    if any(part.kind == "other" and part.parts[0] in parts for part in parts):
        return NOTHING
    if longest == 0:
        return EMPTY
    language = Language(
        "both", parts, has_empty=has_empty, lengths=(shortest, longest), plain=False
    )
    return _interned(frozenset(parts), language)


def other_than(part: Language) -> Language:
    if part is NOTHING:
        return ANYTHING
    if part is ANYTHING:
        return NOTHING
    if part.kind == "other":
        return part.parts[0]
    return _interned(part, Language("other", (part,), has_empty=not part.has_empty, plain=False))


def merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Sort the ranges, join those that touch, and cut out the surrogates."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    clipped = (
        (max(low, first), min(high, last))
        for low, high in merged
        for first, last in _AROUND_SURROGATES
    )
    return tuple((low, high) for low, high in clipped if low <= high)


def inverse(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """The characters that are not in these ranges."""
    merged = merge(ranges)
    starts = (0, *(high + 1 for _, high in merged))
    ends = (*(low - 1 for low, _ in merged), _LAST_CODE_POINT)
    return merge((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


def _flattened(kind: str, items: Iterable[Language | str]) -> Iterable[Language]:
    """The items as languages, with each of this kind replaced by its parts."""
    for item in items:
        if isinstance(item, str):
            yield text(item)
        elif item.kind == kind:
            yield from item.parts
        else:
            yield item


ANY_CHARACTER = chars([(0, _LAST_CODE_POINT)])
ANYTHING = repeat(ANY_CHARACTER)
