"""Answers requests. No constrained answer leaves here as a success without being validated."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from goodform.engine.chat import ChatTemplate
from goodform.engine.grammars import LoadedGrammar, LoadedGrammars
from goodform.engine.host import VllmHost
from goodform.engine.launch import prepare_environment
from goodform.engine.requests import Answer, Attempt, Delta, Event, Request
from goodform.engine.retries import MAX_ATTEMPTS, next_try, shifted_seed
from goodform.engine.spec import EngineSpec
from goodform.errors import InvalidAnswerError, TokenLimitError
from goodform.grammar.isolation import IsolatedCompiler, Limits

if TYPE_CHECKING:
    from goodform.grammar.cache import ClusterCache


class Engine:
    def __init__(
        self, host: VllmHost, template: ChatTemplate, limits: Limits, shared: "ClusterCache | None"
    ) -> None:
        self.host = host
        self._template = template
        self._compiler = IsolatedCompiler(host.vocabulary, limits)
        self._grammars = LoadedGrammars(host.vocabulary, host.call_workers, self._compiler, shared)

    @classmethod
    async def start(cls, spec: EngineSpec, shared: "ClusterCache | None" = None) -> "Engine":
        prepare_environment(spec)
        files = await asyncio.to_thread(spec.files)
        tokenizer = await asyncio.to_thread(spec.tokenizer, files)
        host = await VllmHost.start(spec, files, tokenizer)
        engine = cls(host, ChatTemplate(tokenizer), spec.compile_limits, shared)
        try:
            await asyncio.gather(engine._compiler.start(), engine._grammars.warm())
        except BaseException:
            engine.shutdown()
            raise
        return engine

    def shutdown(self) -> None:
        self._compiler.stop()
        self.host.shutdown()

    async def answer(self, request: Request) -> Answer:
        """The answer to a request for one choice."""
        [answer] = [event async for event in self.generate(request) if isinstance(event, Answer)]
        return answer

    async def generate(self, request: Request) -> AsyncGenerator[Event]:
        """Yield each choice's deltas and then its answer. One choice that fails ends them all."""
        async with contextlib.AsyncExitStack() as stack:
            grammar = None
            if request.constraint is not None:
                grammar = await stack.enter_async_context(self._grammars.pinned(request.constraint))
            prompt = await self._encode(request)
            choices = [self._choice(request, prompt, index, grammar) for index in range(request.n)]
            events = choices[0] if request.n == 1 else _interleave(choices)
            async for event in await stack.enter_async_context(contextlib.aclosing(events)):
                yield event

    async def _encode(self, request: Request) -> list[int]:
        arguments = request.messages, request.template_arguments
        return [*await asyncio.to_thread(self._template.encode, *arguments), *request.answer_start]

    async def _choice(
        self, request: Request, prompt: list[int], index: int, grammar: LoadedGrammar | None
    ) -> AsyncGenerator[Event]:
        if (seed := request.sampling.seed) is not None:
            sampling = replace(request.sampling, seed=shifted_seed(seed, index))
            request = replace(request, sampling=sampling)
        # Where the mask is not exact, text is held back until it has passed.
        live = request.stream and not (grammar and grammar.deferred)
        key = grammar.key if grammar else None
        attempts: list[Attempt] = []
        tokens, sampling = prompt, request.sampling
        while True:
            steps = self.host.generate(tokens, sampling, key, stream=live)
            async with contextlib.aclosing(steps):
                async for step in steps:
                    if isinstance(step, str):
                        yield Delta(index, step)
                    else:
                        generated = step
            last = (
                await asyncio.to_thread(_judged, generated, grammar, request)
                if grammar
                else generated
            )
            attempts.append(last)
            if live and (ending := last.text[len(generated.text) :]):
                yield Delta(index, ending)
            cut_off = last.finish_reason == "length"
            if not last.errors or (cut_off and request.on_token_limit == "partial"):
                break
            hopeless = cut_off and request.on_token_limit != "retry"
            if live or hopeless or len(attempts) == MAX_ATTEMPTS:
                raise _failure(attempts)
            retry = next_try(request, attempts)
            tokens = await self._encode(retry)
            if len(tokens) + last.token_count >= self.host.context_length:
                retry, tokens = next_try(request, attempts, feedback=False), prompt
            sampling = retry.sampling
        if request.stream and not live:
            yield Delta(index, last.text)
        yield Answer(index, len(prompt), tuple(attempts))


def _judged(attempt: Attempt, grammar: LoadedGrammar, request: Request) -> Attempt:
    errors = grammar.checker.errors(attempt.text)
    # A whole answer may lack only its end token. One that could go on may have lost more.
    if attempt.finish_reason == "stop" or not (errors or grammar.checker.may_go_on(attempt.text)):
        return replace(attempt, finish_reason="stop", errors=tuple(errors))
    if request.on_token_limit == "close" and (ending := grammar.checker.close(attempt.text)):
        text = attempt.text + ending.text
        return replace(attempt, text=text, finish_reason="stop", closed_early=ending.fields)
    cut = f"the answer was cut off at the limit of {attempt.token_count} tokens"
    return replace(attempt, errors=(cut,))


def _failure(attempts: list[Attempt]) -> InvalidAnswerError:
    last = attempts[-1]
    history = tuple((attempt.text, attempt.errors) for attempt in attempts)
    if last.finish_reason == "length":
        return TokenLimitError(f"{last.errors[0]}; raise max_tokens or shorten the prompt", history)
    tries = f"{len(attempts)} attempts" if len(attempts) > 1 else "1 attempt"
    return InvalidAnswerError(f"no valid answer in {tries}: {'; '.join(last.errors)}", history)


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
        for _ in tasks:
            while (item := await queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
