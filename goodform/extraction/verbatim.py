"""The constraint under which some fields of one prompt's answer can only be copied from a text."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.audit.grounding import numerals
from goodform.audit.grounding.stated import stated_dates, stated_numbers
from goodform.contracts.contract import Contract
from goodform.contracts.locales import for_reading
from goodform.extraction.field_kinds import FieldKinds, Kind, description_of
from goodform.grammar.constraints import Constraint, JsonSchema, Verbatim
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode
from goodform.settings import Settings

_MOST_NUMBERS = 2000
_MOST_DEPTH = 6
_MOST_FIELDS = 2000
_LARGEST = 10**40
_NEGATIVE_MARKS = frozenset("-(\u2212\uff0d\uff08")


class CopyMask:
    """Copies the fields with `verbatim: true`, and those that are copied by default."""

    def __init__(self, contract: Contract, settings: Settings) -> None:
        self._locale = for_reading(contract.locale)
        self._chosen = tuple(
            (pattern, options.verbatim)
            for pattern, options in contract.fields.items()
            if "verbatim" in options.model_fields_set
        )
        self._has_exact_copies = any(is_copied for _, is_copied in self._chosen)
        self.by_default: dict[str, Kind] = {}
        """By pattern."""
        if settings.prompting != "whole":
            self.by_default = dict(_copied_by_default(contract, settings))

    def constraint(self, schema: Any, text: str, *, with_defaults: bool) -> Constraint:
        if not (with_defaults and self.by_default):
            if not self._has_exact_copies:
                return JsonSchema(schema)
            return Verbatim(schema, self._chosen, text, _json_numbers_in(text))
        pointers = (*self._chosen, *((pattern, True) for pattern in self.by_default))
        numbers = tuple(dict.fromkeys([*_json_numbers_in(text), *self._spelt_numbers(text)]))
        dates = None
        if Kind.DATE in self.by_default.values():
            stated = stated_dates(text, self._locale)[:_MOST_NUMBERS]
            dates = tuple(dict.fromkeys(value for date in stated for value in date.values))
        # A name that runs over the end of a line is copied with a space.
        source = text if self._has_exact_copies else " ".join(text.split())
        return Verbatim(schema, pointers, source, numbers, dates)

    def _spelt_numbers(self, text: str) -> Iterator[str]:
        """With the zeros that a model writes after 9.9, which would else lead it on to 9.95."""
        for number in stated_numbers(text, self._locale)[:_MOST_NUMBERS]:
            for value in number.values:
                if abs(value) < _LARGEST:
                    spellings = (jsontext.dumps(value), f"{value:.1f}", f"{value:.2f}")
                    yield from (each for each in spellings if jsontext.loads(each) == value)


def _copied_by_default(contract: Contract, settings: Settings) -> Iterator[tuple[str, Kind]]:
    kinds = FieldKinds(contract, settings.on_absent)
    pending = [SchemaNode.root(SchemaDocument(contract.json_schema))]
    for _ in range(_MOST_FIELDS):
        if not pending:
            return
        node = pending.pop(0)
        if node.pointer.count("/") < _MOST_DEPTH:
            pending += map(node.of_type("object").member, node.property_names())
            if node.values("items") and not node.prefix_length():
                pending.append(node.of_type("array").rest_item())
        kind = kinds.of(node, description_of(node)) if node.pointer else None
        if (
            kind
            and _needs_no_conversion(node, kind)
            and not contract.options(node.pointer).verbatim
        ):
            yield node.pointer, kind


def _needs_no_conversion(node: SchemaNode, kind: Kind) -> bool:
    """Whether a mask alone can give the schema's form."""
    if kind is Kind.DATE:
        return bool(node.values("format"))
    return kind is Kind.NUMBER or (kind is Kind.TEXT and not node.values("pattern"))


def _json_numbers_in(text: str) -> tuple[str, ...]:
    """Each value that a number in the text may mean, as JSON writes it."""
    amounts = numerals.amounts_in(text)[:_MOST_NUMBERS]
    exact_values = sorted({meaning for _, meanings in amounts for meaning in meanings})
    signs = (1,) if _NEGATIVE_MARKS.isdisjoint(text) else (1, -1)
    written: list[str] = []
    for exact in exact_values:
        if exact >= _LARGEST:
            break
        number = int(exact) if exact == int(exact) else float(exact)
        # A float that has lost digits is no copy.
        if numerals.means(number, {exact}):
            written += (jsontext.dumps(sign * number) for sign in signs)
    return tuple(dict.fromkeys(written))
