"""Reads GBNF, the grammar notation of llama.cpp."""

import sys
from dataclasses import dataclass
from typing import TypeAlias

from goodform.errors import ConstraintError
from goodform.grammar.rules import START, Option, Repeated, Rules, Symbol
from goodform.regular import language as lang
from goodform.regular.language import NOTHING, Language
from goodform.regular.syntax import Cursor

MAX_COUNT = 100_000

_MAX_DEPTH = 64
_NAME = r"[\w-]+"
# A rule runs on over line ends until the next one begins.
_NEXT_RULE = rf"{_NAME}\s*::="
_SPACE = r"(?:\s|#[^\n]*)*"
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class _RuleName:
    name: str
    position: int


@dataclass(frozen=True)
class _Repetition:
    node: "_Node"
    fewest: int
    most: int | None


_Node: TypeAlias = "Language | _RuleName | _Repetition | list[list[_Node]]"


def read_gbnf(source: str) -> Language | Rules:
    """A language where no rule is recursive, and rules otherwise."""
    parser = _GbnfParser(source)
    definitions = parser.definitions()
    if "root" not in definitions:
        raise ConstraintError("the grammar has no rule named root")
    for used in parser.used:
        if used.name not in definitions:
            parser.fail(f"the rule {used.name} is not defined", used.position)
    builder = _RuleBuilder(definitions)
    root = builder.symbol(_RuleName("root", 0))
    if isinstance(root, Language):
        return root
    builder.rules.table[START] = [(root,)]
    return _without_dead_ends(builder.rules)


class _GbnfParser(Cursor):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.used: list[_RuleName] = []

    def definitions(self) -> dict[str, _Node]:
        found: dict[str, _Node] = {}
        while self.take(_SPACE) and not self.ended:
            if not (head := self.take(rf"({_NAME})\s*::=")):
                self.fail("expected a rule, such as name ::= ...")
            # As in llama.cpp, a later definition replaces an earlier one.
            found[head[1]] = self._options(0)
        return found

    def _options(self, depth: int) -> list[list[_Node]]:
        if depth > _MAX_DEPTH:
            self.fail(f"groups are nested more than {_MAX_DEPTH} deep")
        options: list[list[_Node]] = [[]]
        while self.take(_SPACE) and not (self.ended or self.peek(rf"\)|{_NEXT_RULE}")):
            if self.take(r"\|"):
                options.append([])
            elif counts := self.counts(MAX_COUNT):
                if not options[-1]:
                    self.fail("there is nothing to repeat")
                options[-1].append(_Repetition(options[-1].pop(), *counts))
            else:
                options[-1].append(self._item(depth))
        return options

    def _item(self, depth: int) -> _Node:
        start = self.position
        if name := self.take(_NAME):
            self.used.append(_RuleName(name[0], start))
            return self.used[-1]
        if self.take(r"\."):
            return lang.ANY_CHARACTER
        if self.take(r"\("):
            options = self._options(depth + 1)
            if not self.take(r"\)"):
                self.fail("this ( is never closed", start)
            return options
        if self.take('"'):
            characters = []
            while not self.take('"'):
                characters.append(self._character(start))
            return lang.text("".join(characters))
        if opener := self.take(r"\[\^?"):
            ranges = []
            while not self.take(r"\]"):
                low = self._character(start)
                high = self._character(start) if self.take(r"-(?!\])") else low
                if low > high:
                    self.fail("the range is out of order")
                ranges.append((ord(low), ord(high)))
            return lang.chars(lang.inverse(ranges) if "^" in opener[0] else ranges)
        if self.peek("!?<"):
            self.fail("single tokens are not supported; write their text in quotes")
        self.fail(f"unexpected {self.source[start]!r}")

    def _character(self, opened: int) -> str:
        if number := self.take(r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})"):
            code = int(number[0][2:], 16)
            if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF:
                self.fail("there is no such character", number.start())
            return chr(code)
        if found := self.take(r"\\([nrt]|\W)|[^\\]"):
            return _CONTROLS.get(found[1], found[0][-1])
        if self.ended:
            self.fail(f"this {self.source[opened]} is never closed", opened)
        self.fail("there is no such escape")


class _RuleBuilder:
    """Whatever reaches no recursive rule becomes a language."""

    def __init__(self, definitions: dict[str, _Node]) -> None:
        self.rules = Rules()
        self._definitions = definitions
        self._symbols: dict[str, Symbol] = {}

    def symbol(self, node: _Node) -> Symbol:
        match node:
            case Language():
                return node
            case _RuleName(name):
                if name not in self._symbols:
                    self._symbols[name] = rule = self.rules.add()
                    body = self.symbol(self._definitions[name])
                    self.rules.table[rule] = [(body,)]
                    if isinstance(body, Language):
                        self._symbols[name] = body
                return self._symbols[name]
            case _Repetition(inner, fewest, most):
                if isinstance(item := self.symbol(inner), Language):
                    return lang.repeat(item, fewest, most)
                return Repeated(self.rules.add((item,)), fewest, most) if most != 0 else lang.EMPTY
        options = [tuple(map(self.symbol, items)) for items in node]
        regular = [[s for s in option if isinstance(s, Language)] for option in options]
        if list(map(len, regular)) == list(map(len, options)):
            return lang.either(*(lang.sequence(*option) for option in regular))
        return self.rules.add(*options)


def _without_dead_ends(rules: Rules) -> Rules:
    alive: set[str] = set()

    def usable(option: Option) -> bool:
        needed = (s.rule if isinstance(s, Repeated) and s.fewest else s for s in option)
        return all(s in alive if isinstance(s, str) else s is not NOTHING for s in needed)

    while more := {n for n, o in rules.table.items() if n not in alive and any(map(usable, o))}:
        alive |= more
    if START not in alive:
        raise ConstraintError("no text can satisfy the grammar")
    return Rules(
        {
            name: [
                tuple(s for s in option if not isinstance(s, Repeated) or s.rule in alive)
                for option in filter(usable, options)
            ]
            for name, options in rules.table.items()
        }
    )
