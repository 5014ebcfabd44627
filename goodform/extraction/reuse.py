"""Extracts only the fields that an earlier record of the same document can't give."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import replace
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
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode
from goodform.settings import Settings

# These follow from the contract's rules and options, which may be new, and not from the model.
_OF_THE_CONTRACT = {
    reason.code
    for reason in (
        *(Reason.RULE_FAILED, Reason.RULE_SKIPPED),
        *(Reason.ALWAYS_REVIEW, Reason.REQUIRED_ABSENT),
    )
}


class ReusingExtractor:
    """`unchanged` has the pointers whose values are carried over."""

    def __init__(
        self, model: LanguageModel, contract: Contract, settings: Settings, unchanged: Sequence[str]
    ) -> None:
        self._model = model
        self._contract = contract
        self._settings = settings
        self._unchanged = unchanged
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
        if "" in self._unchanged:
            return None
        if not can_be_split(self._contract, self._auditor.schema):
            return self._whole
        names = SchemaNode.root(self._auditor.schema).property_names()
        keys = [name for name in names if json_pointer.join([name]) not in self._unchanged]
        if not keys:
            return None
        try:
            return DocumentExtractor(self._model, with_only(self._contract, keys), self._settings)
        except ConstraintError:
            # One of these keys refers to the schema of another.
            return self._whole

    def _joined(self, document: Document, earlier: Record, fresh: Record | None) -> Record | None:
        """None if the old values and the new don't make a valid answer together."""
        data: Any = fresh.data if fresh else {}
        data = json_pointer.overlaid(data, earlier.data, self._unchanged)
        if self._validator.errors(data):
            return None
        data = in_schema_order(self._auditor.schema, data)
        carried = {at: audit for at, audit in earlier.fields.items() if self._is_carried(at)}
        new = fresh.fields if fresh else {}
        observed = {at: audit for at, audit in new.items() if not self._is_carried(at)} | carried
        audited = self._settings.audit
        result = self._auditor.judge(
            document, data, observed, audited=audited, spans_are_known=True
        )
        fields = {
            pointer: _kept_or_new(carried.get(pointer), audit) if audited else audit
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
            stated_status=None,
        )

    def _is_carried(self, pointer: str) -> bool:
        return any(json_pointer.is_under(pointer, unchanged) for unchanged in self._unchanged)


def _kept_or_new(carried: FieldAudit | None, judged: FieldAudit) -> FieldAudit:
    """A carried value keeps its flag, or its lack of one, unless the contract asks otherwise."""
    if carried is None:
        return judged
    is_asked_alike = _OF_THE_CONTRACT.isdisjoint(set(carried.reasons) ^ set(judged.reasons))
    return carried if is_asked_alike else judged
