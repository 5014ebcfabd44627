"""One running vLLM engine, spoken to in tokens."""

import asyncio
import codecs
import contextlib
import uuid
from collections.abc import AsyncGenerator, Iterator
from typing import TYPE_CHECKING, Any

from goodform.engine.launch import launch
from goodform.engine.requests import Attempt, Candidate, Sampling, Token
from goodform.engine.spec import EngineSpec
from goodform.errors import EngineError, MaskError, PromptError, PromptTooLongError, one_line
from goodform.grammar.vocabulary import Vocabulary
from goodform.model import ModelFiles

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase
    from vllm import SamplingParams
    from vllm.logprobs import Logprob
    from vllm.v1.engine.async_llm import AsyncLLM


class VllmHost:
    def __init__(self, llm: "AsyncLLM", vocabulary: Vocabulary) -> None:
        self.llm = llm
        self.vocabulary = vocabulary

    @classmethod
    async def start(
        cls, spec: EngineSpec, files: ModelFiles, tokenizer: "PreTrainedTokenizerBase"
    ) -> "VllmHost":
        llm = await asyncio.to_thread(launch, spec)
        try:
            vocabulary = Vocabulary.of(files, tokenizer, llm.model_config.get_vocab_size())
            host = cls(llm, vocabulary)
            await host.call_workers("attach_grammars", vocabulary.tokens, vocabulary.stop_tokens)
            if spec.device == "cpu":
                await host.call_workers("allow_seeds_on_cpu")
        except BaseException:
            llm.shutdown()
            raise
        return host

    @property
    def context_length(self) -> int:
        return self.llm.model_config.max_model_len

    async def call_workers(self, method: str, *arguments: Any) -> list[Any]:
        with self._own_errors():
            call = asyncio.ensure_future(self.llm.collective_rpc(method, args=arguments))
            try:
                # vLLM never answers a call that was in flight when its engine died.
                while not (await asyncio.wait([call], timeout=1))[0]:
                    self.check_health()
                return list(call.result())
            finally:
                call.cancel()

    async def generate(
        self, prompt: list[int], sampling: Sampling, grammar_key: str | None, *, stream: bool
    ) -> AsyncGenerator[str | Attempt]:
        """Yield pieces of text if streaming, and then the whole attempt."""
        from vllm.inputs import tokens_input

        # Under a mask the text is the very bytes that the mask saw, with no clean-up.
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        pieces: list[str] = []
        tokens: list[Token] = []
        count = 0
        with self._own_errors():
            params = self._params(len(prompt), sampling, grammar_key, stream)
            outputs = self.llm.generate(tokens_input(prompt), params, uuid.uuid4().hex)
            async with contextlib.aclosing(outputs):
                async for step in outputs:
                    output = step.outputs[0]
                    count += len(output.token_ids)
                    logprobs: Any = output.logprobs or ()
                    tokens += map(self._token, output.token_ids, logprobs)
                    text = output.text
                    if grammar_key:
                        if self._reports_fault(output.token_ids):
                            raise MaskError("the token mask failed; the engine's log has the cause")
                        written = b"".join(self.vocabulary.tokens[n] for n in output.token_ids)
                        text = decoder.decode(written)
                    pieces.append(text)
                    if stream and text:
                        yield text
        if output.finish_reason not in ("stop", "length"):
            raise EngineError(f"the engine ended the request ({output.finish_reason})")
        reason: Any = output.finish_reason
        yield Attempt("".join(pieces), reason, count, tuple(tokens))

    def check_health(self) -> None:
        if self.llm.errored:
            raise EngineError("the engine has died")

    def shutdown(self) -> None:
        self.llm.shutdown()

    def _params(
        self, prompt_length: int, sampling: Sampling, grammar_key: str | None, stream: bool
    ) -> "SamplingParams":
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        from goodform.grammar.processor import GRAMMAR_ARGUMENT

        room = self.context_length - prompt_length
        if room < 1:
            raise PromptTooLongError(
                f"the prompt has {prompt_length} tokens, and the model's context holds "
                f"{self.context_length}"
            )
        stop_tokens = list(self.vocabulary.stop_tokens)
        return SamplingParams(
            max_tokens=min(room, sampling.max_tokens or room),
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            top_k=sampling.top_k,
            presence_penalty=sampling.presence_penalty,
            frequency_penalty=sampling.frequency_penalty,
            repetition_penalty=sampling.repetition_penalty,
            seed=sampling.seed,
            logprobs=sampling.top_logprobs,
            stop=None if grammar_key else list(sampling.stop),
            stop_token_ids=[*stop_tokens, self.vocabulary.fault_token]
            if grammar_key
            else stop_tokens,
            detokenize=not grammar_key,
            extra_args={GRAMMAR_ARGUMENT: grammar_key} if grammar_key else None,
            output_kind=RequestOutputKind.DELTA if stream else RequestOutputKind.FINAL_ONLY,
        )

    def _reports_fault(self, token_ids: Any) -> bool:
        fault = self.vocabulary.fault_token
        return fault in token_ids[-1:] and fault not in self.vocabulary.stop_tokens

    def _token(self, chosen: int, logprobs: "dict[int, Logprob]") -> Token:
        pieces = self.vocabulary.tokens
        ranked = sorted(logprobs.items(), key=lambda item: (-item[1].logprob, item[0] != chosen))
        alternatives = tuple(Candidate(n, pieces[n], entry.logprob) for n, entry in ranked)
        return Token(chosen, pieces[chosen], logprobs[chosen].logprob, alternatives)

    @contextlib.contextmanager
    def _own_errors(self) -> Iterator[None]:
        from vllm.exceptions import VLLMClientError
        from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

        try:
            yield
        except EngineDeadError as cause:
            raise EngineError("the engine has died") from cause
        except (VLLMClientError, ValueError, EngineGenerateError) as cause:
            self.check_health()
            raise PromptError(one_line(cause.__cause__ or cause)) from cause
