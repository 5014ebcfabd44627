"""Chooses the backend for a grammar, by an allow-list for xgrammar."""

import string

from goodform.grammar.rules import Repeated, Rules
from goodform.regular.language import Language
from goodform.regular.quoting import ANY_STRING

# xgrammar scans the vocabulary for each position in a grammar, and longer for a wide class.
_MAX_POSITIONS = 1500
_MAX_CLASS_WIDTH = 32
_MAX_COUNT = 32
# A class of letters matches much of the vocabulary, and a mask then takes it milliseconds.
_MAX_LETTERS = 12


def suits_xgrammar(rules: Rules) -> bool:
    """Whether it is a small grammar of fixed text, free strings and short runs of digits."""
    positions = 0
    seen: set[Language] = {ANY_STRING}
    pending: list[Language] = []
    for symbol in rules.symbols():
        if isinstance(symbol, Language):
            pending.append(symbol)
        elif isinstance(symbol, Repeated):
            if symbol.most is not None or symbol.fewest > 1:
                return False
        elif not isinstance(symbol, str):
            return False
        while pending:
            language = pending.pop()
            positions += len(language.text)
            if language not in seen:
                seen.add(language)
                positions += len(language.parts)
                pending += language.parts
                if not _is_narrow(language):
                    return False
        if positions > _MAX_POSITIONS:
            return False
    return True


def _is_narrow(language: Language) -> bool:
    width = sum(high - low + 1 for low, high in language.ranges)
    letters = [
        letter
        for low, high in language.ranges
        for letter in string.ascii_letters
        if low <= ord(letter) <= high
    ]
    fewest, most = language.counts
    return (
        language.plain
        and width <= _MAX_CLASS_WIDTH
        and len(letters) <= _MAX_LETTERS
        and max(fewest, most or 0) <= _MAX_COUNT
        and language.text.isprintable()
    )
