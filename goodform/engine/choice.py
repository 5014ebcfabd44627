"""Generates one choice: any thoughts, then attempts until one is valid."""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from goodform import telemetry
from goodform.engine.grammars import LoadedGrammar
from goodform.engine.prompting import Prompt, Prompter
from goodform.engine.requests import Answer, Attempt, Delta, Event, Request, Sampling
from goodform.engine.retries import next_try
from goodform.engine.tools.call_format import THINK_END
from goodform.engine.tools.calls import Calling, CallReader
from goodform.engine.vllm.host import VllmHost
from goodform.errors import InvalidAnswerError, PromptTooLongError, TokenLimitError, is_unreadable

# However long the thoughts may be, the answer keeps this many tokens, or else half of them all.
_ANSWER_RESERVE = 256


@dataclass
class Choice:
    host: VllmHost
    prompter: Prompter
    request: Request
    prompt: Prompt
    grammar: LoadedGrammar | None
    calling: Calling | None
    index: int

    async def events(self) -> AsyncGenerator[Event]:
        answer = Answer(self.index, len(self.prompt.tokens), ())
        tokens, request = self.prompt.tokens, replace(self.request, reasoning=False)
        if self.prompt.thinks:
            sampling, room = self._thinking()
            steps = self.host.generate(tokens, sampling, None, stream=request.stream)
            async with contextlib.aclosing(steps):
                async for step in steps:
                    if isinstance(step, Attempt):
                        answer = replace(
                            answer, reasoning=step.text, reasoning_tokens=step.token_count
                        )
                    elif step.text:
                        yield Delta(self.index, step.text, "reasoning")
            tokens = [*tokens, *self.prompter.after_thoughts((answer.reasoning or "").rstrip())]
            left = max(room - answer.reasoning_tokens, 1)
            sampling = replace(request.sampling, max_tokens=left, min_tokens=0)
            request = replace(request, sampling=sampling)
        async with contextlib.aclosing(self._attempts(request, tokens, answer)) as events:
            async for event in events:
                yield event

    @property
    def _stops(self) -> tuple[str, ...]:
        """Those that end the free text before any call."""
        return self.request.sampling.stop if self.calling and self.calling.allows_text else ()

    def _thinking(self) -> tuple[Sampling, int]:
        """How to sample the thoughts, and the tokens that they and the answer share."""
        sampling = self.request.sampling
        room = self.host.room_after(self.prompt.tokens, sampling)
        most = max(room // 2, room - _ANSWER_RESERVE)
        budget = min(self.request.reasoning_budget or room // 2, most)
        thinking = replace(
            sampling.for_any_end(), max_tokens=max(budget, 1), stop=(THINK_END,), top_logprobs=None
        )
        return thinking, room

    async def _attempts(
        self, request: Request, prompt: list[int], answer: Answer
    ) -> AsyncGenerator[Event]:
        # Where the mask is not exact, text is held back until it has passed.
        is_exact = not self.grammar or (request.masked and not self.grammar.deferred)
        live = request.stream and is_exact and not self._stops
        key = self.grammar.key if self.grammar and request.masked else None
        reader = CallReader(self.calling, self.index) if self.calling else None
        attempts: list[Attempt] = []
        tokens, sampling = prompt, request.sampling
        while True:
            sampling = sampling.for_any_end() if self.grammar else sampling
            steps = self.host.generate(tokens, sampling, key, stream=live)
            async with contextlib.aclosing(steps):
                async for step in steps:
                    if isinstance(step, Attempt):
                        generated = step
                    else:
                        for delta in self._deltas(step, reader):
                            yield delta
            last = await self._validated(generated) if self.grammar else generated
            attempts.append(last)
            cut_off = last.finish_reason == "length"
            if not last.errors or (cut_off and request.on_token_limit == "partial"):
                break
            if live or cut_off or len(attempts) == request.attempts:
                if request.keeps_failure:
                    break
                raise _failure(attempts)
            telemetry.retried()
            tokens, sampling = await asyncio.to_thread(self._retry, request, attempts, prompt)
        unsent = last.text[len(generated.text) :] if live else last.text
        rest = self._deltas(Delta(0, unsent, tokens=() if live else last.tokens), reader)
        for delta in [*rest, *(reader.finish() if reader else ())]:
            if request.stream:
                yield delta
        content, calls = (reader.content, tuple(reader.calls)) if reader else (last.text, ())
        yield replace(answer, attempts=tuple(attempts), content=content, calls=calls)

    def _deltas(self, piece: Delta, reader: CallReader | None) -> list[Delta]:
        deltas = reader.feed(piece.text) if reader else [Delta(self.index, piece.text)]
        if piece.tokens:
            first, *others = deltas or [Delta(self.index, "")]
            return [replace(first, tokens=piece.tokens), *others]
        return deltas if piece.text else []

    def _retry(
        self, request: Request, failed: list[Attempt], first: list[int]
    ) -> tuple[list[int], Sampling]:
        if not request.prompts:
            retry = next_try(request, failed)
            with contextlib.suppress(PromptTooLongError):
                [prompt] = self.prompter.prompts(retry, self.host.context_length)
                if len(prompt.tokens) + failed[-1].token_count < self.host.context_length:
                    return prompt.tokens, retry.sampling
        return first, next_try(request, failed, feedback=False).sampling

    async def _validated(self, attempt: Attempt) -> Attempt:
        with telemetry.span("validation"):
            judged = await asyncio.to_thread(self._judged, attempt)
            # A caller that keeps failures judges them by its own terms, and counts them.
            if judged.errors and not self.request.keeps_failure:
                is_whole = judged.finish_reason == "stop" and not is_unreadable(judged.errors[0])
                telemetry.attempt_failed("validation" if is_whole else "parse")
            return judged

    def _judged(self, attempt: Attempt) -> Attempt:
        assert self.grammar
        text, checker, calling = attempt.text, self.grammar.checker, self.calling
        if not (self.request.masked or calling):
            text = _unfenced(text)
            attempt = replace(attempt, text=text)
        said = calling.text_before_calls(text) if calling else ""
        if found := [(said.index(stop), stop) for stop in self._stops if stop in said]:
            at, stop = min(found)
            return replace(attempt, text=said[:at], finish_reason="stop", stop_string=stop)
        errors = checker.errors(text)
        # A whole answer may lack only its end token. One that could go on may have lost more.
        if attempt.finish_reason == "stop" or not (errors or checker.may_go_on(text)):
            return replace(attempt, finish_reason="stop", errors=tuple(errors))
        if calling and not errors and calling.is_plain_text(text):
            return attempt
        if self.request.on_token_limit == "close" and (ending := (calling or checker).close(text)):
            text += ending.text
            return replace(attempt, text=text, finish_reason="stop", closed_early=ending.fields)
        cut = f"the answer was cut off at the limit of {attempt.token_count} tokens"
        return replace(attempt, errors=(cut,))


def _unfenced(text: str) -> str:
    """Without a mask, models like to put their answer in a Markdown block."""
    block = re.fullmatch(r"\s*```\w*\n(.*?)\n?```\s*", text, re.DOTALL)
    return block[1] if block else text


def _failure(attempts: list[Attempt]) -> InvalidAnswerError:
    last = attempts[-1]
    history = tuple((attempt.text, attempt.errors) for attempt in attempts)
    if last.finish_reason == "length":
        return TokenLimitError(f"{last.errors[0]}; raise max_tokens or shorten the prompt", history)
    tries = f"{len(attempts)} attempts" if len(attempts) > 1 else "1 attempt"
    return InvalidAnswerError(f"no valid answer in {tries}: {'; '.join(last.errors)}", history)
