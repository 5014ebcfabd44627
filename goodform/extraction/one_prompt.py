"""Reads a document with one prompt for all the fields, in chunks if it is too long for one."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.auditor import Auditor
from goodform.contracts.contract import Contract
from goodform.documents.chunking import Chunk, split
from goodform.documents.document import Document
from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Request
from goodform.errors import (
    InvalidAnswerError,
    PromptTooLongError,
    RequestError,
)
from goodform.extraction.chunk_extractor import ChunkExtractor, ChunkResult
from goodform.extraction.concurrency import run_together
from goodform.extraction.merging import ChunkValue, Merged, merge
from goodform.extraction.page_chunks import ChunkLimits, PagedChunk, part_of, split_at_pages
from goodform.extraction.retrieved_examples import RetrievedExamples
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.extraction.vision import PageImages, tokens_a_page
from goodform.records.record import ChunkOutput, FieldAudit, StoredAttempt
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


@dataclass(frozen=True)
class DocumentAnswer:
    """A document's data, with what the model did. It has not been audited."""

    data: Any
    observed: dict[str, FieldAudit]
    attempts: tuple[StoredAttempt, ...] = ()
    unconstrained_text: str | None = None
    chunks: tuple[ChunkOutput, ...] = ()


class NoAnswerError(RequestError):
    code = InvalidAnswerError.code

    def __init__(self, message: str, attempts: tuple[StoredAttempt, ...]) -> None:
        super().__init__(message)
        self.attempts = attempts


class OnePromptReader:
    def __init__(self, model: LanguageModel, contract: Contract, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        self.auditor = Auditor(
            contract,
            settings.on_absent,
            contract.scoring(settings),
            prompt_examples(contract, settings.prompting),
        )
        self._chunk_extractor = ChunkExtractor(model, contract, settings, self.auditor)
        self.checker = self._chunk_extractor.checker
        self._has_lists = any("items" in node for node in self.auditor.schema.nodes)
        self._tokens_a_page: int | None = None
        self._retrieved = None
        if contract.learnt and not contract.with_adapter:
            self._retrieved = RetrievedExamples(contract, model.count_tokens)

    def prompts(self, text: str) -> list[tuple[str, Request]]:
        """Each chunk of a text, with the request that reads it."""
        parts = (text[chunk.start : chunk.end] for chunk in self._chunks(text))
        return [(part, self._chunk_extractor.request(part)) for part in parts]

    async def read(self, document: Document, pages: PageImages | None = None) -> DocumentAnswer:
        """Raises RequestError or FileError."""
        text = document.text
        if not pages and (result := await self._with_retrieved_examples(text)):
            return _answer_of(result)
        if pages:
            chunks = await self._chunks_with_pages(document)
        else:
            plain = await asyncio.to_thread(self._chunks, text)
            chunks = [PagedChunk(chunk.start, chunk.end) for chunk in plain]
        answered = await run_together(self._answer(document, pages, chunk) for chunk in chunks)
        root = answered[0] if len(answered) == 1 else _SplitChunk(Chunk(0, len(text)), answered)
        if isinstance(root, _SplitChunk):
            data, observed = await asyncio.to_thread(self._merged, text, root)
            return DocumentAnswer(data, observed, chunks=tuple(root.outputs()))
        return _answer_of(root.result)

    async def _with_retrieved_examples(self, text: str) -> ChunkResult | None:
        """None if none fits beside the text, or if the model wrote one of their values."""
        if not self._retrieved:
            return None
        examples = await asyncio.to_thread(self._retrieved.for_text, text, self._chunk_tokens)
        if not examples:
            return None
        try:
            result = await self._chunk_extractor.extract(text, (), examples, retry_cut_off=False)
        except PromptTooLongError:
            return None
        if not result.retry_result.parsed:
            return None
        finds_leak = self._retrieved.leak_check.finds_leak
        has_leak = await asyncio.to_thread(finds_leak, result.written(), text, examples)
        return None if has_leak else result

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
    def shared_tokens(self) -> int:
        """Those of the instructions, fields and examples, which every prompt has."""
        return self._model.count_prompt_tokens(self._chunk_extractor.request(""))

    @property
    def _free_tokens(self) -> int:
        """What the context has left for a document and its answer."""
        return self._model.context_length - self.shared_tokens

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
        is_divisible = length > _LEAST_HALVED_CHARACTERS and halvings < _MOST_HALVINGS
        can_halve = self._has_lists and is_divisible
        try:
            async with pages.drawn(chunk.pages) if pages else contextlib.nullcontext(()) as images:
                # A retry penalises repetition, which would change a list whose lines really repeat.
                result = await self._chunk_extractor.extract(
                    text[chunk.start : chunk.end], images, retry_cut_off=not can_halve
                )
        except PromptTooLongError:
            # Only another server's count of tokens can differ from the one that cut this chunk.
            if not (self._model.capabilities.is_remote and is_divisible):
                raise
            return await self._in_halves(document, pages, chunk, halvings)
        # The halves below may have long to wait, and they draw their own pages.
        del images
        retry_result = result.retry_result
        if retry_result.parsed:
            return _WholeChunk(chunk, result)
        if retry_result.is_cut_off and can_halve:
            return await self._in_halves(document, pages, chunk, halvings)
        attempts = retry_result.attempts
        errors = "; ".join(attempts[-1].errors)
        advice = "; raise max_tokens" if retry_result.is_cut_off else ""
        reason = f"no valid answer in {counted(len(attempts), 'attempt')}: {errors}{advice}"
        raise NoAnswerError(reason, attempts)

    async def _in_halves(
        self, document: Document, pages: PageImages | None, chunk: PagedChunk, halvings: int
    ) -> _SplitChunk:
        # Each is a little over half, since they overlap.
        halves = split(document.text, chunk, (chunk.end - chunk.start) * 3 // 5, len)
        children = [
            await self._answer(document, pages, part_of(document, chunk, half), halvings + 1)
            for half in halves
        ]
        return _SplitChunk(chunk, children)

    def _merged(self, text: str, parent: _SplitChunk) -> Merged:
        values = [self._chunk_value(text, child) for child in parent.children]
        # Joined lists can break a limit on items, or a tuple. Then one chunk's list is taken.
        for join_lists in (True, False):
            data, audits = merge(text, values, join_lists=join_lists)
            errors = self.checker.errors(data, text)
            if not errors:
                return in_schema_order(self.auditor.schema, data), audits
        reason = f"the answers for its {len(values)} pieces can't be merged: {errors[0]}"
        attempts = (StoredAttempt("first", jsontext.dumps(value.value)) for value in values)
        raise NoAnswerError(reason, tuple(attempts))

    def _chunk_value(self, text: str, answered: _WholeChunk | _SplitChunk) -> ChunkValue:
        """A chunk's data, with the risks and spans by which chunks are merged."""
        chunk = answered.chunk
        if isinstance(answered, _SplitChunk):
            return ChunkValue(chunk, *self._merged(text, answered))
        data, observed = answered.result.data, dict(answered.result.observed)
        if self._settings.audit:
            excerpt = Document("", "", text[chunk.start : chunk.end])
            audits = self.auditor.judge(excerpt, data, observed, audited=True).fields
            for pointer, audit in audits.items():
                span = None
                if audit.span:
                    span = chunk.start + audit.span[0], chunk.start + audit.span[1]
                observed[pointer] = replace(observed[pointer], span=span, risk=audit.risk)
        return ChunkValue(chunk, data, observed)


def _answer_of(result: ChunkResult) -> DocumentAnswer:
    return DocumentAnswer(
        result.data, result.observed, result.retry_result.attempts, result.unconstrained_text
    )
