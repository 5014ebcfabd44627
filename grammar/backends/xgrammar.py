"""Masks by xgrammar."""

import xgrammar

from goodform.errors import ConstraintError, one_line
from goodform.grammar.backends import Bits
from goodform.grammar.backends.vocabulary import Vocabulary

_COMPILER_CACHE_BYTES = 64 << 20


class XgrammarMatcher:
    def __init__(self, grammar: xgrammar.CompiledGrammar) -> None:
        self._matcher = xgrammar.GrammarMatcher(grammar)

    def fill(self, bits: Bits) -> None:
        self._matcher.fill_next_token_bitmask(bits)

    def accept(self, token: int) -> bool:
        return bool(self._matcher.accept_token(token))

    def allows(self, token: int) -> bool:
        if allowed := self.accept(token):
            self._matcher.rollback(1)
        return allowed

    def forced(self) -> bytes:
        try:
            return str(self._matcher.find_jump_forward_string()).encode()
        except (UnicodeError, RuntimeError):
            # It begins or ends inside a character.
            return b""

    def roll_back(self, count: int) -> None:
        self._matcher.rollback(count)


class XgrammarCompiled:
    def __init__(self, grammar: xgrammar.CompiledGrammar) -> None:
        self._grammar = grammar
        self.size = int(grammar.memory_size_bytes)

    def matcher(self) -> XgrammarMatcher:
        return XgrammarMatcher(self._grammar)

    def dump(self) -> bytes:
        return str(self._grammar.serialize_json()).encode()


class XgrammarBackend:
    def __init__(self, vocabulary: Vocabulary) -> None:
        stop_tokens = list(vocabulary.stop_tokens)
        self._info = xgrammar.TokenizerInfo(list(vocabulary.tokens), stop_token_ids=stop_tokens)
        self._compiler = xgrammar.GrammarCompiler(
            self._info, max_threads=1, cache_limit_bytes=_COMPILER_CACHE_BYTES
        )

    def compile(self, source: str) -> XgrammarCompiled:
        try:
            return XgrammarCompiled(self._compiler.compile_grammar(source))
        except (RuntimeError, ValueError) as cause:
            if "bad_alloc" in str(cause):
                raise MemoryError from None
            raise ConstraintError(f"xgrammar can't compile it: {one_line(cause)[:300]}") from None

    def load(self, dumped: bytes) -> XgrammarCompiled:
        return XgrammarCompiled(
            xgrammar.CompiledGrammar.deserialize_json(dumped.decode(), self._info)
        )
