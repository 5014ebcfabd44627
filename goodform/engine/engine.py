"""Answers requests. No constrained answer leaves here as a success without being validated."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from goodform import telemetry
from goodform.engine import sharing
from goodform.engine.choice import ChoiceGenerator
from goodform.engine.grammars import LoadedGrammars, SharedCache, hottest_grammars
from goodform.engine.language_model import Capabilities, LanguageModel
from goodform.engine.prompting import Prompt, Prompter
from goodform.engine.requests import Answer, Event, Image, Message, Request
from goodform.engine.vllm.host import VllmHost
from goodform.engine.vllm.launch import begin_start, import_vllm
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import (
    ConstraintError,
    InvalidAnswerError,
    MaskError,
    PromptTooLongError,
)
from goodform.grammar.backends.vocabulary import Vocabulary, stop_tokens
from goodform.grammar.isolation import IsolatedCompiler


class Engine(LanguageModel):
    """A model in vLLM, with our mask attached."""

    def __init__(
        self,
        host: VllmHost,
        prompter: Prompter,
        compiler: IsolatedCompiler,
        shared: SharedCache | None,
    ) -> None:
        self.host = host
        self._prompter = prompter
        self._compiler = compiler
        self._grammars = LoadedGrammars(host.vocabulary, host.call_masks, compiler, shared)

    @classmethod
    async def start(cls, spec: EngineSpec, shared: SharedCache | None = None) -> "Engine":
        begin_start(spec)
        prompter, vocabulary = await asyncio.to_thread(_read_tokenizer, spec)
        await asyncio.to_thread(import_vllm)
        # These two take the core that is idle while the weights load.
        compiler = IsolatedCompiler(vocabulary, spec.compile_limits)
        compiler_start = asyncio.create_task(compiler.start())
        hot_grammars = asyncio.create_task(hottest_grammars(vocabulary, shared))
        with contextlib.ExitStack() as undo:
            undo.callback(compiler.stop)
            undo.callback(compiler_start.cancel)
            undo.callback(hot_grammars.cancel)
            host = await VllmHost.start(spec, vocabulary)
            undo.callback(host.shutdown)
            engine = cls(host, prompter, compiler, shared)
            await engine._grammars.warm(await hot_grammars)
            await compiler_start
            undo.pop_all()
        return engine

    def shutdown(self) -> None:
        self._compiler.stop()
        self.host.shutdown()

    def check_health(self) -> None:
        self.host.check_health()

    @property
    def context_length(self) -> int:
        return self.host.context_length

    @property
    def capabilities(self) -> Capabilities:
        planned = self.host.spec.capabilities
        if not planned.max_images:
            return planned
        return replace(planned, max_images=min(planned.max_images, self.host.images.max_images))

    def count_prompt_tokens(self, request: Request) -> int:
        return len(self._prompter.prompts(request)[0].tokens)

    def count_tokens(self, text: str) -> int:
        return self._prompter.count_tokens(text)

    async def count_image_tokens(self, image: Image) -> int:
        self.capabilities.check_can_see()
        request = Request((Message("user", "", images=(image,)),))
        [prompt] = await asyncio.to_thread(self._prompter.prompts, request)
        expanded = await self.host.images.expanded(prompt)
        return len(expanded.tokens) - self.count_prompt_tokens(Request((Message("user", ""),)))

    async def measure_prompt(self, request: Request) -> int:
        """Its tokens, those of its images included, even if the context could not hold them."""
        self.capabilities.check_image_count(len(request.images))
        [prompt] = await asyncio.to_thread(self._prompter.prompts, request)
        if not request.images:
            return len(prompt.tokens)
        async with self.host.images.reserved(len(request.images)):
            return len((await self.host.images.expanded(prompt)).tokens)

    async def forget_documents(self) -> None:
        await self._grammars.forget_documents()
        await self.host.forget_documents()

    async def serve(self, request: Request) -> AsyncGenerator[Event]:
        """`generate` for a request from outside, whose outcome goes into the metrics."""
        try:
            async with contextlib.aclosing(self.generate(request)) as events:
                async for event in events:
                    if isinstance(event, Answer):
                        telemetry.log_content(request.texts, event.final.text)
                        if request.constraint is not None or request.tools:
                            telemetry.finished(valid=not event.final.errors)
                    yield event
        except (InvalidAnswerError, MaskError):
            telemetry.finished(valid=False)
            raise

    async def generate(self, request: Request) -> AsyncGenerator[Event]:
        """Yield each choice's deltas and then its answer. One choice that fails ends them all."""
        self.capabilities.check_image_count(len(request.images))
        sampling = request.sampling.with_defaults(self.host.sampling_defaults)
        request = replace(request, sampling=sampling)
        prompts = await asyncio.to_thread(self._prompter.prompts, request, self.host.context_length)
        for prompt in prompts:
            self.host.room_after(prompt.tokens, request.sampling)
        calling = self._prompter.calling(request)
        if not request.masked and request.caller_retries:
            # The caller reads and checks the text itself.
            calling = None
        async with contextlib.AsyncExitStack() as stack:
            grammar = None
            constraint = calling.constraint() if calling else request.constraint
            if constraint is not None:
                try:
                    async with sharing.preparing():
                        grammar = await stack.enter_async_context(self._grammars.pinned(constraint))
                except ConstraintError as cause:
                    raise (calling.error_for_caller(cause) if calling else cause) from None
            if request.images:
                # The engine holds a copy of the images for each choice.
                copies = len(request.images) * request.n
                async with sharing.preparing():
                    await stack.enter_async_context(self.host.images.reserved(copies))
                prompts = [await self._with_image_tokens(prompt) for prompt in prompts]
            choices = [
                ChoiceGenerator(
                    self.host,
                    self._prompter,
                    _seeded(request, number),
                    prompt,
                    grammar,
                    calling,
                    index,
                )
                for index, (prompt, number) in enumerate(
                    itertools.product(prompts, range(request.n))
                )
            ]
            streams = [choice.events() for choice in choices]
            events = streams[0] if len(streams) == 1 else _interleave(streams)
            async for event in await stack.enter_async_context(contextlib.aclosing(events)):
                yield event

    async def _with_image_tokens(self, prompt: Prompt) -> Prompt:
        expanded = await self.host.images.expanded(prompt)
        total = len(expanded.tokens)
        if total >= self.context_length:
            for_images = total - len(prompt.tokens) + len(prompt.images)
            raise PromptTooLongError(
                f"the prompt has {total} tokens, of which images take {for_images}, and the "
                f"model's context holds {self.context_length}"
            )
        return expanded


def _read_tokenizer(spec: EngineSpec) -> tuple[Prompter, Vocabulary]:
    files = spec.files()
    tokenizer = spec.tokenizer(files)
    prompter = Prompter(tokenizer, stop_tokens(files, tokenizer))
    vocabulary = Vocabulary.of(files, tokenizer, spoken=prompter.markers)
    # A mask that is narrower than the logits would leave the last of them allowed.
    padding = (b"",) * (files.vocabulary_size() - len(vocabulary.tokens))
    return prompter, replace(vocabulary, tokens=vocabulary.tokens + padding)


def _seeded(request: Request, choice_number: int) -> Request:
    return replace(request, sampling=request.sampling.with_shifted_seed(choice_number))


async def _interleave(streams: Sequence[AsyncGenerator[Event]]) -> AsyncGenerator[Event]:
    queue: asyncio.Queue[Event | Exception | None] = asyncio.Queue()

    async def drain(stream: AsyncGenerator[Event]) -> None:
        try:
            async for event in stream:
                queue.put_nowait(event)
            queue.put_nowait(None)
        except Exception as cause:
            queue.put_nowait(cause)

    tasks = [asyncio.create_task(drain(stream)) for stream in streams]
    try:
        # Each stream ends with one None.
        for _ in tasks:
            while (item := await queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
