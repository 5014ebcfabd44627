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
    errors_below,
    read_tag,
)
from goodform.grammar.rules import Option, Repeated, Rules
from goodform.regular.language import Language
from goodform.regular.search import Reader
from goodform.schema.validation import Validator


class Tags:
    """Raises ConstraintError with a pointer into the tag."""

    def __init__(self, tag: Mapping[str, Any] | str) -> None:
        self._root = read_tag(tag)
        self._validators: dict[JsonPart, Validator] = {}

    def add_to(self, rules: Rules, deferred: set[str]) -> Option:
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
            if part not in named:
                with errors_below(part.pointer):
                    lowered = lower(part.document)
                deferred.update(lowered.deferred)
                if has_free_keys(lowered.shapes):
                    # Inside other text, only validation finds a key that comes twice.
                    deferred.add("additionalProperties")
                named[part] = add_json(rules, lowered.shapes)
            return (named[part],)

        named: dict[JsonPart, str] = {}
        return option(self._root)

    def errors(self, text: str) -> list[str]:
        reader, furthest = Reader(), 0
        faults: list[tuple[str, ...]] = []

        def ends(part: TagPart, starts: set[int]) -> set[int]:
            nonlocal furthest
            furthest = max([furthest, *starts])
            match part:
                case _ if not starts:
                    return set()
                case Language():
                    return {end for start in starts for end in reader.ends(part, text, start)}
                case SequencePart(parts):
                    for inner in parts:
                        starts = ends(inner, starts)
                    return starts
                case EitherPart(parts):
                    return set().union(*(ends(inner, starts) for inner in parts))
                case RepeatPart(inner, fewest, most):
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

    def _json_ends(
        self, part: JsonPart, text: str, start: int
    ) -> list[tuple[int, tuple[str, ...]]]:
        try:
            end = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError) as cause:
            return [(start, (unreadable(cause),))]
        validator = self._validators.setdefault(part, Validator(part.document))
        # A number may end sooner, if the text after it begins like more of it.
        ends = range(start + 1, end + 1) if text[end - 1].isdigit() else [end]
        return [(end, tuple(validator.text_errors(text[start:end]))) for end in ends]
