"""A compiled grammar, and where one sequence stands in it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from goodform.errors import MaskError
from goodform.grammar.backends import Backend, BackendName, Bits, Compiled
from goodform.grammar.backends.llguidance import LlguidanceBackend
from goodform.grammar.backends.vocabulary import Vocabulary, new_bits
from goodform.grammar.constraints import JsonObject, Regex
from goodform.grammar.masks.repeated_keys import KeyTracker
from goodform.grammar.planning import Plan, make_plan


@dataclass(frozen=True)
class Mask:
    """A grammar that is compiled for one vocabulary. Sequences share it."""

    plan: Plan
    compiled: Compiled
    vocabulary: Vocabulary

    def allowed_tokens(self, tokens: Sequence[int]) -> int:
        """How many of these, from the first, each step's mask allows."""
        state = MaskState(self)
        bits = new_bits(self.vocabulary)
        for count, token in enumerate(tokens):
            state.fill(bits)
            if token < 0 or not (bits[token >> 5] >> (token & 31)) & 1:
                return count
            state.accept(token)
        return len(tokens)


class MaskMaker:
    """Compiles plans for one vocabulary. Each backend starts when it is first needed."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._backends: dict[BackendName, Backend] = {}

    def make(self, plan: Plan, dumped: bytes | None = None) -> Mask:
        backend = self._backend(plan.backend)
        compiled = backend.load(dumped) if dumped else backend.compile(plan.source)
        return Mask(plan, compiled, self.vocabulary)

    def warm_up(self) -> None:
        """Start both backends now. This also fills xgrammar's cache for strings and numbers."""
        for constraint in (JsonObject(), Regex("[a-z]{99}|.")):
            self.make(make_plan(constraint))

    def _backend(self, name: BackendName) -> Backend:
        if name not in self._backends:
            if name == "xgrammar":
                # It imports torch, which takes seconds.
                from goodform.grammar.backends.xgrammar import XgrammarBackend

                self._backends[name] = XgrammarBackend(self.vocabulary)
            else:
                self._backends[name] = LlguidanceBackend(self.vocabulary)
        return self._backends[name]


class MaskState:
    """One sequence's position in a mask's grammar."""

    def __init__(self, mask: Mask) -> None:
        self._vocabulary = mask.vocabulary
        self._matcher = mask.compiled.matcher()
        self._keys = KeyTracker(mask.vocabulary.quotes) if mask.plan.has_free_keys else None
        self._accepted = 0
        self._ended = False

    def catch_up(self, tokens: Sequence[int]) -> None:
        """Follow the sequence's own token list.

        The list is the only safe source: a preempted sequence returns with output to replay, and
        a chunked prefill samples tokens that are then dropped.
        """
        if len(tokens) < self._accepted:
            # The matcher is never given the stop token.
            matched = self._accepted - 1 if self._ended else self._accepted
            self._matcher.roll_back(matched - len(tokens))
            self._accepted = len(tokens)
            self._ended = False
            if self._keys:
                self._keys = KeyTracker(self._vocabulary.quotes)
                self._keys.feed(b"".join(self._vocabulary.tokens[token] for token in tokens))
        while self._accepted < len(tokens):
            self.accept(tokens[self._accepted])

    def accept(self, token: int) -> None:
        ends = token in self._vocabulary.stop_tokens
        if self._ended or not (ends or self._matcher.accept(token)):
            raise MaskError(f"the grammar does not allow token {token} at {self._accepted}")
        self._accepted += 1
        self._ended = ends
        if self._keys:
            self._keys.feed(self._vocabulary.tokens[token])

    def allows(self, token: int) -> bool:
        """Whether the grammar allows this token next. False for one that writes no text."""
        token_bytes = self._vocabulary.tokens
        if self._ended or not 0 <= token < len(token_bytes) or not token_bytes[token]:
            return False
        return self._matcher.allows(token)

    def try_accept(self, token: int) -> bool:
        if not self.allows(token):
            return False
        self.accept(token)
        return True

    def forced(self) -> bytes:
        return b"" if self._ended else self._matcher.forced()

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """When the block ends, takes back the tokens that `try_accept` accepted in it."""
        accepted = self._accepted
        keys = self._keys.copy() if self._keys else None
        yield
        if self._accepted > accepted:
            self._matcher.roll_back(self._accepted - accepted)
            self._accepted = accepted
            self._keys = keys

    def fill(self, bits: Bits) -> None:
        if self._ended:
            raise MaskError("the text has ended")
        self._matcher.fill(bits)
        if self._keys and (tokens := self._keys.banned()):
            banned = np.array(tokens, dtype=np.int32)
            narrowed = bits.copy()
            np.bitwise_and.at(narrowed, banned >> 5, ~(np.int32(1) << (banned & 31)))
            # If only a repeated key is possible, it stays allowed, and validation reports it.
            if narrowed.any():
                bits[:] = narrowed
