"""Signals from how a number or date is spelt: its sign, its scale, or a second reading."""

from collections.abc import Mapping
from dataclasses import replace

from goodform.audit.grounding import ambiguity, dates
from goodform.audit.grounding.ambiguity import Ambiguity
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.grounding.spelt_number import SpeltNumber, spelt_number
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.contracts.locales import Conventions
from goodform.schema.fields import Field

AMBIGUOUS = Signal("ambiguous", 1.0, Reason.AMBIGUOUS, Outright.ALWAYS)
AGAINST_LOCALE = Signal("against_locale", 4.0, Reason.AGAINST_LOCALE, Outright.ALWAYS)
SIGN_DIFFERS = Signal("sign_differs", 4.0, Reason.SIGN_DIFFERS, Outright.ALWAYS)
SCALE_LOST = Signal("scale_lost", 4.0, Reason.NOT_IN_TEXT, Outright.ALWAYS)


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    if not answer.found:
        return
    locale = answer.profile.locale
    shown = ambiguity.conventions_in(answer.text)
    for field, span in answer.found:
        support = supports[field.pointer]
        if isinstance(field.value, str):
            spelling = answer.text[span[0] : span[1]]
            doubt = ambiguity.of_date(field.value, spelling, _stated_for(field, locale), shown)
        else:
            number = spelt_number(answer.text, span)
            _note_sign_and_scale(answer, field, number, support)
            doubt = ambiguity.of_number(field.value, number, locale, shown, is_whole=field.is_whole)
        if doubt is Ambiguity.UNSETTLED:
            support.note(AMBIGUOUS)
        elif doubt is Ambiguity.AGAINST_LOCALE:
            support.note(AGAINST_LOCALE)


def _stated_for(field: Field, locale: Conventions) -> Conventions:
    """Without a locale, a field's description may give the order of its dates."""
    if locale.date_order:
        return locale
    return replace(locale, date_order=dates.order_described(field.description))


def _note_sign_and_scale(
    answer: GroundedAnswer, field: Field, number: SpeltNumber, support: Support
) -> None:
    if answer.profile.examples.is_judgement(field):
        return
    if not number.has_sign_of(field.value) and not answer.profile.allows_other_sign(field):
        support.note(SIGN_DIFFERS)
    if not number.has_scale_of(field.value) and not answer.profile.allows_no_scale(field):
        support.note(SCALE_LOST)
