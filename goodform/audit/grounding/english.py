"""Tells English, the one language whose denials we know, from all others."""

import regex

from goodform import text_caches

_WORD = regex.compile(r"\p{L}+")
# Words such as `in`, `is`, `of` and `no` are left out, as other languages have them too.
_ONLY_ENGLISH = regex.compile(
    r"(?i)\b(?:the|and|with|without|not|never|from|this|that|which|there|they|you|your|our|its"
    r"|yes|true|false|near|been|have|does|were|shall|would|\p{L}+n['\u2019]t"
    r"|(?:is|was|has|of) (?:an?|no|non)|it (?:is|was|has))\b"
)
_LEAST_SHARE = 0.03


@text_caches.cached(64)
def is_english(text: str) -> bool:
    """False also where there is too little to tell."""
    return len(_ONLY_ENGLISH.findall(text)) > _LEAST_SHARE * len(_WORD.findall(text))
