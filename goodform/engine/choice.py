"""Generates one choice: any reasoning, then attempts until one is valid."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from goodform import telemetry
from goodform.engine.final_validation import validated
from goodform.engine.grammars import LoadedGrammar
from goodform.engine.prompting import Prompt, Prompter
from goodform.engine.requests import Answer, Attempt, Delta, Event, Request, Sampling
from goodform.engine.retries import RetryLoop, RetryPolicy
from goodform.engine.tools.call_format import THINK_END
from goodform.engine.tools.calls import Calling, CallReader
from goodform.engine.vllm.host import VllmHost
from goodform.errors import InvalidAnswerError, PromptTooLongError, TokenLimitError, is_unreadable
from goodform.wording import counted

# However long the reasoning may be, the answer keeps this many tokens, or else half of them all.
_ANSWER_RESERVE = 256


@dataclass
class ChoiceGenerator:
    """One of the `n` answers that a request asks for."""

    host: VllmHost
    prompter: Prompter
    request: Request
    prompt: Prompt
    grammar: LoadedGrammar | None
    calling: Calling | None
    index: int

    async def events(self) -> AsyncGenerator[Event]:
        answer = Answer(self.index, len(self.prompt.tokens), ())
        prompt = self.prompt
        request = replace(self.request, reasoning=False)
        if prompt.opens_reasoning:
            room = self.host.room_after(prompt.tokens, request.sampling)
            sampling = self._reasoning_sampling(room)
            outputs = self._generate(prompt, sampling, None, stream=request.stream)
            async with contextlib.aclosing(outputs):
                async for output in outputs:
                    if isinstance(output, Attempt):
                        answer = replace(
                            answer, reasoning=output.text, reasoning_tokens=output.token_count
                        )
                    elif output.text:
                        yield Delta(self.index, output.text, "reasoning")
            reasoning = self.prompter.after_reasoning((answer.reasoning or "").rstrip())
            prompt = replace(prompt, tokens=[*prompt.tokens, *reasoning])
            left = max(room - answer.reasoning_tokens, 1)
            sampling = replace(request.sampling, max_tokens=left, min_tokens=0)
            request = replace(request, sampling=sampling)
        async with contextlib.aclosing(self._attempts(request, prompt, answer)) as events:
            async for event in events:
                yield event

    def _generate(
        self, prompt: Prompt, sampling: Sampling, grammar_key: str | None, *, stream: bool
    ) -> AsyncGenerator[Delta | Attempt]:
        return self.host.generate(
            prompt.tokens,
            sampling,
            grammar_key,
            stream=stream,
            image_input=prompt.image_input,
            adapter=self.request.adapter,
            draft_group=self.request.draft_group,
            cache_salt=self.request.cache_salt,
        )

    def _reasoning_sampling(self, room: int) -> Sampling:
        """`room` is the number of tokens that the reasoning and the answer share."""
        most = max(room // 2, room - _ANSWER_RESERVE)
        budget = min(self.request.reasoning_budget or room // 2, most)
        return replace(
            self.request.sampling.without_stops(),
            max_tokens=max(budget, 1),
            stop=(THINK_END,),
            top_logprobs=None,
        )

    @property
    def _streams_at_once(self) -> bool:
        """Otherwise the text is held back until it has passed the final validation."""
        request, grammar = self.request, self.grammar
        is_mask_exact = not grammar or (request.masked and not grammar.deferred)
        may_be_cut_at_a_stop = self.calling and self.calling.allows_text and request.sampling.stop
        return request.stream and is_mask_exact and not may_be_cut_at_a_stop

    async def _attempts(
        self, request: Request, first_prompt: Prompt, answer: Answer
    ) -> AsyncGenerator[Event]:
        is_live = self._streams_at_once
        grammar_key = self.grammar.key if self.grammar and request.masked else None
        reader = CallReader(self.calling, self.index) if self.calling else None
        # Text that has been sent can't be taken back.
        may_retry = not (is_live or request.caller_retries)
        loop = RetryLoop(RetryPolicy() if may_retry else RetryPolicy(retries=0))
        attempts: list[Attempt] = []
        prompt, sampling = first_prompt, request.sampling
        for step in loop:
            if step != "first":
                prompt, sampling = await self._retry(loop, request, first_prompt)
            if self.grammar:
                sampling = sampling.without_stops()
            outputs = self._generate(prompt, sampling, grammar_key, stream=is_live)
            async with contextlib.aclosing(outputs):
                async for output in outputs:
                    if isinstance(output, Attempt):
                        generated = output
                    else:
                        for delta in self._deltas(output, reader):
                            yield delta
            last = await self._validated(generated)
            attempts.append(last)
            if self._is_accepted(last):
                break
            loop.report_failure(last)
        if not (self._is_accepted(last) or request.caller_retries):
            raise _failure(attempts)
        if is_live:
            unsent = Delta(0, last.text[len(generated.text) :])
        else:
            unsent = Delta(0, last.text, tokens=last.tokens)
        deltas = self._deltas(unsent, reader)
        if reader:
            deltas += reader.finish()
            answer = replace(answer, content=reader.content, calls=tuple(reader.calls))
        else:
            answer = replace(answer, content=last.text)
        if request.stream:
            for delta in deltas:
                yield delta
        yield replace(answer, attempts=tuple(attempts))

    def _is_accepted(self, attempt: Attempt) -> bool:
        is_cut_off = attempt.finish_reason == "length"
        return not attempt.errors or (is_cut_off and self.request.on_token_limit == "partial")

    def _deltas(self, output: Delta, reader: CallReader | None) -> list[Delta]:
        """The host's output as this choice's deltas, the first of which carries the tokens."""
        deltas = reader.feed(output.text) if reader else [Delta(self.index, output.text)]
        if output.tokens:
            first, *others = deltas or [Delta(self.index, "")]
            return [replace(first, tokens=output.tokens), *others]
        return deltas if output.text else []

    async def _retry(
        self, loop: RetryLoop, request: Request, first_prompt: Prompt
    ) -> tuple[Prompt, Sampling]:
        """With feedback if the request has messages, and the context has room for the answer."""
        if not request.prompts:
            retry = loop.next_request(request)
            with contextlib.suppress(PromptTooLongError):
                context = self.host.context_length
                [prompt] = await asyncio.to_thread(self.prompter.prompts, retry, context)
                prompt = await self.host.images.expanded(prompt)
                if len(prompt.tokens) + loop.failures[-1].token_count < context:
                    return prompt, retry.sampling
        return first_prompt, loop.next_request(request, feedback=False).sampling

    async def _validated(self, attempt: Attempt) -> Attempt:
        if not self.grammar:
            return attempt
        with telemetry.span("validation"):
            attempt = await asyncio.to_thread(
                validated, attempt, self.request, self.grammar.checker, self.calling
            )
            # A caller that retries also judges the attempts, and counts its own failures.
            if attempt.errors and not self.request.caller_retries:
                is_parsed = attempt.finish_reason == "stop" and not is_unreadable(attempt.errors[0])
                telemetry.attempt_failed("validation" if is_parsed else "parse")
            return attempt


def _failure(attempts: list[Attempt]) -> InvalidAnswerError:
    last = attempts[-1]
    history = tuple((attempt.text, attempt.errors) for attempt in attempts)
    if last.finish_reason == "length":
        return TokenLimitError(f"{last.errors[0]}; raise max_tokens or shorten the prompt", history)
    count = counted(len(attempts), "attempt")
    return InvalidAnswerError(f"no valid answer in {count}: {'; '.join(last.errors)}", history)
