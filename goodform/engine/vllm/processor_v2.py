"""Attaches the mask to vLLM's V2 model runner. It runs in the engine's workers."""

import torch
from vllm import SamplingParams
from vllm.config import VllmConfig
from vllm.v1.worker.gpu.sample.logits_processor.interface import (
    LogitsContext,
    LogitsProcessor,
    LogitsProcRequestState,
)

from goodform.grammar.masks.batch import BatchMask, MaskedRow
from goodform.grammar.masks.registry import GRAMMAR_ARGUMENT, GrammarKeeper


class GrammarProcessorV2(LogitsProcessor):
    """A request keeps its slot here, while its row of the logits changes at every step."""

    def __init__(self, vllm_config: VllmConfig, req_states: LogitsProcRequestState) -> None:
        self._requests = req_states
        self._by_slot: dict[int, MaskedRow] = {}
        self._mask: BatchMask | None = None

    def attach(self, keeper: GrammarKeeper) -> None:
        is_on_gpu = self._requests.device.type == "cuda"
        self._mask = BatchMask(keeper.registry, pin_memory=is_on_gpu)
        self._timing = keeper.timing_a_step

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        self._by_slot.pop(req_idx, None)
        if key := (sampling_params.extra_args or {}).get(GRAMMAR_ARGUMENT):
            self._by_slot[req_idx] = MaskedRow(key, [])
        return req_idx in self._by_slot

    def apply(self, logits: torch.Tensor, ctx: LogitsContext) -> torch.Tensor:
        slots = ctx.idx_mapping_np.tolist()
        if self._mask is None or self._by_slot.keys().isdisjoint(slots):
            return logits
        with self._timing():
            rows = {}
            fed = zip(slots, ctx.pos.tolist(), ctx.input_ids.tolist(), strict=True)
            for number, (slot, position, token) in enumerate(fed):
                if slot in self._by_slot:
                    rows[number] = self._up_to_date(slot, position, token)
            self._mask.arrange(rows)
            self._mask.apply(logits)
        return logits

    def _up_to_date(self, slot: int, position: int, last_token: int) -> MaskedRow:
        """`last_token` was fed to the model at `position`, which may still be in the prompt."""
        row = self._by_slot[slot]
        known_end = int(self._requests.prompt_len.np[slot]) + len(row.tokens)
        if position == known_end:
            row.tokens.append(last_token)
        elif position > known_end:
            # A preempted request returns with all that it had written.
            row.tokens += self._requests.all_token_ids.gpu[slot, known_end : position + 1].tolist()
        return row
