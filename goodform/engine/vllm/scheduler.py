"""Attaches the mask to vLLM's scheduler, which is the only way to have both it and speculation.

vLLM does not call this hook public, so `hook_differences` checks it before an engine starts.
"""

import functools
import inspect
import math
import re
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from vllm.sampling_params import SamplingType, StructuredOutputsParams
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.core import EngineCore
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.request import StructuredOutputRequest

from goodform.grammar.backends import Bits
from goodform.grammar.drafts.drafter import Drafter, StepCosts
from goodform.grammar.drafts.sequences import GuidedSequence, SequenceContext
from goodform.grammar.masks.registry import DRAFT_GROUP_ARGUMENT, GRAMMAR_ARGUMENT, GrammarKeeper

_HOOKS = {
    (Scheduler, "add_request"): ["request"],
    (Scheduler, "update_from_output"): ["scheduler_output", "model_runner_output"],
    (Scheduler, "update_draft_token_ids"): ["draft_token_ids"],
}
_MANAGER_CALLS = {
    "grammar_bitmask": [
        "requests",
        "structured_output_request_ids",
        "scheduled_spec_decode_tokens",
    ],
    "accept_tokens": ["request", "new_token_ids"],
    "validate_tokens": ["request", "spec_tokens"],
}
# Scoring every guess takes CPU time, which a large batch can't spare.
_MOST_LEARNERS = 32
_MOST_TIMED_TOKENS = 256


def hook_differences() -> Iterator[str]:
    """What in the installed vLLM is not as this module expects."""
    manager = {(StructuredOutputManager, name): wanted for name, wanted in _MANAGER_CALLS.items()}
    for (kind, name), wanted in (_HOOKS | manager).items():
        method = getattr(kind, name, None)
        if method is None or list(inspect.signature(method).parameters)[1:] != wanted:
            yield f"{kind.__name__}.{name}"
    used = re.findall(r"self\.structured_output_manager\.(\w+)", inspect.getsource(Scheduler))
    yield from (f"the scheduler's use of {name}" for name in {*used} ^ _MANAGER_CALLS.keys())


class NoProposer:
    """Stands in vLLM's place for a proposer. The drafts come from the scheduler instead."""

    def __init__(self, vllm_config: Any) -> None:
        pass

    def load_model(self, *_: Any) -> None:
        pass

    def propose(self, sampled: list[list[int]], *_: Any, **__: Any) -> list[list[int]]:
        return [[] for _ in sampled]


class SchedulerMasks(GrammarKeeper):
    """Takes the place of vLLM's manager of structured outputs."""

    def __init__(self, tokenizer: Any, rows: int) -> None:
        self._tokenizer, self._rows = tokenizer, rows
        self.learns = True
        self.drafted = self.accepted = 0

    def on_attach(self) -> None:
        vocabulary = self.registry.vocabulary

        @functools.lru_cache(1 << 14)
        def encode(data: bytes) -> list[int]:
            """As the tokenizer splits it, which is how the model has seen it written."""
            text = data.decode(errors="ignore")
            for lead in ("", "\n"):
                tokens = self._tokenizer.encode(lead + text, add_special_tokens=False)
                # Some tokenizers put a space before any text, which the lead then takes.
                for skipped in range(min(3, len(tokens))):
                    if b"".join(vocabulary.tokens[t] for t in tokens[skipped:]) == data:
                        return list(tokens[skipped:])
            return [token for token in vocabulary.spell(data)[:2] if token >= 0]

        self._clear_spellings = encode.cache_clear
        self.sequences = SequenceContext(self.registry, encode)
        words = math.ceil(len(vocabulary.tokens) / 32)
        self._bits = np.zeros((self._rows, words), dtype=np.int32)

    def forget_answers(self) -> None:
        self._clear_spellings()
        self.sequences.forget_answers()

    def measures(self) -> dict[str, Any]:
        counts = self.drafted, self.accepted
        self.drafted = self.accepted = 0
        return super().measures() | {"drafts": counts}

    def grammar_bitmask(
        self, requests: dict[str, Any], ids: list[str], drafts: dict[str, list[int]]
    ) -> Bits:
        used = 0
        with self.timing_a_step():
            for request_id in ids:
                draft = drafts.get(request_id, ())
                _guided(requests[request_id]).fill(self._bits[used : used + len(draft) + 1], draft)
                used += len(draft) + 1
        return self._bits[:used]

    def accept_tokens(self, request: Any, tokens: Sequence[int]) -> bool:
        if request.use_structured_output:
            _guided(request).follow(tokens, learn=self.learns)
        return True

    def validate_tokens(self, request: Any, draft: list[int]) -> list[int]:
        return _guided(request).allowed_start(draft) if request.use_structured_output else draft


class GrammarScheduler(Scheduler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        rows = self.scheduler_config.max_num_seqs * (1 + self.num_spec_tokens)
        self.masks = SchedulerMasks(self.structured_output_manager.tokenizer, rows)
        self.structured_output_manager: Any = self.masks
        method = getattr(self.vllm_config.speculative_config, "method", None)
        # A draft model's tokens come with their probabilities, so ours can't replace them.
        self._adds_drafts = method in ("custom_class", "ngram", "suffix")
        # Without such a table, vLLM pads some new requests to the length of the longest draft.
        same = [self.num_spec_tokens] * (self.scheduler_config.max_num_seqs + 1)
        self.dynamic_sd_lookup = self.dynamic_sd_lookup or same
        self._costs = StepCosts()
        self._step_began = 0.0
        self._unmasked: weakref.WeakKeyDictionary[Any, Drafter] = weakref.WeakKeyDictionary()

    def add_request(self, request: Any) -> None:
        extra = request.sampling_params.extra_args or {}
        key, group = extra.get(GRAMMAR_ARGUMENT), extra.get(DRAFT_GROUP_ARGUMENT)
        prompt = request.prompt_token_ids
        if key:
            guided: Any = GuidedSequence(self.masks.sequences, key, prompt, group)
            request.structured_output_request = StructuredOutputRequest(_ANY_PARAMS, guided)
        elif group:
            self._unmasked[request] = self.masks.sequences.unmasked_drafter(group, prompt)
        super().add_request(request)

    def schedule(self, *arguments: Any, **options: Any) -> Any:
        self._step_began = time.perf_counter()
        return super().schedule(*arguments, **options)

    def update_from_output(self, scheduler_output: Any, model_runner_output: Any) -> Any:
        tokens = scheduler_output.total_num_scheduled_tokens
        if 0 < tokens <= _MOST_TIMED_TOKENS:
            self._costs.observe(tokens, time.perf_counter() - self._step_began)
        drafts = scheduler_output.scheduled_spec_decode_tokens
        for request_id, count in scheduler_output.num_scheduled_tokens.items():
            if count != 1 + len(drafts.get(request_id, ())):
                continue
            index = model_runner_output.req_id_to_index[request_id]
            if sampled := model_runner_output.sampled_token_ids[index]:
                self._costs.observe_turn(count, len(sampled))
                self.masks.drafted += count - 1
                self.masks.accepted += len(sampled) - 1
        self.masks.learns = len(self.running) <= _MOST_LEARNERS
        for request, drafter in self._unmasked.items():
            index = model_runner_output.req_id_to_index.get(request.request_id)
            for token in () if index is None else model_runner_output.sampled_token_ids[index]:
                drafter.follow(token, learn=self.masks.learns)
        return super().update_from_output(scheduler_output, model_runner_output)

    def update_draft_token_ids(self, draft_token_ids: Any) -> None:
        super().update_draft_token_ids(draft_token_ids)
        least_chance = self._costs.least_chance(len(self.running))
        running = {request.request_id: request for request in self.running}
        for request in filter(None, map(running.get, draft_token_ids.req_ids)):
            sampling = request.sampling_params
            if sampling and sampling.sampling_type == SamplingType.RANDOM_SEED:
                # Drafts depend on other requests, and would change what the seed gives.
                request.spec_token_ids = []
                continue
            is_answering = request.num_output_tokens and not request.is_prefill_chunk
            drafter = (
                _guided(request) if request.use_structured_output else self._unmasked.get(request)
            )
            if not (self._adds_drafts and drafter and is_answering):
                continue
            most = min(self.num_spec_tokens, request.max_tokens - request.num_output_tokens - 1)
            draft = drafter.draft(most, least_chance)
            request.spec_token_ids = max(draft, request.spec_token_ids, key=len)


_ANY_PARAMS = StructuredOutputsParams(json_object=True)


def _guided(request: Any) -> GuidedSequence:
    guided: GuidedSequence = request.structured_output_request.grammar
    return guided


def _call_masks(core: Any, method: str, arguments: list[Any]) -> list[Any]:
    return [getattr(core.scheduler.masks, method)(*arguments)]


# The scheduler is not in a worker, where `collective_rpc` would reach it.
EngineCore.call_masks = _call_masks  # type: ignore[attr-defined]
