r"""Turns a language of string values into the language of their JSON, with quotes and escapes.

For example, the language of the one value `12" pizza` becomes that of the text `"12\" pizza"`.
"""

import functools

from goodform import jsontext
from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER, ANYTHING, Language

_ESCAPED = (*map(chr, range(0x20)), '"', "\\")


def quoted(language: Language) -> Language:
    """Each value has one spelling, that of `json.dumps`, so complements stay exact."""
    # With the quotes inside the complement, llguidance fills a mask some 30 times as fast.
    if language.kind == "other":
        return lang.both(ANY_STRING, lang.other_than(quoted(language.parts[0])))
    if language.kind == "both":
        return lang.both(*map(quoted, language.parts))

    @functools.cache
    def escaped(node: Language) -> Language:
        if node is ANY_CHARACTER:
            return _ANY_ESCAPED
        parts = map(escaped, node.parts)
        match node.kind:
            case "text":
                return lang.text(jsontext.dumps(node.text)[1:-1])
            case "chars":
                return _escaped_characters(node.ranges)
            case "sequence":
                return lang.sequence(*parts)
            case "either":
                return lang.either(*parts)
            case "repeat":
                return lang.repeat(next(parts), *node.counts)
            case "both":
                return lang.both(*parts)
            case "other":
                return lang.both(escaped(ANYTHING), lang.other_than(next(parts)))

    return lang.sequence('"', escaped(language), '"')


def _escaped_characters(ranges: lang.Ranges) -> Language:
    """Any one of these characters, as it stands inside a JSON string."""
    special = [(ord(character), ord(character)) for character in _ESCAPED]
    raw = lang.inverse([*lang.inverse(ranges), *special])
    # Escapes that differ only in their last character share one class for it.
    endings: dict[str, str] = {}
    for character in _ESCAPED:
        if any(low <= ord(character) <= high for low, high in ranges):
            escape = jsontext.dumps(character)[1:-1]
            start, end = escape[:-1], escape[-1]
            endings[start] = endings.get(start, "") + end
    escapes = (lang.sequence(start, lang.one_of(ends)) for start, ends in endings.items())
    return lang.either(lang.chars(raw), *escapes)


_ANY_ESCAPED = _escaped_characters(ANY_CHARACTER.ranges)
ANY_STRING = quoted(ANYTHING)
