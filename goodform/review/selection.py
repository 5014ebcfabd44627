"""Turns words selected in a document into a value of the field's type, for a person to confirm."""

import re
from typing import Any

from goodform import jsontext
from goodform.audit.grounding.dates import read_date
from goodform.audit.grounding.numerals import read_number
from goodform.contracts.locales import Conventions, of_locale
from goodform.errors import ContractError
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.refusal import RefusalError
from goodform.review.store.repository import RecordRepository

_MOST_STEPS = 200
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_EXPECTED = {
    "enum": "one of the choices",
    "date": "a date",
    "boolean": "yes or no",
    "number": "a number",
    "integer": "a number",
}


def value_in(repository: RecordRepository, number: int, pointer: str, text: str) -> Any:
    with repository.database.reading() as connection:
        reviewed = repository.one(connection, number).reviewed
    if pointer.count("/") > _MOST_STEPS:
        raise RefusalError("invalid_change", "the record has no such field")
    editor = Editors(reviewed.policy.document, reviewed.data).at(pointer)
    return read_selection(text, editor, reviewed.policy.contract.locale)


def read_selection(text: str, editor: Json, locale: str | None) -> Any:
    words = " ".join(text.split())
    conventions = _conventions(locale)
    value: Any = None
    match editor["type"]:
        case "text":
            value = words
        case "number" | "integer":
            value = read_number(words, conventions)
        case "number_or_text":
            number = read_number(words, conventions)
            value = words if number is None else number
        case "date":
            value = read_date(words, conventions)
        case "boolean":
            value = _BOOLEANS.get(words.casefold())
        case "enum":
            value = _longest_choice_in(words, list(map(jsontext.loads, editor["choices_json"])))
    if value is None:
        expected = _EXPECTED.get(editor["type"], "a value for this field")
        raise RefusalError("invalid_change", f"the selection can't be read as {expected}")
    return value


def _conventions(locale: str | None) -> Conventions:
    """A stored contract may name a locale that this machine doesn't know."""
    try:
        return of_locale(locale) if locale else Conventions()
    except ContractError:
        return Conventions()


def _longest_choice_in(words: str, choices: list[Any]) -> Any:
    named = [
        choice
        for choice in choices
        if re.search(rf"(?<!\w){re.escape(str(choice))}(?!\w)", words, re.IGNORECASE)
    ]
    return max(named, key=lambda choice: len(str(choice)), default=None)
