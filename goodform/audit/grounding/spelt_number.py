"""How a number's value relates to the sign and the scale word at its span."""

import re
from dataclasses import dataclass

from goodform.audit.grounding import numerals
from goodform.audit.grounding.digits import document_in_ascii
from goodform.audit.grounding.scales import scale_of
from goodform.audit.grounding.signs import sign_of
from goodform.documents.document import Span

_DIGITS = re.compile(r"(?:(?<![\w.])\.)?\d(?:.*\d)?")


@dataclass(frozen=True)
class SpeltNumber:
    """A number at one place in a document."""

    digits: Span
    signs: tuple[int, ...]
    scales: tuple[int, ...]
    spelling: str
    """The text of `digits`."""

    def has_sign_of(self, value: float) -> bool:
        return value == 0 or (1 if value > 0 else -1) in self.signs

    def has_scale_of(self, value: float) -> bool:
        return value == 0 or 1 in self.scales or self.scale_in(value) > 1

    def scale_in(self, value: float) -> int:
        """The factor by which the value exceeds the digits, or 1."""
        sizes = numerals.sizes_of(self.spelling)
        for scale in self.scales:
            if numerals.means(value, {size * scale for size in sizes}):
                return scale
        return 1


def spelt_number(text: str, span: Span) -> SpeltNumber:
    """The span may hold the digits alone, or their sign and scale word too."""
    plain = document_in_ascii(text)
    found = _DIGITS.search(plain, *span)
    digits = found.span() if found else span
    scale = scale_of(plain, digits)
    sign = sign_of(plain, scale.span)
    return SpeltNumber(digits, sign.factors, scale.factors, text[digits[0] : digits[1]])
