"""Compiles constraints for one vocabulary."""

import functools
import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

from goodform.errors import ConstraintError
from goodform.grammar.constraints import Constraint, as_schema
from goodform.grammar.schema.document import SchemaDocument
from goodform.grammar.schema.lowering import lower
from goodform.grammar.schema.validation import Validator
from goodform.grammar.vocabulary import Vocabulary
from goodform.model import ModelFiles

if TYPE_CHECKING:
    import xgrammar

_COMPILER_CACHE_BYTES = 128 << 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PackedGrammar:
    """A compiled grammar in the form that travels between processes."""

    payload: bytes
    deferred: tuple[str, ...]


class Grammar:
    """A compiled constraint. Get one from `Compiler.compile`."""

    backend = "xgrammar"

    def __init__(
        self,
        compiled: "xgrammar.CompiledGrammar",
        deferred: tuple[str, ...],
        validator: Validator,
        encode: Callable[[str], list[int]],
    ) -> None:
        self._compiled = compiled
        self._validator = validator
        self._encode = encode
        self.deferred = deferred
        """Keywords that only the final validation enforces. Empty when the mask is exact."""

    def accepts(self, text: str) -> bool:
        """Whether the token masks alone allow this whole text."""
        import xgrammar

        from goodform.grammar.mask import MaskState

        info = self._compiled.tokenizer_info
        bitmask = xgrammar.allocate_token_bitmask(1, info.vocab_size).numpy()
        state = MaskState(self._compiled)
        tokens: list[int] = []
        for token in [*self._encode(text), info.stop_token_ids[0]]:
            state.catch_up(tokens)
            state.matcher.fill_next_token_bitmask(bitmask)
            if token < 0 or not bitmask[0, token // 32] >> (token % 32) & 1:
                return False
            tokens.append(token)
        return True

    def errors(self, text: str) -> list[str]:
        """What the final validation finds. Empty when the text is valid."""
        return self._validator.text_errors(text)


class Compiler:
    """Needs a model's tokenizer, and neither Ray nor vLLM. Get one from `for_model`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        import xgrammar

        self._vocabulary = vocabulary
        self._compiler = xgrammar.GrammarCompiler(
            vocabulary.info, max_threads=1, cache_limit_bytes=_COMPILER_CACHE_BYTES
        )

    @classmethod
    def for_model(cls, model: str) -> "Compiler":
        files = ModelFiles.find(model)
        return cls(Vocabulary.of(files, files.load_tokenizer()))

    def compile(self, constraint: Constraint) -> Grammar:
        """Raises ConstraintError for a constraint that can't be used."""
        from goodform.grammar.schema.ebnf import to_ebnf

        constraint = as_schema(constraint)
        document = SchemaDocument(constraint.schema)
        plan = lower(document, extra_keys=constraint.extra_keys == "allow")
        ebnf, dropped = to_ebnf(plan.shapes)
        if not (compiled := self._try(ebnf)):
            # Some patterns trip xgrammar only when compiled, and must not cost the others theirs.
            ebnf, dropped = to_ebnf(plan.shapes, lambda part: self._try(part) is not None)
            if not (compiled := self._try(ebnf)):
                raise ConstraintError("xgrammar can't compile the schema")
        deferred = tuple(sorted({*plan.deferred, *dropped}))
        return Grammar(compiled, deferred, Validator(document), self._vocabulary.spell)

    def _try(self, ebnf: str) -> "xgrammar.CompiledGrammar | None":
        try:
            return self._compiler.compile_grammar(ebnf)
        except (RuntimeError, ValueError) as cause:
            logger.debug("xgrammar refused a grammar: %s", cause)
            return None


def pack(grammar: Grammar) -> PackedGrammar:
    return PackedGrammar(grammar._compiled.serialize_json().encode(), grammar.deferred)


def grammar_key(constraint: Constraint, vocabulary: Vocabulary) -> str:
    """Covers all that shapes a mask, the order of properties included."""
    constraint = as_schema(constraint)
    parts = [constraint.schema, constraint.extra_keys, vocabulary.fingerprint, _versions()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@functools.cache
def _versions() -> list[str]:
    return [version("goodform"), version("xgrammar")]
