"""Masks and drafts for the sequences of an engine that speculates."""

import itertools
import logging
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

from goodform.errors import MaskError
from goodform.grammar.backends import Bits
from goodform.grammar.drafts.drafter import Drafter, DraftHistory, Encode
from goodform.grammar.masks.mask import Mask, MaskState
from goodform.grammar.masks.registry import GrammarRegistry

logger = logging.getLogger(__name__)

_T = TypeVar("_T")


class SequenceContext:
    """What all the guided sequences of one engine share."""

    def __init__(self, registry: GrammarRegistry, encode: Encode) -> None:
        self.registry = registry
        self.encode = encode
        self._history: dict[int, DraftHistory] = {}

    def history(self, mask: Mask) -> DraftHistory:
        """A grammar's history, which lasts as long as the grammar is loaded."""
        if id(mask) not in self._history:
            self._history[id(mask)] = DraftHistory(mask)
            weakref.finalize(mask, self._history.pop, id(mask))
        return self._history[id(mask)]


class GuidedSequence:
    """The masks and drafts of one sequence.

    It never raises. After a fault it allows only the fault token, as a row of a batch does.
    """

    def __init__(self, sequences: SequenceContext, key: str, prompt: Sequence[int]) -> None:
        self._fault_token = sequences.registry.vocabulary.fault_token
        self._failed = False

        def begin() -> None:
            mask = sequences.registry.get(key)
            self._state = MaskState(mask)
            history = sequences.history(mask)
            self._can_draft = history.can_draft
            self._drafter = Drafter(mask, self._state, prompt, history, sequences.encode)

        self._guarded(begin, None)

    def follow(self, tokens: Sequence[int], *, learn: bool) -> None:
        def follow() -> None:
            for token in tokens:
                self._drafter.follow(token, learn=learn)

        self._guarded(follow, None)

    def draft(self, most: int, least_chance: float) -> list[int]:
        return self._guarded(lambda: self._drafter.draft(most, least_chance), [])

    def allowed_start(self, draft: Sequence[int]) -> list[int]:
        """The draft, up to the first token that the grammar refuses."""

        def check() -> list[int]:
            if not self._can_draft:
                return []
            with self._state.on_trial():
                return list(itertools.takewhile(self._state.try_accept, draft))

        return self._guarded(check, [])

    def fill(self, rows: Bits, draft: Sequence[int]) -> None:
        """Fills one row for each drafted token, and one for the token after them."""
        self._guarded(lambda: self._fill(rows, draft), None)
        if self._failed:
            rows[:] = 0
            self._allow_fault_token(rows)

    def _fill(self, rows: Bits, draft: Sequence[int]) -> None:
        with self._state.on_trial():
            for index, row in enumerate(rows):
                self._state.fill(row)
                if not row.any():
                    if index == 0:
                        raise MaskError("no token of this vocabulary can continue the text")
                    self._allow_fault_token(row)
                if index < len(draft) and not self._state.try_accept(draft[index]):
                    # Nothing after a refused token is used.
                    rows[index + 1 :] = row
                    return

    def _allow_fault_token(self, empty: Bits) -> None:
        empty.view("uint32")[..., self._fault_token >> 5] = 1 << (self._fault_token & 31)

    def _guarded(self, work: Callable[[], _T], otherwise: _T) -> _T:
        if self._failed:
            return otherwise
        try:
            return work()
        except Exception as cause:
            self._failed = True
            logger.warning("The mask failed for one request: %s", cause)
            return otherwise
