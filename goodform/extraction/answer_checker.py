"""Decides whether a model's answer can be a record's data."""

from collections.abc import Iterator
from typing import Any

from goodform.audit.grounding import search
from goodform.contracts.contract import Contract
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator


class AnswerChecker:
    """An answer must satisfy the run's schema, and copy each `verbatim` field from the text."""

    def __init__(self, contract: Contract, schema: Any) -> None:
        self.schema = schema
        self.validator = Validator(SchemaDocument(schema))
        self._contract = contract
        self._has_verbatim_fields = any(options.verbatim for options in contract.fields.values())

    def errors(self, data: Any, text: str) -> tuple[str, ...]:
        uncopied = self.uncopied(data, text)
        copy_errors = (f"{pointer}: not copied from the document" for pointer in uncopied)
        return *self.validator.errors(data), *copy_errors

    def uncopied(self, data: Any, text: str) -> list[str]:
        """The pointers of `verbatim` values that the text does not hold."""
        return [
            pointer for pointer, value in self._verbatim_values(data) if not _is_copy(value, text)
        ]

    def _verbatim_values(self, data: Any) -> Iterator[tuple[str, str | float]]:
        if not self._has_verbatim_fields:
            return
        for pointer, value in json_pointer.walk(data):
            if search.can_be_found(value) and self._contract.options(pointer).verbatim:
                yield pointer, value


def _is_copy(value: str | float, text: str) -> bool:
    if isinstance(value, str):
        return value in text
    return search.find(value, text) is not None
