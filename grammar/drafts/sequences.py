"""Masks and drafts for the sequences of an engine that speculates."""

import itertools
import logging
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cachetools import LRUCache

from goodform.errors import MaskError
from goodform.grammar.backends import Bits
from goodform.grammar.drafts.drafter import Drafter, DraftHistory, Encode, Unmasked, can_roll_back
from goodform.grammar.masks.mask import Mask, MaskState
from goodform.grammar.masks.registry import GrammarRegistry

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_MOST_GROUPS = 64


@dataclass(frozen=True)
class _GrammarDrafts:
    history: DraftHistory
    can_draft: bool


class SequenceContext:
    """What all the sequences of one engine share."""

    def __init__(self, registry: GrammarRegistry, encode: Encode) -> None:
        self.registry = registry
        self.encode = encode
        self._by_grammar: dict[int, _GrammarDrafts] = {}
        self._by_group: LRUCache[str, DraftHistory] = LRUCache(_MOST_GROUPS)

    def of_grammar(self, mask: Mask) -> _GrammarDrafts:
        """It lasts as long as the grammar is loaded."""
        if id(mask) not in self._by_grammar:
            self._by_grammar[id(mask)] = _GrammarDrafts(DraftHistory(), can_roll_back(mask))
            weakref.finalize(mask, self._by_grammar.pop, id(mask), None)
        return self._by_grammar[id(mask)]

    def of_group(self, group: str) -> DraftHistory:
        return self._by_group.setdefault(group, DraftHistory())

    def forget_answers(self) -> None:
        self._by_group.clear()
        self._by_grammar.clear()

    def unmasked_drafter(self, group: str, prompt: Sequence[int]) -> Drafter:
        history = self.of_group(group)
        return Drafter(self.registry.vocabulary, Unmasked(), prompt, history, self.encode)


class GuidedSequence:
    """The masks and drafts of one sequence.

    It never raises. After a fault it allows only the fault token, as a row of a batch does.
    """

    def __init__(
        self, sequences: SequenceContext, key: str, prompt: Sequence[int], group: str | None = None
    ) -> None:
        self._fault_token = sequences.registry.vocabulary.fault_token
        self._failed = False

        def begin() -> None:
            mask = sequences.registry.get(key)
            self._state = MaskState(mask)
            of_grammar = sequences.of_grammar(mask)
            self._can_draft = of_grammar.can_draft
            history = sequences.of_group(group) if group else of_grammar.history
            self._drafter = Drafter(mask.vocabulary, self._state, prompt, history, sequences.encode)

        self._guarded(begin, None)

    def follow(self, tokens: Sequence[int], *, learn: bool) -> None:
        def follow() -> None:
            for token in tokens:
                self._drafter.follow(token, learn=learn and self._can_draft)

        self._guarded(follow, None)

    def draft(self, most: int, least_chance: float) -> list[int]:
        def draft() -> list[int]:
            return self._drafter.draft(most, least_chance) if self._can_draft else []

        return self._guarded(draft, [])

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
