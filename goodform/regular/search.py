"""Matches text against a language, and finds its shortest text, by Brzozowski's derivatives.

The derivative of a language by a character is what may follow that character. That of `ab|ac|d` by
"a" is `b|c`, and by "x" it is NOTHING. A text matches if the empty text is in what remains after
its last character. Nothing here backtracks, so no pattern takes exponential time.
"""

import bisect
import heapq
import itertools
from collections.abc import Iterator

from goodform.regular import language as lang
from goodform.regular.language import EMPTY, NOTHING, Language, Ranges

# Where any character will do, the first of these is the least surprising.
_PREFERRED = "0aA1-_ "
_SPARE_STATES = 400
_MAX_STATES = 10_000

_Steps = dict[Language, tuple[Language, str] | None]
"""For each state of a search, the state before it and the character that led from there."""


class Reader:
    """Takes derivatives of languages, and remembers those that it has taken."""

    def __init__(self) -> None:
        self._derivatives: dict[tuple[Language, str], Language] = {}
        self._samples: dict[frozenset[Ranges], list[str]] = {}

    def after(self, language: Language, character: str) -> Language:
        """What may follow this character."""
        key = language, character
        if (rest := self._derivatives.get(key)) is None:
            rest = self._derivatives[key] = self._derive(language, character)
        return rest

    def read(self, language: Language, text: str, start: int = 0) -> tuple[int, Language]:
        """Go as far as the language allows. Return where that is, and what may follow there."""
        for position in range(start, len(text)):
            if (rest := self.after(language, text[position])) is NOTHING:
                return position, language
            language = rest
        return len(text), language

    def ends(self, language: Language, text: str, start: int) -> Iterator[int]:
        """Each position at which a match from `start` can end."""
        for position in range(start, len(text) + 1):
            if language.has_empty:
                yield position
            if position == len(text):
                return
            language = self.after(language, text[position])
            if language is NOTHING:
                return

    def shortest(self, language: Language, most_states: int = _MAX_STATES) -> str | bool:
        """A shortest text. Otherwise False if there is none, and True if the search gave up."""
        if language is NOTHING:
            return False
        if language.plain:
            return self._shortest_of_plain(language)
        # An A* search, whose states are derivatives and whose estimate is their least length.
        order = itertools.count()
        queue = [(language.lengths[0], 0, next(order), language)]
        came_from: _Steps = {language: None}
        for _ in range(int(min(most_states, _SPARE_STATES + 2 * language.lengths[0]))):
            if not queue:
                break
            _, minus_depth, _, state = heapq.heappop(queue)
            if state.has_empty:
                return _text_that_led_to(state, came_from)
            next_depth = 1 - minus_depth
            for character in self._distinct_starts(state):
                rest = self.after(state, character)
                if rest is not NOTHING and rest not in came_from:
                    came_from[rest] = state, character
                    estimate = next_depth + rest.lengths[0]
                    # Of two states with the same estimate, the deeper goes on first.
                    heapq.heappush(queue, (estimate, -next_depth, next(order), rest))
        gave_up = bool(queue)
        return gave_up

    def _shortest_of_plain(self, language: Language) -> str:
        match language.kind:
            case "text":
                return language.text
            case "chars":
                starts = self._distinct_starts(language)
                return next(start for start in starts if _within(language.ranges, ord(start)))
            case "either":
                shortest_part = min(language.parts, key=lambda part: part.lengths[0])
                return self._shortest_of_plain(shortest_part)
            case "repeat":
                fewest = language.counts[0]
                return self._shortest_of_plain(language.parts[0]) * fewest if fewest else ""
        return "".join(map(self._shortest_of_plain, language.parts))

    def _derive(self, language: Language, character: str) -> Language:
        parts = language.parts
        match language.kind:
            case "text":
                fits = language.text[:1] == character
                return lang.text(language.text[1:]) if fits else NOTHING
            case "chars":
                return EMPTY if _within(language.ranges, ord(character)) else NOTHING
            case "sequence":
                options = []
                for index, part in enumerate(parts):
                    if (rest := self.after(part, character)) is not NOTHING:
                        options.append(lang.sequence(rest, *parts[index + 1 :]))
                    if not part.has_empty:
                        break
                return lang.either(*options)
            case "repeat":
                fewest, most = language.counts
                more = lang.repeat(parts[0], max(fewest - 1, 0), None if most is None else most - 1)
                return lang.sequence(self.after(parts[0], character), more)
            case "either":
                return lang.either(*(self.after(part, character) for part in parts))
            case "both":
                return lang.both(*(self.after(part, character) for part in parts))
            case "other":
                return lang.other_than(self.after(parts[0], character))

    def _distinct_starts(self, language: Language) -> list[str]:
        """One character from each group that the language treats alike as a first character."""
        sets = frozenset(_first_sets(language))
        if sets not in self._samples:
            self._samples[sets] = _samples(sets)
        return self._samples[sets]


def matches(language: Language, text: str) -> bool:
    end, rest = Reader().read(language, text)
    return end == len(text) and rest.has_empty


def _text_that_led_to(state: Language, came_from: _Steps) -> str:
    characters = []
    while step := came_from[state]:
        state, character = step
        characters.append(character)
    return "".join(reversed(characters))


def _samples(sets: frozenset[Ranges]) -> list[str]:
    """One character for each combination of these sets that a character can be in."""
    edges = {0, 0xE000}
    for ranges in sets:
        for low, high in ranges:
            edges.update((low, high + 1))
    usable = (code for code in edges if code <= 0x10FFFF and not 0xD7FF < code < 0xE000)
    controls_last = sorted(usable, key=lambda code: (code < 0x20, code))
    groups: dict[tuple[bool, ...], str] = {}
    for code in (*map(ord, _PREFERRED), *controls_last):
        groups.setdefault(tuple(_within(ranges, code) for ranges in sets), chr(code))
    return list(groups.values())


def _within(ranges: Ranges, code: int) -> bool:
    index = bisect.bisect_right(ranges, (code, 0x110000)) - 1
    return index >= 0 and code <= ranges[index][1]


def _first_sets(language: Language) -> Iterator[Ranges]:
    """The sets of characters that the language tests its first character against."""
    seen = set()
    pending = [language]
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if node.ranges:
            yield node.ranges
        elif node.text:
            code = ord(node.text[0])
            yield ((code, code),)
        for part in node.parts:
            pending.append(part)
            if node.kind == "sequence" and not part.has_empty:
                break
