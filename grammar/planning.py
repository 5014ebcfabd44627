"""Turns a constraint into a plan: a grammar for one backend, whatever the vocabulary."""

import re
from dataclasses import dataclass
from typing import Any

from goodform.errors import ConstraintError
from goodform.grammar.backends import BackendName
from goodform.grammar.backends.notation import to_ebnf, to_lark
from goodform.grammar.backends.routing import suits_xgrammar
from goodform.grammar.constraints import (
    Choice,
    Constraint,
    Gbnf,
    Lark,
    Regex,
    StructuralTag,
    Verbatim,
    as_schema,
)
from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.gbnf import read_gbnf
from goodform.grammar.lowering.json_schema import lower
from goodform.grammar.lowering.productions import add_json
from goodform.grammar.lowering.shapes import has_free_keys
from goodform.grammar.lowering.tags import Tags
from goodform.grammar.lowering.verbatim import chunks, narrowed
from goodform.grammar.rules import START, Rules
from goodform.regular import language as lang
from goodform.regular.language import Language
from goodform.regular.pattern import pattern
from goodform.regular.syntax import Cursor
from goodform.schema.document import MAX_ENUM_VALUES, MAX_PATTERN_CHARACTERS, SchemaDocument

MAX_GRAMMAR_CHARACTERS = 1_000_000

_LARK_TEXT = re.compile(r'"(?:\\.|[^"\\\n])*+"|(?:#|//).*|/(?:\\.|[^/\\\n])++/')
# The final validation sees text, and could not check these.
_LARK_TOKENS = re.compile(r"<\[|\bmax_tokens\s*=")


@dataclass(frozen=True)
class Plan:
    backend: BackendName
    source: str
    deferred: tuple[str, ...] = ()
    has_free_keys: bool = False
    """Whether the model chooses some of the JSON's keys, and so could write one twice."""


def make_plan(constraint: Constraint) -> Plan:
    """Raises ConstraintError for a constraint that can't be used."""
    try:
        return _plan(constraint)
    except RecursionError:
        raise ConstraintError("the constraint is nested too deeply") from None


def _plan(constraint: Constraint) -> Plan:
    rules = Rules()
    if schema := as_schema(constraint):
        lowered = lower(SchemaDocument(schema.schema), extra_keys=schema.extra_keys == "allow")
        shapes = lowered.shapes
        if isinstance(constraint, Verbatim):
            rules.chunks = chunks(constraint.text)
            if not (shapes := narrowed(shapes, constraint)):
                raise ConstraintError("the document holds no value for a verbatim field")
        rules.table[START] = [(add_json(rules, shapes),)]
        return Plan(*_routed(rules), lowered.deferred, has_free_keys(shapes))
    match constraint:
        case Regex(source):
            regex = pattern(_text(source, "regex", MAX_PATTERN_CHARACTERS), whole=True)
            return _regular(regex.language, () if regex.exact else ("regex",))
        case Choice(choices):
            if not isinstance(choices, list | tuple) or not 0 < len(choices) <= MAX_ENUM_VALUES:
                raise ConstraintError(f"the choices are a list of 1 to {MAX_ENUM_VALUES:,} strings")
            _text("".join(_text(choice, "choice") for choice in choices), "list of choices")
            return _regular(lang.either(*choices))
        case Gbnf(source):
            read = read_gbnf(_text(source, "grammar"))
            # llguidance splits text into lexemes first, which GBNF does not.
            return _regular(read) if isinstance(read, Language) else Plan("xgrammar", to_ebnf(read))
        case Lark(source):
            bare = _LARK_TEXT.sub(
                lambda found: re.sub(".", " ", found[0]), _text(source, "grammar")
            )
            if by_token := _LARK_TOKENS.search(bare):
                Cursor(source).fail(
                    "single tokens and max_tokens are not supported", by_token.start()
                )
            return Plan("llguidance", source)
    assert isinstance(constraint, StructuralTag)
    deferred: set[str] = set()
    rules.table[START] = [Tags(constraint.tag).add_to(rules, deferred)]
    if any(map(is_empty, {s for s in rules.symbols() if isinstance(s, Language)})):
        raise ConstraintError("no text can satisfy a part of the structural tag")
    return Plan(*_routed(rules), tuple(sorted(deferred)))


def _regular(language: Language, deferred: tuple[str, ...] = ()) -> Plan:
    if is_empty(language):
        raise ConstraintError("no text can satisfy the constraint")
    return Plan(*_routed(Rules({START: [(language,)]})), deferred)


def _routed(rules: Rules) -> tuple[BackendName, str]:
    return ("xgrammar", to_ebnf(rules)) if suits_xgrammar(rules) else ("llguidance", to_lark(rules))


def _text(value: Any, what: str, longest: int = MAX_GRAMMAR_CHARACTERS) -> str:
    if not isinstance(value, str):
        raise ConstraintError(f"a {what} is a string, not {type(value).__name__}")
    if len(value) > longest:
        raise ConstraintError(f"the {what} has over {longest:,} characters")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ConstraintError(f"the {what} holds half of a surrogate pair") from None
    return value
