"""Whether a language has no text at all. A grammar with such a part would have a dead end."""

from goodform.errors import ConstraintError, MaskError
from goodform.grammar.backends.llguidance import LlguidanceBackend
from goodform.grammar.backends.notation import to_lark
from goodform.grammar.backends.vocabulary import BYTES, new_bits
from goodform.grammar.rules import START, Rules
from goodform.regular.language import NOTHING, Language
from goodform.regular.search import Reader

_STATES_IN_PYTHON = 12
_BACKEND = LlguidanceBackend(BYTES)


def is_empty(language: Language) -> bool:
    """True only if it is proved. A short search comes first, and then llguidance is asked."""
    if language.plain:
        return language is NOTHING
    if (found := Reader().shortest(language, _STATES_IN_PYTHON)) is not True:
        return found is False
    try:
        _BACKEND.compile(to_lark(Rules({START: [(language,)]}))).matcher().fill(new_bits(BYTES))
    except (ConstraintError, MaskError) as cause:
        return "NoExtension" in str(cause)
    return False
