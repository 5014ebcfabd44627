"""Turns words selected in a document into a value of the field's type, for a person to confirm."""

import contextlib
import datetime
import re
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol

from goodform import jsontext
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.refusal import RefusalError
from goodform.review.store.repository import RecordRepository

_NUMBER = re.compile(
    r"([-\u2212(])?[^\w\s]?(\d+(?:[ '\u2019\xa0\u202f]\d{3}(?!\d)|[.,]\d+)*|(?<!\w)[.,]\d+)"
)
_MOST_STEPS = 200
_WORDS = {"true": True, "yes": True, "false": False, "no": False}


def value_in(repository: RecordRepository, number: int, pointer: str, text: str) -> Any:
    with repository.database.reading() as connection:
        reviewed = repository.one(connection, number).reviewed
    if pointer.count("/") > _MOST_STEPS:
        raise RefusalError("invalid_change", "the record has no such field")
    editor = Editors(reviewed.rulebook.document, reviewed.data).at(pointer)
    return read_selection(text, editor, reviewed.rulebook.contract.locale)


def read_selection(text: str, editor: Json, locale_name: str | None) -> Any:
    words, locale = " ".join(text.split()), _locale(locale_name)
    value: Any = None
    match editor["type"]:
        case "text":
            value = words
        case "number" | "integer":
            value = _number(words, locale)
        case "number_or_text":
            value = words if (number := _number(words, locale)) is None else number
        case "date":
            value = _date(words, locale)
        case "boolean":
            value = _WORDS.get(words.casefold())
        case "enum":
            value = _choice(words, [jsontext.loads(c) for c in editor["choices_json"]])
    if value is None:
        wanted = {"enum": "one of the choices", "date": "a date", "boolean": "yes or no"}
        wanted |= dict.fromkeys(("number", "integer"), "a number")
        noun = wanted.get(editor["type"], "a value for this field")
        raise RefusalError("invalid_change", f"the selection can't be read as {noun}")
    return value


def _locale(name: str | None) -> Locale | None:
    with contextlib.suppress(ValueError, UnknownLocaleError):
        return Locale.parse(name.replace("-", "_")) if name else None
    return None


def _choice(words: str, choices: list[Any]) -> Any:
    named = [c for c in choices if re.search(rf"(?<!\w){re.escape(str(c))}(?!\w)", words, re.I)]
    return max(named, key=lambda choice: len(str(choice)), default=None)


def _number(words: str, locale: Locale | None) -> int | float | None:
    if len(found := _NUMBER.findall(words)) != 1 or len(found[0][1]) > 100:
        return None
    sign, digits = found[0]
    whole, fraction = digits, ""
    if parts := re.fullmatch(r"(.*)([.,])(\d+)", digits):
        whole, mark, fraction = parts.groups()
        # Only `1.234` and `1,234` have two readings.
        is_open = len(fraction) == 3 and re.fullmatch(r"[1-9]\d{0,2}", whole)
        if mark in whole or (is_open and not (locale and get_decimal_symbol(locale) == mark)):
            whole, fraction = digits, ""
    number = int(re.sub(r"\D", "", whole) or 0)
    value = float(f"{number}.{fraction}") if fraction.strip("0") else number
    return -value if sign and (sign != "(" or words.endswith(")")) else value


def _date(words: str, locale: Locale | None) -> str | None:
    months = {
        name.casefold().rstrip("."): number
        for language in filter(None, (Locale("en"), locale))
        for width in ("wide", "abbreviated")
        for number, name in language.months["format"][width].items()
    }
    numbers = re.findall(r"\d+", words)[:3]
    named = [months[word] for word in re.findall(r"[^\W\d]+", words.casefold()) if word in months]
    if len(numbers) < (2 if named else 3):
        return None
    if named:
        day, year = sorted(numbers[:2], key=lambda digits: len(digits) == 4)
        readings = [(year, str(named[0]), day)]
    elif len(numbers[0]) == 4:
        readings = [(numbers[0], numbers[1], numbers[2])]
    else:
        readings = [(numbers[2], numbers[1], numbers[0]), (numbers[2], numbers[0], numbers[1])]
        if locale and locale.date_formats["short"].pattern.startswith("M"):
            readings.reverse()
    for year, month, day in readings:
        with contextlib.suppress(ValueError, OverflowError):
            century = 2000 * (len(year) <= 2)
            return datetime.date(int(year) + century, int(month), int(day)).isoformat()
    return None
