"""Turns a constraint into a plan: a grammar for one backend, whatever the vocabulary."""

import re
from collections.abc import Sequence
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
    JsonSchema,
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

# Strings, comments and regular expressions.
_LARK_TEXT = re.compile(r'"(?:\\.|[^"\\\n])*+"|(?:#|//).*|/(?:\\.|[^/\\\n])++/')
# The final validation sees text, and could not check these.
_LARK_TOKENS = re.compile(r"<\[|\bmax_tokens\s*=")


@dataclass(frozen=True)
class Plan:
    """A grammar in the notation of the backend that is to compile it."""

    backend: BackendName
    source: str
    deferred: tuple[str, ...] = ()
    """Keywords that the grammar leaves to the final validation."""
    has_free_keys: bool = False
    """Whether the model chooses some of the JSON's keys, and so could write one twice."""


def make_plan(constraint: Constraint) -> Plan:
    """Raises ConstraintError for a constraint that can't be used."""
    try:
        return _plan(constraint)
    except RecursionError:
        raise ConstraintError("the constraint is nested too deeply") from None


def _plan(constraint: Constraint) -> Plan:
    if schema := as_schema(constraint):
        return _json_plan(schema, constraint if isinstance(constraint, Verbatim) else None)
    match constraint:
        case Regex(source):
            regex = pattern(_text(source, "regex", MAX_PATTERN_CHARACTERS), whole=True)
            return _regular(regex.language, () if regex.exact else ("regex",))
        case Choice(choices):
            return _choice_plan(choices)
        case Gbnf(source):
            return _gbnf_plan(_text(source, "grammar"))
        case Lark(source):
            return _lark_plan(_text(source, "grammar"))
    assert isinstance(constraint, StructuralTag)
    return _tag_plan(constraint)


def _json_plan(schema: JsonSchema, verbatim: Verbatim | None) -> Plan:
    lowered = lower(SchemaDocument(schema.schema), extra_keys=schema.extra_keys == "allow")
    shapes = lowered.shapes
    rules = Rules()
    if verbatim:
        rules.chunks = chunks(verbatim.text)
        shapes = narrowed(shapes, verbatim)
        if not shapes:
            raise ConstraintError("the document holds no value for a verbatim field")
    rules.table[START] = [(add_json(rules, shapes),)]
    return Plan(*_routed(rules), lowered.deferred, has_free_keys(shapes))


def _choice_plan(choices: Sequence[str]) -> Plan:
    if not isinstance(choices, list | tuple) or not 0 < len(choices) <= MAX_ENUM_VALUES:
        raise ConstraintError(f"the choices are a list of 1 to {MAX_ENUM_VALUES:,} strings")
    texts = [_text(choice, "choice") for choice in choices]
    _text("".join(texts), "list of choices")
    return _regular(lang.either(*texts))


def _gbnf_plan(source: str) -> Plan:
    grammar = read_gbnf(source)
    if isinstance(grammar, Language):
        return _regular(grammar)
    # llguidance splits text into lexemes first, which GBNF does not.
    return Plan("xgrammar", to_ebnf(grammar))


def _lark_plan(source: str) -> Plan:
    # Spaces take the text's place, so that an error still gives the right line and column.
    without_text = _LARK_TEXT.sub(lambda found: re.sub(".", " ", found[0]), source)
    if found := _LARK_TOKENS.search(without_text):
        Cursor(source).fail("single tokens and max_tokens are not supported", found.start())
    return Plan("llguidance", source)


def _tag_plan(constraint: StructuralTag) -> Plan:
    rules = Rules()
    deferred: set[str] = set()
    rules.table[START] = [Tags(constraint.tag).add_to(rules, deferred)]
    languages = {symbol for symbol in rules.symbols() if isinstance(symbol, Language)}
    if any(map(is_empty, languages)):
        raise ConstraintError("no text can satisfy a part of the structural tag")
    return Plan(*_routed(rules), tuple(sorted(deferred)))


def _regular(language: Language, deferred: tuple[str, ...] = ()) -> Plan:
    if is_empty(language):
        raise ConstraintError("no text can satisfy the constraint")
    return Plan(*_routed(Rules({START: [(language,)]})), deferred)


def _routed(rules: Rules) -> tuple[BackendName, str]:
    if suits_xgrammar(rules):
        return "xgrammar", to_ebnf(rules)
    return "llguidance", to_lark(rules)


def _text(value: Any, what: str, longest: int = MAX_GRAMMAR_CHARACTERS) -> str:
    """The value, once it is known to be a string that is valid and not too long."""
    if not isinstance(value, str):
        raise ConstraintError(f"a {what} is a string, not {type(value).__name__}")
    if len(value) > longest:
        raise ConstraintError(f"the {what} has over {longest:,} characters")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ConstraintError(f"the {what} holds half of a surrogate pair") from None
    return value
