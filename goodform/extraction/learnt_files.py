"""The examples and the ranking of a learnt contract: their files' formats, and their loading."""

import functools
import threading
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Literal

import cachetools
from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError

from goodform.contracts.learnt import Learnt
from goodform.errors import ContractError, one_line
from goodform.extraction.labelled import LabelledText
from goodform.extraction.retrieval import ExampleIndex
from goodform.records.run_folder import to_lines

RankingWeights = Mapping[str, Mapping[str, float]]
"""By field and then by cue, in log-odds."""

_KEPT_CONTRACTS = 32


class _RankingFile(BaseModel):
    format: Literal[1] = 1
    fields: dict[str, dict[str, FiniteFloat]]


class LearntFiles:
    """Get one from `load`."""

    def __init__(self, learnt: Learnt) -> None:
        name = learnt.examples
        try:
            lines = filter(bytes.strip, learnt.read(name).splitlines())
            self.examples = list(map(TypeAdapter(LabelledText).validate_json, lines))
            name = learnt.ranking
            self.weights = _RankingFile.model_validate_json(learnt.read(name)).fields
        except ValidationError as cause:
            raise ContractError(f"{learnt.folder}/{name} is damaged: {one_line(cause)}") from None

    @functools.cached_property
    def index(self) -> ExampleIndex:
        return ExampleIndex(self.examples)


@cachetools.cached(
    cachetools.LRUCache(_KEPT_CONTRACTS), key=lambda learnt: learnt.digest, lock=threading.Lock()
)
def load(learnt: Learnt) -> LearntFiles:
    """Raises ContractError."""
    return LearntFiles(learnt)


def examples_file(examples: Iterable[LabelledText]) -> bytes:
    return to_lines(map(asdict, examples))


def ranking_file(weights: RankingWeights) -> bytes:
    fields = {pattern: dict(by_cue) for pattern, by_cue in weights.items()}
    return _RankingFile(fields=fields).model_dump_json(indent=1).encode()
