"""Turns the fields of a schema that can be copied into questions that are asked one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from goodform.audit.grounding.example_stats import ExampleStats
from goodform.audit.grounding.field_labels import distinctive_labels
from goodform.contracts.contract import Contract
from goodform.contracts.locales import Conventions
from goodform.extraction.field_kinds import FieldKinds, Kind, description_of, name_of
from goodform.extraction.staged.mentions import words_in
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode
from goodform.wording import in_words

_MOST_DEPTH = 5
_PLAIN_KEYWORDS = {"type", "title", "description", "examples", "default", "anyOf", "$ref"}


@dataclass(frozen=True)
class Question:
    """Asks for one value that is copied from the document."""

    pattern: str
    """The value's pointer, with `*` for the index in a list."""
    name: str
    description: str
    kind: Kind
    is_whole: bool
    has_pattern: bool
    is_exact: bool
    """Whether the contract wants the document's very characters."""
    validator: Validator | None = field(repr=False)
    """Of the whole answer. None where any value of the kind will do."""
    label_words: Mapping[str, float]
    title_words: frozenset[str]
    """Those of the schema's title, which names the document and none of its values."""

    @property
    def questions(self) -> tuple["Question", ...]:
        return (self,)

    @property
    def wording(self) -> str:
        """Its name, after those of the objects that hold it."""
        inside_item = self.pattern.rpartition("/*")[2]
        return " ".join(map(in_words, json_pointer.steps(inside_item) or [self.name]))

    def accepts(self, value: Any) -> bool:
        if self.is_whole and not isinstance(value, int):
            return False
        if self.validator is None:
            return True
        for step in reversed(json_pointer.steps(self.pattern)):
            value = [value] if step == "*" else {step: value}
        return self.pattern.replace("/*", "/0") not in self.validator.faulty_places(value)


@dataclass(frozen=True)
class ListQuestion:
    """Asks for a list of plain values."""

    pointer: str
    item: Question

    @property
    def questions(self) -> tuple[Question, ...]:
        return (self.item,)


@dataclass(frozen=True)
class TableQuestion:
    """Asks for a list of objects that hold plain values."""

    pointer: str
    columns: tuple[Question, ...]

    @property
    def questions(self) -> tuple[Question, ...]:
        return self.columns


AnyQuestion = Question | ListQuestion | TableQuestion


def plan_questions(
    contract: Contract, kinds: FieldKinds, locale: Conventions
) -> dict[str, list[AnyQuestion]]:
    """By top-level key. A key is left out unless all that is inside it can be copied."""
    return _Planner(contract, kinds, locale).plan()


class _NotCopiedError(Exception):
    pass


class _Planner:
    def __init__(self, contract: Contract, kinds: FieldKinds, locale: Conventions) -> None:
        self._contract = contract
        self._kinds = kinds
        self._schema = SchemaDocument(contract.json_schema)
        self._validator = Validator(self._schema)
        self._example_labels = ExampleStats(self._schema, contract.examples, locale.months).labels
        self._questions: dict[str, Question] = {}
        self._label_words: dict[str, dict[str, float]] = {}

    def plan(self) -> dict[str, list[AnyQuestion]]:
        root = SchemaNode.root(self._schema)
        planned = {}
        for name in root.property_names() if _is_only(root, "object") else ():
            try:
                planned[name] = list(self._questions_in(root.member(name)))
            except _NotCopiedError:
                continue
        # A word's weight depends on which other fields use it, so this comes last.
        labels = distinctive_labels(
            {pattern: question.wording for pattern, question in self._questions.items()},
            {pattern: question.description for pattern, question in self._questions.items()},
            self._example_labels,
        )
        for pattern, words in self._label_words.items():
            words.update(labels[pattern].weights)
        return planned

    def _questions_in(self, node: SchemaNode) -> Iterator[AnyQuestion]:
        if node.pointer.count("/") > _MOST_DEPTH:
            raise _NotCopiedError
        if _is_only(node, "object") and node.property_names():
            objects = node.of_type("object")
            for name in objects.property_names():
                yield from self._questions_in(objects.member(name))
        elif _is_only(node, "array") and not node.prefix_length():
            yield self._list_question(node)
        else:
            yield self._question(node, description_of(node))

    def _list_question(self, node: SchemaNode) -> ListQuestion | TableQuestion:
        item = node.of_type("array").rest_item()
        if not _is_only(item, "object"):
            description = f"{description_of(node)} {description_of(item)}".strip()
            return ListQuestion(node.pointer, self._question(item, description))
        members = map(item.of_type("object").member, item.property_names())
        columns = tuple(self._question(member, description_of(member)) for member in members)
        if not columns:
            raise _NotCopiedError
        return TableQuestion(node.pointer, columns)

    def _question(self, node: SchemaNode, description: str) -> Question:
        kind = self._kinds.of(node, description)
        if kind is None:
            raise _NotCopiedError
        keywords = {key for branch in node.branches for part in branch.parts for key in part}
        if kind is Kind.DATE:
            keywords.discard("format")
        question = Question(
            node.pointer,
            name_of(node),
            description,
            kind,
            is_whole=node.types() - {"null"} == {"integer"},
            has_pattern="pattern" in keywords,
            is_exact=self._contract.options(node.pointer).verbatim,
            validator=None if keywords <= _PLAIN_KEYWORDS else self._validator,
            label_words=self._label_words.setdefault(node.pointer, {}),
            title_words=words_in(in_words(str(self._schema.root.get("title", "")))),
        )
        self._questions[node.pointer] = question
        return question


def _is_only(node: SchemaNode, type_name: str) -> bool:
    """Whether it is of this type or null, and no union of several such."""
    return node.types() - {"null"} == {type_name} and len(node.of_type(type_name).branches) == 1
