"""Guesses the next tokens of a constrained answer, for the model to check in one step."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from goodform.errors import MaskError
from goodform.grammar.backends.vocabulary import new_bits
from goodform.grammar.masks.mask import Mask, MaskState

_ORDERS = (6, 3, 1)
_MOST_CONTEXTS = 20_000
_MOST_FOLLOWERS = 8
_LOOK_BACK = 24
_LOOK_AHEAD = 48
_PROMPT_TOKENS = 8192
_ENDINGS = (b'", "', b'"}', b'"]', b', "', b"}", b"]")
_OPEN_VALUE = re.compile(rb'(?:": "|\["|", "(?!\w+"))([^"]+)$|": (-?[\d.]+)$')
_SHOULD_GO_ON = re.compile(rb"\w| [A-Z0-9]")
# The weight, in trials, of what is assumed about a kind of guess before it has been tried.
_PRIOR_TRIALS = 3
_MOST_TRIALS = 400

Encode = Callable[[bytes], Sequence[int]]


class Guess(NamedTuple):
    token: int
    kind: Hashable
    prior: float


class DraftHistory:
    """What earlier answers under one grammar have shown: how it is written, and what to trust."""

    def __init__(self, mask: Mask) -> None:
        self.followers: dict[tuple[int, ...], Counter[int]] = {}
        self.last_prompt: Sequence[int] = ()
        self._trials: dict[Hashable, tuple[float, float]] = {}
        self.can_draft = _can_roll_back(mask)

    def chance(self, guess: Guess) -> float:
        hits, trials = self._trials.get(guess.kind, (0, 0))
        return (hits + _PRIOR_TRIALS * guess.prior) / (trials + _PRIOR_TRIALS)

    def learn(self, before: Sequence[int], guesses: Sequence[Guess], token: int) -> None:
        for guess in guesses:
            hits, trials = self._trials.get(guess.kind, (0, 0))
            fade = 1 - (trials >= _MOST_TRIALS) / _MOST_TRIALS
            self._trials[guess.kind] = hits * fade + (guess.token == token), trials * fade + 1
        if len(self.followers) > _MOST_CONTEXTS:
            self.followers = {c: n for c, n in self.followers.items() if n.total() > 2}
            self.followers = self.followers if len(self.followers) < _MOST_CONTEXTS // 2 else {}
        for order in _ORDERS:
            counts = self.followers.setdefault(tuple(before[-order:]), Counter())
            if token not in counts and len(counts) == _MOST_FOLLOWERS:
                del counts[counts.most_common()[-1][0]]
            counts[token] += 1


class Drafter:
    """For one sequence. It leaves the mask's state as it found it."""

    def __init__(
        self,
        mask: Mask,
        state: MaskState,
        prompt: Sequence[int],
        history: DraftHistory,
        encode: Encode,
    ) -> None:
        self._state, self._history, self._encode = state, history, encode
        self._token_bytes = mask.vocabulary.tokens
        self._prompt = prompt[-_PROMPT_TOKENS:]
        # What this prompt shares with the one before is instructions, and the rest its document.
        pairs = enumerate(zip(self._prompt, history.last_prompt, strict=False))
        self._shared = next((n for n, (own, other) in pairs if own != other), 0)
        history.last_prompt = self._prompt
        self._written: list[int] = []

    def follow(self, token: int, *, learn: bool) -> None:
        """Every guess is scored, drafted or not, so that one that was given up can come back."""
        if learn and self._history.can_draft:
            self._history.learn(self._written, list(self._guesses(self._written)), token)
        self._state.accept(token)
        self._written.append(token)

    def draft(self, most: int, least_chance: float) -> list[int]:
        """Goes on while the chance that the whole draft is right is worth its cost."""
        tokens, chance = self._written[-_LOOK_BACK:], 1.0
        start = len(tokens)
        with self._state.on_trial():
            while len(tokens) - start < most and self._history.can_draft:
                rated = ((self._history.chance(g), g.token) for g in self._guesses(tokens))
                own, token = max(rated, default=(0.0, 0))
                if (chance := chance * own) < least_chance or not self._state.try_accept(token):
                    break
                tokens.append(token)
        return tokens[start:]

    def _guesses(self, before: Sequence[int]) -> Iterator[Guess]:
        """Only those that the grammar allows."""
        forced = self._encode(self._state.forced()[:_LOOK_AHEAD])
        guesses = [*self._remembered(before)]
        if forced:
            # The last token of fixed text may well run on into what follows it.
            guesses.append(
                Guess(forced[0], ("forced", len(forced) > 1), 0.9 if forced[1:] else 0.5)
            )
        else:
            guesses += self._copied_or_closed(before)
        return (guess for guess in guesses if self._state.allows(guess.token))

    def _remembered(self, before: Sequence[int]) -> Iterator[Guess]:
        for order in _ORDERS:
            if counts := self._history.followers.get(tuple(before[-order:])):
                ranked, total = counts.most_common(), counts.total()
                share = ranked[0][1] / (total + 0.5)
                yield Guess(ranked[0][0], ("usual", order, round(share * 12)), share)
                named = [t for t, _ in ranked if self._is_in_document(t)] if ranked[1:] else []
                if named:
                    yield Guess(named[0], ("named", order, len(named) > 1), 0.6)
                return

    def _copied_or_closed(self, before: Sequence[int]) -> Iterator[Guess]:
        tail = b"".join(self._token_bytes[token] for token in before[-_LOOK_BACK:])
        if not (value := _OPEN_VALUE.search(tail)):
            return
        begun, goes_on = value[1] or value[2], None
        if (at := self._text.rfind(begun)) >= 0:
            rest = self._text[at + len(begun) : at + len(begun) + _LOOK_AHEAD]
            goes_on = bool(_SHOULD_GO_ON.match(rest))
            for token in self._encode(rest)[:1]:
                yield Guess(token, ("copy", goes_on), 0.8 if goes_on else 0.25)
        endings = (t for end in _ENDINGS[3 * (not value[1]) :] for t in self._encode(end)[:1])
        for token in filter(self._state.allows, endings):
            yield Guess(token, ("close", goes_on), 0.15 if goes_on else 0.55)
            return

    def _is_in_document(self, token: int) -> bool:
        word = self._token_bytes[token].strip().lower()
        return len(word) > 2 and word in self._document

    @functools.cached_property
    def _text(self) -> bytes:
        return b"".join(self._token_bytes[token] or b"\n" for token in self._prompt)

    @functools.cached_property
    def _document(self) -> bytes:
        return b"".join(self._token_bytes[token] for token in self._prompt[self._shared :]).lower()


class StepCosts:
    """Fits a step's time as a fixed part and a part for each token, from the steps so far."""

    _FADE = 0.995
    # Steps of the usual shape on a CPU, which count until there are real ones.
    _ASSUMED = 12.0
    _BOUNDS = (2.0, 300.0)
    _TURNS = 30

    def __init__(self) -> None:
        self._sums = [0.0] * 5
        self._checked = self._gained = 1.0

    def observe(self, tokens: int, seconds: float) -> None:
        new = (1, tokens, seconds, tokens * tokens, tokens * seconds)
        self._sums = [self._FADE * old + own for old, own in zip(self._sums, new, strict=True)]

    def observe_turn(self, checked: int, gained: int) -> None:
        """The tokens that one sequence put through a step, and those that it kept."""
        self._checked += (checked - self._checked) / self._TURNS
        self._gained += (gained - self._gained) / self._TURNS

    def least_chance(self, batch: int) -> float:
        """A guess costs one token's time. If it is right, it saves what a token costs in all."""
        turn = self._fixed_part() / max(batch, 1) + self._checked
        return self._gained / turn

    def _fixed_part(self) -> float:
        """In tokens."""
        n, x, y, xx, xy = self._sums
        if n < 20 or (spread := xx - x * x / n) < 4 * n:
            return self._ASSUMED
        slope = max((xy - x * y / n) / spread, 1e-12)
        return min(max((y - slope * x) / n / slope, self._BOUNDS[0]), self._BOUNDS[1])


def _can_roll_back(mask: Mask) -> bool:
    """llguidance can't in a Lark grammar that has `stop=`."""
    state, bits = MaskState(mask), new_bits(mask.vocabulary)
    try:
        state.fill(bits)
        word = int(bits.nonzero()[0][-1])
        with state.on_trial():
            state.try_accept(32 * word + (int(bits[word]) & 0xFFFFFFFF).bit_length() - 1)
        state.fill(bits)
    except (MaskError, IndexError):
        return False
    return True
