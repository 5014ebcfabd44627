"""A document's lines, and the label that stands at a place in them."""

import bisect
import functools
import itertools

import regex

from goodform.audit.grounding.stated import column_header
from goodform.documents.document import Span

# A long line is cut at the end of a sentence or a word, so that a passage can be short. The row
# of a table stays whole.
_LINE = regex.compile(
    r"(?m)\S(?:.{0,238}$|(?=.{0,238}\|).{0,1500}$"
    r"|.{60,238}[.;\u3002](?=\s|\p{Lo})|.{60,238}(?=\s)|.{0,238})"
)
_LEAST_PROSE_WORDS = 11
# A percentage is part of a label, as in `Tax 10% 4.50`.
_BETWEEN_LABELS = regex.compile(r"\||(?<!\p{L})\d[\d.,/:-]*+(?! ?%)")
_LETTERS = regex.compile(r"\p{L}{2}|\p{Lo}|#")
_PART_OF_A_LABEL = regex.compile(r"(?i)\W*(?:\p{L}{2,3}|name|number)\W*")
_DEFINED_TERM = regex.compile(
    r'(?<=(?:\(|\b(?:the|this|an?|as|terms?)\s)["\u201c])\p{Lu}[\p{L}\s-]{1,40}(?=[,.]?["\u201d])'
)
_LOWER_CASE_WORD = regex.compile(r"(?<= )\p{Ll}{2,}\b")
_LABEL_AFTER = regex.compile(r"\.?\s\(([^()]{2,40})\)")
_LONGEST_LABEL = 45


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        lines = (found for found in _LINE.finditer(text) if found[0].strip())
        self.spans: list[Span] = [
            (line.start(), line.start() + len(line[0].rstrip())) for line in lines
        ]
        self._starts = [start for start, _ in self.spans]
        self.labels_at = functools.cache(self._labels_at)

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, number: int) -> str:
        start, end = self.spans[number]
        return self.text[start:end]

    def number_at(self, offset: int) -> int:
        return max(bisect.bisect_right(self._starts, offset) - 1, 0)

    def numbers_of(self, span: Span) -> range:
        return range(self.number_at(span[0]), self.number_at(span[1] - 1) + 1)

    @functools.cached_property
    def is_prose(self) -> list[bool]:
        """For each line, whether it is part of a paragraph, whose sentences run over line ends."""
        is_full = [
            "|" not in line and len(regex.findall(r"\p{L}+", line)) >= _LEAST_PROSE_WORDS
            for line in map(self.__getitem__, range(len(self)))
        ]
        # The last line of a paragraph may be short, and so may a sentence.
        return [
            is_full[number]
            or (number > 0 and is_full[number - 1] and self[number].endswith("."))
            or _is_sentence(self[number])
            for number in range(len(self))
        ]

    @functools.cached_property
    def prose_share(self) -> float:
        lengths = [end - start for start, end in self.spans]
        return sum(itertools.compress(lengths, self.is_prose)) / (sum(lengths) or 1)

    def is_defined_term(self, phrase: str) -> bool:
        """As `Seller` is after `Oak Ltd (the "Seller")`. It stands for a value, and is none."""
        return _as_term(phrase) in self._defined_terms

    def has_only_common_words(self, phrase: str) -> bool:
        """Whether it has capitals, though the document writes all its words without elsewhere."""
        words = regex.findall(r"\p{L}+", phrase.lower())
        return phrase[0].isupper() and self._lower_case_words.issuperset(words)

    @functools.cached_property
    def _defined_terms(self) -> set[str]:
        return set(map(_as_term, _DEFINED_TERM.findall(self.text)))

    @functools.cached_property
    def _lower_case_words(self) -> set[str]:
        return set(_LOWER_CASE_WORD.findall(self.text))

    def label_after(self, end: int) -> str:
        """As in `Ann Berg (the "Tenant")`."""
        found = _LABEL_AFTER.match(self.text, end)
        return found[1] if found else ""

    def _labels_at(self, start: int) -> tuple[str, str]:
        """The words that lead up to a value on its line, and those that stand above it."""
        number = self.number_at(start)
        lead = self.text[self.spans[number][0] : start]
        labels = [part for part in reversed(_BETWEEN_LABELS.split(lead)) if _LETTERS.search(part)]
        # A currency, a `to` between two dates or a bare `Name:` is not the whole label.
        is_short = bool(labels) and _PART_OF_A_LABEL.fullmatch(labels[0])
        before = " ".join(reversed(labels[: 2 if is_short else 1]))[-_LONGEST_LABEL:]
        above = column_header(self.text, (start, start + 1))
        if number and not before and not above:
            above = self[number - 1][-_LONGEST_LABEL:]
        return before, above


def lower_case_words(text: str) -> int:
    """How many it has after its first word. A name has few."""
    return len(_LOWER_CASE_WORD.findall(text))


def _is_sentence(line: str) -> bool:
    return line[-1] in ".!?" and not regex.search("[|:]", line) and lower_case_words(line) >= 3


def _as_term(phrase: str) -> str:
    return " ".join(phrase.casefold().split()).removeprefix("the ").rstrip("s.")
