"""Renders a model's chat template into prompt tokens, keeping the text in it as text."""

import functools
import inspect
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from goodform.errors import PromptError, PromptTooLongError, VisionError, one_line

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Turn = dict[str, Any]

# For a base model, which has no template of its own.
_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for m in messages %}{{ m.role | capitalize }}:\n"
    "{{ m.content }}\n\n{% endfor %}Assistant:{{ '\\n' }}"
)
_LOOKS_LIKE_A_TAG = re.compile(r"<.+>|\[.+\]")
_CHARACTERS_A_TOKEN = 8
_IMAGE_PART = {"type": "image"}
_PROBE = "A probe"


class ChatTemplate:
    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self._tokenizer = tokenizer
        self._fallback = None if tokenizer.chat_template else _PLAIN_TEMPLATE
        self.source = str(tokenizer.chat_template or _PLAIN_TEMPLATE)
        self.control_names = [
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if len(token.content) > 1
            and (token.special or _LOOKS_LIKE_A_TAG.fullmatch(token.content))
        ]
        # Put inside the name of a control token, so that each side is encoded apart.
        self._splitter = secrets.token_hex(16)
        # A model can have thousands of names. Their few beginnings are far quicker to look for.
        starts = "|".join({re.escape(name[:3]) for name in self.control_names}) or "(?!)"
        self._control_start = re.compile(f"(?={starts}).", re.DOTALL)
        self._names = set(self.control_names)
        self._lengths = set(map(len, self.control_names))
        self._reserved = {"messages", *inspect.signature(tokenizer.apply_chat_template).parameters}
        self.image_mark = secrets.token_hex(16)
        """Stands for an image in a turn's content. No user can know it, and so none can type it."""
        # Some templates of vision models take only lists of parts, and drop a string in silence.
        self._needs_parts = _PROBE not in self._probe(_PROBE) and _PROBE in self._probe(
            [_text_part(_PROBE)]
        )

    def as_text(self, value: Any) -> Any:
        """Marks users' text so that the name of a control token is never encoded as that token."""
        if isinstance(value, str):
            return self._control_start.sub(self._cut, value)
        if isinstance(value, Mapping):
            return {self.as_text(key): self.as_text(item) for key, item in value.items()}
        return list(map(self.as_text, value)) if isinstance(value, list | tuple) else value

    def render(
        self,
        turns: Sequence[Turn],
        arguments: Mapping[str, Any] | None = None,
        tools: Sequence[Turn] = (),
        *,
        for_answer: bool = True,
    ) -> str:
        if reserved := self._reserved.intersection(arguments or ()):
            raise PromptError(f"'{min(reserved)}' can't be given to the chat template")
        try:
            options = {"add_generation_prompt": for_answer, "tools": self.as_text(tools) or None}
            return self._render(self.as_text(turns), options | self.as_text(arguments or {}))
        except Exception as cause:
            reason = one_line(cause).replace(self._splitter, "")[:300]
            raise PromptError(f"the model's chat template refused the messages: {reason}") from None

    def place_images(self, text: str, count: int) -> str:
        """A rendered prompt with the model's placeholder for each of its `count` images."""
        if not self._image_placeholder:
            raise VisionError("the model's chat template has no control token for an image")
        # A mark is left where the template takes only text, as many do in a tool's result.
        text = text.replace(self.image_mark, self._image_placeholder)
        # vLLM would look for a missing one in the decoded text, where a user may have typed it.
        if text.count(self._image_placeholder) != count:
            raise PromptError("the model's chat template does not show each image once")
        return text

    def check_size(self, text: str, most: int) -> None:
        """Refuse a text that is far over `most` tokens, having read only its beginning."""
        size = _CHARACTERS_A_TOKEN * most
        while size < len(text):
            if len(self.encode(text[:size])) > most + _CHARACTERS_A_TOKEN:
                raise PromptTooLongError(
                    f"the prompt has over {most} tokens, and the model's context holds {most}"
                )
            size *= 2

    def encode(self, text: str, most: int | None = None, *, with_start: bool = False) -> list[int]:
        if most:
            self.check_size(text, most)
        first, *rest = text.split(self._splitter)
        tokens = self._tokenizer.encode(first, add_special_tokens=with_start, verbose=False)
        for segment in rest:
            tokens += self._tokenizer.encode(segment, add_special_tokens=False, verbose=False)
        return list(tokens)

    def _cut(self, first: re.Match[str]) -> str:
        text, start = first.string, first.start()
        is_name = any(text[start : start + length] in self._names for length in self._lengths)
        return first[0] + self._splitter if is_name else first[0]

    @functools.cached_property
    def _image_placeholder(self) -> str:
        """What the template writes for an image. Empty unless that has a control token."""
        before, after = _text_part("Before"), _text_part("After")
        without, shown = self._probe([before, after]), self._probe([before, _IMAGE_PART, after])
        pairs = enumerate(zip(without, shown, strict=False))
        start = next((index for index, (old, new) in pairs if old != new), len(without))
        added = shown[start : start + len(shown) - len(without)]
        return added.strip() if any(name in added for name in self._names) else ""

    def _probe(self, content: str | list[dict[str, str]]) -> str:
        """A user's turn as the template writes it, or nothing if it refuses this content."""
        try:
            return self._apply([{"role": "user", "content": content}], {})
        except Exception:
            return ""

    def _in_parts(self, turn: Turn) -> Turn:
        """The turn with its content as a list of texts and images, where that is needed."""
        content = turn.get("content")
        if not isinstance(content, str):
            return turn
        if turn["role"] == "user" and self.image_mark in content:
            first, *rest = content.split(self.image_mark)
            parts = [_text_part(first)]
            for text in rest:
                parts += [_IMAGE_PART, _text_part(text)]
            return turn | {"content": [part for part in parts if part != _text_part("")]}
        return turn | {"content": [_text_part(content)]} if self._needs_parts else turn

    def _apply(self, turns: list[Turn], options: Mapping[str, Any]) -> str:
        text = self._tokenizer.apply_chat_template(
            turns, chat_template=self._fallback, tokenize=False, **options
        )
        return str(text)

    def _render(self, turns: list[Turn], options: Mapping[str, Any]) -> str:
        try:
            return self._apply(list(map(self._in_parts, turns)), options)
        except Exception:
            if [turn["role"] for turn in turns[:2]] != ["system", "user"]:
                raise
            # Some templates have no system role.
            joined = {"role": "user", "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}
            return self._render([joined, *turns[2:]], options)


def _text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
