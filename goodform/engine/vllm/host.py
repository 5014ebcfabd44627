"""One running vLLM engine, spoken to in tokens."""

import asyncio
import codecs
import contextlib
import functools
import hashlib
import math
import tempfile
import uuid
from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from goodform import telemetry
from goodform.engine import sharing
from goodform.engine.requests import Attempt, Candidate, Delta, Sampling, Token
from goodform.engine.tools.call_format import THINK_END
from goodform.engine.vllm.adapters import lora_requests
from goodform.engine.vllm.image_inputs import ImageInputs
from goodform.engine.vllm.launch import launch
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import (
    EngineError,
    MaskError,
    ModelError,
    PromptError,
    PromptTooLongError,
    SpeculationError,
    one_line,
)
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.masks.registry import DRAFT_GROUP_ARGUMENT, GRAMMAR_ARGUMENT

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.logprobs import Logprob
    from vllm.lora.request import LoRARequest
    from vllm.v1.engine.async_llm import AsyncLLM


_PING_SECONDS = 2


class VllmHost:
    def __init__(self, llm: "AsyncLLM", vocabulary: Vocabulary, spec: EngineSpec) -> None:
        self.llm = llm
        self.vocabulary = vocabulary
        self._watchdog: asyncio.Task[None] | None = None
        self._how_it_failed = "died"
        self._adapters: dict[str | None, LoRARequest] = {}
        self.spec = spec
        self.sampling_defaults: dict[str, Any] = {}
        self._times_forgotten = 0
        self._background: set[asyncio.Task[None]] = set()

    @classmethod
    async def start(cls, spec: EngineSpec, vocabulary: Vocabulary) -> "VllmHost":
        llm, sampling_defaults = await asyncio.to_thread(launch, spec)
        host = cls(llm, vocabulary, spec)
        host.sampling_defaults = sampling_defaults
        try:
            await host.call_masks("attach", vocabulary.tokens, vocabulary.stop_tokens)
            if spec.speculates:
                await host.call_workers("keep_raw_logprobs")
            if spec.device == "cpu" and spec.model_runner == "v1":
                await host.call_workers("speed_up_steps_on_cpu")
                await host.call_workers("allow_seeds_on_cpu")
                await host.call_workers("keep_temperature_for_drafts_on_cpu")
            if spec.adapters and not spec.merges_adapter:
                await host._load_adapters()
            workers = list(map(psutil.Process, await host.call_workers("process_id")))
        except BaseException:
            host.shutdown()
            raise
        host._watchdog = asyncio.create_task(host._watch(workers))
        return host

    async def _load_adapters(self) -> None:
        if self.spec.device == "cpu":
            await self.call_workers("speed_up_adapters_on_cpu")
        with tempfile.TemporaryDirectory(prefix="goodform-") as scratch:
            requests = await asyncio.to_thread(lora_requests, self.spec, Path(scratch))
            for learnt in self.spec.adapters:
                self._adapters[learnt.digest] = requests[learnt.digest]
                try:
                    await self.llm.add_lora(requests[learnt.digest])
                except Exception as cause:
                    reason = f"vLLM can't load the adapter in {learnt.folder}: {one_line(cause)}"
                    raise ModelError(reason) from None

    @property
    def context_length(self) -> int:
        return self.llm.model_config.max_model_len

    @functools.cached_property
    def images(self) -> ImageInputs:
        return ImageInputs(self.llm.renderer, self.spec.device)

    async def call_workers(self, method: str, *arguments: Any) -> list[Any]:
        return await self._awaited(self.llm.collective_rpc(method, args=arguments))

    async def call_masks(
        self, method: str, *arguments: Any, timeout_seconds: float = math.inf
    ) -> list[Any]:
        """Calls a method wherever the masks live: in the scheduler, or in each worker."""
        if self.spec.speculates:
            core: Any = self.llm.engine_core
            call = core.call_utility_async("call_masks", method, arguments)
        else:
            call = self.llm.collective_rpc("call_masks", args=(method, arguments))
        return await self._awaited(call, timeout_seconds)

    async def _awaited(self, work: Awaitable[Any], timeout_seconds: float = math.inf) -> list[Any]:
        """The timeout counts only the seconds in which this process was running."""
        with self._translated_errors():
            call = asyncio.ensure_future(work)
            try:
                # vLLM never answers a call that was in flight when its engine died.
                while not (await asyncio.wait([call], timeout=1))[0]:
                    self.check_health()
                    timeout_seconds -= 1
                    if timeout_seconds <= 0:
                        raise TimeoutError
                return list(call.result())
            finally:
                call.cancel()

    def room_after(self, prompt: list[int], sampling: Sampling) -> int:
        """How many tokens may be generated."""
        for name in ("logit_bias", "min_p"):
            if self.spec.speculates and getattr(sampling, name):
                raise SpeculationError(f"{name} can't be used on a model that speculates", name)
        room = self.context_length - len(prompt)
        if room < 1:
            raise PromptTooLongError(
                f"the prompt has {len(prompt)} tokens, and the model's context holds "
                f"{self.context_length}"
            )
        return min(room, sampling.max_tokens or room)

    async def generate(
        self,
        prompt: list[int],
        sampling: Sampling,
        grammar_key: str | None,
        *,
        stream: bool,
        image_input: Mapping[str, Any] | None = None,
        adapter: str | None = None,
        draft_group: str | None = None,
        cache_salt: str | None = None,
    ) -> AsyncGenerator[Delta | Attempt]:
        """Yield deltas if streaming, and then the whole attempt.

        `image_input` is that of an expanded prompt, with whose tokens `prompt` begins.
        """
        from vllm.inputs import tokens_input

        engine_input: Any = {**tokens_input(prompt), **(image_input or {})}
        engine_input["prompt_token_ids"] = prompt
        if cache_salt or self._times_forgotten:
            engine_input["cache_salt"] = _digest(self._times_forgotten, cache_salt)
        if cache_salt and (shared_by := draft_group or grammar_key):
            draft_group = _digest(shared_by, cache_salt)
        # Under a mask the text is the very bytes that the mask saw, with no clean-up.
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        texts: list[str] = []
        tokens: list[Token] = []
        count = 0
        timed = telemetry.Generation.of(
            len(prompt), max_tokens=sampling.max_tokens, temperature=sampling.temperature
        )
        with timed as timing, self._translated_errors():
            params = self._params(prompt, sampling, grammar_key, draft_group)
            outputs = self._outputs(engine_input, params, adapter)
            async with contextlib.aclosing(outputs):
                async for step in outputs:
                    output = step.outputs[0]
                    count += len(output.token_ids)
                    timing.wrote(len(output.token_ids), output.finish_reason)
                    logprobs: Any = output.logprobs or ()
                    new_tokens = tuple(map(self._token, output.token_ids, logprobs))
                    tokens += new_tokens
                    text = output.text
                    if grammar_key:
                        if self._reports_fault(output.token_ids):
                            raise MaskError("the token mask failed; the engine's log has the cause")
                        text = decoder.decode(b"".join(map(self._piece, output.token_ids)))
                    texts.append(text)
                    if stream and (text or new_tokens):
                        yield Delta(0, text, tokens=new_tokens)
        if output.finish_reason not in ("stop", "length"):
            raise EngineError(f"the engine ended the request ({output.finish_reason})")
        reason: Any = output.finish_reason
        stop_string = output.stop_reason if isinstance(output.stop_reason, str) else None
        yield Attempt("".join(texts), reason, count, tuple(tokens), stop_string=stop_string)

    async def _outputs(
        self, engine_input: Any, params: "SamplingParams", adapter: str | None
    ) -> AsyncGenerator[Any]:
        async with sharing.turn(engine_input["prompt_token_ids"]) as turn:
            outputs = self.llm.generate(
                engine_input,
                params,
                uuid.uuid4().hex,
                lora_request=self._adapters.get(adapter),
                priority=turn.priority,
            )
            async with contextlib.aclosing(outputs):
                async for step in outputs:
                    turn.note_output()
                    yield step

    def use_long_steps(self, are_long: bool) -> None:
        """Short steps are fair to other callers, but read a long prompt up to twice as slowly."""

        async def tell_engine() -> None:
            usual = self.spec.arguments.get("long_prefill_token_threshold", 0)
            with contextlib.suppress(EngineError):
                await self.call_workers("limit_prompt_steps", 0 if are_long else usual)

        task = asyncio.create_task(tell_engine())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def forget_documents(self) -> None:
        """Puts cached prompts out of every request's reach, and drops drafts and images."""
        # vLLM can reset its prefix cache only while it is idle, so a new salt stands in.
        self._times_forgotten += 1
        await self.call_masks("forget_answers")
        if self.spec.max_images:
            await self.images.forget()
            with self._translated_errors():
                await self.llm.reset_mm_cache()

    def check_health(self) -> None:
        if self.llm.errored:
            raise EngineError(f"the engine has {self._how_it_failed}")

    def shutdown(self) -> None:
        if self._watchdog and not self._watchdog.get_loop().is_closed():
            self._watchdog.get_loop().call_soon_threadsafe(self._watchdog.cancel)
        self.llm.shutdown()

    async def _watch(self, workers: list[psutil.Process]) -> None:
        """A stalled engine is killed, which ends its requests and fails its health check."""
        stall_seconds = self.spec.stall_seconds
        try:
            while True:
                await asyncio.sleep(_PING_SECONDS)
                # The engine answers between two steps.
                measures = (await self.call_masks("measures", timeout_seconds=stall_seconds))[0]
                telemetry.masks_timed(measures["mask_seconds"])
                telemetry.drafts_checked(*measures.get("drafts", (0, 0)))
        except EngineError:
            pass
        except TimeoutError:
            self._how_it_failed = f"stalled for {stall_seconds:g} s"
            for worker in workers:
                with contextlib.suppress(psutil.Error):
                    worker.kill()

    def _params(
        self,
        prompt: list[int],
        sampling: Sampling,
        grammar_key: str | None,
        draft_group: str | None = None,
    ) -> "SamplingParams":
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        if grammar_key:
            sampling = replace(sampling, stop_token_ids=(self.vocabulary.fault_token,))
        highest_id = max((*prompt, *sampling.stop_token_ids), default=0)
        if highest_id >= self.llm.model_config.get_vocab_size():
            raise PromptError("a token id is not in the model's vocabulary")
        ends = () if sampling.ignore_eos else self.vocabulary.stop_tokens
        options: dict[str, Any] = vars(sampling) | {
            "max_tokens": self.room_after(prompt, sampling),
            "stop": list(sampling.stop),
            "stop_token_ids": [*ends, *sampling.stop_token_ids],
        }
        del options["left_to_the_model"]
        return SamplingParams(
            logprobs=options.pop("top_logprobs"),
            detokenize=not grammar_key,
            # Reasoning ends at a tag, which may be a control token.
            skip_special_tokens=THINK_END not in sampling.stop,
            extra_args={GRAMMAR_ARGUMENT: grammar_key, DRAFT_GROUP_ARGUMENT: draft_group},
            output_kind=RequestOutputKind.DELTA,
            **options,
        )

    def _piece(self, token: int) -> bytes:
        pieces = self.vocabulary.tokens
        return pieces[token] if token < len(pieces) else b""

    def _reports_fault(self, token_ids: Any) -> bool:
        fault = self.vocabulary.fault_token
        return fault in token_ids[-1:] and fault not in self.vocabulary.stop_tokens

    def _token(self, chosen: int, logprobs: "dict[int, Logprob]") -> Token:
        ranked = sorted(logprobs.items(), key=lambda item: (-item[1].logprob, item[0] != chosen))
        possible = ((n, entry.logprob) for n, entry in ranked if entry.logprob > -math.inf)
        alternatives = tuple(Candidate(n, self._piece(n), logprob) for n, logprob in possible)
        return Token(chosen, self._piece(chosen), logprobs[chosen].logprob, alternatives)

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        from vllm.exceptions import VLLMClientError
        from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

        try:
            yield
        except EngineDeadError as cause:
            raise EngineError(f"the engine has {self._how_it_failed}") from cause
        except (VLLMClientError, ValueError, EngineGenerateError) as cause:
            self.check_health()
            raise PromptError(one_line(cause.__cause__ or cause)) from cause


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
