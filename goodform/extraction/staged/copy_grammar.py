"""The mask under which the model can only copy a value, or say that there is none."""

import json
from collections.abc import Iterable, Sequence

from goodform.grammar.constraints import DocumentLark
from goodform.grammar.lowering.verbatim import CHUNK

NO_VALUE = "N/A"

# A model ends a string with a token such as `",` or `"}`, and would shun a quote on its own.
_ENDING = r'/"[,.}\]]{0,2}\n?/'


def copy_grammar(spellings: Iterable[str], texts: Sequence[str] = ()) -> DocumentLark:
    """One of the spellings, or any run of words in one cell of the texts, and then a quote."""
    quoted = (json.dumps(each, ensure_ascii=False) for each in sorted({*spellings, NO_VALUE}))
    options = [each.replace("\x7f", r"\u007f") for each in quoted]
    rules = []
    if texts:
        chunks = CHUNK.findall("|".join(" ".join(text.split()) for text in texts))
        rules.append(f"RUN: %regex {json.dumps({'substring_chunks': chunks}, ensure_ascii=False)}")
        options.append(r'(RUN & /[^"| ,.:;)]([^"|]{0,300}[^"| ])?/)')
    rules.append(f"ANSWER: ({' | '.join(options)}) {_ENDING}")
    return DocumentLark("\n".join(["start: ANSWER", *rules]))
