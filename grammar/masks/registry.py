"""The grammars that are ready inside an engine's own processes."""

import contextlib
import functools
import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from typing import Any

from goodform.errors import MaskError, one_line
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.masks.mask import Mask, MaskMaker
from goodform.grammar.masks.packing import unpack

GRAMMAR_ARGUMENT = "goodform_grammar"
"""The entry of `SamplingParams.extra_args` that holds a loaded grammar's key."""
DRAFT_GROUP_ARGUMENT = "goodform_draft_group"
"""The entry that names the earlier answers from which a sequence is drafted."""

# Most grammars load within this time, which saves a second call. The engine waits meanwhile.
_LOAD_PATIENCE_SECONDS = 0.002
_KEPT_TIMES = 256


class GrammarRegistry:
    """Masks by key. They load on other threads, so that no engine step waits for one."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._masks = MaskMaker(vocabulary)
        self._masks.warm_up()
        self._loader = futures.ThreadPoolExecutor(4, thread_name_prefix="goodform-grammar")
        self._grammars: dict[str, futures.Future[Mask]] = {}

    def load(self, key: str, payload: bytes) -> None:
        self._grammars[key] = self._loader.submit(unpack, payload, self._masks)

    def is_ready(self, key: str, patience: float = 0) -> bool:
        """Raises MaskError if the grammar is unknown or failed to load."""
        if key not in self._grammars:
            raise MaskError(f"the grammar {key} is not loaded")
        try:
            failure = self._grammars[key].exception(timeout=patience)
        except TimeoutError:
            return False
        if failure:
            raise MaskError(f"the grammar {key} did not load: {failure}")
        return True

    def get(self, key: str) -> Mask:
        if not self.is_ready(key):
            raise MaskError(f"the grammar {key} is still loading")
        return self._grammars[key].result()

    def drop(self, key: str) -> None:
        self._grammars.pop(key, None)


class GrammarKeeper:
    """The methods that the engine's host calls on the vLLM process that applies the masks."""

    registry: GrammarRegistry

    @functools.cached_property
    def _mask_seconds(self) -> deque[float]:
        return deque(maxlen=_KEPT_TIMES)

    def attach(self, tokens: list[bytes], stop_tokens: list[int]) -> None:
        self.registry = GrammarRegistry(Vocabulary(tuple(tokens), tuple(stop_tokens)))
        self.on_attach()

    def on_attach(self) -> None:
        """For a subclass that has work to do once the registry exists."""

    def load_grammar(self, key: str, payload: bytes) -> bool | str:
        self.registry.load(key, payload)
        return self.grammar_status(key, _LOAD_PATIENCE_SECONDS)

    def grammar_status(self, key: str, patience: float = 0) -> bool | str:
        """True once ready, False while loading, or the reason why it failed."""
        try:
            return self.registry.is_ready(key, patience)
        except MaskError as cause:
            return one_line(cause)

    def drop_grammar(self, key: str) -> None:
        self.registry.drop(key)

    def forget_answers(self) -> None:
        """For a subclass that drafts from earlier answers."""

    @contextlib.contextmanager
    def timing_a_step(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._mask_seconds.append(time.perf_counter() - started)

    def measures(self) -> dict[str, Any]:
        """The times of the latest steps since the last call."""
        seconds = list(self._mask_seconds)
        self._mask_seconds.clear()
        return {"mask_seconds": seconds}
