"""Reads a structural tag, in either form that vLLM takes, into a tree of parts.

For example, the format `{"type": "tag", "begin": "<a>", "content": C, "end": "</a>"}` becomes the
sequence of the text "<a>", the part for the format C, and the text "</a>".
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.errors import ConstraintError, one_line
from goodform.grammar.lowering.gbnf import read_gbnf
from goodform.grammar.lowering.tag_parts import JsonPart, TagPart, either, repeat, sequence
from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER, ANYTHING, EMPTY, Language
from goodform.regular.pattern import Pattern
from goodform.regular.syntax import MAX_COUNT
from goodform.schema import json_pointer
from goodform.schema.document import MAX_PATTERN_CHARACTERS, SchemaDocument

_REPEATS = {"optional": (0, 1), "star": (0, None), "plus": (1, None)}
_ENDLESS_TEXT = "free text must be last, or be the content of a tag"


def read_tag(tag: Mapping[str, Any] | str) -> TagPart:
    """Raises ConstraintError with a pointer into the tag."""
    try:
        tag = jsontext.loads(tag if isinstance(tag, str) else jsontext.dumps(tag))
    except (TypeError, ValueError) as cause:
        raise ConstraintError(f"the structural tag is not JSON: {one_line(cause)}") from None
    root = _TagFields(tag, "")
    root.get("type", str, "")
    if "structures" in root.values:
        triggers = root.texts("triggers")
        tags = [_structure(structure) for structure in root.children("structures")]
        whole = _triggered(root, triggers, tags)
    else:
        whole = _format(root.child("format"), is_last=True)
    root.refuse_unread()
    return whole


@contextlib.contextmanager
def errors_below(pointer: str) -> Iterator[None]:
    """Moves the pointer of a schema's error to where the schema stands in the tag."""
    try:
        yield
    except ConstraintError as error:
        keyword = error.keyword or json_pointer.steps(pointer)[-1]
        raise ConstraintError(
            error.reason, keyword=keyword, pointer=pointer + error.pointer
        ) from None


class _TagFields:
    """An object of the tag. A field that nothing has read is refused, so none is ignored."""

    def __init__(self, values: Any, pointer: str) -> None:
        if not isinstance(values, dict):
            raise ConstraintError("it must be an object", keyword="format", pointer=pointer)
        self.values = values
        self._pointer = pointer
        self._unread = {key for key, value in values.items() if value not in (None, False, [])}

    def pointer(self, *steps: str | int) -> str:
        return json_pointer.join(steps, self._pointer)

    def error(self, key: str, reason: str) -> ConstraintError:
        return ConstraintError(reason, keyword=key, pointer=self.pointer(key))

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        """Without a default, the field is required."""
        self._unread.discard(key)
        value = default if self.values.get(key) is None else self.values[key]
        if not isinstance(value, kind):
            raise self.error(key, "it is missing" if value is None else "it has the wrong type")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.get(key, list | str, [])
        if isinstance(values, str):
            return [values]
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, "it must be a list of strings")
        return list(values)

    def child(self, key: str) -> "_TagFields":
        return _TagFields(self.get(key, dict), self.pointer(key))

    def children(self, key: str) -> list["_TagFields"]:
        items = self.get(key, list)
        if not items:
            raise self.error(key, "it must not be empty")
        return [_TagFields(item, self.pointer(key, index)) for index, item in enumerate(items)]

    def refuse_unread(self) -> None:
        if self._unread:
            raise self.error(min(self._unread), "it is not supported")


@dataclass(frozen=True)
class _DelimitedTag:
    """Content between a beginning and an end. The beginning is kept apart, to match triggers."""

    begin: str
    content: TagPart
    end: Language | str
    fields: _TagFields

    def part(self, after: str = "") -> TagPart:
        """The tag, or what is left of it after the trigger that it begins with."""
        self.fields.refuse_unread()
        return sequence(self.begin.removeprefix(after), self.content, self.end)


def _format(fields: _TagFields, *, is_last: bool, ends: Sequence[str] = ()) -> TagPart:
    """Read one format. Free text must know where to stop, so it needs one of these two.

    `is_last` says that nothing follows the format, and `ends` are the texts that may follow it.
    """
    kind = fields.get("type", str, "tag" if "begin" in fields.values else None)
    part: TagPart
    match kind:
        case "const_string":
            part = lang.text(fields.get("value", str))
        case "json_schema":
            if fields.get("style", str, "json") != "json":
                raise fields.error("style", "only json is supported")
            part = _json(fields, "json_schema")
        case "regex":
            part = _regex(fields)
        case "grammar":
            part = _grammar(fields)
        case "any_text":
            stops = [*fields.texts("excludes"), *ends]
            if not (is_last or ends):
                raise fields.error("type", _ENDLESS_TEXT)
            longest = fields.get("max_chars", int, MAX_COUNT)
            part = lang.both(_text_without(stops), _text_up_to(longest))
        case "sequence":
            *others, last = fields.children("elements")
            parts = [_format(element, is_last=False) for element in others]
            part = sequence(*parts, _format(last, is_last=is_last, ends=ends))
        case "or":
            elements = fields.children("elements")
            part = either(*(_format(element, is_last=is_last, ends=ends) for element in elements))
        case "optional" | "star" | "plus" | "repeat":
            fewest, most = _counts(fields) if kind == "repeat" else _REPEATS[kind]
            content = _format(fields.child("content"), is_last=is_last and most == 1)
            part = repeat(content, fewest, most)
        case "tag":
            part = _tag(fields).part()
        case "triggered_tags":
            tags = [_tag(tag) for tag in fields.children("tags")]
            if not (is_last or ends or fields.values.get("stop_after_first")):
                raise fields.error("type", _ENDLESS_TEXT)
            part = _triggered(fields, fields.texts("triggers"), tags, ends)
        case "tags_with_separator":
            part = _separated(fields)
        case _:
            raise fields.error("type", f"{kind!r} is not supported")
    fields.refuse_unread()
    return part


def _json(fields: _TagFields, key: str) -> JsonPart:
    schema = fields.get(key, dict | bool)
    with errors_below(fields.pointer(key)):
        return JsonPart(SchemaDocument(schema), fields.pointer(key))


def _regex(fields: _TagFields) -> Language:
    source = fields.get("pattern", str)
    with errors_below(fields.pointer("pattern")):
        if len(source) > MAX_PATTERN_CHARACTERS:
            raise ConstraintError(f"it has over {MAX_PATTERN_CHARACTERS:,} characters")
        regex = Pattern(source, whole=True)
        if not regex.exact:
            raise ConstraintError("lookbehind, \\b and back references can't be used inside a tag")
        return regex.language


def _grammar(fields: _TagFields) -> Language:
    source = fields.get("grammar", str)
    with errors_below(fields.pointer("grammar")):
        grammar = read_gbnf(source)
        if not isinstance(grammar, Language):
            raise ConstraintError("a grammar inside a tag can't be recursive")
        return grammar


def _counts(fields: _TagFields) -> tuple[int, int | None]:
    fewest = fields.get("min", int)
    most = fields.get("max", int)
    is_unlimited = most == -1
    if not 0 <= fewest <= (MAX_COUNT if is_unlimited else most) <= MAX_COUNT:
        raise fields.error("min", "the counts are out of range")
    return fewest, None if is_unlimited else most


def _tag(fields: _TagFields) -> _DelimitedTag:
    fields.get("type", str, "tag")
    ends = fields.texts("end")
    if not ends:
        raise fields.error("end", "it is missing")
    content = _format(fields.child("content"), is_last=False, ends=ends)
    return _DelimitedTag(fields.get("begin", str), content, lang.either(*ends), fields)


def _structure(fields: _TagFields) -> _DelimitedTag:
    """A tag in the older form, whose content is always JSON."""
    begin = fields.get("begin", str)
    return _DelimitedTag(begin, _json(fields, "schema"), fields.get("end", str), fields)


def _separated(fields: _TagFields) -> TagPart:
    """Tags with a separator between them, and no other text."""
    one = either(*(_tag(tag).part() for tag in fields.children("tags")))
    another = sequence(fields.get("separator", str), one)
    most_others = 0 if fields.get("stop_after_first", bool, False) else None
    some = sequence(one, repeat(another, 0, most_others))
    return some if fields.get("at_least_one", bool, False) else repeat(some, 0, 1)


def _triggered(
    fields: _TagFields, triggers: list[str], tags: list[_DelimitedTag], ends: Sequence[str] = ()
) -> TagPart:
    """Free text, in which a trigger must go on as one of the tags that begin with it."""
    if not (triggers and all(triggers)):
        raise fields.error("triggers", "it must list one or more texts")
    for tag in tags:
        if len([trigger for trigger in triggers if tag.begin.startswith(trigger)]) != 1:
            raise tag.fields.error("begin", "it must start with exactly one of the triggers")
    free_text = _text_without([*triggers, *fields.texts("excludes"), *ends])
    options = []
    for trigger in triggers:
        rests = [tag.part(after=trigger) for tag in tags if tag.begin.startswith(trigger)]
        if rests:
            # Text that is free until its last character, which completes the trigger.
            through_trigger = lang.both(
                lang.sequence(free_text, ANY_CHARACTER), lang.sequence(ANYTHING, trigger)
            )
            options.append(sequence(through_trigger, either(*rests)))
    text_then_tag = either(*options)
    bare_tag = either(*(tag.part() for tag in tags))
    at_least_one = fields.get("at_least_one", bool, False)
    if fields.get("stop_after_first", bool, False):
        return bare_tag if at_least_one else either(text_then_tag, free_text)
    return sequence(bare_tag if at_least_one else EMPTY, repeat(text_then_tag, 0, None), free_text)


def _text_without(stops: list[str]) -> Language:
    """Any text that holds none of these. An empty one is ignored."""
    any_stop = lang.either(*(stop for stop in stops if stop))
    return lang.other_than(lang.sequence(ANYTHING, any_stop, ANYTHING))


def _text_up_to(longest: int) -> Language:
    return ANYTHING if longest >= MAX_COUNT else lang.repeat(ANY_CHARACTER, 0, max(longest, 0))
