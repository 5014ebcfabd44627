"""The constraint under which a contract's `verbatim` fields can only be copied from a text."""

from typing import Any

from goodform import jsontext
from goodform.audit.grounding import numerals
from goodform.contracts.contract import Contract
from goodform.grammar.constraints import Verbatim

_MOST_NUMBERS = 2000
_LARGEST = 10**40
_NEGATIVE_MARKS = frozenset("-(\u2212\uff0d\uff08")


def verbatim_constraint(contract: Contract, schema: Any, text: str) -> Verbatim:
    copied = tuple(
        (pattern, options.verbatim)
        for pattern, options in contract.fields.items()
        if "verbatim" in options.model_fields_set
    )
    return Verbatim(schema, copied, text, _json_numbers_in(text))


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
