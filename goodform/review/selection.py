"""Turns words that a person selected or typed into a value of the field's type."""

import re
from dataclasses import replace
from typing import Any

import regex

from goodform import jsontext
from goodform.audit.grounding.currencies import CURRENCY
from goodform.audit.grounding.dates import order_described, orders_in, read_date
from goodform.audit.grounding.numerals import decimal_marks_in, read_number
from goodform.audit.grounding.written_dates import NO_MONTHS, written_dates
from goodform.contracts.locales import Conventions, for_reading
from goodform.errors import ContractError
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.schema_words import A_DATE, A_NUMBER, one_of

_MOST_STEPS = 200
_LONGEST_QUOTE = 40
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_EXPECTED = {
    "date": A_DATE,
    "boolean": "yes or no",
    "number": A_NUMBER,
    "integer": "a whole number",
}
_EXPONENT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?[eE][-+][0-9]{1,2}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAMED = "\0"
_DENIED = re.compile(rf"(?i)\b(?:not|no|non|never)[- ]{_NAMED}")
_CURRENCY = regex.compile(CURRENCY)
_CODE = regex.compile(r"\p{L}[-/]?\d|\d[-/]?\p{L}|(?<![\d.,] ?)0\d")


def value_for(reviewed: ReviewedRecord, pointer: str, text: str) -> Any:
    if pointer.count("/") > _MOST_STEPS:
        raise RefusalError("invalid_change", "the record has no such field")
    editor = reviewed.editors.at(pointer)
    return read_selection(text, editor, _conventions_for(reviewed, editor))


def read_selection(text: str, editor: Json, conventions: Conventions) -> Any:
    words = " ".join(text.split())
    choices = list(map(jsontext.loads, editor.get("choices_json", ())))
    value: Any = None
    match editor["type"]:
        case "text":
            value = words
        case "number" | "integer":
            value = _number(words, conventions)
        case "number_or_text":
            is_code = _CODE.search(_CURRENCY.sub(" ", words))
            number = None if is_code else _number(words, conventions)
            value = words if number is None else number
        case "date":
            value = read_date(words, conventions)
        case "boolean":
            value = _BOOLEANS.get(words.casefold())
        case "enum":
            value = _only_choice_in(words, choices)
    if value is None:
        expected = one_of(choices) if editor["type"] == "enum" else _EXPECTED.get(editor["type"])
        if not expected:
            raise RefusalError("invalid_change", "this field can't be filled from text")
        shown = words if len(words) <= _LONGEST_QUOTE else f"{words[:_LONGEST_QUOTE]}…"
        reason = f"“{shown}” can't be read as a value for this field. Enter {expected}"
        raise RefusalError("invalid_change", reason)
    return value


def _number(words: str, conventions: Conventions) -> int | float | None:
    return float(words) if _EXPONENT.fullmatch(words) else read_number(words, conventions)


def _conventions_for(reviewed: ReviewedRecord, editor: Json) -> Conventions:
    """Without a locale, the document says whether 1.234 is over a thousand, or 03/04 in March."""
    try:
        conventions = for_reading(reviewed.policy.contract.locale)
    except ContractError:
        # A stored contract may name a locale that this machine doesn't know.
        conventions = for_reading(None)
    if conventions.language:
        return conventions
    record = reviewed.record
    if editor["type"] != "date":
        return replace(conventions, decimal_mark=_only(decimal_marks_in(record.document.text)))
    order = (
        order_described(str(editor["description"] or ""))
        or _only(orders_in(record.document.text))
        or _only(_orders_extracted(record))
    )
    return replace(conventions, date_order=order)


def _orders_extracted(record: Record) -> set[str]:
    """The orders, such as `mdy`, in which the record's own dates were read."""
    orders = set()
    for _, value, audit in record.field_rows():
        if isinstance(value, str) and audit.span and _ISO_DATE.fullmatch(value):
            for date in written_dates(record.document.text[slice(*audit.span)], NO_MONTHS):
                orders.add(_only({order for order, iso in date.readings.items() if iso == value}))
    return {order for order in orders if order}


def _only(found: set[str]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None


def _only_choice_in(words: str, choices: list[Any]) -> Any:
    """None if the words name several, or deny the one that they name."""
    named = []
    # The longest go first, so that `credit card` does not also name `card`.
    for choice in sorted(choices, key=lambda choice: len(str(choice)), reverse=True):
        mention = rf"(?<!\w){re.escape(str(choice))}(?!\w)"
        words, count = re.subn(mention, _NAMED, words, flags=re.IGNORECASE)
        if count:
            named.append(choice)
    return named[0] if len(named) == 1 and not _DENIED.search(words) else None
