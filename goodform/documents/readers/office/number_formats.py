"""A number as a spreadsheet's format shows it: with its currency, percent sign and decimals.

How Excel groups digits and marks a negative depends on the viewer's locale or on colour. So here
digits are never grouped, the decimal mark is a point, and a negative number has a minus.
"""

import functools
import math
import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

BUILT_IN = {
    **dict.fromkeys((1, 3, 5, 6, 37, 38, 41, 42), "0"),
    **dict.fromkeys((2, 4, 7, 8, 39, 40, 43, 44), "0.00"),
    9: "0%",
    10: "0.00%",
}
"""The formats that a file names only by their ids."""

_TOKEN = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].|General|[0#?][0#?,]*(?:\.[0#?]*)?|\.[0#?]+|.')
_DIGITS = re.compile(r"[0#?][0#?,]*(\.[0#?]*)?|\.[0#?]+")
# Enough digits for any float.
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class _Format:
    before: str
    digits: str
    after: str
    is_percent: bool


def shown(number: float, code: str = "") -> str:
    """With a format that is not a plain one, such as a fraction, it is the stored number."""
    if not math.isfinite(number):
        return str(number)
    # Beyond the 15 digits that a spreadsheet shows lies the noise of binary arithmetic.
    value = Decimal(f"{number:.15g}") if number % 1 else Decimal(int(number))
    found = _parse(code, is_negative=number < 0)
    if found is None:
        return f"{value:f}"
    whole_pattern, _, decimals_pattern = found.digits.partition(".")
    size = abs(value).scaleb(2 if found.is_percent else 0)
    size = size.quantize(Decimal(1).scaleb(-len(decimals_pattern)), context=_ROUNDING)
    whole, _, decimals = f"{size:f}".partition(".")
    decimals = decimals.rstrip("0").ljust(decimals_pattern.count("0"), "0")
    digits = f"{whole.zfill(whole_pattern.count('0'))}.{decimals}".removesuffix(".")
    sign = "-" if number < 0 and size else ""
    return sign + f"{found.before}{digits}{found.after}".strip()


@functools.lru_cache(1024)
def _parse(code: str, *, is_negative: bool) -> _Format | None:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if re.match(r"\[[<>=]", token):
            return None
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    tokens = sections[1] if is_negative and len(sections) > 1 else sections[0]
    places = [place for place, token in enumerate(tokens) if _DIGITS.fullmatch(token)]
    # A comma after the digits shows the number in thousands.
    if len(places) != 1 or tokens[places[0]].endswith(",") or "," in tokens:
        return None
    before = "".join(map(_literal, tokens[: places[0]]))
    after = "".join(map(_literal, tokens[places[0] + 1 :]))
    if is_negative:
        before, after = re.sub("[-()]", "", before), re.sub("[-()]", "", after)
    return _Format(before, tokens[places[0]], after, "%" in tokens)


def _literal(token: str) -> str:
    if token.startswith("[$"):
        # A currency and its locale, as in [$€-407].
        return token[2:-1].partition("-")[0]
    if token.startswith(("[", "_", "*")):
        return ""
    return token.strip('"') if token.startswith('"') else token.removeprefix("\\")
