"""The path of one document: its chunks, their answers, the audit, and the record."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from goodform import jsontext, telemetry
from goodform.audit.auditor import Auditor
from goodform.contracts.contract import Contract
from goodform.documents.chunking import Chunk, split
from goodform.documents.document import Document, Failure
from goodform.engine.language_model import LanguageModel
from goodform.errors import (
    FileError,
    InvalidAnswerError,
    PromptTooLongError,
    RequestError,
    StorageError,
    one_line,
)
from goodform.extraction.chunk_extractor import ChunkExtractor, ChunkResult
from goodform.extraction.concurrency import run_together
from goodform.extraction.merging import ChunkValue, Merged, merge
from goodform.extraction.page_chunks import ChunkLimits, PagedChunk, part_of, split_at_pages
from goodform.extraction.record_cache import RecordCache
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.extraction.vision import PageImages, tokens_a_page
from goodform.records.record import ChunkOutput, ContractId, Record, StoredAttempt
from goodform.schema.fields import in_schema_order
from goodform.settings import Settings
from goodform.wording import counted

_LEAST_CHUNK_TOKENS = 32
# An answer that runs out of tokens may be a long list, which half of the text would shorten.
_LEAST_HALVED_CHARACTERS = 500
_MOST_HALVINGS = 6


@dataclass(frozen=True)
class _WholeChunk:
    """A chunk that one answer covers."""

    chunk: Chunk
    result: ChunkResult

    def outputs(self) -> Iterator[ChunkOutput]:
        span = self.chunk.start, self.chunk.end
        yield ChunkOutput(span, self.result.unconstrained_text, self.result.retry_result.attempts)


@dataclass(frozen=True)
class _SplitChunk:
    """A chunk that was too long for one answer."""

    chunk: Chunk
    children: Sequence["_WholeChunk | _SplitChunk"]

    def outputs(self) -> Iterator[ChunkOutput]:
        for child in self.children:
            yield from child.outputs()


class _NoAnswerError(RequestError):
    code = InvalidAnswerError.code

    def __init__(self, message: str, attempts: tuple[StoredAttempt, ...]) -> None:
        super().__init__(message)
        self.attempts = attempts


class DocumentExtractor:
    def __init__(self, model: LanguageModel, contract: Contract, settings: Settings) -> None:
        if settings.audit:
            model.capabilities.check_can_audit()
        if settings.vision:
            model.capabilities.check_can_see()
        self._model = model
        self._contract_id = ContractId(contract.name, contract.version)
        self._settings = settings
        self._auditor = Auditor(
            contract, settings.on_absent, contract.scoring(settings), prompt_examples(contract)
        )
        self._chunk_extractor = ChunkExtractor(model, contract, settings, self._auditor)
        self._has_lists = any("items" in node for node in self._auditor.schema.nodes)
        self._cache = RecordCache(model)
        self._tokens_a_page: int | None = None

    async def extract(self, document: Document) -> Record:
        """Always gives a record, unless the model itself is out of service."""
        if document.failure:
            return Record(document, self._contract_id, error=document.failure)
        with telemetry.span("extract"):
            record = await self._record(document)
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
        except (FileError, StorageError) as cause:
            return Record(document, self._contract_id, error=Failure(cause.code, one_line(cause)))
        extract = functools.partial(self._extract, pages=pages)
        return await self._cache.get(document, extract, pages.digest)

    async def _extract(self, document: Document, pages: PageImages | None = None) -> Record:
        text = document.text
        try:
            if pages:
                chunks = await self._chunks_with_pages(document)
            else:
                plain = await asyncio.to_thread(self._chunks, text)
                chunks = [PagedChunk(chunk.start, chunk.end) for chunk in plain]
            answered = await run_together(self._answer(document, pages, chunk) for chunk in chunks)
            root = answered[0] if len(answered) == 1 else _SplitChunk(Chunk(0, len(text)), answered)
            with telemetry.span("audit"):
                return await asyncio.to_thread(self._audited_record, document, root)
        except (RequestError, FileError) as cause:
            attempts = cause.attempts if isinstance(cause, _NoAnswerError) else ()
            failure = Failure(cause.code, one_line(cause))
            return Record(document, self._contract_id, error=failure, attempts=attempts)

    def _chunks(self, text: str) -> list[Chunk]:
        whole = Chunk(0, len(text))
        # No token is shorter than a byte, so this spares most texts the tokenizer.
        if len(text.encode()) <= self._chunk_tokens:
            return [whole]
        if self._chunk_tokens < _LEAST_CHUNK_TOKENS:
            # The model will refuse it, with an error that names the size of its context.
            return [whole]
        return split(text, whole, self._chunk_tokens, self._model.count_tokens)

    async def _chunks_with_pages(self, document: Document) -> list[PagedChunk]:
        if self._tokens_a_page is None:
            self._tokens_a_page = await tokens_a_page(self._model)
        limits = await asyncio.to_thread(self._limits, self._tokens_a_page)
        return await asyncio.to_thread(split_at_pages, document, limits, self._model.count_tokens)

    def _limits(self, tokens_a_page: int) -> ChunkLimits:
        # One page is the least that can be shown, so the answer shares only what that leaves.
        room = self._room(self._free_tokens - tokens_a_page)
        if room < _LEAST_CHUNK_TOKENS:
            context = self._model.context_length
            raise PromptTooLongError(
                f"a page's image takes {tokens_a_page} tokens and the instructions, schema and "
                f"examples take {context - self._free_tokens}, which leaves too little of the "
                f"model's context of {context}"
            )
        max_images = self._model.capabilities.max_images
        return ChunkLimits(self._chunk_tokens, room + tokens_a_page, tokens_a_page, max_images)

    @functools.cached_property
    def _free_tokens(self) -> int:
        """What the context has left for a document and its answer."""
        empty_prompt = self._model.count_prompt_tokens(self._chunk_extractor.request(""))
        return self._model.context_length - empty_prompt

    def _room(self, free_tokens: int) -> int:
        """The document's share of these tokens. The rest is kept for the answer."""
        return free_tokens - min(self._settings.max_tokens, free_tokens // 2)

    @property
    def _chunk_tokens(self) -> int:
        """How many tokens of a document's text one prompt may hold."""
        room = self._room(self._free_tokens)
        return min(room, max(self._settings.piece_tokens or room, _LEAST_CHUNK_TOKENS))

    async def _answer(
        self, document: Document, pages: PageImages | None, chunk: PagedChunk, halvings: int = 0
    ) -> _WholeChunk | _SplitChunk:
        text = document.text
        length = chunk.end - chunk.start
        can_halve = (
            self._has_lists and length > _LEAST_HALVED_CHARACTERS and halvings < _MOST_HALVINGS
        )
        async with pages.drawn(chunk.pages) if pages else contextlib.nullcontext(()) as images:
            # A retry penalises repetition, and so would change a list whose lines really repeat.
            result = await self._chunk_extractor.extract(
                text[chunk.start : chunk.end], images, retry_cut_off=not can_halve
            )
        # The halves below may have long to wait, and they draw their own pages.
        del images
        retry_result = result.retry_result
        if retry_result.parsed:
            return _WholeChunk(chunk, result)
        if retry_result.is_cut_off and can_halve:
            # Each is a little over half, since they overlap.
            halves = split(text, chunk, length * 3 // 5, len)
            children = [
                await self._answer(document, pages, part_of(document, chunk, half), halvings + 1)
                for half in halves
            ]
            return _SplitChunk(chunk, children)
        attempts = retry_result.attempts
        errors = "; ".join(attempts[-1].errors)
        advice = "; raise max_tokens" if retry_result.is_cut_off else ""
        reason = f"no valid answer in {counted(len(attempts), 'attempt')}: {errors}{advice}"
        raise _NoAnswerError(reason, attempts)

    def _audited_record(self, document: Document, root: _WholeChunk | _SplitChunk) -> Record:
        record = Record(document, self._contract_id, self._settings.audit)
        if isinstance(root, _SplitChunk):
            data, observed = self._merged(document.text, root)
            record = replace(record, chunks=tuple(root.outputs()))
        else:
            data, observed = root.result.data, root.result.observed
            record = replace(
                record,
                attempts=root.result.retry_result.attempts,
                unconstrained_text=root.result.unconstrained_text,
            )
        audit = self._auditor.judge(
            document, data, observed, audited=record.audited, spans_are_known=bool(record.chunks)
        )
        return replace(
            record,
            data=data,
            fields=audit.fields,
            rules=audit.rules,
            required_nulls=audit.required_nulls,
        )

    def _merged(self, text: str, parent: _SplitChunk) -> Merged:
        values = [self._chunk_value(text, child) for child in parent.children]
        # Joined lists can break a limit on items, or a tuple. Then one chunk's list is taken.
        for join_lists in (True, False):
            data, audits = merge(text, values, join_lists=join_lists)
            errors = self._chunk_extractor.checker.errors(data, text)
            if not errors:
                return in_schema_order(self._auditor.schema, data), audits
        reason = f"the answers for its {len(values)} pieces can't be merged: {errors[0]}"
        attempts = (StoredAttempt("first", jsontext.dumps(value.value)) for value in values)
        raise _NoAnswerError(reason, tuple(attempts))

    def _chunk_value(self, text: str, answered: _WholeChunk | _SplitChunk) -> ChunkValue:
        """A chunk's data, with the risks and spans by which chunks are merged."""
        chunk = answered.chunk
        if isinstance(answered, _SplitChunk):
            return ChunkValue(chunk, *self._merged(text, answered))
        data, observed = answered.result.data, dict(answered.result.observed)
        if self._settings.audit:
            excerpt = Document("", "", text[chunk.start : chunk.end])
            audits = self._auditor.judge(excerpt, data, observed, audited=True).fields
            for pointer, audit in audits.items():
                span = None
                if audit.span:
                    span = chunk.start + audit.span[0], chunk.start + audit.span[1]
                observed[pointer] = replace(observed[pointer], span=span, risk=audit.risk)
        return ChunkValue(chunk, data, observed)
