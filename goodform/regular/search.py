"""Matches text against a language, and finds its shortest text, by Brzozowski's derivatives.

Nothing here backtracks, so no pattern takes exponential time.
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


class Reader:
    """Remembers the derivatives that it has taken."""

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
        """Each place at which a match from `start` can end."""
        for position in range(start, len(text) + 1):
            if language.has_empty:
                yield position
            if (
                position == len(text)
                or (language := self.after(language, text[position])) is NOTHING
            ):
                return

    def shortest(self, language: Language, most_states: int = _MAX_STATES) -> str | bool:
        """A shortest text. Otherwise False if there is none, and True if the search gave up."""
        if language.plain:
            return language is not NOTHING and self._shortest_of_plain(language)
        order = itertools.count()
        queue = [(language.lengths[0], 0, next(order), language)]
        steps: dict[Language, tuple[Language, str] | None] = {language: None}
        for _ in range(int(min(most_states, _SPARE_STATES + 2 * language.lengths[0]))):
            if not queue:
                break
            _, depth, _, state = heapq.heappop(queue)
            if state.has_empty:
                path = []
                while step := steps[state]:
                    state = step[0]
                    path.append(step[1])
                return "".join(reversed(path))
            for character in self._distinct_starts(state):
                rest = self.after(state, character)
                if rest is not NOTHING and rest not in steps:
                    steps[rest] = state, character
                    # Depth is negative, so that of two equals the longer path goes on first.
                    entry = rest.lengths[0] + 1 - depth, depth - 1, next(order), rest
                    heapq.heappush(queue, entry)
        return bool(queue)

    def _shortest_of_plain(self, language: Language) -> str:
        match language.kind:
            case "chars":
                return next(
                    c for c in self._distinct_starts(language) if _within(language.ranges, ord(c))
                )
            case "either":
                return self._shortest_of_plain(min(language.parts, key=lambda p: p.lengths[0]))
        inner = "".join(map(self._shortest_of_plain, language.parts if language.counts[0] else ()))
        return language.text + inner * language.counts[0]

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
                more = lang.repeat(parts[0], max(fewest - 1, 0), most and most - 1)
                return lang.sequence(self.after(parts[0], character), more)
            case "either":
                return lang.either(*(self.after(part, character) for part in parts))
            case "both":
                return lang.both(*(self.after(part, character) for part in parts))
            case "other":
                return lang.other_than(self.after(parts[0], character))

    def _distinct_starts(self, language: Language) -> list[str]:
        """One character of each group that the language treats alike."""
        sets = frozenset(_first_sets(language))
        if sets not in self._samples:
            edges = {0, 0xE000, *(e for s in sets for low, high in s for e in (low, high + 1))}
            usable = (code for code in edges if code <= 0x10FFFF and not 0xD7FF < code < 0xE000)
            groups: dict[tuple[bool, ...], str] = {}
            for code in (*map(ord, _PREFERRED), *sorted(usable, key=lambda c: (c < 0x20, c))):
                groups.setdefault(tuple(_within(ranges, code) for ranges in sets), chr(code))
            self._samples[sets] = list(groups.values())
        return self._samples[sets]


def matches(language: Language, text: str) -> bool:
    end, rest = Reader().read(language, text)
    return end == len(text) and rest.has_empty


def _within(ranges: Ranges, code: int) -> bool:
    index = bisect.bisect_right(ranges, (code, 0x110000)) - 1
    return index >= 0 and code <= ranges[index][1]


def _first_sets(language: Language) -> Iterator[Ranges]:
    seen, pending = set(), [language]
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if node.ranges or node.text:
            yield node.ranges or ((ord(node.text[0]), ord(node.text[0])),)
        for part in node.parts:
            pending.append(part)
            if node.kind == "sequence" and not part.has_empty:
                break
