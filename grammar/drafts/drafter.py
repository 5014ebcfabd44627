"""Guesses the next tokens of an answer, for the model to check in one step."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from goodform.errors import MaskError
from goodform.grammar.backends.vocabulary import Vocabulary, new_bits
from goodform.grammar.masks.mask import Mask, MaskState

# How many tokens of context to look up, longest first.
_ORDERS = (6, 3, 1)
_MOST_CONTEXTS = 20_000
_MOST_FOLLOWERS = 8
_LOOK_BACK = 24
_LOOK_AHEAD = 48
_PROMPT_TOKENS = 8192
_NUMBER_ENDINGS = (b', "', b"}", b"]")
_STRING_ENDINGS = (b'", "', b'"}', b'"]', *_NUMBER_ENDINGS)
# The string (group 1) or number (group 2) that JSON breaks off in.
_OPEN_VALUE = re.compile(rb'(?:": "|\["|", "(?!\w+")| is ")([^"\n]+)$|": (-?[\d.]+)$')
_SHOULD_GO_ON = re.compile(rb"\w| [A-Z0-9]")
# The weight, in trials, of what is assumed about a kind of guess before it has been tried.
_PRIOR_TRIALS = 3
# Beyond this many trials, the older ones fade.
_MOST_TRIALS = 400
_TRIAL_FADE = 1 - 1 / _MOST_TRIALS

Encode = Callable[[bytes], Sequence[int]]


class Guess(NamedTuple):
    """A candidate for the next token."""

    token: int
    kind: Hashable
    """Guesses of one kind share a record of how often they were right."""
    prior: float
    """The chance that it is right, as assumed before its kind has a record."""


class DraftHistory:
    """From earlier answers of one kind: which tokens follow which, and what guesses hit."""

    def __init__(self) -> None:
        self.followers: dict[tuple[int, ...], Counter[int]] = {}
        self.last_prompt: Sequence[int] = ()
        self._trials: dict[Hashable, tuple[float, float]] = {}

    def chance(self, guess: Guess) -> float:
        hits, trials = self._trials.get(guess.kind, (0, 0))
        return (hits + _PRIOR_TRIALS * guess.prior) / (trials + _PRIOR_TRIALS)

    def learn(self, before: Sequence[int], guesses: Sequence[Guess], token: int) -> None:
        for guess in guesses:
            hits, trials = self._trials.get(guess.kind, (0, 0))
            if trials >= _MOST_TRIALS:
                hits *= _TRIAL_FADE
                trials *= _TRIAL_FADE
            if guess.token == token:
                hits += 1
            self._trials[guess.kind] = hits, trials + 1
        if len(self.followers) > _MOST_CONTEXTS:
            self._forget_rare_contexts()
        for order in _ORDERS:
            counts = self.followers.setdefault(tuple(before[-order:]), Counter())
            if token not in counts and len(counts) == _MOST_FOLLOWERS:
                del counts[counts.most_common()[-1][0]]
            counts[token] += 1

    def _forget_rare_contexts(self) -> None:
        common = {
            context: counts for context, counts in self.followers.items() if counts.total() > 2
        }
        self.followers = common if len(common) < _MOST_CONTEXTS // 2 else {}


class Unmasked:
    """Takes the place of a mask's state, for a sequence that may write anything."""

    def accept(self, token: int) -> None:
        pass

    def allows(self, token: int) -> bool:
        return True

    def try_accept(self, token: int) -> bool:
        return True

    def forced(self) -> bytes:
        return b""

    def on_trial(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


class Drafter:
    """Drafts for one sequence. Only `follow` moves the mask's state on."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        state: MaskState | Unmasked,
        prompt: Sequence[int],
        history: DraftHistory,
        encode: Encode,
    ) -> None:
        self._state = state
        self._history = history
        self._encode = encode
        self._token_bytes = vocabulary.tokens
        self._prompt = prompt[-_PROMPT_TOKENS:]
        # What this prompt shares with the one before is instructions, and the rest its document.
        pairs = enumerate(zip(self._prompt, history.last_prompt, strict=False))
        self._document_start = next((n for n, (token, earlier) in pairs if token != earlier), 0)
        history.last_prompt = self._prompt
        # The prompt may end inside a value, where the answer was begun for the model.
        self._written = list(prompt[-_LOOK_BACK:])

    def follow(self, token: int, *, learn: bool) -> None:
        """Scores every guess, drafted or not, so that a distrusted kind can earn trust again."""
        if learn:
            self._history.learn(self._written, list(self._guesses(self._written)), token)
        self._state.accept(token)
        self._written.append(token)

    def draft(self, most: int, least_chance: float) -> list[int]:
        """Goes on while the chance that the whole draft is right is worth its cost."""
        tokens = self._written[-_LOOK_BACK:]
        start = len(tokens)
        draft_chance = 1.0
        with self._state.on_trial():
            while len(tokens) - start < most:
                rated = ((self._history.chance(g), g.token) for g in self._guesses(tokens))
                chance, token = max(rated, default=(0.0, 0))
                draft_chance *= chance
                if draft_chance < least_chance or not self._state.try_accept(token):
                    break
                tokens.append(token)
        return tokens[start:]

    def _guesses(self, before: Sequence[int]) -> Iterator[Guess]:
        """The guesses for the next token that the grammar allows."""
        forced = self._encode(self._state.forced()[:_LOOK_AHEAD])
        guesses = [*self._remembered(before)]
        if forced:
            # The last token of fixed text may well run on into what follows it.
            has_more = len(forced) > 1
            guesses.append(Guess(forced[0], ("forced", has_more), 0.9 if has_more else 0.5))
        else:
            guesses += self._copied_or_closed(before)
        return (guess for guess in guesses if self._state.allows(guess.token))

    def _remembered(self, before: Sequence[int]) -> Iterator[Guess]:
        """What followed the longest context that earlier answers also had."""
        for order in _ORDERS:
            counts = self._history.followers.get(tuple(before[-order:]))
            if counts:
                break
        else:
            return
        ranked = counts.most_common()
        usual, count = ranked[0]
        share = count / (counts.total() + 0.5)
        yield Guess(usual, ("usual", order, round(share * 12)), share)
        if len(ranked) > 1:
            named = [token for token, _ in ranked if self._is_in_document(token)]
            if named:
                yield Guess(named[0], ("named", order, len(named) > 1), 0.6)

    def _copied_or_closed(self, before: Sequence[int]) -> Iterator[Guess]:
        """Inside a value: the way that it goes on in the prompt, and its end."""
        tail = b"".join(self._token_bytes[token] for token in before[-_LOOK_BACK:])
        value = _OPEN_VALUE.search(tail)
        if not value:
            return
        string, number = value.groups()
        begun = string or number
        goes_on = None
        start = self._text.rfind(begun)
        if start >= 0:
            end = start + len(begun)
            rest = self._text[end : end + _LOOK_AHEAD]
            goes_on = bool(_SHOULD_GO_ON.match(rest))
            if copied := self._encode(rest):
                yield Guess(copied[0], ("copy", goes_on), 0.8 if goes_on else 0.25)
        for ending in _STRING_ENDINGS if string else _NUMBER_ENDINGS:
            closing = self._encode(ending)
            if closing and self._state.allows(closing[0]):
                yield Guess(closing[0], ("close", goes_on), 0.15 if goes_on else 0.55)
                return

    def _is_in_document(self, token: int) -> bool:
        word = self._token_bytes[token].strip().lower()
        return len(word) > 2 and word in self._document

    @functools.cached_property
    def _text(self) -> bytes:
        text = b"".join(self._token_bytes[token] or b"\n" for token in self._prompt)
        # The last line is the start of the answer, if it has one.
        return text.rpartition(b"\n")[0] or text

    @functools.cached_property
    def _document(self) -> bytes:
        return b"".join(
            self._token_bytes[token] for token in self._prompt[self._document_start :]
        ).lower()


class StepCosts:
    """Fits a step's time as a fixed part and a part for each token, from the steps so far."""

    _FADE = 0.995
    # The fixed part, in tokens, that is usual on a CPU. It stands until there are enough steps.
    _ASSUMED = 12.0
    _LEAST = 2.0
    _MOST = 300.0
    _TURNS = 30

    def __init__(self) -> None:
        self._sums = [0.0] * 5
        """For a least-squares line of seconds (y) on tokens (x): n, x, y, x*x and x*y."""
        self._checked = 1.0
        self._gained = 1.0

    def observe(self, tokens: int, seconds: float) -> None:
        step = (1, tokens, seconds, tokens * tokens, tokens * seconds)
        self._sums = [self._FADE * old + new for old, new in zip(self._sums, step, strict=True)]

    def observe_turn(self, checked: int, gained: int) -> None:
        """The tokens that one sequence put through a step, and those that it kept."""
        self._checked += (checked - self._checked) / self._TURNS
        self._gained += (gained - self._gained) / self._TURNS

    def least_chance(self, batch: int) -> float:
        """The chance at which a guess breaks even.

        Checking it costs one token's time. If it is right, it saves a token's share of a step.
        """
        turn = self._fixed_part() / max(batch, 1) + self._checked
        return self._gained / turn

    def _fixed_part(self) -> float:
        """The fixed part of a step's time, as a number of tokens."""
        n, x, y, xx, xy = self._sums
        if n < 20:
            return self._ASSUMED
        spread = xx - x * x / n
        if spread < 4 * n:
            return self._ASSUMED
        slope = max((xy - x * y / n) / spread, 1e-12)
        intercept = (y - slope * x) / n
        return min(max(intercept / slope, self._LEAST), self._MOST)


def can_roll_back(mask: Mask) -> bool:
    """Tries it once, since llguidance can't roll back in a Lark grammar that has `stop=`."""
    state = MaskState(mask)
    bits = new_bits(mask.vocabulary)
    try:
        state.fill(bits)
        word = int(bits.nonzero()[0][-1])
        last_allowed = 32 * word + (int(bits[word]) & 0xFFFFFFFF).bit_length() - 1
        with state.on_trial():
            state.try_accept(last_allowed)
        state.fill(bits)
    except (MaskError, IndexError):
        return False
    return True
