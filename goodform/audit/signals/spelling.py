"""Signals from a number or date whose spelling has two readings, such as 1.234 or 03/04/25."""

from collections.abc import Mapping

from goodform.audit.grounding import ambiguity
from goodform.audit.grounding.ambiguity import Ambiguity
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support

AMBIGUOUS = Signal("ambiguous", 1.0, Reason.AMBIGUOUS, Outright.ALWAYS)
AGAINST_LOCALE = Signal("against_locale", 4.0, Reason.AGAINST_LOCALE, Outright.ALWAYS)


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    if not answer.found:
        return
    locale = answer.profile.locale
    shown = ambiguity.conventions_in(answer.text)
    for field, (start, end) in answer.found:
        spelling = answer.text[start:end]
        if isinstance(field.value, str):
            doubt = ambiguity.of_date(field.value, spelling, locale, shown)
        else:
            doubt = ambiguity.of_number(
                field.value, spelling, locale, shown, is_whole=field.is_whole
            )
        if doubt is Ambiguity.UNSETTLED:
            supports[field.pointer].note(AMBIGUOUS)
        elif doubt is Ambiguity.AGAINST_LOCALE:
            supports[field.pointer].note(AGAINST_LOCALE)
