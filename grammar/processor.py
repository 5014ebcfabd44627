"""Attaches the mask to vLLM's V1 model runner. Both classes run in the engine's workers."""

from typing import Any

import torch
from vllm.config import VllmConfig
from vllm.v1.sample.logits_processor import BatchUpdate, LogitsProcessor, MoveDirectionality

from goodform.errors import MaskError, one_line
from goodform.grammar.batch import BatchMask
from goodform.grammar.shelf import GrammarShelf
from goodform.grammar.vocabulary import Vocabulary

GRAMMAR_ARGUMENT = "goodform_grammar"
"""The entry of `SamplingParams.extra_args` that holds a loaded grammar's key."""

# Most grammars load within this time, which saves a second call. The engine waits meanwhile.
_LOAD_PATIENCE_SECONDS = 0.002


class GrammarProcessor(LogitsProcessor):
    def __init__(self, vllm_config: VllmConfig, device: torch.device, is_pin_memory: bool) -> None:
        self._max_rows = vllm_config.scheduler_config.max_num_seqs
        self._pin_memory = is_pin_memory
        self._mask: BatchMask | None = None

    def attach(self, shelf: GrammarShelf) -> None:
        self._mask = BatchMask(shelf, self._max_rows, pin_memory=self._pin_memory)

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
        if self._mask is not None:
            self._mask.apply(logits)
        return logits


class GrammarWorker:
    """Mixed into vLLM's worker, and called through `collective_rpc` on every rank."""

    model_runner: Any

    def attach_grammars(self, tokens: list[bytes], stop_tokens: list[int]) -> None:
        self._shelf = GrammarShelf(Vocabulary(tuple(tokens), tuple(stop_tokens)))
        processors = self.model_runner.input_batch.logitsprocs.all
        next(p for p in processors if isinstance(p, GrammarProcessor)).attach(self._shelf)

    def load_grammar(self, key: str, payload: bytes) -> bool | str:
        self._shelf.load(key, payload)
        return self.grammar_status(key, _LOAD_PATIENCE_SECONDS)

    def grammar_status(self, key: str, patience: float = 0) -> bool | str:
        """True once ready, False while loading, or the reason why it failed."""
        try:
            return self._shelf.is_ready(key, patience)
        except MaskError as cause:
            return one_line(cause)

    def drop_grammar(self, key: str) -> None:
        self._shelf.drop(key)
