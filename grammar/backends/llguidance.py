"""Masks by llguidance."""

import functools
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

import llguidance

from goodform.errors import ConstraintError, MaskError
from goodform.grammar.backends import Bits
from goodform.grammar.backends.vocabulary import Vocabulary

# Without this, llguidance allows only its own way of splitting fixed text into tokens.
_OPTIONS = '\n%llguidance {"no_forcing": true}\n'
# Above the defaults, for schemas with thousands of keys or values.
_LIMITS = llguidance.LLParserLimits(
    max_items_in_row=200_000,
    step_max_items=2_000_000,
    initial_lexer_fuel=20_000_000,
    step_lexer_fuel=5_000_000,
    max_grammar_size=5_000_000,
    verbose_errors=False,
)
_LINE_AND_COLUMN = re.compile(r"(?:at )?(\d+)\((\d+)\): ")
# llguidance reports no size, so a cache has to go by an estimate.
_BYTES_PER_CHARACTER = 100
_BASE_BYTES = 128 << 10
# llguidance compiles by recursion, and a long chain of rules would overflow an ordinary stack.
_SHALLOW_CHARACTERS = 4000
_DEEP_STACK_BYTES = 256 << 20
_sizing_stacks = threading.Lock()


class LlguidanceMatcher:
    def __init__(self, matcher: llguidance.LLMatcher) -> None:
        self._matcher = matcher

    def fill(self, bits: Bits) -> None:
        self._matcher.unsafe_compute_mask_ptr(bits.ctypes.data, bits.nbytes)
        if self._matcher.is_error():
            raise MaskError(self._matcher.get_error().partition("\n")[0])

    def accept(self, token: int) -> bool:
        return self._matcher.consume_token(token)

    def allows(self, token: int) -> bool:
        return self._matcher.validate_tokens([token]) == 1

    def forced(self) -> bytes:
        return self._matcher.compute_ff_bytes()

    def roll_back(self, count: int) -> None:
        self._matcher.rollback(count)


class LlguidanceCompiled:
    def __init__(self, start: llguidance.LLMatcher, size: int) -> None:
        self._start = start
        self.size = size

    def matcher(self) -> LlguidanceMatcher:
        return LlguidanceMatcher(self._start.deep_copy())

    def dump(self) -> None:
        return None


class LlguidanceBackend:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._tokenizer = llguidance.LLTokenizer(
            llguidance.TokenizerWrapper(_Tokenizer(vocabulary)),
            eos_token=list(vocabulary.stop_tokens),
        )

    def compile(self, source: str) -> LlguidanceCompiled:
        grammar = llguidance.LLMatcher.grammar_from_lark(source + _OPTIONS)
        build = functools.partial(
            llguidance.LLMatcher, self._tokenizer, grammar, log_level=0, limits=_LIMITS
        )
        start = build() if len(source) < _SHALLOW_CHARACTERS else _on_deep_stack(build)
        if start.is_error():
            raise ConstraintError(_reworded(start.get_error()))
        return LlguidanceCompiled(start, _BASE_BYTES + _BYTES_PER_CHARACTER * len(source))

    def load(self, dumped: bytes) -> NoReturn:
        raise MaskError("llguidance has no compiled form")


class _Tokenizer:
    """What `llguidance.TokenizerWrapper` asks for."""

    bos_token_id = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.eos_token_id = vocabulary.stop_tokens[0]
        # A first byte of 0xFF marks a token that is not text.
        self.tokens = [
            written or b"\xff<[%d]>" % token for token, written in enumerate(vocabulary.tokens)
        ]

    def __call__(self, text: bytes) -> list[int]:
        return [token for token in self._vocabulary.spell(text) if token >= 0]


def _on_deep_stack(build: Callable[[], llguidance.LLMatcher]) -> llguidance.LLMatcher:
    with ThreadPoolExecutor(1) as thread:
        with _sizing_stacks:
            usual = threading.stack_size(_DEEP_STACK_BYTES)
            try:
                built = thread.submit(build)
            finally:
                threading.stack_size(usual)
        return built.result()


def _reworded(error: str) -> str:
    if "symbols.len()" in error:
        return "the grammar needs over 65,000 symbols, which is more than llguidance holds"
    first = error.partition("\n")[0].partition("; following special")[0][:300]
    reason = "".join(f" {cause}" for cause in re.findall(r"^error: (.*)", error, re.MULTILINE))
    if position := _LINE_AND_COLUMN.match(first):
        return f"{first[position.end() :]}{reason} (line {position[1]}, column {position[2]})"
    return first + reason
