"""What a reader hands over: words, in runs that have a place on the page."""

from dataclasses import dataclass

from goodform.documents.page import Box


@dataclass(frozen=True)
class DrawnWord:
    text: str
    box: Box
    confidence: float = 1.0
    """Below 1 only for a word from OCR."""


@dataclass
class TextRun:
    """Words that follow one another on a line, in reading order.

    Its measures are along and across the text's direction, in one unit for the whole page. Higher
    lines have a greater baseline.
    """

    words: list[DrawnWord]
    left: float
    right: float
    baseline: float
    height: float

    @property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])
