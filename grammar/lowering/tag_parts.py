"""The tree that a structural tag is read into.

Its leaves are regular languages and JSON values. Whatever holds no JSON folds into one language:
the sequence of "<a>", "[", a JSON value and "]" has three parts, of which the first is "<a>[".
"""

from dataclasses import dataclass
from typing import TypeAlias

from goodform.regular import language as lang
from goodform.regular.language import EMPTY, Language
from goodform.schema.document import SchemaDocument


@dataclass(frozen=True, eq=False)
class JsonPart:
    document: SchemaDocument
    pointer: str
    """Where the schema stands in the tag."""


@dataclass(frozen=True, eq=False)
class SequencePart:
    parts: tuple["TagPart", ...]


@dataclass(frozen=True, eq=False)
class EitherPart:
    parts: tuple["TagPart", ...]


@dataclass(frozen=True, eq=False)
class RepeatPart:
    part: "TagPart"
    fewest: int = 0
    most: int | None = None


TagPart: TypeAlias = Language | JsonPart | SequencePart | EitherPart | RepeatPart


def sequence(*items: TagPart | str) -> TagPart:
    """Neighbouring regular parts become one, so that the first can't swallow the second."""
    parts: list[TagPart] = []
    for part in _flattened(items):
        last = parts[-1] if parts else None
        if not isinstance(part, Language):
            parts.append(part)
        elif isinstance(last, Language):
            parts[-1] = lang.sequence(last, part)
        elif isinstance(last, EitherPart) and _may_end_open(last):
            parts[-1] = either(*(sequence(option, part) for option in last.parts))
        elif part is not EMPTY:
            parts.append(part)
    if len(parts) > 1:
        return SequencePart(tuple(parts))
    return parts[0] if parts else EMPTY


def either(*parts: TagPart) -> TagPart:
    regular = [part for part in parts if isinstance(part, Language)]
    if len(regular) == len(parts):
        return lang.either(*regular)
    return EitherPart(parts) if len(parts) > 1 else parts[0]


def repeat(part: TagPart, fewest: int, most: int | None) -> TagPart:
    if isinstance(part, Language):
        return lang.repeat(part, fewest, most)
    return EMPTY if most == 0 else RepeatPart(part, fewest, most)


def _flattened(items: tuple[TagPart | str, ...]) -> list[TagPart]:
    parts: list[TagPart] = []
    for item in items:
        if isinstance(item, str):
            parts.append(lang.text(item))
        elif isinstance(item, SequencePart):
            parts += item.parts
        else:
            parts.append(item)
    return parts


def _may_end_open(part: TagPart) -> bool:
    """Whether it may end in a language other than a fixed text, which could run on."""
    if isinstance(part, SequencePart):
        return _may_end_open(part.parts[-1])
    if isinstance(part, EitherPart):
        return any(map(_may_end_open, part.parts))
    return isinstance(part, Language) and part.kind != "text"
