"""A compiled grammar in the form that is cached and sent between processes."""

import functools
import hashlib
import json
import pickle
import time
from dataclasses import dataclass
from importlib.metadata import version

from goodform.errors import ConstraintError, one_line
from goodform.grammar.backends.vocabulary import Vocabulary, new_bits
from goodform.grammar.constraints import Constraint, Verbatim, as_schema
from goodform.grammar.masks.mask import Mask, MaskMaker, MaskState
from goodform.grammar.planning import make_plan


@dataclass(frozen=True)
class PackedGrammar:
    payload: bytes
    """The plan, and the compiled bytes too where loading them beats compiling."""
    deferred: tuple[str, ...]
    loaded_bytes: int = 0
    """About how much memory the grammar takes once it is unpacked."""


def compile_and_pack(constraint: Constraint, masks: MaskMaker) -> PackedGrammar:
    """Does all that an engine's worker will, so that what would fail there fails here."""
    plan = make_plan(constraint)
    started = time.perf_counter()
    mask = masks.make(plan)
    compiling = time.perf_counter() - started
    MaskState(mask).fill(new_bits(masks.vocabulary))
    if dumped := mask.compiled.dump():
        started = time.perf_counter()
        masks.make(plan, dumped)
        if time.perf_counter() - started >= compiling:
            dumped = None
    return PackedGrammar(pickle.dumps((plan, dumped)), plan.deferred, mask.compiled.size)


def unpack(payload: bytes, masks: MaskMaker) -> Mask:
    return masks.make(*pickle.loads(payload))


def key_prefix(vocabulary: Vocabulary) -> str:
    """The start of every cache key. It covers the vocabulary and the compilers' versions."""
    return _digest([vocabulary.fingerprint, *_versions()])[:24]


def grammar_key(constraint: Constraint, vocabulary: Vocabulary) -> str:
    """The cache key. It covers all that shapes a mask, the order of properties included."""
    if not isinstance(constraint, Verbatim):
        constraint = as_schema(constraint) or constraint
    try:
        return f"{key_prefix(vocabulary)}:{_digest([type(constraint).__name__, vars(constraint)])}"
    except (TypeError, ValueError, RecursionError) as cause:
        raise ConstraintError(f"the constraint is not JSON: {one_line(cause)}") from None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@functools.cache
def _versions() -> list[str]:
    return [version(package) for package in ("goodform", "xgrammar", "llguidance")]
