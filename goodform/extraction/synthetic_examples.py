"""Makes up two examples from a schema, for a contract that has none.

Told only in words that a field may be null, a small model fills in every field. Shown two
documents that each lack half of the fields, it learns to leave them null.
"""

import math
from dataclasses import dataclass, field
from typing import Any

from goodform import jsontext
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example
from goodform.grammar.lowering import shapes
from goodform.grammar.lowering.json_schema import lower
from goodform.regular.search import matches
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator
from goodform.settings import Prompting

_NAMES = ("Alder Grove", "Marlow Park", "Quill Lane", "Tern Bay", "Harrow Mill")
_FORMATTED = {
    "date": "2021-07-19",
    "time": "09:40:00Z",
    "date-time": "2021-07-19T09:40:00Z",
    "uuid": "7c9e6679-7425-40de-944b-e07fc1f90ae7",
    "email": "office@example.com",
    "uri": "https://example.com/page",
}
_SPOKEN = {"2021-07-19": "19 July 2021", "2021-07-19T09:40:00Z": "19 July 2021 at 09:40"}
_MAX_DEPTH = 5
_MAX_FACTS = 40


def prompt_examples(contract: Contract, prompting: Prompting = "whole") -> tuple[Example, ...]:
    """The contract's own examples, or synthetic ones where it has none. An adapter needs none."""
    if contract.with_adapter:
        return ()
    if contract.examples:
        return contract.examples
    nullable = SchemaDocument(contract.nullable_schema())
    return make_synthetic_examples(
        nullable, has_full_items=contract.prompting(prompting) != "whole"
    )


def make_synthetic_examples(
    nullable: SchemaDocument, *, has_full_items: bool = False
) -> tuple[Example, ...]:
    """Only those that satisfy the schema are kept."""
    table, validator = lower(nullable).shapes, Validator(nullable)
    examples = []
    for half in (0, 1):
        builder = _ExampleBuilder(table, half, has_full_items)
        data = builder.value(shapes.ROOT, "answer", 0)
        if builder.facts and not validator.errors(data):
            examples.append(Example(" ".join(builder.facts), data))
    return tuple(examples)


@dataclass
class _ExampleBuilder:
    """Makes up one answer, and the sentences of a document that state it."""

    table: shapes.Shapes
    half: int
    """0 or 1: whether the document states the even fields, or the odd ones."""
    has_full_items: bool
    """Whether the items of lists have no nulls, which a small model would copy."""
    facts: list[str] = field(default_factory=list)
    _leaves: int = 0

    def value(self, rule: int, name: str, depth: int, *, is_in_list: bool = False) -> Any:
        options = [shape for shape in self.table[rule] if shape != shapes.NULL]
        if not options or depth > _MAX_DEPTH:
            return None
        full = len(self.facts) >= _MAX_FACTS
        match options[0]:
            case shapes.Object(properties) if not (full and shapes.NULL in self.table[rule]):
                return {
                    p.name: self.value(p.rule, p.name, depth + 1, is_in_list=is_in_list)
                    for p in properties
                }
            case shapes.Array(prefix, rest, fewest, most):
                count = max(fewest, 0 if full else len(prefix) or self._list_length(depth))
                rules = list(prefix) if rest is None else [*prefix, *[rest] * count]
                rules = rules[:count][:most][:_MAX_FACTS]
                return [self.value(item, name, depth + 1, is_in_list=True) for item in rules]
        number = self._leaves
        self._leaves += 1
        # The first field is usually the subject, so both documents state it.
        is_always_stated = number == 0 or (is_in_list and self.has_full_items)
        stated = not full and (is_always_stated or number % 2 == self.half)
        if not stated and shapes.NULL in self.table[rule]:
            return None
        value = _made_up(options, number + self.half)
        if value is not None:
            self.facts.append(f"The {name.replace('_', ' ')} is {_in_words(value)}.")
        return value

    def _list_length(self, depth: int) -> int:
        """The second example shows an empty list, unless the whole answer is a list."""
        return 2 if self.half == 0 or depth == 0 else 0


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _SPOKEN.get(str(value), str(value))


def _made_up(options: list[shapes.Shape], number: int) -> Any:
    literals = [shape.text for shape in options if isinstance(shape, shapes.Exactly)]
    match options[0]:
        case shapes.Exactly():
            return jsontext.loads(literals[number % len(literals)])
        case shapes.Text(format=str(name)):
            return _FORMATTED.get(name)
        case shapes.Text(language):
            text = _NAMES[number % len(_NAMES)][: int(min(language.lengths[1], 99))]
            return text if matches(language, text) else None
        case shapes.Number(_, integer, least, most):
            low = -math.inf if least is None else least
            high = math.inf if most is None else most
            usual = 120 + 37 * number if integer else 18.5 + number
            choices = usual, (low + high) / 2, low + 3, high - 3
            inside = next((x for x in choices if low < x < high), high if least is None else low)
            return round(inside) if integer else inside
    return None
