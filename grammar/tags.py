"""Structural tags: text with regular parts and JSON parts, in the forms that vLLM takes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from goodform import jsontext
from goodform.errors import ConstraintError, one_line
from goodform.grammar.gbnf import read_gbnf
from goodform.grammar.regular import language as lang
from goodform.grammar.regular.language import ANY_CHARACTER, ANYTHING, EMPTY, Language
from goodform.grammar.regular.pattern import Pattern
from goodform.grammar.regular.search import Reader
from goodform.grammar.regular.syntax import MAX_COUNT
from goodform.grammar.rules import Option, Repeated, Rules
from goodform.grammar.schema.document import MAX_PATTERN_CHARACTERS, SchemaDocument
from goodform.grammar.schema.lowering import lower
from goodform.grammar.schema.productions import add_json
from goodform.grammar.schema.shapes import has_free_keys
from goodform.grammar.schema.validation import Validator


@dataclass(frozen=True, eq=False)
class _Json:
    document: SchemaDocument
    at: str


@dataclass(frozen=True, eq=False)
class _Sequence:
    parts: tuple["_Part", ...]


@dataclass(frozen=True, eq=False)
class _Either:
    parts: tuple["_Part", ...]


@dataclass(frozen=True, eq=False)
class _Repeat:
    part: "_Part"
    fewest: int = 0
    most: int | None = None


_Part: TypeAlias = Language | _Json | _Sequence | _Either | _Repeat

_REPEATS = {"optional": (0, 1), "star": (0, None), "plus": (1, None)}


class Tags:
    """Raises ConstraintError with a pointer into the tag."""

    def __init__(self, tag: Mapping[str, Any] | str) -> None:
        try:
            tag = jsontext.loads(tag if isinstance(tag, str) else jsontext.dumps(tag))
        except (TypeError, ValueError) as cause:
            raise ConstraintError(f"the structural tag is not JSON: {one_line(cause)}") from None
        root = _Fields(tag, "")
        root.get("type", str, "")
        if "structures" in root.values:
            triggers, structures = root.texts("triggers"), root.children("structures")
            tags = [
                _Tag(s.get("begin", str), [_json(s, "schema"), s.get("end", str)], s)
                for s in structures
            ]
            self._root = _triggered(root, triggers, tags)
        else:
            self._root = _format(root.child("format"), is_last=True)
        root.finish()
        self._validators: dict[_Json, Validator] = {}

    def add_to(self, rules: Rules, deferred: set[str]) -> Option:
        def option(part: _Part) -> Option:
            match part:
                case Language():
                    return (part,)
                case _Sequence(parts):
                    return tuple(symbol for inner in parts for symbol in option(inner))
                case _Either(parts):
                    return (rules.add(*map(option, parts)),)
                case _Repeat(inner, fewest, most):
                    return (Repeated(rules.add(option(inner)), fewest, most),)
            if part not in named:
                with _Below(part.at):
                    lowered = lower(part.document)
                deferred.update(lowered.deferred)
                if has_free_keys(lowered.shapes):
                    # Inside other text, only validation finds a key that comes twice.
                    deferred.add("additionalProperties")
                named[part] = add_json(rules, lowered.shapes)
            return (named[part],)

        named: dict[_Json, str] = {}
        return option(self._root)

    def errors(self, text: str) -> list[str]:
        reader, furthest = Reader(), 0
        faults: list[tuple[str, ...]] = []

        def ends(part: _Part, starts: set[int]) -> set[int]:
            nonlocal furthest
            furthest = max([furthest, *starts])
            match part:
                case _ if not starts:
                    return set()
                case Language():
                    return {end for start in starts for end in reader.ends(part, text, start)}
                case _Sequence(parts):
                    for inner in parts:
                        starts = ends(inner, starts)
                    return starts
                case _Either(parts):
                    return set().union(*(ends(inner, starts) for inner in parts))
                case _Repeat(inner, fewest, most):
                    found, count = set(starts) if not fewest else set(), 0
                    while starts and count != most:
                        starts, count = ends(inner, starts), count + 1
                        if count >= fewest:
                            starts -= found
                            found |= starts
                    return found
            results = {end for start in starts for end in self._json_ends(part, text, start)}
            faults.extend(errors for _, errors in results if errors)
            return {end for end, errors in results if not errors}

        if len(text) in ends(self._root, {0}):
            return []
        return (
            list(faults[-1])
            if faults
            else [f"the text leaves the structure after {furthest} characters"]
        )

    def _json_ends(self, part: _Json, text: str, start: int) -> list[tuple[int, tuple[str, ...]]]:
        try:
            end = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError) as cause:
            return [(start, (f"not valid JSON: {one_line(cause)}",))]
        validator = self._validators.setdefault(part, Validator(part.document))
        # A number may end sooner, if the text after it begins like more of it.
        ends = range(start + 1, end + 1) if text[end - 1].isdigit() else [end]
        return [(end, tuple(validator.text_errors(text[start:end]))) for end in ends]


class _Fields:
    """An object of the tag. A field that nothing has read is refused, so none is ignored."""

    def __init__(self, values: Any, at: str) -> None:
        if not isinstance(values, dict):
            raise ConstraintError("it must be an object", keyword="format", pointer=at)
        self.values, self.at = values, at
        self._unread = {key for key, value in values.items() if value not in (None, False, [])}

    def error(self, key: str, reason: str) -> ConstraintError:
        return ConstraintError(reason, keyword=key, pointer=jsontext.pointer([key], self.at))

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

    def child(self, key: str) -> "_Fields":
        return _Fields(self.get(key, dict), jsontext.pointer([key], self.at))

    def children(self, key: str) -> list["_Fields"]:
        if not (items := self.get(key, list)):
            raise self.error(key, "it must not be empty")
        return [_Fields(item, jsontext.pointer([key, n], self.at)) for n, item in enumerate(items)]

    def finish(self) -> None:
        for key in sorted(self._unread):
            raise self.error(key, "it is not supported")


@dataclass(frozen=True)
class _Below:
    """Moves the pointer of a schema's error to where the schema stands in the tag."""

    at: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if isinstance(error, ConstraintError):
            keyword = error.keyword or self.at.rpartition("/")[2]
            raise ConstraintError(error.reason, keyword=keyword, pointer=self.at + error.pointer)


@dataclass(frozen=True)
class _Tag:
    begin: str
    rest: list[_Part | str]
    fields: _Fields

    def after(self, written: str = "") -> _Part:
        self.fields.finish()
        return _sequence(self.begin.removeprefix(written), *self.rest)


def _format(fields: _Fields, *, is_last: bool, ends: list[str] | None = None) -> _Part:
    """`ends` are the texts that may follow directly, at which free text stops."""
    kind = fields.get("type", str, "tag" if "begin" in fields.values else None)
    part: _Part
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


def _json(fields: _Fields, key: str) -> _Json:
    schema, at = fields.get(key, dict | bool), jsontext.pointer([key], fields.at)
    with _Below(at):
        return _Json(SchemaDocument(schema), at)


def _regular(fields: _Fields, key: str) -> Language:
    source = fields.get(key, str)
    with _Below(jsontext.pointer([key], fields.at)):
        if key == "pattern" and len(source) > MAX_PATTERN_CHARACTERS:
            raise ConstraintError(f"it has over {MAX_PATTERN_CHARACTERS:,} characters")
        if key == "grammar":
            if not isinstance(language := read_gbnf(source), Language):
                raise ConstraintError("a grammar inside a tag can't be recursive")
            return language
        if not (regex := Pattern(source, whole=True)).exact:
            raise ConstraintError("lookbehind, \\b and back references can't be used inside a tag")
        return regex.language


def _tag(fields: _Fields) -> _Tag:
    fields.get("type", str, "tag")
    if not (ends := fields.texts("end")):
        raise fields.error("end", "it is missing")
    content = _format(fields.child("content"), is_last=False, ends=ends)
    return _Tag(fields.get("begin", str), [content, lang.either(*ends)], fields)


def _triggered(
    fields: _Fields, triggers: list[str], tags: list[_Tag], ends: list[str] | None = None
) -> _Part:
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


def _sequence(*items: _Part | str) -> _Part:
    """Neighbouring regular parts become one, so that the first can't swallow the second."""
    parts: list[_Part] = []
    for item in items:
        item = lang.text(item) if isinstance(item, str) else item
        for part in item.parts if isinstance(item, _Sequence) else (item,):
            if isinstance(part, Language) and parts and isinstance(parts[-1], Language):
                parts[-1] = lang.sequence(parts[-1], part)
            elif (
                isinstance(part, Language)
                and parts
                and isinstance(parts[-1], _Either)
                and _may_end_regular(parts[-1])
            ):
                parts[-1] = _either(*(_sequence(option, part) for option in parts[-1].parts))
            elif part is not EMPTY:
                parts.append(part)
    return _Sequence(tuple(parts)) if len(parts) > 1 else parts[0] if parts else EMPTY


def _may_end_regular(part: _Part) -> bool:
    if isinstance(part, _Either | _Sequence):
        return any(map(_may_end_regular, part.parts[-1 * isinstance(part, _Sequence) :]))
    return isinstance(part, Language) and part.kind != "text"


def _either(*parts: _Part) -> _Part:
    regular = [part for part in parts if isinstance(part, Language)]
    if len(regular) == len(parts):
        return lang.either(*regular)
    return _Either(parts) if len(parts) > 1 else parts[0]


def _repeat(part: _Part, fewest: int, most: int | None) -> _Part:
    if isinstance(part, Language):
        return lang.repeat(part, fewest, most)
    return EMPTY if most == 0 else _Repeat(part, fewest, most)
