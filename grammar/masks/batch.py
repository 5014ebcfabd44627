"""Masks the constrained rows of a batch of logits."""

import itertools
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xgrammar

from goodform.errors import MaskError
from goodform.grammar.masks.mask import MaskState
from goodform.grammar.masks.registry import GrammarRegistry

# A row is narrow if its allowed tokens lie in at most this many 32-bit words.
_NARROW_WORDS = 256

logger = logging.getLogger(__name__)


@dataclass
class MaskedRow:
    key: str
    tokens: list[int]
    """The sequence's output tokens. The list grows in place."""
    state: MaskState | None = None
    failed: bool = False


class BatchMask:
    """Follows an engine's batch, slot by slot.

    An exception here would kill the engine with every request in it. A row that fails is instead
    made to emit the vocabulary's fault token, which ends its request and tells the caller why.
    """

    def __init__(
        self, registry: GrammarRegistry, max_rows: int, *, pin_memory: bool = False
    ) -> None:
        self._registry = registry
        self._width = len(registry.vocabulary.tokens)
        self._fault_token = registry.vocabulary.fault_token
        self._rows: dict[int, MaskedRow] = {}
        shape = xgrammar.get_bitmask_shape(max_rows, self._width)
        self._bitmask = torch.zeros(shape, dtype=torch.int32, device="cpu", pin_memory=pin_memory)
        self._bits = self._bitmask.numpy()
        self._device_bitmask = self._bitmask

    def add(self, slot: int, key: str | None, tokens: list[int]) -> None:
        if key is None:
            self.remove(slot)
        else:
            self._rows[slot] = MaskedRow(key, tokens)

    def remove(self, slot: int) -> None:
        self._rows.pop(slot, None)

    def move(self, source: int, target: int, *, swap: bool) -> None:
        moving = self._rows.pop(source, None)
        displaced = self._rows.pop(target, None)
        if moving:
            self._rows[target] = moving
        if displaced and swap:
            self._rows[source] = displaced

    def arrange(self, rows: dict[int, MaskedRow]) -> None:
        """For an engine that lays its batch out anew at each step."""
        self._rows = rows

    @property
    def has_rows(self) -> bool:
        return bool(self._rows)

    def apply(self, logits: torch.Tensor) -> None:
        if not self._rows:
            return
        self._fill()
        slots = list(self._rows)
        used = max(slots) + 1
        if logits.device != self._device_bitmask.device:
            self._device_bitmask = torch.empty_like(self._bitmask, device=logits.device)
        if self._device_bitmask is not self._bitmask:
            self._device_bitmask[:used].copy_(self._bitmask[:used], non_blocking=True)
        width = min(self._width, logits.shape[1])
        if logits.is_cpu:
            slots = self._apply_narrow(logits, slots, width)
        if slots:
            xgrammar.apply_token_bitmask_inplace(
                logits, self._device_bitmask, vocab_size=width, indices=slots
            )
            if logits.shape[1] > width:
                logits[slots, width:] = -torch.inf
        if failed := [slot for slot, row in self._rows.items() if row.failed]:
            logits[failed] = -torch.inf
            logits[failed, self._fault_token] = 0

    def _apply_narrow(self, logits: torch.Tensor, slots: list[int], width: int) -> list[int]:
        """Masks the rows that allow few tokens, and returns the others.

        xgrammar's CPU kernel spends time on each token that it forbids, so these rows are its
        slowest.
        """
        if logits.dtype != torch.float32:
            return slots
        values = logits.numpy()
        all_slots = np.array(slots)
        is_narrow = np.count_nonzero(self._bits[all_slots], axis=1) <= _NARROW_WORDS
        narrow = all_slots[is_narrow]
        bits = self._bits[narrow]
        rows, words = np.nonzero(bits)
        # Only the words that are not zero are unpacked, one after another.
        set_bits = np.unpackbits(bits[rows, words].view(np.uint8), bitorder="little").nonzero()[0]
        word_of_bit = set_bits >> 5
        token_slots = narrow[rows[word_of_bit]]
        tokens = 32 * words[word_of_bit] + (set_bits & 31)
        in_range = tokens < width
        allowed = token_slots[in_range], tokens[in_range]
        kept = values[allowed]
        values[narrow] = -np.inf
        values[allowed] = kept
        return list(map(int, all_slots[~is_narrow]))

    def _fill(self) -> None:
        for slot, row in self._rows.items():
            if row.failed:
                continue
            try:
                if row.state is None:
                    row.state = MaskState(self._registry.get(row.key))
                row.state.catch_up(row.tokens)
                row.state.fill(self._bits[slot])
            except Exception as cause:
                self._fail(slot, cause)
        slots = [slot for slot, row in self._rows.items() if not row.failed]
        dead_ends: Any = ~self._bits[slots].any(axis=1)
        for slot in itertools.compress(slots, dead_ends):
            self._fail(slot, MaskError("no token of this vocabulary can continue the text"))

    def _fail(self, slot: int, cause: Exception) -> None:
        self._rows[slot].failed = True
        logger.warning("The mask failed for one request: %s", cause)
