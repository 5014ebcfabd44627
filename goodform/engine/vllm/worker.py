"""What goodform adds to vLLM's worker processes. Nothing else imports this module."""

import contextlib
import importlib
import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from goodform.engine.vllm import cpu_lora, cpu_tuning
from goodform.engine.vllm.launch import CRASH_NOTE_VARIABLE
from goodform.engine.vllm.processor import GrammarProcessor
from goodform.engine.vllm.processor_v2 import GrammarProcessorV2
from goodform.engine.vllm.raw_logprobs import RawLogprobs
from goodform.errors import one_line
from goodform.grammar.masks.registry import GrammarKeeper


class WorkerMasks(GrammarKeeper):
    def __init__(self, processors: Iterable[Any]) -> None:
        self._processors = processors

    def on_attach(self) -> None:
        for processor in self._processors:
            if isinstance(processor, GrammarProcessor | GrammarProcessorV2):
                processor.attach(self)


class WorkerExtension:
    """Mixed into vLLM's worker, and called through `collective_rpc` on every rank."""

    model_runner: Any
    vllm_config: Any
    use_v2_model_runner: bool

    def call_masks(self, method: str, arguments: list[Any]) -> Any:
        if not hasattr(self, "_goodform_masks"):
            self._goodform_masks = WorkerMasks(self._logits_processors())
        return getattr(self._goodform_masks, method)(*arguments)

    def _logits_processors(self) -> list[Any]:
        if not self.use_v2_model_runner:
            return list(self.model_runner.input_batch.logitsprocs.all)
        # Only the last stage of a pipeline samples.
        sampler = self.model_runner.sampler
        return list(sampler.logits_processors) if sampler else []

    def keep_raw_logprobs(self) -> None:
        RawLogprobs(self.model_runner)

    def process_id(self) -> int:
        return os.getpid()

    def limit_prompt_steps(self, tokens: int) -> None:
        """The scheduler reads this at each step. In another process, it keeps its first limit."""
        self.vllm_config.scheduler_config.long_prefill_token_threshold = tokens

    def speed_up_steps_on_cpu(self) -> None:
        cpu_tuning.keep_freed_memory()
        if self.model_runner.model_config.enforce_eager:
            cpu_tuning.fuse_norms(self.model_runner.model)

    def speed_up_adapters_on_cpu(self) -> None:
        cpu_lora.install()

    def allow_seeds_on_cpu(self) -> None:
        """vLLM rewinds a seeded generator after each prompt chunk, by calls that only GPUs have."""
        batch = self.model_runner.input_batch
        add_request = batch.add_request

        def add_with_rewindable_generator(request: Any) -> Any:
            if type(request.generator) is torch.Generator:
                seed = request.generator.initial_seed()
                request.generator = _RewindableGenerator().manual_seed(seed)
            return add_request(request)

        batch.add_request = add_with_rewindable_generator

    def keep_temperature_for_drafts_on_cpu(self) -> None:
        """vLLM's CPU kernel spreads only whole numbers over a draft, and leaves floats unset."""
        sampler: Any = importlib.import_module("vllm.v1.sample.rejection_sampler")
        sampler.expand_batch_to_tokens = _for_each_drafted_token


def _for_each_drafted_token(
    values: torch.Tensor, ends: torch.Tensor, size: int, replace_from: int = 0, replace_to: int = 0
) -> torch.Tensor:
    counts = torch.diff(ends, prepend=ends.new_zeros(1))
    filled = values.masked_fill(values == replace_from, replace_to)
    return filled.repeat_interleave(counts, output_size=size)


class _RewindableGenerator(torch.Generator):
    """Chunks come before the first token that counts, so rewinding to the seed is enough."""

    def get_offset(self) -> int:
        return 0

    def set_offset(self, offset: int) -> torch.Generator:
        return self.manual_seed(self.initial_seed())


class _CrashNote(logging.Handler):
    """vLLM tells the parent process only that the engine failed to start. This passes on why."""

    def emit(self, record: logging.LogRecord) -> None:
        if (cause := sys.exception()) and (path := os.environ.get(CRASH_NOTE_VARIABLE)):
            with contextlib.suppress(OSError), Path(path).open("x") as note:
                note.write(one_line(cause)[:400])


def _exit_with(parent: multiprocessing.process.BaseProcess) -> None:
    # An engine whose host was killed would otherwise hold its memory for ever.
    parent.join()
    os._exit(1)


if _parent := multiprocessing.parent_process():
    threading.Thread(target=_exit_with, args=(_parent,), daemon=True).start()
    logging.getLogger("vllm").addHandler(_CrashNote(logging.ERROR))
