"""What grounding knows before it sees a document."""

import functools
from collections.abc import Mapping, Sequence

from goodform.audit.grounding import scales, signs
from goodform.audit.grounding.example_stats import ExampleStats
from goodform.audit.grounding.field_labels import FieldLabels, distinctive_labels
from goodform.contracts.contract import Contract
from goodform.contracts.locales import Conventions, of_locale
from goodform.contracts.options import Example
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import Field
from goodform.schema.walker import SchemaNode

_MOST_LABELLED_FIELDS = 400
_LEAST_SENTENCE_WORDS = 4


class ContractProfile:
    """A contract's locale, examples and field labels, worked out once for all its documents."""

    def __init__(
        self, contract: Contract, schema: SchemaDocument, prompt_examples: Sequence[Example]
    ) -> None:
        self.locale = of_locale(contract.locale) if contract.locale else Conventions()
        self.examples = ExampleStats(schema, contract.examples, self.locale.months)
        # A model may copy from a synthetic example, but one says nothing of real documents.
        self.prompt_examples = self.examples
        if not contract.examples:
            self.prompt_examples = ExampleStats(schema, prompt_examples, self.locale.months)
        self._labels = functools.lru_cache(64)(self._distinctive_labels)
        self._options = functools.lru_cache(4096)(contract.options)
        self._node_at = functools.lru_cache(1024)(SchemaNode.root(schema).at)

    def is_composed(self, field: Field) -> bool:
        """Whether its option or the examples say that its value need not stand in the document."""
        options = self._options(field.pointer)
        if "verbatim" in options.model_fields_set:
            return not options.verbatim
        return self.examples.is_judgement(field)

    def is_from_an_example(self, field: Field) -> bool:
        """For a composed value. A real example's label or count may well be right again."""
        if field.value in field.choices or not self.prompt_examples.has_value_of(field):
            return False
        is_sentence = len(str(field.value).split()) >= _LEAST_SENTENCE_WORDS
        return is_sentence or self.prompt_examples is not self.examples

    def allows_other_sign(self, field: Field) -> bool:
        """Whether the contract asks for the sign of this number, whichever the document prints."""
        if field.pattern in self.examples.signs_changed:
            return True
        node = self._node_at(field.pattern)
        if field.value < 0:
            bounds = node.values("maximum") + node.values("exclusiveMaximum")
            return any(bound <= 0 for bound in bounds) or signs.may_be_negated(field.description)
        bounds = node.values("minimum") + node.values("exclusiveMinimum")
        return any(bound >= 0 for bound in bounds) or signs.sign_described(field.description) == 1

    def allows_no_scale(self, field: Field) -> bool:
        """Whether the contract asks for the 3.4 of `3.4 million`."""
        if field.pattern in self.examples.scales_dropped:
            return True
        return scales.is_scale_described(f"{field.name} {field.description}")

    def labels_for(self, fields: Sequence[Field]) -> Mapping[str, FieldLabels]:
        """By pattern. A very wide answer has labels only for its first fields."""
        wordings = dict.fromkeys((field.pattern, field.name, field.description) for field in fields)
        return self._labels(tuple(wordings)[:_MOST_LABELLED_FIELDS])

    def _distinctive_labels(
        self, wordings: tuple[tuple[str, str, str], ...]
    ) -> dict[str, FieldLabels]:
        names = {pattern: name for pattern, name, _ in wordings}
        descriptions = {pattern: description for pattern, _, description in wordings}
        return distinctive_labels(names, descriptions, self.examples.labels)
