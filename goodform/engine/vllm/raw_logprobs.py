"""Keeps the probabilities from before the mask on an engine that drafts.

There vLLM masks the logits in place before it takes their logprobs. So a copy is kept, and the
logprobs are worked out from it after sampling.
"""

import dataclasses
import importlib
from typing import Any

import torch
from vllm.v1.outputs import LogprobsTensors


class RawLogprobs:
    """Wraps two calls of the V1 model runner."""

    def __init__(self, runner: Any) -> None:
        module: Any = importlib.import_module("vllm.v1.worker.gpu_model_runner")
        self._runner = runner
        self._unmasked: torch.Tensor | None = None
        self._apply_mask = module.apply_grammar_bitmask
        self._sample = runner._sample
        module.apply_grammar_bitmask = self.apply_mask
        runner._sample = self.sample

    def apply_mask(self, scheduled: Any, grammars: Any, batch: Any, logits: torch.Tensor) -> None:
        if batch.sampling_metadata.max_num_logprobs is not None:
            self._unmasked = logits.clone()
        self._apply_mask(scheduled, grammars, batch, logits)

    def sample(self, logits: torch.Tensor, drafts: Any) -> Any:
        batch = self._runner.input_batch
        asked = batch.sampling_metadata
        if asked.max_num_logprobs is None:
            return self._sample(logits, drafts)
        # Penalties are applied in place too.
        unmasked = logits.clone() if self._unmasked is None else self._unmasked
        self._unmasked = None
        # vLLM's own logprobs take batch * longest draft * vocabulary floats, which is gigabytes.
        batch.sampling_metadata = dataclasses.replace(asked, max_num_logprobs=None)
        try:
            output = self._sample(logits, drafts)
        finally:
            batch.sampling_metadata = asked
        output.logprobs_tensors = self._of_accepted(
            unmasked, output.sampled_token_ids, drafts, asked.max_num_logprobs
        )
        return output

    def _of_accepted(
        self, logits: torch.Tensor, sampled: torch.Tensor, drafts: Any, count: int
    ) -> LogprobsTensors:
        """One row for each entry of `sampled`. Those of refused tokens are zeros, and go unread."""
        sequences, offsets = (sampled >= 0).nonzero(as_tuple=True)
        first_rows = sequences
        if drafts is not None:
            ends = drafts.cu_num_sampled_tokens
            first_rows = torch.cat([ends.new_zeros(1), ends[:-1]])[sequences]
        logprobs = logits[first_rows + offsets].log_softmax(-1, dtype=torch.float32)
        # vLLM expects the chosen token first.
        tokens = torch.cat([sampled[sequences, offsets, None], logprobs.topk(count).indices], 1)

        def spread(rows: torch.Tensor) -> torch.Tensor:
            padded = rows.new_zeros(*sampled.shape, *rows.shape[1:])
            padded[sequences, offsets] = rows
            return padded.flatten(0, 1)

        # Counting a token's rank takes as long as all the rest, and goodform never reads it.
        ranks = sampled.new_ones(sampled.numel())
        return LogprobsTensors(spread(tokens.int()), spread(logprobs.gather(1, tokens)), ranks)
