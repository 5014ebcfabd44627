"""OpenAI's POST /v1/completions."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.blame import SentFields
from goodform.deployments.protocols.choices import ChoicesBody, ChoicesReply
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.lists import LongList
from goodform.deployments.protocols.replies import Json, logprobs
from goodform.deployments.protocols.wire import MAX_CHOICES, TokenId
from goodform.engine.requests import Answer, Event, Request, Token
from goodform.settings import Settings

# OpenAI's default, which would cut off nearly any structure.
_PLAIN_MAX_TOKENS = 16

# A call into Python lets other threads run while millions of ids are checked.
_PromptToken = Annotated[TokenId, AfterValidator(lambda token: token)]


class CompletionBody(ChoicesBody):
    not_honoured = field_tables.COMPLETION_BODY
    prompt_field = "prompt"

    prompt: str | LongList[str] | LongList[_PromptToken] | LongList[LongList[_PromptToken]]
    logprobs: int | None = Field(None, ge=0, le=20)
    echo: bool = False

    @property
    def prompts(self) -> list[Any]:
        """Each is a text or a list of token ids."""
        if isinstance(self.prompt, str) or (self.prompt and isinstance(self.prompt[0], int)):
            return [self.prompt]
        return list(self.prompt)

    def request(self, settings: Settings) -> Request:
        if not 0 < len(self.prompts) * self.n <= MAX_CHOICES:
            raise bad_request(f"prompts times n must be from 1 to {MAX_CHOICES}", "prompt")
        requested = self.one_constraint(settings)
        are_texts = isinstance(self.prompts[0], str)
        if self.echo and (requested or self.logprobs is not None or not are_texts):
            raise bad_request("echo goes only with plain text, and without logprobs", "echo")
        if self.thinking_token_budget or self.chat_template_kwargs:
            field = "chat_template_kwargs" if self.chat_template_kwargs else "thinking_token_budget"
            reason = "a completion has no chat template, and so no reasoning"
            raise bad_request(f"{reason}; use /v1/chat/completions", field)
        lead = f"{requested.instruction}\n\n" if requested and requested.instruction else ""
        prompts = tuple(lead + prompt if are_texts else tuple(prompt) for prompt in self.prompts)
        return self.build_request(
            settings,
            (),
            requested,
            max_tokens=self.max_tokens or (None if requested else _PLAIN_MAX_TOKENS),
            top_logprobs=self.logprobs,
            n=self.n,
            prompts=prompts,
        )

    def reply(self, model: str) -> "CompletionReply":
        return CompletionReply(model, self)

    def sent_fields(self) -> SentFields:
        sent = super().sent_fields()
        ids = (token for prompt in self.prompts if isinstance(prompt, list) for token in prompt)
        if max(ids, default=-1) > max(self.stop_token_ids, default=-1):
            return replace(sent, highest_token_id="prompt")
        return sent


class CompletionReply(ChoicesReply):
    id_prefix = "cmpl"
    whole_object = "text_completion"
    chunk_object = "text_completion"

    def __init__(self, model: str, body: CompletionBody) -> None:
        super().__init__(model, body)
        self._top_logprobs = body.logprobs
        echoes = (prompt for prompt in body.prompts for _ in range(body.n))
        self._echoes = dict(enumerate(echoes)) if body.echo else {}
        self._offsets: dict[int, int] = {}

    def choice(self, answer: Answer) -> Json:
        return self._text(answer.index, answer.content, answer.final.tokens)

    def chunk(self, event: Event) -> Json:
        if isinstance(event, Answer):
            return self._text(event.index, "", ())
        return self._text(event.index, event.text, event.tokens)

    def _text(self, index: int, text: str, tokens: Sequence[Token]) -> Json:
        choice: Json = {"text": self._echoes.pop(index, "") + text, "logprobs": None}
        if self._top_logprobs is not None:
            entries = logprobs(tokens, self._top_logprobs)
            sizes = (len(entry["token"]) for entry in entries)
            *offsets, end = itertools.accumulate(sizes, initial=self._offsets.get(index, 0))
            self._offsets[index] = end
            choice["logprobs"] = {
                "tokens": [entry["token"] for entry in entries],
                "token_logprobs": [entry["logprob"] for entry in entries],
                "top_logprobs": [
                    {other["token"]: other["logprob"] for other in (*entry["top_logprobs"], entry)}
                    for entry in entries
                ],
                "text_offset": offsets,
            }
        return choice
