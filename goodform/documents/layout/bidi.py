"""Turns right-to-left text from the order in which it is seen into the order in which it is read.

This is the inverse of Unicode's bidirectional algorithm, for two levels of embedding.
"""

import re
import unicodedata
from collections.abc import Sequence

_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
    "\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
_LETTER = re.compile(r"[^\W\d_]")

# The patterns below read a letter for each piece of text: Left-to-right, Right-to-left, a Digit,
# a Separator inside a number, a Terminator such as $, a Percent sign, a Bracket, or Neutral.
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "T"}
# In Arabic a percent sign stands to the left of its number, and is still read after it.
_NUMBER = "T*D+(?:SD+)*[TP]*"
# Numbers after a Latin word belong to it, and so do brackets that open and close within it.
_LATIN = f"(?:{_NUMBER}S?)?L(?:[^RB]*(?:[LD][TP]*|B[^RB]*[LD][^RB]*B))*"
_KEEPS_ITS_ORDER = re.compile(f"{_LATIN}|{_NUMBER}|.")
_IS_REVERSED = re.compile("R(?:[^L]*R)?|.")

_OPENING, _CLOSING = "([{", ")]}"


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and _RIGHT_TO_LEFT.search(text) is not None


def reads_right_to_left(text: str) -> bool:
    """Whether a third of its letters do. Such text borrows more Latin words than it lends."""
    if not has_right_to_left(text):
        return False
    return 3 * len(_RIGHT_TO_LEFT.findall(text)) >= len(_LETTER.findall(text))


def logical_order(pieces: Sequence[str], right_to_left: bool) -> list[int]:
    """The indexes of characters or words that stand from left to right, in reading order."""
    classes = "".join(map(_class_of, pieces))
    if right_to_left:
        stretches = [range(*found.span()) for found in _KEEPS_ITS_ORDER.finditer(classes)]
        return [index for stretch in reversed(stretches) for index in stretch]
    order = []
    for found in _IS_REVERSED.finditer(classes):
        start, end = found.span()
        inner = logical_order(pieces[start:end], True) if end - start > 1 else [0]
        order += [start + index for index in inner]
    return order


def with_brackets_facing_in(pieces: Sequence[str]) -> list[str]:
    """Files disagree on whether a mirrored bracket is named by its shape or by its meaning."""
    faced = list(pieces)
    depth = 0
    for index, piece in enumerate(pieces):
        if _class_of(piece) != "B":
            continue
        starts_a_word = index == 0 or pieces[index - 1].isspace()
        ends_a_word = index + 1 == len(pieces) or not pieces[index + 1].isalnum()
        opens = starts_a_word if starts_a_word != ends_a_word else depth == 0
        kind = (_OPENING + _CLOSING).index(piece) % len(_OPENING)
        faced[index] = _OPENING[kind] if opens else _CLOSING[kind]
        depth = max(depth + (1 if opens else -1), 0)
    return faced


def _class_of(piece: str) -> str:
    if len(piece) == 1 and piece in _OPENING + _CLOSING:
        return "B"
    if piece in ("%", "\u066a"):
        return "P"
    if len(piece) > 1 and _LETTER.search(piece):
        return "R" if reads_right_to_left(piece) else "L"
    classes = {_CLASSES.get(unicodedata.bidirectional(character)) for character in piece}
    return next((name for name in "RLDST" if name in classes), "N")
