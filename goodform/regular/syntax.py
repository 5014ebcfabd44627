"""Parses regular expressions: ECMA-262's, with the Python spellings that schemas often use.

For example, `^a+|b` becomes a Group with two options. The first is an Anchor and then a Repeat of
Characters, and the second is Characters alone. Flags, escapes and classes all end up as ranges.
"""

import functools
import re
import sys
from bisect import bisect_left
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

import regex

from goodform.errors import ConstraintError
from goodform.regular.language import Ranges, inverse, merge

MAX_COUNT = 1_000_000

_MAX_DEPTH = 64
_WORD = ((48, 57), (65, 90), (95, 95), (97, 122))
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES = {
    "d": ((48, 57),),
    "w": _WORD,
    "s": merge([*((ord(space), ord(space)) for space in _SPACES), (0x2000, 0x200A)]),
}
_POSIX = {
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "digit": "0-9",
    "xdigit": "0-9a-fA-F",
    "lower": "a-z",
    "upper": "A-Z",
    "word": r"\w",
    "space": r"\t-\r ",
    "blank": r"\t ",
    "punct": "!-/:-@[-`{-~",
    "graph": "!-~",
    "print": " -~",
    "cntrl": r"\0-\x1f\x7f",
    "ascii": r"\0-\x7f",
}
_LINE_ENDS = ((10, 10), (13, 13), (0x2028, 0x2029))
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "0": 0}
_BACKSPACE = 8
_HYPHEN = (45, 45)
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHORS = {"^": "^", "$": "$", r"\A": "^", r"\Z": "$", r"\z": "$", r"\b": r"\b", r"\B": r"\B"}


@dataclass(frozen=True)
class Characters:
    ranges: Ranges


@dataclass(frozen=True)
class Group:
    options: tuple[tuple["Node", ...], ...]
    opener: str = "(?:"
    """As Python writes it: capturing or not, or one of the four kinds of lookaround."""


@dataclass(frozen=True)
class Repeat:
    node: "Node"
    fewest: int
    most: int | None


@dataclass(frozen=True)
class Anchor:
    mark: str


@dataclass(frozen=True)
class BackReference:
    group: int


Node: TypeAlias = Characters | Group | Repeat | Anchor | BackReference


class Cursor:
    """A position in a source text, from which errors get their line and column."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0

    @property
    def ended(self) -> bool:
        return self.position == len(self.source)

    def peek(self, pattern: str) -> re.Match[str] | None:
        return _compiled(pattern).match(self.source, self.position)

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.position = found.end()
        return found

    def fail(self, reason: str, position: int | None = None) -> NoReturn:
        before = self.source[: self.position if position is None else position]
        line = before.count("\n") + 1
        column = len(before) - before.rfind("\n")
        raise ConstraintError(f"{reason} (line {line}, column {column})")

    def counts(self, most_allowed: int) -> tuple[int, int | None] | None:
        """Take `*`, `+`, `?` or a count in braces, and return the fewest and most repeats."""
        if mark := self.take(r"[*+?]"):
            return _QUANTIFIERS[mark[0]]
        if not (found := self.take(r"\{(?= *,? *\d) *(\d{0,20}) *(,?) *(\d{0,20}) *\}")):
            return None
        lower, comma, upper = found.groups()
        fewest = int(lower or 0)
        most = None if comma else fewest
        if upper:
            most = int(upper)
        if most is not None and fewest > most:
            self.fail("the counts are out of order", found.start())
        if fewest > most_allowed:
            self.fail(f"a count is over {most_allowed:,}", found.start())
        return fewest, None if most is None else min(most, most_allowed)


def parse(source: str) -> Group:
    """Raises ConstraintError, with a line and a column."""
    parser = _RegexParser(source)
    options = parser.options(0)
    if not parser.ended:
        parser.fail("this ) closes nothing")
    return Group(options)


class _RegexParser(Cursor):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._flags = ""
        self._groups: list[str | None] = []
        """The name, if it has one, of each capturing group so far."""

    def options(self, depth: int) -> tuple[tuple[Node, ...], ...]:
        if depth > _MAX_DEPTH:
            self.fail(f"groups are nested more than {_MAX_DEPTH} deep")
        options: list[list[Node]] = [[]]
        while not self.ended and not self.peek(r"\)"):
            if self.take(r"\|"):
                options.append([])
            elif flags := self.take(r"\(\?([isu]+)\)"):
                self._flags += flags[1]
            else:
                options[-1].append(self._repeated(self._atom(depth)))
        return tuple(map(tuple, options))

    def _repeated(self, node: Node) -> Node:
        if not (counts := self.counts(MAX_COUNT)):
            return node
        self.take(r"\?")  # Laziness changes what is captured, and not what matches.
        return Repeat(node, *counts)

    def _atom(self, depth: int) -> Node:
        if anchor := self.take(r"[\^$]|\\[AZzbB]"):
            return Anchor(_ANCHORS[anchor[0]])
        if self.peek(r"[*+?]"):
            self.fail("there is nothing to repeat")
        if self.take(r"\."):
            return Characters(inverse(() if "s" in self._flags else _LINE_ENDS))
        if reference := self.take(r"\\([1-9])|\\k<(\w+)>|\(\?P=(\w+)\)"):
            return self._back_reference(reference)
        if self.peek(r"\("):
            return self._group(depth)
        if self.peek(r"\["):
            return Characters(self._character_class())
        return Characters(self._with_other_cases(self._character()))

    def _back_reference(self, reference: re.Match[str]) -> BackReference:
        number = reference[1]
        name = reference[2] or reference[3]
        if number and int(number) <= len(self._groups):
            return BackReference(int(number))
        if name and name in self._groups:
            return BackReference(self._groups.index(name) + 1)
        self.fail("no such group comes before", reference.start())

    def _group(self, depth: int) -> Group:
        start = self.position
        outer_flags = self._flags
        opener = "(?:"
        if look := self.take(r"\(\?<?[=!]"):
            opener = look[0]
        elif flags := self.take(r"\(\?([isu]*):"):
            self._flags += flags[1]
        elif capture := self.take(r"\(\?P?<([\w$]+)>|\((?!\?)"):
            opener = "("
            self._groups.append(capture[1])
        else:
            self.fail("this kind of group is not supported")
        options = self.options(depth + 1)
        self._flags = outer_flags
        if not self.take(r"\)"):
            self.fail("this ( is never closed", start)
        return Group(options, opener)

    def _character_class(self) -> Ranges:
        start = self.position
        self.position += 1
        negated = self.take(r"\^")
        ranges: list[tuple[int, int]] = []
        while not self.take(r"\]"):
            if self.ended:
                self.fail("this [ is never closed", start)
            if posix := self.take(rf"\[:({'|'.join(_POSIX)}):\]"):
                ranges += _RegexParser(f"[{_POSIX[posix[1]]}]")._character_class()
            else:
                ranges += self._class_item()
        cased = self._with_other_cases(tuple(ranges))
        return inverse(cased) if negated else cased

    def _class_item(self) -> Ranges:
        """A range such as `a-z`, or a single character or escape."""
        first = self._character()
        dash = self.take(r"-(?=[^\]])") if _is_single(first) else None
        if not dash:
            return first
        last = self._character()
        if not _is_single(last):
            # In `[a-\d]` the hyphen stands for itself.
            return (*first, _HYPHEN, *last)
        if first > last:
            self.fail("the range is out of order", dash.start())
        return ((first[0][0], last[0][0]),)

    def _character(self) -> Ranges:
        """One character, or an escape that stands for a class of them."""
        if named := self.take(r"\\([dwsDWS])|\\([pP])(?:\{([\w =&-]+)\}|([A-Z]))"):
            letter = named[1] or named[2]
            ranges = _CLASSES.get(letter.lower()) or _unicode_property(named[3] or named[4])
            if not ranges:
                self.fail("there is no such Unicode property", named.start())
            return inverse(ranges) if letter.isupper() else ranges
        code = self._code_point()
        return ((code, code),)

    def _code_point(self) -> int:
        if pair := self.take(r"\\u([dD][89abAB][\da-fA-F]{2})\\u([dD][c-fC-F][\da-fA-F]{2})"):
            return ord(bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"))
        if number := self.take(
            r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00[\da-fA-F]{6}|[ux]\{[\da-fA-F]{1,6}\})"
        ):
            code = int(number[0][2:].strip("{}"), 16)
            if code > sys.maxunicode:
                self.fail("there is no such character", number.start())
            return code
        if control := self.take(r"\\c([a-zA-Z])"):
            return ord(control[1]) % 32
        if escape := self.take(r"\\(.)"):
            # Outside a class, `\b` has already been taken as an anchor.
            return _BACKSPACE if escape[1] == "b" else _CONTROLS.get(escape[1], ord(escape[1]))
        if literal := self.take(r"[^\\]"):
            return ord(literal[0])
        self.fail("the pattern ends in a backslash")

    def _with_other_cases(self, ranges: Ranges) -> Ranges:
        if "i" not in self._flags:
            return merge(ranges)
        pairs = _case_pairs()
        widened = list(ranges)
        for low, high in ranges:
            inside = pairs[bisect_left(pairs, (low,)) : bisect_left(pairs, (high + 1,))]
            widened += [(other_case, other_case) for _, other_case in inside]
        return merge(widened)


def _is_single(ranges: Ranges) -> bool:
    return len(ranges) == 1 and ranges[0][0] == ranges[0][1]


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL | re.ASCII)


@functools.cache
def _every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


@functools.lru_cache(maxsize=256)
def _unicode_property(name: str) -> Ranges:
    """The characters that have this property. Empty if there is no such property."""
    try:
        runs = regex.finditer(rf"\p{{{name}}}+", _every_character())
    except regex.error:
        return ()
    return merge((run.start(), run.end() - 1) for run in runs)


@functools.cache
def _case_pairs() -> list[tuple[int, int]]:
    """Each letter with its other case, as code points, in order."""
    swaps = ((letter, letter.swapcase()) for letter in map(chr, range(0x1F000)))
    return [(ord(a), ord(b)) for a, b in swaps if a != b and b.swapcase() == a and len(b) == 1]
