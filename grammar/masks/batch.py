"""Masks the constrained rows of a batch of logits."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
import xgrammar

from goodform.errors import MaskError
from goodform.grammar.backends import Bits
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

    def __init__(self, registry: GrammarRegistry, *, pin_memory: bool = False) -> None:
        self._registry = registry
        self._width = len(registry.vocabulary.tokens)
        self._fault_token = registry.vocabulary.fault_token
        self._rows: dict[int, MaskedRow] = {}
        self._pin_memory = pin_memory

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
        slots = list(self._rows)
        # A GPU may not have copied the last step's buffer yet. torch reuses it once it has.
        shape = xgrammar.get_bitmask_shape(max(slots) + 1, self._width)
        bitmask = torch.empty(shape, dtype=torch.int32, device="cpu", pin_memory=self._pin_memory)
        bits = bitmask.numpy()
        self._fill(bits)
        width = min(self._width, logits.shape[1])
        if logits.is_cpu:
            slots = _apply_narrow(logits, bits, slots, width)
        if slots:
            xgrammar.apply_token_bitmask_inplace(
                logits,
                bitmask.to(logits.device, non_blocking=True),
                vocab_size=width,
                # Indices take a second copy to the GPU.
                indices=None if len(slots) == len(logits) else slots,
            )
            if logits.shape[1] > width:
                logits[slots, width:] = -torch.inf
        if failed := [slot for slot, row in self._rows.items() if row.failed]:
            logits[failed] = -torch.inf
            logits[failed, self._fault_token] = 0

    def _fill(self, bits: Bits) -> None:
        for slot, row in self._rows.items():
            if row.failed:
                continue
            try:
                if row.state is None:
                    row.state = MaskState(self._registry.get(row.key))
                row.state.catch_up(row.tokens)
                row.state.fill(bits[slot])
            except Exception as cause:
                self._fail(slot, cause)
        # `max` is several times faster than `any`.
        allows_some = bits.view(np.uint32).max(axis=1).tolist()
        for slot, row in self._rows.items():
            if not (allows_some[slot] or row.failed):
                self._fail(slot, MaskError("no token of this vocabulary can continue the text"))

    def _fail(self, slot: int, cause: Exception) -> None:
        self._rows[slot].failed = True
        logger.warning("The mask failed for one request: %s", cause)


def _apply_narrow(logits: torch.Tensor, all_bits: Bits, slots: list[int], width: int) -> list[int]:
    """Masks the rows that allow few tokens, and returns the others.

    xgrammar's CPU kernel spends time on each token that it forbids, so these rows are its
    slowest.
    """
    if logits.dtype != torch.float32:
        return slots
    values = logits.numpy()
    all_slots = np.array(slots)
    is_narrow = np.count_nonzero(all_bits[all_slots], axis=1) <= _NARROW_WORDS
    narrow = all_slots[is_narrow]
    bits = all_bits[narrow]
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
