"""Writes rules as llguidance's Lark or as xgrammar's EBNF."""

import json
from abc import ABC, abstractmethod

from goodform.grammar.rules import START, Distinct, Excerpt, Multiples, Repeated, Rules, Symbol
from goodform.regular.language import Language
from goodform.regular.quoting import ANY_STRING


def to_lark(rules: Rules) -> str:
    source = _Lark().write(rules)
    if not any(isinstance(symbol, Excerpt) for symbol in rules.symbols()):
        return source
    runs = json.dumps({"substring_chunks": rules.chunks}, ensure_ascii=False)
    return f'{source}\nRUN: %regex {runs}\nEXCERPT: "\\"" (RUN & /(?s:.)+/) "\\""'


def to_ebnf(rules: Rules) -> str:
    return f"root ::= {START}\n{_Ebnf().write(rules)}"


class _Notation(ABC):
    """What the two notations share. An instance writes one grammar."""

    defines: str
    terminal_prefix: str

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[Language, str] = {}

    def write(self, rules: Rules) -> str:
        for name, options in rules.reachable():
            written = (" ".join(map(self._symbol, option)) or '""' for option in options)
            self._define(name, " | ".join(written))
        return "\n".join(self._lines)

    def _define(self, name: str, body: str) -> str:
        self._lines.append(f"{name}{self.defines} {body}")
        return name

    def _symbol(self, symbol: Symbol) -> str:
        if isinstance(symbol, Repeated):
            return symbol.rule + _counts(symbol.fewest, symbol.most)
        if isinstance(symbol, Language):
            return self._terminal(symbol)
        assert isinstance(symbol, str)
        return symbol

    def _terminal(self, language: Language) -> str:
        """Languages share their parts, so each part is written once, under a name."""
        if language.kind == "text":
            return self._literal(language.text)
        if language not in self._names:
            body = self._body(language)
            self._names[language] = self._define(f"{self.terminal_prefix}{len(self._lines)}", body)
        return self._names[language]

    def _body(self, language: Language) -> str:
        if language.kind == "both" and any(part.kind != "other" for part in language.parts):
            return " & ".join(map(self._conjunct, language.parts))
        parts = [self._terminal(part) for part in language.parts]
        match language.kind:
            case "chars":
                return self._class("".join(f"\\U{a:08x}-\\U{b:08x}" for a, b in language.ranges))
            case "repeat":
                return parts[0] + _counts(*language.counts)
            case "other":
                return f"/(?s:.)*/ & ~{parts[0]}"
        return {"sequence": " ", "either": " | ", "both": " & "}[language.kind].join(parts)

    def _conjunct(self, part: Language) -> str:
        if part.kind == "other":
            return f"~{self._terminal(part.parts[0])}"
        return self._terminal(part)

    def _literal(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

    @abstractmethod
    def _class(self, ranges: str) -> str: ...


class _Lark(_Notation):
    defines = ":"
    terminal_prefix = "T"

    def _class(self, ranges: str) -> str:
        return f"/[{ranges}]/"

    def _symbol(self, symbol: Symbol) -> str:
        if isinstance(symbol, Multiples):
            schema = {"minimum": symbol.low, "maximum": symbol.high, "multipleOf": symbol.step}
            schema_text = json.dumps(
                {"type": "integer", **schema, "x-guidance": {"whitespace_flexible": False}}
            )
            return self._define(f"m{len(self._lines)}", f"%json {schema_text}")
        if isinstance(symbol, Distinct):
            return self._distinct(symbol)
        if isinstance(symbol, Excerpt):
            if symbol.within is ANY_STRING:
                return "EXCERPT"
            both = f"EXCERPT & {self._terminal(symbol.within)}"
            return self._define(f"X{len(self._lines)}", both)
        return super()._symbol(symbol)

    def _distinct(self, symbol: Distinct) -> str:
        """The rules' parameter has a bit for each text that has been written."""
        item = f"d{len(self._lines)}"
        rest = f"e{len(self._lines)}"
        choices = (
            f"{self._literal(text)} {rest}::set_bit({bit}) %if bit_clear({bit})"
            for bit, text in enumerate(symbol.texts)
        )
        self._define(f"{item}::_ ", "\n | ".join(choices))
        more = f'", " {item}::_ %if bit_count_lt(_, {symbol.most})'
        self._define(f"{rest}::_ ", f'{more}\n | "" %if bit_count_ge(_, {symbol.fewest})')
        return f"{item}::0x0"


class _Ebnf(_Notation):
    defines = " ::="
    terminal_prefix = "t"

    def _class(self, ranges: str) -> str:
        return f"[{ranges}]"

    def _body(self, language: Language) -> str:
        if language is not ANY_STRING:
            return super()._body(language)
        # With the closing quote inside the loop, xgrammar can settle nearly every token ahead.
        plain, *escapes = language.parts[1].parts[0].parts
        characters = [self._body(plain), *map(self._terminal, escapes)]
        loops = [f"{character} tail" for character in characters]
        self._define("tail", " | ".join(['"\\""', *loops]))
        return '"\\"" tail'


def _counts(fewest: int, most: int | None) -> str:
    short = {(0, None): "*", (1, None): "+", (0, 1): "?"}
    if (fewest, most) in short:
        return short[fewest, most]
    return f"{{{fewest},}}" if most is None else f"{{{fewest},{most}}}"
