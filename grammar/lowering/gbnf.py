"""Reads GBNF, the grammar notation of llama.cpp.

For example, with `word ::= [a-z]+`, the rule `root ::= word ("," word)*` becomes one regular
language. `root ::= word | "(" root ")"` is recursive, so it becomes rules, with `word` as
a terminal.
"""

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
"""A list holds options, and each option is a list of the nodes that follow one another."""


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
        """Every mention of a rule in the body of one."""

    def definitions(self) -> dict[str, _Node]:
        found: dict[str, _Node] = {}
        while self._has_more():
            if not (head := self.take(rf"({_NAME})\s*::=")):
                self.fail("expected a rule, such as name ::= ...")
            # As in llama.cpp, a later definition replaces an earlier one.
            found[head[1]] = self._options(0)
        return found

    def _has_more(self) -> bool:
        """Skips spaces and comments first."""
        self.take(_SPACE)
        return not self.ended

    def _options(self, depth: int) -> list[list[_Node]]:
        if depth > _MAX_DEPTH:
            self.fail(f"groups are nested more than {_MAX_DEPTH} deep")
        options: list[list[_Node]] = [[]]
        while self._has_more() and not self.peek(rf"\)|{_NEXT_RULE}"):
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
            return self._string(start)
        if self.take(r"\["):
            return self._character_class(start)
        if self.peek("!?<"):
            self.fail("single tokens are not supported; write their text in quotes")
        self.fail(f"unexpected {self.source[start]!r}")

    def _string(self, opened: int) -> Language:
        characters = []
        while not self.take('"'):
            characters.append(self._character(opened))
        return lang.text("".join(characters))

    def _character_class(self, opened: int) -> Language:
        negated = self.take(r"\^")
        ranges = []
        while not self.take(r"\]"):
            low = self._character(opened)
            high = self._character(opened) if self.take(r"-(?!\])") else low
            if low > high:
                self.fail("the range is out of order")
            ranges.append((ord(low), ord(high)))
        return lang.chars(lang.inverse(ranges) if negated else ranges)

    def _character(self, opened: int) -> str:
        """One character of the string or class that begins at the position `opened`."""
        if number := self.take(r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})"):
            code = int(number[0][2:], 16)
            if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF:
                self.fail("there is no such character", number.start())
            return chr(code)
        if escape := self.take(r"\\([nrt]|\W)"):
            return _CONTROLS.get(escape[1], escape[1])
        if literal := self.take(r"[^\\]"):
            return literal[0]
        if self.ended:
            self.fail(f"this {self.source[opened]} is never closed", opened)
        self.fail("there is no such escape")


class _RuleBuilder:
    """Turns definitions into rules. Whatever reaches no recursive rule becomes a language."""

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
                    # The rule is named first, so that a recursive mention finds it.
                    rule = self.rules.add()
                    self._symbols[name] = rule
                    body = self.symbol(self._definitions[name])
                    self.rules.table[rule] = [(body,)]
                    if isinstance(body, Language):
                        self._symbols[name] = body
                return self._symbols[name]
            case _Repetition(inner, fewest, most):
                item = self.symbol(inner)
                if isinstance(item, Language):
                    return lang.repeat(item, fewest, most)
                return lang.EMPTY if most == 0 else Repeated(self.rules.add((item,)), fewest, most)
        options = [tuple(map(self.symbol, items)) for items in node]
        return _as_language(options) or self.rules.add(*options)


def _as_language(options: list[Option]) -> Language | None:
    """None if an option names a rule."""
    sequences = []
    for option in options:
        languages = [symbol for symbol in option if isinstance(symbol, Language)]
        if len(languages) < len(option):
            return None
        sequences.append(lang.sequence(*languages))
    return lang.either(*sequences)


def _without_dead_ends(rules: Rules) -> Rules:
    """Drop the options that no text can finish, into which a mask would lead the model."""
    alive = _living_rules(rules)
    if START not in alive:
        raise ConstraintError("no text can satisfy the grammar")
    pruned = Rules()
    for name, options in rules.table.items():
        usable = [option for option in options if _can_finish(option, alive)]
        pruned.table[name] = [_without_dead_repeats(option, alive) for option in usable]
    return pruned


def _living_rules(rules: Rules) -> set[str]:
    """Those that some finite text satisfies."""
    alive: set[str] = set()
    changed = True
    while changed:
        changed = False
        for name, options in rules.table.items():
            if name not in alive and any(_can_finish(option, alive) for option in options):
                alive.add(name)
                changed = True
    return alive


def _can_finish(option: Option, alive: set[str]) -> bool:
    for symbol in option:
        needed = symbol.rule if isinstance(symbol, Repeated) and symbol.fewest else symbol
        if needed is NOTHING or (isinstance(needed, str) and needed not in alive):
            return False
    return True


def _without_dead_repeats(option: Option, alive: set[str]) -> Option:
    return tuple(
        symbol for symbol in option if not isinstance(symbol, Repeated) or symbol.rule in alive
    )
