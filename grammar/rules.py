"""A context-free grammar over regular terminals, which either backend can be given."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from goodform.regular.language import Language


@dataclass(frozen=True)
class Repeated:
    """A rule that is repeated. `most` is None where there is no limit."""

    rule: str
    fewest: int
    most: int | None


@dataclass(frozen=True)
class Multiples:
    """The multiples of `step` from `low` to `high`, none negative. Only for llguidance."""

    step: int
    low: int
    high: int


@dataclass(frozen=True)
class Distinct:
    """One or more of these texts, with commas between and none twice. Only for llguidance."""

    texts: tuple[str, ...]
    fewest: int
    most: int


@dataclass(frozen=True)
class Excerpt:
    """A JSON string in this language that is a run of the rules' `chunks`. Only for llguidance."""

    within: Language


Symbol: TypeAlias = str | Language | Repeated | Multiples | Distinct | Excerpt
"""A string is the name of a rule."""

Option: TypeAlias = tuple[Symbol, ...]

START = "start"


@dataclass
class Rules:
    """A grammar: the options of each rule, by the rule's name."""

    table: dict[str, list[Option]] = field(default_factory=dict)
    chunks: tuple[str, ...] = ()
    """A document in the smallest parts that an `Excerpt` can copy."""

    def add(self, *options: Iterable[Symbol]) -> str:
        """Add a rule and return its name. Its options may also be filled in later."""
        name = f"r{len(self.table)}"
        self.table[name] = [tuple(option) for option in options]
        return name

    def reachable(self) -> Iterator[tuple[str, list[Option]]]:
        seen, pending = {START}, [START]
        while pending:
            name = pending.pop()
            yield name, self.table[name]
            for symbol in chain.from_iterable(self.table[name]):
                inner = symbol.rule if isinstance(symbol, Repeated) else symbol
                if isinstance(inner, str) and inner not in seen:
                    seen.add(inner)
                    pending.append(inner)

    def symbols(self) -> Iterator[Symbol]:
        for _, options in self.reachable():
            yield from chain.from_iterable(options)
