"""Rewrites the digits of any script in ASCII, so that one pattern serves all scripts."""

import re

from goodform import text_caches

# Full-width marks, and then Arabic ones.
_MARKS = dict(
    zip("\uff0c\uff0e\uff0f\uff1a\uff0d\uff05\u066c\u066b\u066a", ",./:-%,.%", strict=True)
)
_FOREIGN = re.compile(
    r"[^\D0-9]|[\uff0f\uff1a\uff0d\uff05\u066a]"
    r"|(?:[\uff0e\u066b\u066c]|(?<=[^\D0-9])\uff0c)(?=\d)"
)


def in_ascii(text: str) -> str:
    """The text with its digits, and the marks that go with them, in ASCII. No offset changes."""
    return _FOREIGN.sub(lambda found: _MARKS.get(found[0]) or str(int(found[0])), text)


@text_caches.cached(16)
def document_in_ascii(text: str) -> str:
    """`in_ascii` with a cache. Short texts go without, since they would push documents out."""
    return in_ascii(text)
