"""The final validation: an answer against the schema as its author wrote it."""

import functools
import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry

from goodform import jsontext
from goodform.errors import one_line
from goodform.grammar.schema.document import SchemaDocument, subschemas

FORMATS = (
    *("date", "date-time", "time", "duration", "uuid", "email", "hostname", "ipv4", "ipv6"),
    *("uri", "uri-reference", "json-pointer"),
)

_IN_ANY_DRAFT = (
    *("const", "contains", "if", "prefixItems", "propertyNames"),
    *("dependencies", "dependentRequired", "dependentSchemas"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]++"
_EMAIL = regex.compile(
    rf'(?:{_ATOM}(?:\.{_ATOM})*+|"(?:[^"\\]|\\.)*+")@(?:[\w-]++(?:\.[\w-]++)*+|\[[\w:.]++\])'
)
_MAX_ERRORS = 5
_PATTERN_SECONDS = 1.0


class Validator:
    def __init__(self, document: SchemaDocument) -> None:
        self._validator = _strict(document.draft)(
            _without_dialects(document.root), registry=Registry(), format_checker=_format_checker()
        )

    def text_errors(self, text: str) -> list[str]:
        try:
            value = jsontext.loads(text)
        except ValueError as cause:
            return [f"not valid JSON: {one_line(cause)}"]
        return self.errors(value)

    def errors(self, value: Any) -> list[str]:
        try:
            faults = itertools.islice(self._validator.iter_errors(value), _MAX_ERRORS)
            return [_describe(best_match([fault])) for fault in faults]
        except Exception as cause:
            # What could not be checked is not known to be valid.
            return [f"validation could not finish: {one_line(cause)}"]


def _describe(fault: ValidationError) -> str:
    message = fault.message
    if len(message) > 200:
        message = f"{message[:80]} ... {message[-110:]}"
    return f"{jsontext.pointer(fault.absolute_path) or '/'}: {message} ({fault.validator})"


def _without_dialects(root: Any) -> Any:
    """jsonschema drops our keywords and takes its stock validator wherever it meets `$schema`."""
    copy = jsontext.loads(jsontext.dumps(root))
    pending = [copy] if isinstance(copy, dict) else []
    while pending:
        node = pending.pop()
        node.pop("$schema", None)
        pending.extend(subschemas(node))
    return copy


@functools.cache
def _strict(draft: Any) -> Any:
    """Schemas mix their drafts, and a keyword from another one is meant all the same."""
    known = jsonschema.Draft7Validator.VALIDATORS | jsonschema.Draft202012Validator.VALIDATORS
    foreign = {name: known[name] for name in _IN_ANY_DRAFT if name not in draft.VALIDATORS}
    extend: Any = jsonschema.validators.extend
    return extend(draft, foreign | {"pattern": _pattern, "multipleOf": _multiple_of})


@functools.cache
def _format_checker() -> jsonschema.FormatChecker:
    checker = jsonschema.FormatChecker(())
    for name in FORMATS:
        checker.checks(name)(functools.partial(_has_format, name))
    return checker


def _has_format(name: str, value: Any) -> bool:
    if not isinstance(value, str):
        return True
    # The stock checks let a last newline through, and take any text with an @ for an address.
    if value.endswith("\n") or (name == "email" and not _EMAIL.fullmatch(value)):
        return False
    return bool(jsonschema.Draft202012Validator.FORMAT_CHECKER.conforms(value, name))


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _compiled(pattern).search(value, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    def as_in_ecma(token: "regex.Match[str]") -> str:
        # Python's `$` also matches before a last newline, and its `\d` takes any script's digits.
        if token[0] == "$":
            return r"\Z"
        return token[0] if r"\p" in token[0].lower() else f"(?a:{token[0]})"

    tokens = r"\\[dDwW]|\\.(*SKIP)(*FAIL)|\[(?:\\.|[^\]\\])+\]|\$"
    try:
        return regex.compile(regex.sub(tokens, as_in_ecma, pattern))
    except regex.error:
        return regex.compile(pattern)


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")
