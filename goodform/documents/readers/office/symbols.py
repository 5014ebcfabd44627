"""Turns the characters of symbol fonts into Unicode. In Wingdings, "þ" is a ticked box."""

# ruff: noqa: RUF001

import unicodedata

_PRIVATE_START = 0xF000
"""Office stores a symbol either as its byte, or as this much more."""


def _table(*pairs: tuple[str, str]) -> dict[int, str]:
    return {
        start + ord(stored): shown
        for all_stored, all_shown in pairs
        for stored, shown in zip(all_stored, all_shown, strict=True)
        for start in (0, _PRIVATE_START)
    }


_SAME_IN_SYMBOL = " !#%&()+,-./0123456789:;<=>?[]_{|}°±"
_FONTS = {
    "symbol": _table(
        (_SAME_IN_SYMBOL, _SAME_IN_SYMBOL),
        ("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"),
        ("abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ"),
        ("*~\xa0¢£¤¥«¬\xad®¯²³´·¸¹º»¼¾", "*~€′≤/∞↔←↑→↓″≥×•÷≠≡≈…—"),
        ("ÆÒÓÔÖ×Þâãäå\x7f", "∅®©™√⋅⇒®©™∑☐"),
    ),
    "wingdings": _table(
        (" opqr¨xýþûü", " ☐☐☐☐☐☒☒☑✗✓"),
        ("()*+JLlmnuv\x9f¡¤§«Øßàáâçèð", "☎✆✉✉☺☹●○■◆❖•○◉▪★➢←→↑↓←→⇨"),
    ),
    "wingdings 2": _table((" *0£OPQRST\x97\x98\x99'", " ☐☐☐✗✓☒☑☒☒•●○☎")),
    "webdings": _table((" acr", " ✓☐✗")),
}


def to_unicode(text: str, font: str | None) -> str:
    table = _FONTS.get((font or "").lower())
    return text.translate(table) if table else text


def symbol(code: int, font: str | None) -> str:
    """A character that was inserted as a symbol. One that has no known meaning is U+FFFD."""
    if code < 0x100 and (font or "").lower() in _FONTS:
        code += _PRIVATE_START
    shown = to_unicode(chr(code), font)
    return "\ufffd" if unicodedata.category(shown) in ("Co", "Cc", "Cs") else shown


def bullet(text: str, font: str | None) -> str:
    """Only ticks and dashes say more than any other bullet."""
    if not text.strip():
        return ""
    shown = to_unicode(text, font)
    return shown if len(shown) > 1 or shown in "☐☑☒✓✔✗-–—" else "•"


def tick_box(*, ticked: bool) -> str:
    return "☒" if ticked else "☐"
