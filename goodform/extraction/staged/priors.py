"""How likely each place in a document is to hold a field's value, before the model is asked.

Only layout and the schema's own words count here, so that it holds for any kind of document.
"""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Sequence

import regex

from goodform import abandonment
from goodform.documents.document import Span
from goodform.extraction.field_kinds import Kind
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.lines import Lines, lower_case_words
from goodform.extraction.staged.mentions import Mentions, words_in
from goodform.extraction.staged.questions import Question

# In log-odds, for a cue at its full strength.
DEFAULT_WEIGHTS = {
    "label": 3.5,
    "label_after": 6.0,
    "column": 8.0,
    "header": 2.0,
    "line_mentions": 2.0,
    "sentence_mentions": 6.0,
    "rival_label": -3.5,
    "repeats": 1.0,
    "early": 3.0,
    "early_unlabelled": 1.0,
    "first_date": 2.0,
    "side_of_range": 4.5,
    "amount_like": 0.5,
    "large": 2.5,
    "ends_line": 2.5,
    "in_sentence": 1.5,
    "in_words": -2.0,
    "phrase": 1.0,
    "starts_cell": 0.5,
    "ends_cell": 2.0,
    "cuts_word": -3.0,
    "cut_at_comma": -2.0,
    "ends_in_aside": -2.0,
    "several_lines": -2.0,
    "ends_block": 3.5,
    "is_label": -3.0,
    "is_figure": -3.0,
    "shape_fits": 4.5,
    "is_term": -2.0,
    "is_defined": -5.0,
    "common_words": -3.0,
    "names_document": -3.0,
    "is_introduced": 4.0,
    "item_of_lines": -4.0,
    "long": -1.5,
    "lower_case": -1.5,
    "sentence_like": -2.0,
    "short": -3.0,
    "null_number": 2.5,
    "null_date": 2.0,
    "null_measure": 4.5,
    "null_text": 5.0,
    "null_among_labels": 4.5,
}
_EARLY_LINES = 6
_IDENTIFIER = regex.compile(
    r"(?:\b(?:number|no|nr|id|identifier|reference|ref|sku|iban|fax|zip)|code|phone)$"
)
_NAME = regex.compile(r"(?i)\bnames?\b")
_SHAPES = (
    (regex.compile(r"\be ?mails?( address)?$"), regex.compile(r"\S+@\S+")),
    (regex.compile(r"\b(?:urls?|website|link)$"), regex.compile(r"[^\s@]+\.\p{L}{2,}(?:/\S*)?")),
)
_RANGE_START = regex.compile(r"\b(?:from|start\w*|begin\w*|first|since|min\w*|in$)\b")
_RANGE_END = regex.compile(r"\b(?:to|end\w*|until|last|expir\w*|max\w*|out$)\b")
_RANGE_GAP = regex.compile(r"\s*(?:[-\u2013\u2014~]|\p{Ll}{1,7})?\s*")
_STARTS_CELL = regex.compile(r"(?m)(?<=(?:^|[|:#\t]|\s\s)[ \t]*)")
_ENDS_CELL = regex.compile(r"(?m)[ \t,.]*(?:$|[|\t]|\s\s|[(<][^()\n]*[)>]\.?$)")
_ENDS_BLOCK = regex.compile(r"[,.]?(?:\n.*[:|]|\n\n)|(?<=\.)\n")
_LABEL_END = regex.compile(r" ?[:\uff1a]")
_CUTS_WORD = regex.compile(r"(?<=\w[/.'\u2019-]?)[/.'\u2019-]?\w|(?<=\d )\d|(?<=\d) \d")
_COMMA_AT_LINE_END = regex.compile(r"(?<=,\n?)(?:\n|(?<=\n))|,\n")
_ASIDE = regex.compile(r"\S ?[(<\[][^()]*[)>\]]\.?$")
_TERM = regex.compile(r"(?i)(?<=\b(?:the|this|an?)\s|[\u201c\"])|this\s")
_INTRODUCED = regex.compile(r"\.?(?:,?\s\(|,\san?\s)")
_AMOUNT = regex.compile(r"\p{Sc}|\d[.,]\d")
_FIGURE = regex.compile(r"\d+([/.:-])\d\d?\1\d+|\W?[\d,.]*[.,:]\d\d\W?")


class Priors:
    """Of one field's candidates, in log-odds."""

    def __init__(
        self,
        question: Question,
        lines: Lines,
        candidates: Sequence[Candidate],
        mentions: Mentions,
        rivals: Sequence[Mentions],
    ) -> None:
        """`rivals` are the mentions of the other fields of this kind."""
        self.mentions = mentions
        self._weights = DEFAULT_WEIGHTS
        self._question = question
        self._lines = lines
        self._rivals = rivals
        self._is_in_table = "/*/" in question.pattern
        self._spans = {candidate.span for candidate in candidates}
        self._first = min(self._spans, default=None)
        self._repeats = Counter(candidate.value for candidate in candidates)
        self._sides = _sides_of_ranges(lines.text, candidates, question)
        self._sizes: list[float] = []
        if question.kind is Kind.NUMBER:
            self._sizes = sorted({abs(each.value) for each in candidates if _is_amount_like(each)})
        labels = {
            lines.labels_at(start)[0]
            for start, _ in self._spans
            if not lines.is_prose[lines.number_at(start)]
        }
        self._best_label = min(max(map(mentions.in_label, labels), default=0.0), 1.0)
        # A form's small print speaks of its fields too, where a contract has nothing but prose.
        self._best_label *= min(2 * (1 - lines.prose_share), 1.0)
        # A list is spoken of all through a document, and seldom where it stands.
        is_list = question.pattern.endswith("/*")
        self._named_elsewhere = self._best_label if is_list else mentions.clearest
        self._best_rival_label = min(max(map(self._rival_label, labels), default=0.0), 1.0)
        self._priors: dict[Span, float] = {}

    def of(self, candidate: Candidate) -> float:
        if candidate.span not in self._priors:
            abandonment.check()
            self._priors[candidate.span] = self.weighed(self.cues(candidate))
        return self._priors[candidate.span]

    def of_null(self) -> float:
        return self.weighed(self.null_cues())

    def null_cues(self) -> dict[str, float]:
        if self._is_in_table:
            return {}
        return {
            f"null_{self._question.kind.name.lower()}": 1.0,
            # Where other fields have their labels, this one would have its own.
            "null_among_labels": self._best_rival_label
            if self._question.kind is Kind.NUMBER
            else 0,
        }

    def cues(self, candidate: Candidate) -> dict[str, float]:
        start = candidate.span[0]
        number = self._lines.number_at(start)
        before, above = self._lines.labels_at(start)
        label = self.mentions.in_label(before)
        label_after = self.mentions.in_label(self._lines.label_after(candidate.span[1]))
        cues = {
            "label": label,
            "label_after": label_after,
            "side_of_range": self._sides.get(candidate.span, 0.0),
        }
        if self._lines.is_prose[number]:
            cues["sentence_mentions"] = self.mentions.in_sentence(start) * (1 - self._best_label)
            cues["label"] *= 1 - self._best_label
        else:
            cues["header"] = max(self.mentions.in_label(above) - label, 0)
            cues["line_mentions"] = self.mentions.in_line(number)
        if self._question.kind is Kind.TEXT:
            cues |= self._text_cues(candidate, number)
        if self._is_in_table:
            return cues | {"column": self.mentions.in_label(above)}
        cues["rival_label"] = max(self._rival_label(before) - label, 0)
        if self._question.kind is Kind.NUMBER:
            return cues | self._number_cues(candidate, number)
        if self._question.kind is Kind.DATE:
            cues["first_date"] = candidate.span == self._first and not self._sides
        # What a document is about, and who it is from, stands at its top without a label.
        early = _EARLY_LINES / (_EARLY_LINES + number)
        return cues | {"early": early, "early_unlabelled": early * (1 - self._named_elsewhere)}

    def weighed(self, cues: dict[str, float]) -> float:
        return sum(self._weights.get(name, 0.0) * strength for name, strength in cues.items())

    def _rival_label(self, label: str) -> float:
        return max((rival.in_label(label) for rival in self._rivals), default=0.0)

    def _number_cues(self, candidate: Candidate, line: int) -> dict[str, float]:
        larger = len(self._sizes) - bisect.bisect_right(self._sizes, abs(candidate.value))
        is_amount = _is_amount_like(candidate)
        return {
            "amount_like": is_amount,
            # A figure for the whole document is among its largest.
            "large": 3 / (3 + larger) if is_amount else 0,
            "ends_line": candidate.span[1] == self._lines.spans[line][1],
            "in_sentence": self._lines.is_prose[line],
            "in_words": not regex.search(r"\d", candidate.spellings[0]),
        }

    def _text_cues(self, candidate: Candidate, line: int) -> dict[str, float]:
        text, (start, end) = self._lines.text, candidate.span
        spelling = candidate.spellings[0]
        has_digits = any(map(str.isdigit, spelling))
        is_prose = self._lines.is_prose[line]
        is_block = "\n" in text[start:end] and not is_prose
        is_introduced = is_prose and " " in spelling and bool(_INTRODUCED.match(text, end))
        is_labelled = min(self.mentions.in_label(spelling), 1.0)
        return {
            "phrase": candidate.span in self._spans,
            "starts_cell": bool(_STARTS_CELL.match(text, start)),
            "ends_cell": bool(_ENDS_CELL.match(text, end)),
            "cuts_word": any(_CUTS_WORD.match(text, edge) for edge in (start, end)),
            "cut_at_comma": any(_COMMA_AT_LINE_END.match(text, edge) for edge in (start, end)),
            "ends_in_aside": bool(_ASIDE.search(spelling)),
            "several_lines": is_block,
            "item_of_lines": is_block and self._question.pattern.endswith("/*"),
            "ends_block": is_block and has_digits and bool(_ENDS_BLOCK.match(text, end)),
            "is_label": 1.0 if _LABEL_END.match(text, end) else is_labelled,
            "is_figure": bool(_FIGURE.fullmatch(spelling)) and "date" not in self._question.wording,
            "shape_fits": _shape_fit(self._question, spelling),
            "is_term": is_prose and bool(_TERM.match(text, start)),
            "names_document": not self._question.title_words.isdisjoint(words_in(spelling)),
            "is_defined": self._lines.is_defined_term(spelling),
            "common_words": is_prose and self._lines.has_only_common_words(spelling),
            "is_introduced": is_introduced * (1 - self._named_elsewhere / 2),
            "repeats": min(math.log(self._repeats[candidate.value] or 1), 1.0),
            "long": min(len(spelling) / 80, 1.5),
            "lower_case": spelling[0].islower(),
            "sentence_like": min(lower_case_words(spelling) / 3, 1.0),
            "short": len(spelling) < 4,
        }


def _shape_fit(question: Question, spelling: str) -> float:
    """From -1 to 1, whether a text looks like what the field's name says that it is."""
    wording = question.wording
    for name, shape in _SHAPES:
        if name.search(wording):
            return 1.0 if shape.fullmatch(spelling) else -1.0
    digits = sum(map(str.isdigit, spelling)) / len(spelling)
    if not _IDENTIFIER.search(wording):
        is_name = _NAME.search(f"{wording} {question.description}")
        return -0.75 if is_name and digits else -digits / 2
    if not digits:
        return -0.5
    return float(digits > (0.6 if " " in spelling else 0.3))


def _is_amount_like(candidate: Candidate) -> bool:
    return any(map(_AMOUNT.search, candidate.spellings))


def _sides_of_ranges(
    text: str, candidates: Sequence[Candidate], question: Question
) -> dict[Span, float]:
    """In `1 May - 7 May`, 1 for the date that a `start` or `end` wants, and -1 for the other."""
    wants_start = bool(_RANGE_START.search(question.wording))
    if question.kind is not Kind.DATE or wants_start == bool(_RANGE_END.search(question.wording)):
        return {}
    sides = {}
    for first, second in itertools.pairwise(candidates):
        if _RANGE_GAP.fullmatch(text, first.span[1], second.span[0]):
            sides[first.span] = 1.0 if wants_start else -1.0
            sides[second.span] = -sides[first.span]
    return sides
