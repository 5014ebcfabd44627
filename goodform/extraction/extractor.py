"""The path of one document: its answer, the audit, and the record."""

import asyncio
import functools
from dataclasses import replace

from goodform import jsontext, telemetry
from goodform.contracts.contract import Contract
from goodform.documents.document import Document, Failure
from goodform.engine import token_counting
from goodform.engine.language_model import LanguageModel, PresetModel
from goodform.errors import (
    ContractError,
    DiskFullError,
    FileError,
    RequestError,
    StorageError,
    one_line,
)
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.one_prompt import DocumentAnswer, NoAnswerError
from goodform.extraction.record_cache import RecordCache
from goodform.extraction.vision import PageImages
from goodform.records.record import ContractId, Record
from goodform.settings import Settings


class DocumentExtractor:
    def __init__(
        self,
        model: LanguageModel,
        contract: Contract,
        settings: Settings,
        cache_salt: str | None = None,
    ) -> None:
        if settings.vision:
            model.capabilities.check_can_see()
        self._contract_id = ContractId(contract.name, contract.version)
        self._settings = settings
        self._cache = RecordCache(model)
        if learnt := contract.with_adapter:
            if learnt.digest not in model.capabilities.adapters:
                raise ContractError(
                    f"{contract.name}@{contract.version} has an adapter, which only its base "
                    f"model, {contract.model}, can run"
                )
            model = PresetModel(model, adapter=learnt.digest)
        if cache_salt:
            model = PresetModel(model, cache_salt=cache_salt)
        self._reader = DocumentReader(model, contract, settings)

    async def extract(self, document: Document) -> Record:
        """Always gives a record, unless the model itself is out of service."""
        if document.failure:
            return Record(document, self._contract_id, error=document.failure)
        with telemetry.span("extract"):
            with token_counting.counting() as count:
                record = await self._record(document)
            if count.total:
                record = replace(record, tokens=count.total)
            telemetry.finished(valid=not record.error)
            if record.audited:
                flagged = [audit for audit in record.fields.values() if audit.flagged]
                telemetry.fields_audited(len(record.fields), len(flagged))
            telemetry.log_content(document.text, jsontext.dumps(record.data))
            return record

    async def _record(self, document: Document) -> Record:
        if not (self._settings.vision and document.pages):
            return await self._cache.get(document, self._extract)
        try:
            pages = await asyncio.to_thread(PageImages.of, document)
        except DiskFullError:
            raise
        except (FileError, StorageError) as cause:
            return Record(document, self._contract_id, error=Failure(cause.code, one_line(cause)))
        extract = functools.partial(self._extract, pages=pages)
        return await self._cache.get(document, extract, pages.digest)

    async def _extract(self, document: Document, pages: PageImages | None = None) -> Record:
        try:
            answer = await self._reader.read(document, pages)
            with telemetry.span("audit"):
                return await asyncio.to_thread(self._audited_record, document, answer)
        except (RequestError, FileError) as cause:
            attempts = cause.attempts if isinstance(cause, NoAnswerError) else ()
            failure = Failure(cause.code, one_line(cause))
            return Record(document, self._contract_id, error=failure, attempts=attempts)

    def _audited_record(self, document: Document, answer: DocumentAnswer) -> Record:
        audit = self._reader.auditor.judge(
            document,
            answer.data,
            answer.observed,
            audited=self._settings.audit,
            spans_are_known=bool(answer.chunks),
        )
        return Record(
            document,
            self._contract_id,
            self._settings.audit,
            data=answer.data,
            fields=audit.fields,
            attempts=answer.attempts,
            rules=audit.rules,
            unconstrained_text=answer.unconstrained_text,
            required_nulls=audit.required_nulls,
            chunks=answer.chunks,
        )
