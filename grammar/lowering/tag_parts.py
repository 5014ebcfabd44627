"""Reads a structural tag, in the forms that vLLM takes, into regular parts and JSON parts."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from goodform import jsontext
from goodform.errors import ConstraintError, one_line
from goodform.grammar.lowering.gbnf import read_gbnf
from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER, ANYTHING, EMPTY, Language
from goodform.regular.pattern import Pattern
from goodform.regular.syntax import MAX_COUNT
from goodform.schema import json_pointer
from goodform.schema.document import MAX_PATTERN_CHARACTERS, SchemaDocument


@dataclass(frozen=True, eq=False)
class JsonPart:
    document: SchemaDocument
    pointer: str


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

_REPEATS = {"optional": (0, 1), "star": (0, None), "plus": (1, None)}


def read_tag(tag: Mapping[str, Any] | str) -> TagPart:
    """Raises ConstraintError with a pointer into the tag."""
    try:
        tag = jsontext.loads(tag if isinstance(tag, str) else jsontext.dumps(tag))
    except (TypeError, ValueError) as cause:
        raise ConstraintError(f"the structural tag is not JSON: {one_line(cause)}") from None
    root = _TagFields(tag, "")
    root.get("type", str, "")
    if "structures" in root.values:
        triggers, structures = root.texts("triggers"), root.children("structures")
        tags = [
            _DelimitedTag(s.get("begin", str), [_json(s, "schema"), s.get("end", str)], s)
            for s in structures
        ]
        whole = _triggered(root, triggers, tags)
    else:
        whole = _format(root.child("format"), is_last=True)
    root.finish()
    return whole


class _TagFields:
    """An object of the tag. A field that nothing has read is refused, so none is ignored."""

    def __init__(self, values: Any, pointer: str) -> None:
        if not isinstance(values, dict):
            raise ConstraintError("it must be an object", keyword="format", pointer=pointer)
        self.values, self.pointer = values, pointer
        self._unread = {key for key, value in values.items() if value not in (None, False, [])}

    def error(self, key: str, reason: str) -> ConstraintError:
        return ConstraintError(reason, keyword=key, pointer=json_pointer.join([key], self.pointer))

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        self._unread.discard(key)
        value = default if self.values.get(key) is None else self.values[key]
        if not isinstance(value, kind):
            raise self.error(key, "it is missing" if value is None else "it has the wrong type")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.get(key, list | str, [])
        values = [values] if isinstance(values, str) else values
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, "it must be a list of strings")
        return list(values)

    def child(self, key: str) -> "_TagFields":
        return _TagFields(self.get(key, dict), json_pointer.join([key], self.pointer))

    def children(self, key: str) -> list["_TagFields"]:
        if not (items := self.get(key, list)):
            raise self.error(key, "it must not be empty")
        return [
            _TagFields(item, json_pointer.join([key, n], self.pointer))
            for n, item in enumerate(items)
        ]

    def finish(self) -> None:
        for key in sorted(self._unread):
            raise self.error(key, "it is not supported")


@contextlib.contextmanager
def errors_below(pointer: str) -> Iterator[None]:
    """Moves the pointer of a schema's error to where the schema stands in the tag."""
    try:
        yield
    except ConstraintError as error:
        keyword = error.keyword or pointer.rpartition("/")[2]
        raise ConstraintError(
            error.reason, keyword=keyword, pointer=pointer + error.pointer
        ) from None


@dataclass(frozen=True)
class _DelimitedTag:
    begin: str
    rest: list[TagPart | str]
    fields: _TagFields

    def after(self, written: str = "") -> TagPart:
        self.fields.finish()
        return _sequence(self.begin.removeprefix(written), *self.rest)


def _format(fields: _TagFields, *, is_last: bool, ends: list[str] | None = None) -> TagPart:
    """`ends` are the texts that may follow directly, at which free text stops."""
    kind = fields.get("type", str, "tag" if "begin" in fields.values else None)
    part: TagPart
    match kind:
        case "const_string":
            part = lang.text(fields.get("value", str))
        case "json_schema":
            if fields.get("style", str, "json") != "json":
                raise fields.error("style", "only json is supported")
            part = _json(fields, "json_schema")
        case "regex" | "grammar":
            part = _regular(fields, "pattern" if kind == "regex" else "grammar")
        case "any_text":
            stops = [stop for stop in (*fields.texts("excludes"), *(ends or ())) if stop]
            if not (is_last or ends):
                raise fields.error("type", "free text must be last, or be the content of a tag")
            most = fields.get("max_chars", int, MAX_COUNT)
            part = lang.both(_without(stops), _up_to(most))
        case "sequence":
            *others, last = fields.children("elements")
            parts = [_format(element, is_last=False) for element in others]
            part = _sequence(*parts, _format(last, is_last=is_last, ends=ends))
        case "or":
            elements = fields.children("elements")
            part = _either(*(_format(e, is_last=is_last, ends=ends) for e in elements))
        case "optional" | "star" | "plus" | "repeat":
            fewest, most = _REPEATS.get(kind) or (fields.get("min", int), fields.get("max", int))
            most = None if most == -1 else most
            if not 0 <= fewest <= (MAX_COUNT if most is None else most) <= MAX_COUNT:
                raise fields.error("min", "the counts are out of range")
            content = _format(fields.child("content"), is_last=is_last and most == 1)
            part = _repeat(content, fewest, most)
        case "tag":
            part = _tag(fields).after()
        case "triggered_tags":
            tags = list(map(_tag, fields.children("tags")))
            if not (is_last or ends or fields.values.get("stop_after_first")):
                raise fields.error("type", "free text must be last, or be the content of a tag")
            part = _triggered(fields, fields.texts("triggers"), tags, ends or [])
        case "tags_with_separator":
            one = _either(*(_tag(tag).after() for tag in fields.children("tags")))
            more = _sequence(fields.get("separator", str), one)
            part = _sequence(
                one, _repeat(more, 0, 0 if fields.get("stop_after_first", bool, False) else None)
            )
            part = part if fields.get("at_least_one", bool, False) else _repeat(part, 0, 1)
        case _:
            raise fields.error("type", f"{kind!r} is not supported")
    fields.finish()
    return part


def _json(fields: _TagFields, key: str) -> JsonPart:
    schema, pointer = fields.get(key, dict | bool), json_pointer.join([key], fields.pointer)
    with errors_below(pointer):
        return JsonPart(SchemaDocument(schema), pointer)


def _regular(fields: _TagFields, key: str) -> Language:
    source = fields.get(key, str)
    with errors_below(json_pointer.join([key], fields.pointer)):
        if key == "pattern" and len(source) > MAX_PATTERN_CHARACTERS:
            raise ConstraintError(f"it has over {MAX_PATTERN_CHARACTERS:,} characters")
        if key == "grammar":
            if not isinstance(language := read_gbnf(source), Language):
                raise ConstraintError("a grammar inside a tag can't be recursive")
            return language
        if not (regex := Pattern(source, whole=True)).exact:
            raise ConstraintError("lookbehind, \\b and back references can't be used inside a tag")
        return regex.language


def _tag(fields: _TagFields) -> _DelimitedTag:
    fields.get("type", str, "tag")
    if not (ends := fields.texts("end")):
        raise fields.error("end", "it is missing")
    content = _format(fields.child("content"), is_last=False, ends=ends)
    return _DelimitedTag(fields.get("begin", str), [content, lang.either(*ends)], fields)


def _triggered(
    fields: _TagFields,
    triggers: list[str],
    tags: list[_DelimitedTag],
    ends: list[str] | None = None,
) -> TagPart:
    """Free text, in which a trigger must go on as one of the tags that begin with it."""
    if not (triggers and all(triggers)):
        raise fields.error("triggers", "it must list one or more texts")
    for tag in tags:
        if sum(tag.begin.startswith(trigger) for trigger in triggers) != 1:
            raise tag.fields.error("begin", "it must start with exactly one of the triggers")
    stops = [*triggers, *fields.texts("excludes"), *(ends or ())]
    free = _without([stop for stop in stops if stop])
    calls = []
    for trigger in triggers:
        if own := [tag.after(trigger) for tag in tags if tag.begin.startswith(trigger)]:
            lead = lang.both(lang.sequence(free, ANY_CHARACTER), lang.sequence(ANYTHING, trigger))
            calls.append(_sequence(lead, _either(*own)))
    call, first = _either(*calls), _either(*(tag.after() for tag in tags))
    at_least_one = fields.get("at_least_one", bool, False)
    if fields.get("stop_after_first", bool, False):
        return first if at_least_one else _either(call, free)
    return _sequence(first if at_least_one else EMPTY, _repeat(call, 0, None), free)


def _without(texts: list[str]) -> Language:
    return lang.other_than(lang.sequence(ANYTHING, lang.either(*texts), ANYTHING))


def _up_to(most: int) -> Language:
    return ANYTHING if most >= MAX_COUNT else lang.repeat(ANY_CHARACTER, 0, max(most, 0))


def _sequence(*items: TagPart | str) -> TagPart:
    """Neighbouring regular parts become one, so that the first can't swallow the second."""
    parts: list[TagPart] = []
    for item in items:
        item = lang.text(item) if isinstance(item, str) else item
        for part in item.parts if isinstance(item, SequencePart) else (item,):
            if isinstance(part, Language) and parts and isinstance(parts[-1], Language):
                parts[-1] = lang.sequence(parts[-1], part)
            elif (
                isinstance(part, Language)
                and parts
                and isinstance(parts[-1], EitherPart)
                and _may_end_regular(parts[-1])
            ):
                parts[-1] = _either(*(_sequence(option, part) for option in parts[-1].parts))
            elif part is not EMPTY:
                parts.append(part)
    return SequencePart(tuple(parts)) if len(parts) > 1 else parts[0] if parts else EMPTY


def _may_end_regular(part: TagPart) -> bool:
    if isinstance(part, EitherPart | SequencePart):
        return any(map(_may_end_regular, part.parts[-1 * isinstance(part, SequencePart) :]))
    return isinstance(part, Language) and part.kind != "text"


def _either(*parts: TagPart) -> TagPart:
    regular = [part for part in parts if isinstance(part, Language)]
    if len(regular) == len(parts):
        return lang.either(*regular)
    return EitherPart(parts) if len(parts) > 1 else parts[0]


def _repeat(part: TagPart, fewest: int, most: int | None) -> TagPart:
    if isinstance(part, Language):
        return lang.repeat(part, fewest, most)
    return EMPTY if most == 0 else RepeatPart(part, fewest, most)
