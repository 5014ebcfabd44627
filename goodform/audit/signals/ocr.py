"""A signal from how sure OCR was of the words that a value was taken from."""

import bisect
import math
from collections.abc import Iterator

from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Signal
from goodform.documents.document import Document, Span

# The reason is given below a confidence of 0.9, where a quarter of the words or more are misread.
LOW_OCR_CONFIDENCE = Signal("low_ocr_confidence", 3.2, Reason.LOW_OCR_CONFIDENCE, shown_from=0.45)


def measure(document: Document, span: Span) -> Iterator[tuple[Signal, float]]:
    words = document.uncertain_words
    first = bisect.bisect_right(words, span[0], key=lambda word: word.end)
    last = bisect.bisect_left(words, span[1], key=lambda word: word.start)
    if first < last:
        doubt = 1 - min(word.confidence for word in words[first:last])
        # The odds of a misreading rise fastest with the first doubt.
        yield LOW_OCR_CONFIDENCE, min(math.sqrt(2 * doubt), 1.0)
