"""The stretches of a document that look like whole values: cells, names, codes and blocks."""

from collections.abc import Iterator

import regex

from goodform import abandonment
from goodform.documents.document import Span
from goodform.extraction.staged.lines import Lines

_CELL = regex.compile(r"(?:(?!:(?!\S*\d:)(?<!\d:)(?!//)|\s{3})[^|\t\uff1a])++")
_TRIMMED = regex.compile(r"[^\s,;:#*=-].*(?<![\s,;:*=-])")
_BEFORE_BRACKET = regex.compile(r"(.*\S) ?[(<\[][^()]*[)>\]]\.?")
_CODE = regex.compile(r"(?<![\w/.@-])(?=[\w/.@-]*[\d@])\w[\w/.@-]*\w")
_CAPITAL = r"\p{Lu}[\p{L}\p{M}\d'\u2019&.-]*"
_JOINING = r"(?:&|of|for|de|van|von|der|la)\s"
# A comma joins only a short last word, as in `Oak Tools, Inc.`.
_NAME = regex.compile(
    rf"(?<![\w.-]){_CAPITAL}(?:(?<!\p{{Ll}}{{2}}\.)\s(?:{_JOINING}){{0,2}}{_CAPITAL}){{0,7}}"
    rf"(?:,\s(?=\S{{2,6}}(?!\w)(?!\s\p{{Lu}})){_CAPITAL})?"
)
_SENTENCE_END = regex.compile(r"(?<=\p{Ll}{2}\.)(?![,;)]|\s[(\p{Ll}])")
_AFTER_OF = regex.compile(r"\sof\s(.*)", regex.DOTALL)
_LONGEST_PHRASE = 160
_MOST_BLOCK_LINES = 4


def phrases_in(lines: Lines) -> set[Span]:
    spans = {found.span() for found in _CODE.finditer(lines.text)}
    for number, line in enumerate(lines.spans):
        abandonment.check()
        if not lines.is_prose[number]:
            spans.update(_cells(lines.text, line), _blocks(lines, number))
    spans.update(_names(lines))
    return {(start, end) for start, end in spans if end - start <= _LONGEST_PHRASE}


def _cells(text: str, line: Span) -> Iterator[Span]:
    """Each cell of a line, or its two sides of a colon, with and without a closing aside."""
    for cell in _CELL.finditer(text, *line):
        if trimmed := _TRIMMED.search(text, *cell.span()):
            yield trimmed.span()
            if shortened := _BEFORE_BRACKET.fullmatch(text, *trimmed.span()):
                yield shortened.span(1)


def _blocks(lines: Lines, first: int) -> Iterator[Span]:
    """Short lines that follow one another, as those of an address do."""
    for last in range(first, min(first + _MOST_BLOCK_LINES, len(lines))):
        if lines.is_prose[last] or regex.search(r"[|:]", lines[last]):
            return
        if last > first:
            yield lines.spans[first][0], lines.spans[last][1]


def _names(lines: Lines) -> Iterator[Span]:
    """Runs of capitalised words in paragraphs, and `Ohio` in `State of Ohio`."""
    reached = 0
    for number, (start, end) in enumerate(lines.spans):
        wraps = number + 1 < len(lines) and lines.is_prose[number]
        limit = lines.spans[number + 1][1] if wraps else end
        for name in _NAME.finditer(lines.text, max(start, reached), limit):
            if name.start() >= end:
                break
            reached = name.end()
            name_end = name.end() - bool(_SENTENCE_END.match(lines.text, name.end()))
            yield name.start(), name_end
            if rest := _AFTER_OF.search(lines.text, name.start(), name_end):
                yield rest.span(1)
