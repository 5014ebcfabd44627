"""Extracts only the fields that an earlier record of the same document can't give."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.auditor import Auditor
from goodform.audit.reasons import Reason
from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.engine.language_model import LanguageModel
from goodform.errors import ConstraintError
from goodform.extraction.document_reader import can_be_split, with_only
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.records.record import ContractId, FieldAudit, Record, StoredAttempt
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import in_schema_order
from goodform.schema.json_pointer import MISSING
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode
from goodform.settings import Settings

# These follow from the contract or the file, which may be new, and not from the model.
_NOT_OF_THE_MODEL = {
    reason.code
    for reason in (
        *(Reason.RULE_FAILED, Reason.RULE_SKIPPED, Reason.ALWAYS_REVIEW, Reason.REQUIRED_ABSENT),
        *(Reason.UNREAD_PAGES, Reason.UNREAD_PICTURES),
    )
}


@dataclass(frozen=True)
class Reuse:
    """What may be taken from an earlier run."""

    unchanged: Sequence[str]
    """The pointers whose values are carried over."""
    earlier_contract: Contract
    is_scored_anew: bool
    """Whether the user has asked for other weights or another threshold."""


class ReusingExtractor:
    def __init__(
        self, model: LanguageModel, contract: Contract, settings: Settings, reuse: Reuse
    ) -> None:
        self._model = model
        self._contract = contract
        self._settings = settings
        self._reuse = reuse
        self._earlier_options = functools.lru_cache(4096)(reuse.earlier_contract.options)
        self._whole = DocumentExtractor(model, contract, settings)
        examples = prompt_examples(contract, settings.prompting)
        self._auditor = Auditor(contract, settings.on_absent, contract.scoring(settings), examples)
        self._validator = Validator(SchemaDocument(contract.run_schema(settings.on_absent)))

    async def extract(self, document: Document, earlier: Record | None) -> Record:
        """`earlier` is of a document with the same text."""
        if earlier is None or earlier.error:
            return await self._whole.extract(document)
        fresh = await self._of_the_rest.extract(document) if self._of_the_rest else None
        if fresh and fresh.error:
            return fresh
        joined = await asyncio.to_thread(self._joined, document, earlier, fresh)
        return joined or await self._whole.extract(document)

    @functools.cached_property
    def _of_the_rest(self) -> DocumentExtractor | None:
        """For the top-level keys that are not wholly carried over. None if there are none."""
        if "" in self._reuse.unchanged:
            return None
        if not can_be_split(self._contract, self._auditor.schema):
            return self._whole
        names = SchemaNode.root(self._auditor.schema).property_names()
        keys = [name for name in names if json_pointer.join([name]) not in self._reuse.unchanged]
        if not keys:
            return None
        try:
            return DocumentExtractor(self._model, with_only(self._contract, keys), self._settings)
        except ConstraintError:
            # One of these keys refers to the schema of another.
            return self._whole

    def _joined(self, document: Document, earlier: Record, fresh: Record | None) -> Record | None:
        """None if the old values and the new don't make a valid answer together."""
        # A null object has no members to carry.
        parts = [
            pointer
            for pointer in self._reuse.unchanged
            if not pointer
            or isinstance(json_pointer.find(earlier.data, json_pointer.parent(pointer)), dict)
        ]
        data: Any = fresh.data if fresh else {}
        for pointer in parts:
            data = self._put(data, pointer, json_pointer.find(earlier.data, pointer, MISSING))
        if self._validator.errors(data):
            return None
        data = in_schema_order(self._auditor.schema, data)
        observed = dict(fresh.fields) if fresh else {}
        carried = {
            pointer: audit
            for pointer, audit in earlier.fields.items()
            if any(json_pointer.is_under(pointer, part) for part in parts)
        }
        observed |= carried
        audited = self._settings.audit
        result = self._auditor.judge(
            document, data, observed, audited=audited, spans_are_known=True
        )
        fields = {
            pointer: carried[pointer]
            if self._keeps(pointer, carried.get(pointer), audit)
            else audit
            for pointer, audit in result.fields.items()
        }
        return replace(
            fresh or earlier,
            document=document,
            contract=ContractId(self._contract.name, self._contract.version),
            audited=audited,
            data=data,
            fields=fields,
            rules=result.rules,
            required_nulls=result.required_nulls,
            attempts=(StoredAttempt("first", jsontext.dumps(data)),),
            chunks=(fresh.chunks if fresh else ()) or earlier.chunks,
            tokens=fresh.tokens if fresh else None,
            escalation=None,
            stated_status=None,
        )

    def _put(self, data: Any, pointer: str, value: Any) -> Any:
        """An object that the model now left null is opened, with its other members null."""
        holder = json_pointer.parent(pointer)
        if pointer and not isinstance(json_pointer.find(data, holder), dict):
            names = SchemaNode.root(self._auditor.schema).at(holder).property_names()
            data = self._put(data, holder, dict.fromkeys(names))
        return json_pointer.put(data, pointer, value)

    def _keeps(self, pointer: str, carried: FieldAudit | None, judged: FieldAudit) -> bool:
        """A carried value keeps its flag, or its lack of one, unless more is asked of it now."""
        if carried is None or self._reuse.is_scored_anew or not self._settings.audit:
            return False
        old, new = self._earlier_options(pointer), self._auditor.options(pointer)
        has_same_options = (old.review, old.require_evidence) == (new.review, new.require_evidence)
        differing = set(carried.reasons) ^ set(judged.reasons)
        return has_same_options and _NOT_OF_THE_MODEL.isdisjoint(differing)
