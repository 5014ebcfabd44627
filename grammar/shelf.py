"""The grammars that are ready inside an engine's worker process."""

from concurrent import futures

from goodform.errors import MaskError
from goodform.grammar.mask import Mask, MaskMaker
from goodform.grammar.packing import unpack
from goodform.grammar.vocabulary import Vocabulary


class GrammarShelf:
    """Loads on threads of its own, so that no engine step waits for a grammar."""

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
