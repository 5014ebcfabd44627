"""A model's tokens as the bytes that they write."""

import functools
import hashlib
import math
from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from goodform.errors import ModelError, one_line
from goodform.grammar.backends import Bits
from goodform.grammar.backends.quote_index import QuoteIndex
from goodform.model_files import ModelFiles

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_LONGEST_SPELLED_BYTES = 32


@dataclass(frozen=True)
class Vocabulary:
    tokens: tuple[bytes, ...]
    """One entry a logit. Control tokens and padding are empty, and no grammar allows them."""
    stop_tokens: tuple[int, ...]

    @classmethod
    def of(
        cls, files: ModelFiles, tokenizer: "PreTrainedTokenizerBase", spoken: Container[str] = ()
    ) -> "Vocabulary":
        """Control tokens write nothing, except those in `spoken`, such as a tool call's tags."""
        import xgrammar

        stops = stop_tokens(files, tokenizer)
        try:
            info = xgrammar.TokenizerInfo.from_huggingface(
                tokenizer, vocab_size=files.config.get("vocab_size"), stop_token_ids=stops
            )
        except ValueError as cause:
            reason = one_line(cause)
            raise ModelError(f"can't mask the tokens of '{files.name}': {reason}") from None
        silent = set(stops)
        for token, added in tokenizer.added_tokens_decoder.items():
            if added.special and added.content not in spoken:
                silent.add(token)
        tokens = tuple(
            b"" if token in silent else bytes(written)
            for token, written in enumerate(info.decoded_vocab)
        )
        return cls(tokens, tuple(stops))

    @functools.cached_property
    def fingerprint(self) -> str:
        """For cache keys: under another vocabulary, a compiled grammar silently masks wrongly."""
        return hashlib.sha256(repr((self.tokens, self.stop_tokens)).encode()).hexdigest()

    @functools.cached_property
    def fault_token(self) -> int:
        """A token that no grammar allows, by which the processor says that a row has failed."""
        for token, written in enumerate(self.tokens):
            if written in (b"", b"\xff") and token not in self.stop_tokens:
                return token
        return self.stop_tokens[0]

    @functools.cached_property
    def quotes(self) -> QuoteIndex:
        return QuoteIndex(self.tokens)

    def spell(self, data: bytes) -> list[int]:
        """Tokens that write exactly these bytes, longest first. -1 stands for a byte with none."""
        tokens = []
        start = 0
        while start < len(data):
            ends = range(min(len(data), start + _LONGEST_SPELLED_BYTES), start, -1)
            end = next((end for end in ends if data[start:end] in self._numbers), start + 1)
            tokens.append(self._numbers.get(data[start:end], -1))
            start = end
        return tokens

    @functools.cached_property
    def _numbers(self) -> dict[bytes, int]:
        return {written: token for token, written in enumerate(self.tokens)}


BYTES = Vocabulary((*(bytes([n]) for n in range(256)), b""), stop_tokens=(256,))
"""For asking a grammar about text, with no model in mind."""


def new_bits(vocabulary: Vocabulary) -> Bits:
    return np.zeros(math.ceil(len(vocabulary.tokens) / 32), dtype=np.int32)


def stop_tokens(files: ModelFiles, tokenizer: "PreTrainedTokenizerBase") -> list[int]:
    configured = files.read_json("generation_config.json").get("eos_token_id")
    return sorted({*_as_list(tokenizer.eos_token_id), *_as_list(configured)})


def _as_list(value: Any) -> list[int]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
