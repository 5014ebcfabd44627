"""Chooses how a document is read: field by field, with one prompt, or some fields each way."""

import asyncio
import functools
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.grounding.dates import order_described
from goodform.contracts.contract import Contract
from goodform.contracts.locales import Conventions, for_reading
from goodform.contracts.options import Example
from goodform.documents.document import Document
from goodform.engine.language_model import LanguageModel
from goodform.errors import ConstraintError, PromptTooLongError
from goodform.extraction import learnt_files
from goodform.extraction.concurrency import run_together
from goodform.extraction.field_kinds import FieldKinds
from goodform.extraction.one_prompt import DocumentAnswer, OnePromptReader
from goodform.extraction.staged.field_reader import Asker, FieldReader
from goodform.extraction.staged.learnt_priors import Experience
from goodform.extraction.staged.questions import AnyQuestion, plan_questions
from goodform.extraction.staged.ranking import Trust
from goodform.extraction.staged.reader import MakeReader, StagedAnswer, StagedReader
from goodform.extraction.vision import PageImages
from goodform.records.record import StoredAttempt
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import in_schema_order
from goodform.schema.walker import SchemaNode
from goodform.settings import Settings

# A model with this much context is taken to be able to use a quarter of it at once.
_LONG_CONTEXT = 32_768
# Up to this length, even a small model follows a contract's examples well.
_SHORT_DOCUMENT_TOKENS = 256
_LEAST_PASSAGE_TOKENS = 150
_PASSAGES_IN_A_CONTEXT = 64
_MOST_KEYS_A_PROMPT = 16
_PLAIN_ROOT = {
    *("$schema", "$id", "$defs", "definitions", "$comment", "title", "description", "examples"),
    *("type", "properties", "required", "additionalProperties"),
}


@dataclass(frozen=True)
class SomeKeys:
    """The top-level keys of a document that are wanted."""

    keys: Set[str]
    spared: str
    """About what the model would write for the others."""


class DocumentReader:
    def __init__(self, model: LanguageModel, contract: Contract, settings: Settings) -> None:
        settings = settings.model_copy(update={"prompting": contract.prompting(settings.prompting)})
        self._model = model
        self._contract = contract
        self._settings = settings
        self.whole = OnePromptReader(model, contract, settings)
        self.auditor = self.whole.auditor
        self._locale = conventions(contract, self.auditor.schema)
        # Reading in stages needs our own mask, and its probabilities.
        is_remote = model.capabilities.is_remote
        self._planned = {} if is_remote else planned_questions(contract, settings)
        self._reader_of = functools.lru_cache(32)(self._reader_for_keys)
        self._learnt = learnt_files.load(contract.learnt) if contract.learnt else None

    async def read(
        self, document: Document, pages: PageImages | None, only: SomeKeys | None = None
    ) -> DocumentAnswer:
        """With `only`, other top-level keys may be missing. Raises RequestError or FileError."""
        if self._planned and not pages:
            staged = await asyncio.to_thread(self.staged_reader, document.text)
            keys = only.keys if only else None
            if staged and (answer := await self._in_stages(document, staged, keys)):
                return answer
        reader = await asyncio.to_thread(self._cheapest_reader, only) if only else self.whole
        return await reader.read(document, pages)

    def _cheapest_reader(self, only: SomeKeys) -> OnePromptReader:
        names = SchemaNode.root(self.auditor.schema).property_names()
        if not (only.keys < set(names) and can_be_split(self._contract, self.auditor.schema)):
            return self.whole
        try:
            reader = self._reader_of(tuple(name for name in names if name in only.keys))
        except ConstraintError:
            # One of these keys refers to the schema of another.
            return self.whole
        if self._model.capabilities.is_remote:
            return reader
        # Our engine has the usual prompt in its cache, and would compute this one from its start.
        return (
            reader if reader.shared_tokens < self._model.count_tokens(only.spared) else self.whole
        )

    def staged_reader(
        self, text: str, make_reader: MakeReader = FieldReader, *, is_example: bool = False
    ) -> StagedReader | None:
        """None where one prompt is likely to do better. An example is not retrieved for itself."""
        contract, learnt = self._contract, self._contract.learnt
        context, trust = self._model.context_length, Trust()
        if learnt and learnt.adapter:
            context, trust = learnt.adapter.context_length, Trust.in_adapter(learnt.model_weight)
        elif learnt:
            trust = Trust(learnt.model_weight)
        if not self._planned or self._suits_one_prompt(text, context):
            return None
        passage_tokens = max(context // _PASSAGES_IN_A_CONTEXT, _LEAST_PASSAGE_TOKENS)
        audit = self._settings.audit
        asker = Asker(self._model, contract.instructions, passage_tokens, audit, trust)
        experience = None
        if self._learnt:
            alike = self._learnt.index.alike(text)
            others = [each for each in alike if not (is_example and each.example.text == text)]
            experience = Experience(self._learnt.weights, others)
        staged = StagedReader(asker, text, self._planned, self._locale, experience, make_reader)
        return staged if staged.keys else None

    def readers_beside(
        self, staged: StagedReader, keys: Set[str] | None = None
    ) -> list[OnePromptReader]:
        """For the keys that are not read in stages. Raises ConstraintError."""
        names = SchemaNode.root(self.auditor.schema).property_names()
        rest = [name for name in names if name not in staged.keys and (not keys or name in keys)]
        return [
            self._reader_of(tuple(rest[at : at + _MOST_KEYS_A_PROMPT]))
            for at in range(0, len(rest), _MOST_KEYS_A_PROMPT)
        ]

    def _suits_one_prompt(self, text: str, context: int) -> bool:
        if self._settings.prompting != "auto":
            return False
        most_tokens = 0
        if context >= _LONG_CONTEXT:
            most_tokens = context // 4
        elif self._contract.examples and not (self._learnt and self._learnt.weights):
            most_tokens = _SHORT_DOCUMENT_TOKENS
        return bool(most_tokens) and self._model.count_tokens(text) <= most_tokens

    async def _in_stages(
        self, document: Document, staged: StagedReader, keys: Set[str] | None
    ) -> DocumentAnswer | None:
        """None if the fields can't be answered apart, as where one value constrains another."""
        try:
            readers = await asyncio.to_thread(self.readers_beside, staged, keys)
            work: list[Any] = [staged.read(keys), *(reader.read(document) for reader in readers)]
            copied, *composed = await run_together(work)
        except (ConstraintError, PromptTooLongError):
            return None
        return await asyncio.to_thread(
            self._joined, document.text, copied, composed, is_whole=not keys
        )

    def _joined(
        self, text: str, copied: StagedAnswer, composed: Sequence[DocumentAnswer], *, is_whole: bool
    ) -> DocumentAnswer | None:
        data, observed = dict(copied.data), dict(copied.observed)
        for answer in composed:
            data |= answer.data
            observed |= answer.observed
        data = in_schema_order(self.auditor.schema, data)
        if is_whole and self.whole.checker.errors(data, text):
            return None
        failed = [attempt for answer in composed for attempt in answer.attempts if attempt.errors]
        unconstrained = {
            pointer: audit.unconstrained.value
            for pointer, audit in observed.items()
            if audit.unconstrained
        }
        return DocumentAnswer(
            data,
            observed,
            (*failed, StoredAttempt("retry" if failed else "first", jsontext.dumps(data))),
            jsontext.dumps(unconstrained) if self._settings.audit else None,
            tuple(chunk for answer in composed for chunk in answer.chunks),
        )

    def _reader_for_keys(self, keys: tuple[str, ...]) -> OnePromptReader:
        return OnePromptReader(self._model, with_only(self._contract, keys), self._settings)


def planned_questions(contract: Contract, settings: Settings) -> dict[str, list[AnyQuestion]]:
    """By top-level key. Empty for a contract that can't be read in stages."""
    schema = SchemaDocument(contract.json_schema)
    if not _can_be_staged(contract, schema, settings):
        return {}
    kinds = FieldKinds(contract, settings.on_absent)
    return plan_questions(contract, kinds, conventions(contract, schema))


def conventions(contract: Contract, schema: SchemaDocument) -> Conventions:
    """What one description says of the order of dates holds for the document's other dates too."""
    locale = for_reading(contract.locale)
    orders = {order_described(str(node.get("description", ""))) for node in schema.nodes} - {None}
    if locale.date_order or len(orders) != 1:
        return locale
    return replace(locale, date_order=orders.pop())


def _can_be_staged(contract: Contract, document: SchemaDocument, settings: Settings) -> bool:
    is_masked = contract.mask and settings.method == "constrained"
    # A retry for a broken rule needs the whole answer in one prompt.
    retries_rules = contract.rules and contract.ladder.retry_rules
    is_wanted = settings.prompting != "whole" and is_masked and not retries_rules
    return is_wanted and can_be_split(contract, document)


def can_be_split(contract: Contract, document: SchemaDocument) -> bool:
    """Whether its top-level keys can be answered apart. Free keys can't."""
    schema = contract.json_schema
    is_plain = schema.keys() <= _PLAIN_ROOT and not schema.get("additionalProperties")
    targets = (target for node in document.nodes for target in document.targets(node))
    # A part of the schema would stand in for the whole, where that refers to itself.
    return is_plain and not any(target is document.root for target in targets)


def with_only(contract: Contract, keys: Sequence[str]) -> Contract:
    """The contract for some of its top-level keys."""

    def only(members: dict[str, Any]) -> dict[str, Any]:
        return {key: members[key] for key in keys if key in members}

    required = SchemaDocument(contract.json_schema).root.get("required", ())
    schema = contract.json_schema | {
        "properties": only(contract.json_schema["properties"]),
        "required": [key for key in required if key in keys],
    }
    fields = {
        pattern: options
        for pattern, options in contract.fields.items()
        if json_pointer.steps(pattern)[0] in keys
    }
    examples = tuple(Example(example.text, only(example.data)) for example in contract.examples)
    changes = {"json_schema": schema, "fields": fields, "examples": examples, "rules": ()}
    return contract.model_copy(update=changes)
