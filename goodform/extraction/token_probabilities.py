"""How likely the model found each value of its answer, before the mask."""

import bisect
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from goodform.engine.requests import Token
from goodform.schema import json_pointer

_LEXEME = re.compile(rb'"(?:\\.|[^"\\])*"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s\[\]{},:]+')
_ENDS_VALUE = re.compile(rb"[\s,\]}]|$")

# What a model may have wanted in place of a mark: to stop, or a value of another kind.
_RIVAL_MARKS = {b",": (b"}", b"]"), b"{": (b"n", b"N", b'"', b"]"), b"[": (b"n", b"N", b"]")}


# How a model begins to say that there is nothing: outright, or inside a string.
_NOTHING = re.compile(rb'\s*(null|None|"")')
_NOTHING_IN_WORDS = re.compile(rb'(?i)\s*("|null|none|n/a|n|unknown|not|no|unspecified)$')


@dataclass(frozen=True)
class Likelihood:
    value: float
    """The probability of the value that was written."""
    null: float
    """The probability that the model would have written null or a refusal instead."""
    start: int
    """Where the value begins in the answer's bytes."""
    is_overridden: bool = False
    """Whether the mask forbade the model's first choice at any of its tokens."""


@dataclass
class _Container:
    """An object or list that is open at some point of the answer."""

    pointer: str
    step: str | int | None
    """The current index or key. None in an object until its next key is read."""
    openers: list[int]
    """The offsets of the brackets and commas by which the model chose to write it."""
    comma: list[int] = field(default_factory=list)
    """The offset of the comma before the current member, if there is one."""


def likelihoods(
    tokens: Sequence[Token], span: tuple[int, int] | None = None
) -> dict[str, Likelihood]:
    """By pointer. The tokens' bytes, or those in `span`, must be valid JSON.

    A list's likelihood is that of ending it where it ends.
    """
    skipped, until = span or (0, None)
    text = b"".join(token.piece for token in tokens)[:until]
    offsets = list(itertools.accumulate((len(token.piece) for token in tokens), initial=0))

    def token_at(offset: int) -> int:
        return bisect.bisect_right(offsets, offset, hi=len(tokens)) - 1

    def mark_probability(offset: int) -> float:
        index = token_at(offset)
        return _mark_probability(tokens[index], offset - offsets[index])

    probabilities = {}
    for pointer, start, end, openers in _value_spans(text, skipped):
        # The space before a number is where the model passes over null and a string.
        first = start - 1 if text[start - 1 : start] == b" " else start
        # Only the token after a number shows whether the model meant it to end.
        last = end if text[end - 1 : end].isdigit() else end - 1
        low, high = token_at(first), token_at(last)
        probability = math.prod(map(mark_probability, openers)) * math.prod(
            _token_probability(tokens[n], start - offsets[n], end - offsets[n])
            for n in range(low, high + 1)
        )
        null = _rival_probability(tokens[low], _NOTHING)
        if text[start : start + 1] == b'"' and offsets[low + 1] == start + 1 and low < high:
            null += math.exp(tokens[low].logprob) * _rival_probability(
                tokens[low + 1], _NOTHING_IN_WORDS
            )
        is_overridden = any(
            token.alternatives and token.alternatives[0].id != token.id
            for token in tokens[low : high + 1]
        )
        probabilities[pointer] = Likelihood(probability, min(null, 1.0), start, is_overridden)
    return probabilities


def rounded(probability: float) -> float:
    """As a record stores it."""
    return float(f"{min(probability, 1.0):.4g}")


def _rival_probability(token: Token, wanted: re.Pattern[bytes]) -> float:
    others = (other for other in token.alternatives if other.id != token.id)
    return sum(math.exp(other.logprob) for other in others if wanted.match(other.piece))


def _token_probability(token: Token, start: int, end: int) -> float:
    """The probability of this token and of all that differ from it only in layout.

    The value runs from `start` to `end`, counted from the token's first byte.
    """
    before = token.piece[: max(start, 0)].strip()
    wanted = token.piece[:end]

    def is_equivalent(piece: bytes) -> bool:
        if start >= 0:
            if piece.strip() and before.startswith(piece.strip()):
                return True
            piece, expected = piece.lstrip(), wanted.lstrip()
        else:
            expected = wanted
        if end > len(token.piece):
            return piece == expected
        return piece.startswith(expected) and bool(_ENDS_VALUE.match(piece, len(expected)))

    candidates = {other.id: other for other in (token, *token.alternatives)}.values()
    equals = (other for other in candidates if other.id == token.id or is_equivalent(other.piece))
    return min(1.0, sum(math.exp(other.logprob) for other in equals))


def _mark_probability(token: Token, offset: int) -> float:
    """The probability of a bracket or comma: 1, less that of the rivals which end the value."""
    before, mark = token.piece[:offset].strip(), token.piece[offset : offset + 1]
    pieces = ((other.piece.lstrip(), other.logprob) for other in token.alternatives)
    against = (
        math.exp(logprob)
        for piece, logprob in pieces
        if piece.startswith(before) and piece[len(before) :].lstrip()[:1] in _RIVAL_MARKS[mark]
    )
    return max(0.0, 1 - sum(against))


def _value_spans(text: bytes, start: int) -> Iterator[tuple[str, int, int, list[int]]]:
    """Each value's pointer and span, and the offsets of the marks that led to it."""
    stack: list[_Container] = []
    for found in _LEXEME.finditer(text, start):
        lexeme, top = found[0], stack[-1] if stack else None
        if lexeme == b":":
            continue
        if top and lexeme == b",":
            top.step = top.step + 1 if isinstance(top.step, int) else None
            top.comma = [found.start()]
        elif top and lexeme in (b"]", b"}"):
            stack.pop()
            if lexeme == b"]":
                yield top.pointer, *found.span(), top.openers
        elif top and top.step is None:
            top.step = json.loads(lexeme)
        else:
            pointer = json_pointer.join([str(top.step)], top.pointer) if top else ""
            openers = top.openers + top.comma if top else []
            if lexeme in (b"[", b"{"):
                # The first mark is left out: a preamble or a code fence says nothing of values.
                if top:
                    openers.append(found.start())
                stack.append(_Container(pointer, 0 if lexeme == b"[" else None, openers))
            else:
                yield pointer, *found.span(), openers
