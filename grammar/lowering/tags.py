"""A structural tag, as rules for the mask and as a check for the final validation."""

import json
from collections.abc import Mapping
from typing import Any

from goodform.errors import unreadable
from goodform.grammar.lowering.json_schema import lower
from goodform.grammar.lowering.productions import add_json
from goodform.grammar.lowering.shapes import has_free_keys
from goodform.grammar.lowering.tag_parts import (
    EitherPart,
    JsonPart,
    RepeatPart,
    SequencePart,
    TagPart,
)
from goodform.grammar.lowering.tag_syntax import errors_below, read_tag
from goodform.grammar.rules import Option, Repeated, Rules
from goodform.regular.language import Language
from goodform.regular.search import Reader
from goodform.schema.validation import Validator


class Tags:
    """A structural tag that has been read. Raises ConstraintError with a pointer into the tag."""

    def __init__(self, tag: Mapping[str, Any] | str) -> None:
        self._root = read_tag(tag)
        self._validators: dict[JsonPart, Validator] = {}

    def add_to(self, rules: Rules, deferred: set[str]) -> Option:
        """Add the rules that the tag needs, and return the symbols for the whole of it."""
        json_rules: dict[JsonPart, str] = {}

        def option(part: TagPart) -> Option:
            match part:
                case Language():
                    return (part,)
                case SequencePart(parts):
                    return tuple(symbol for inner in parts for symbol in option(inner))
                case EitherPart(parts):
                    return (rules.add(*map(option, parts)),)
                case RepeatPart(inner, fewest, most):
                    return (Repeated(rules.add(option(inner)), fewest, most),)
            if part not in json_rules:
                json_rules[part] = _add_json_part(part, rules, deferred)
            return (json_rules[part],)

        return option(self._root)

    def errors(self, text: str) -> list[str]:
        matcher = _TagMatcher(text, self._validators)
        if len(text) in matcher.ends(self._root, {0}):
            return []
        if matcher.last_json_errors:
            return matcher.last_json_errors
        return [f"the text leaves the structure after {matcher.furthest} characters"]


def _add_json_part(part: JsonPart, rules: Rules, deferred: set[str]) -> str:
    with errors_below(part.pointer):
        lowered = lower(part.document)
    deferred.update(lowered.deferred)
    if has_free_keys(lowered.shapes):
        # Inside other text, only validation finds a key that comes twice.
        deferred.add("additionalProperties")
    return add_json(rules, lowered.shapes)


class _TagMatcher:
    """Matches one text against the parts of a tag, following every possible split at once."""

    def __init__(self, text: str, validators: dict[JsonPart, Validator]) -> None:
        self.furthest = 0
        self.last_json_errors: list[str] = []
        self._text = text
        self._validators = validators
        self._reader = Reader()

    def ends(self, part: TagPart, starts: set[int]) -> set[int]:
        """The positions at which the part can end, if it begins at one of `starts`."""
        if not starts:
            return set()
        self.furthest = max(self.furthest, *starts)
        found: set[int] = set()
        match part:
            case Language():
                for start in starts:
                    found.update(self._reader.ends(part, self._text, start))
            case SequencePart(parts):
                found = starts
                for inner in parts:
                    found = self.ends(inner, found)
            case EitherPart(parts):
                for inner in parts:
                    found |= self.ends(inner, starts)
            case RepeatPart(inner, fewest, most):
                if fewest == 0:
                    found |= starts
                count = 0
                while starts and count != most:
                    starts = self.ends(inner, starts)
                    count += 1
                    if count >= fewest:
                        # Going on only from new positions is what ends a repeat with no limit.
                        starts -= found
                        found |= starts
            case JsonPart():
                for start in sorted(starts):
                    found |= self._json_ends(part, start)
        return found

    def _json_ends(self, part: JsonPart, start: int) -> set[int]:
        try:
            _, longest = json.JSONDecoder().raw_decode(self._text, start)
        except (ValueError, RecursionError) as cause:
            self.last_json_errors = [unreadable(cause)]
            return set()
        validator = self._validators.setdefault(part, Validator(part.document))
        # A number may end sooner, if the text after it begins like more of it.
        is_number = self._text[longest - 1].isdigit()
        shortest = start + 1 if is_number else longest
        found = set()
        for end in range(shortest, longest + 1):
            if errors := validator.text_errors(self._text[start:end]):
                self.last_json_errors = errors
            else:
                found.add(end)
        return found
