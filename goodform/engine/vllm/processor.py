"""Attaches the mask to vLLM's V1 model runner. It runs in the engine's workers."""

import torch
from vllm.config import VllmConfig
from vllm.v1.sample.logits_processor import BatchUpdate, LogitsProcessor, MoveDirectionality

from goodform.grammar.masks.batch import BatchMask
from goodform.grammar.masks.registry import GRAMMAR_ARGUMENT, GrammarKeeper


class GrammarProcessor(LogitsProcessor):
    def __init__(self, vllm_config: VllmConfig, device: torch.device, is_pin_memory: bool) -> None:
        self._pin_memory = is_pin_memory
        self._mask: BatchMask | None = None

    def attach(self, keeper: GrammarKeeper) -> None:
        self._mask = BatchMask(keeper.registry, pin_memory=self._pin_memory)
        self._timing = keeper.timing_a_step

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        if batch_update is None or self._mask is None:
            return
        for slot in batch_update.removed:
            self._mask.remove(slot)
        for slot, params, _, output_tokens in batch_update.added:
            self._mask.add(slot, (params.extra_args or {}).get(GRAMMAR_ARGUMENT), output_tokens)
        for source, target, direction in batch_update.moved:
            self._mask.move(source, target, swap=direction is MoveDirectionality.SWAP)

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        if self._mask is not None and self._mask.has_rows:
            with self._timing():
                self._mask.apply(logits)
        return logits
