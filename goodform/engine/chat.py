"""Turns messages into prompt tokens, keeping the text in them as text."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from goodform.engine.requests import Message
from goodform.errors import PromptError, one_line
from goodform.grammar.vocabulary import control_tokens

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# For a base model, which has no template of its own.
_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for m in messages %}{{ m.role | capitalize }}:\n"
    "{{ m.content }}\n\n{% endfor %}Assistant:{{ '\\n' }}"
)


class ChatTemplate:
    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self._tokenizer = tokenizer
        self._template = None if tokenizer.chat_template else _PLAIN_TEMPLATE
        self._seam = secrets.token_hex(16)
        names = [re.escape(name) for name in control_tokens(tokenizer).values() if len(name) > 1]
        self._control_start = re.compile(f"(?={'|'.join(names) or '(?!)'})(.)", re.DOTALL)

    def encode(
        self, messages: Sequence[Message], arguments: Mapping[str, Any] | None = None
    ) -> list[int]:
        """A control token's name in a message is cut in two, so it never becomes that token."""
        turns = [
            {"role": message.role, "content": self._control_start.sub(self._cut, message.content)}
            for message in messages
        ]
        try:
            pieces = self._render(turns, arguments or {}).split(self._seam)
            encoded = [self._tokenizer.encode(text, add_special_tokens=False) for text in pieces]
        except Exception as cause:
            reason = one_line(cause)
            raise PromptError(f"the model's chat template refused the messages: {reason}") from None
        return [token for tokens in encoded for token in tokens]

    def _cut(self, first_character: re.Match[str]) -> str:
        return first_character[0] + self._seam

    def _render(self, turns: list[dict[str, str]], arguments: Mapping[str, Any]) -> str:
        try:
            text = self._tokenizer.apply_chat_template(
                turns,
                chat_template=self._template,
                tokenize=False,
                add_generation_prompt=True,
                **arguments,
            )
        except Exception:
            if [turn["role"] for turn in turns[:2]] != ["system", "user"]:
                raise
            # Some templates have no system role.
            joined = {"role": "user", "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}
            return self._render([joined, *turns[2:]], arguments)
        return str(text)
