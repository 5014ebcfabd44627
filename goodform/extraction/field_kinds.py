"""Tells the values that are copied from a document from those that are composed or computed."""

import enum
from collections import defaultdict

import regex

from goodform.audit.grounding import search
from goodform.contracts.contract import Contract
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_fields
from goodform.schema.walker import SchemaNode
from goodform.settings import OnAbsent
from goodform.wording import in_words


class Kind(enum.Enum):
    """What a copied value is chosen from."""

    NUMBER = enum.auto()
    DATE = enum.auto()
    MEASURE = enum.auto()
    """A number with a unit, in a string such as `5 years`."""
    TEXT = enum.auto()


_COMPOSED_NAME = regex.compile(
    r"\b(?:summary|abstract|sentiment|tone|mood|intent|category|categories|classification|topics?"
    r"|tags?|language|translation|explanation|reasoning|rationale|reason|score|confidence|answer"
    r"|type|kind|priority|urgency|severity)$"
)
_COMPOSED_DESCRIPTION = regex.compile(
    r"(?i)\b(?:summar\w+|paraphras\w+|translat\w+|classif\w+|explain\w*|infer\w*|comput(?:e|ed)"
    r"|calculate|convert(?:ed)?|normali[sz]ed?|own words|(?:one|a|two|few) (?:short )?sentences?"
    r"|ISO[ -]?(?:4217|3166|639)|(?:ISO|letter) (?:\w+ )?code|average|sum of)\b"
)
_COUNT = regex.compile(
    r"(?i)\b(?:count|counted|how many|quantity|qty|^(?:n|num) |number of (?!th)\w+s)\b"
)
_ASKS_FOR_A_COPY = regex.compile(r"(?i)\bas (?:printed|written|stated|shown|spel[lt]\w*)|verbatim")
_SAMPLE_MEASURE = regex.compile(r"(?<![\w.-])\d+(?:\.\d+)? (\p{L}+)\b")
_SAMPLES = regex.compile(r"(?i)\b(?:such as|e\.g\.|for example|like)(.*)")
_COPIED_FORMATS = {"email", "idn-email", "uri", "url", "uuid", "hostname", "ipv4", "ipv6"}


def name_of(node: SchemaNode) -> str:
    """The key of a value, or of the list that it is an item of."""
    steps = [step for step in json_pointer.steps(node.pointer) if step != "*"]
    return steps[-1] if steps else "answer"


def description_of(node: SchemaNode) -> str:
    """On one line."""
    return " ".join(" ".join(node.descriptions()).split())


def is_count(name: str, description: str) -> bool:
    return bool(_COUNT.search(f"{in_words(name)} {description}"))


def sample_units(description: str) -> tuple[str, ...]:
    """`years` and `months`, for a description that ends in `such as 5 years or 18 months`."""
    samples = _SAMPLES.search(description)
    if not samples:
        return ()
    rest = _SAMPLE_MEASURE.sub("", samples[1])
    # In `such as 12 High Street`, the word after the number is no unit.
    if regex.search(r"\p{L}", regex.sub(r"\b(?:or|and)\b", "", rest)):
        return ()
    return tuple(dict.fromkeys(_SAMPLE_MEASURE.findall(samples[1])))


class FieldKinds:
    """Decides by a field's options, then by the examples, and then by its wording."""

    def __init__(self, contract: Contract, on_absent: OnAbsent) -> None:
        self._contract = contract
        self._on_absent = on_absent
        self._found_in_examples: dict[str, list[bool]] = defaultdict(list)
        schema = SchemaDocument(contract.json_schema)
        for example in contract.examples:
            for field in list_fields(schema, example.data):
                if search.can_be_found(field.value):
                    is_found = search.find(field.value, example.text) is not None
                    self._found_in_examples[field.pattern].append(is_found)

    def of(self, node: SchemaNode, description: str) -> Kind | None:
        """None unless the field is one plain value that can be copied."""
        kind = _kind_by_type(node, description)
        # A forced field needs a value even where the document spells none.
        if kind is None or self._contract.mode(node.pointer, self._on_absent) == "force":
            return None
        options = self._contract.options(node.pointer)
        if "verbatim" in options.model_fields_set:
            if not options.verbatim:
                return None
            # The option promises the very characters, so nothing is converted.
            return kind if kind is Kind.NUMBER else Kind.TEXT
        if found := self._found_in_examples.get(node.pointer):
            return kind if sum(found) > len(found) / 2 else None
        return None if _is_worded_as_composed(node, kind, description) else kind


def _kind_by_type(node: SchemaNode, description: str) -> Kind | None:
    types, formats = node.types() - {"null"}, set(node.values("format"))
    if not types or any(choice is not None for choice in node.choices()):
        return None
    if types <= {"integer", "number"}:
        return Kind.NUMBER
    if types != {"string"}:
        return None
    if formats == {"date"} or (not formats and regex.search(r"YYYY-MM-DD(?!\w| HH)", description)):
        return Kind.DATE
    if not formats <= _COPIED_FORMATS:
        return None
    return Kind.MEASURE if sample_units(description) else Kind.TEXT


def _is_worded_as_composed(node: SchemaNode, kind: Kind, description: str) -> bool:
    if kind is Kind.DATE or _ASKS_FOR_A_COPY.search(description):
        return False
    name = name_of(node)
    # The lines of a table state their quantities, while a count of things has to be made.
    if kind is Kind.NUMBER and "/*" not in node.pointer and is_count(name, description):
        return True
    return bool(_COMPOSED_NAME.search(in_words(name)) or _COMPOSED_DESCRIPTION.search(description))
