"""Finds the labelled documents that are most like a new one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from goodform.extraction.labelled import LabelledText

# A document's sender and layout show in its first pages.
_MOST_CHARACTERS = 4000
_MOST_ALIKE = 12


class Alike(NamedTuple):
    example: LabelledText
    likeness: float
    """From 0 to 1."""


class ExampleIndex:
    """Compares runs of characters, which needs no language and survives OCR's mistakes."""

    def __init__(self, examples: Sequence[LabelledText]) -> None:
        self._examples = [each for each in examples if each.text.strip() and not each.is_spare]
        if self._examples:
            from sklearn.feature_extraction.text import TfidfVectorizer

            self._vectorizer = TfidfVectorizer(
                analyzer="char_wb", ngram_range=(4, 4), preprocessor=_layout_text, sublinear_tf=True
            )
            self._vectors = self._vectorizer.fit_transform(each.text for each in self._examples)

    def alike(self, text: str) -> list[Alike]:
        """The most alike first."""
        if not self._examples:
            return []
        likenesses = (self._vectors @ self._vectorizer.transform([text]).T).toarray()[:, 0]
        best = (-likenesses).argsort(kind="stable")[:_MOST_ALIKE]
        return [Alike(self._examples[index], float(likenesses[index])) for index in best]


def _layout_text(text: str) -> str:
    """Two documents of one sender differ in their figures, so all digits count as one."""
    return re.sub(r"\d", "9", text.strip()[:_MOST_CHARACTERS].casefold())
