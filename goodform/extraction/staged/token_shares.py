"""Spreads the probabilities of one answer's tokens over all the values that were allowed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goodform.engine.requests import Token


@dataclass(frozen=True)
class SpellingProbability:
    share: float = 0.0
    """Among the allowed spellings."""
    probability: float = 0.0
    """Before the mask."""


def spelling_probabilities(
    tokens: Sequence[Token], spellings: Iterable[str]
) -> dict[str, SpellingProbability]:
    """Each spelling gets the probability of the token at which it parts from the answer.

    Spellings that part by the same token split it, since the model was not followed further.
    """
    remaining = {f'{spelling}"'.encode(errors="replace"): spelling for spelling in spellings}
    shares: dict[str, float] = defaultdict(float)
    probabilities: dict[str, float] = defaultdict(float)
    written, share, probability = b"", 1.0, 1.0
    for token in tokens:
        branches = [
            (other, [target for target in remaining if _fits(written + other.piece, target)])
            for other in token.alternatives
            if other.id != token.id and other.piece
        ]
        branches = [(other, targets) for other, targets in branches if targets]
        chosen = math.exp(token.logprob)
        allowed = chosen + sum(math.exp(other.logprob) for other, _ in branches) or 1.0
        for other, targets in branches:
            part = math.exp(other.logprob) / len(targets)
            for target in targets:
                shares[remaining[target]] += share * part / allowed
                probabilities[remaining[target]] += probability * part
        written += token.piece
        share *= chosen / allowed
        probability *= chosen
        remaining = {target: each for target, each in remaining.items() if _fits(written, target)}
        if len(remaining) == 1 and written.startswith(next(iter(remaining))):
            break
    for spelling in remaining.values():
        shares[spelling] += share / len(remaining)
        probabilities[spelling] += probability / len(remaining)
    return {
        spelling: SpellingProbability(shares[spelling], probabilities[spelling])
        for spelling in shares
    }


def _fits(written: bytes, target: bytes) -> bool:
    return target.startswith(written) or written.startswith(target)
