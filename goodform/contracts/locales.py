"""How a locale writes numbers and dates."""

import functools
from dataclasses import dataclass

import regex

from goodform.errors import ContractError


@dataclass(frozen=True)
class Conventions:
    """How one locale writes numbers and dates. None stands for unknown."""

    decimal_mark: str | None = None
    date_order: str | None = None
    """Such as `dmy`."""
    months: tuple[tuple[str, ...], ...] = ((),) * 12
    """The names of each month, in full and abbreviated."""
    language: str | None = None
    """Such as `en`."""


# Their month names don't clash, so a document in any of them can be read without a locale.
_COMMON_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")


@functools.cache
def for_reading(name: str | None) -> Conventions:
    """A contract's locale, or else only the month names of some common languages."""
    if name:
        return of_locale(name)
    by_month = zip(*(of_locale(language).months for language in _COMMON_LANGUAGES), strict=True)
    return Conventions(months=tuple(tuple(sorted(set().union(*names))) for names in by_month))


@functools.cache
def of_locale(name: str) -> Conventions:
    import babel
    from babel import dates, numbers

    try:
        locale = babel.Locale.parse(name.replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        raise ContractError(f"the locale '{name}' is unknown; write one such as de-DE") from None
    letters = regex.findall("[dMy]", locale.date_formats["short"].pattern)
    tables = [
        dates.get_month_names(width, context, locale)
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
    ]
    months = []
    for month in range(1, 13):
        names = {table[month].rstrip(".") for table in tables}
        months.append(tuple(names))
    order = "".join(dict.fromkeys(letters)).lower()
    return Conventions(numbers.get_decimal_symbol(locale), order, tuple(months), locale.language)
