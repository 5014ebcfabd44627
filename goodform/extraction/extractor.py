"""The path of one document: its pieces, their readings, the audit, and the record."""

import asyncio
import contextlib
import functools
import hashlib
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache

from goodform import jsontext, telemetry
from goodform.audit.auditor import Auditor
from goodform.contracts.contract import Contract
from goodform.documents.chunking import Chunk, split
from goodform.documents.document import Document, Failure
from goodform.engine.engine import Engine
from goodform.errors import InvalidAnswerError, RequestError, one_line
from goodform.extraction.chunk_extractor import TextReader, TextReading, at_once
from goodform.extraction.merging import Finding, Merged, merge
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.records.record import ChunkOutput, ContractId, Record, StoredAttempt
from goodform.schema.fields import in_schema_order
from goodform.settings import Settings

_LEAST_ROOM = 32
# An answer that runs out of tokens may be a long list, which half of the text would shorten.
_LEAST_HALVED = 500
_MOST_HALVINGS = 6
# About 100 MiB of records, by which a repeated document is not extracted again.
_REMEMBERED_FIELDS = 200_000
_RECORDS: weakref.WeakKeyDictionary[Engine, LRUCache[Any, Record]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class _Whole:
    piece: Chunk
    reading: TextReading

    def pieces(self) -> Iterator[ChunkOutput]:
        second = self.reading.second
        yield ChunkOutput(
            (self.piece.start, self.piece.end),
            second.text if second else None,
            self.reading.climb.tries,
        )


@dataclass(frozen=True)
class _Split:
    piece: Chunk
    parts: Sequence["_Whole | _Split"]

    def pieces(self) -> Iterator[ChunkOutput]:
        return (piece for part in self.parts for piece in part.pieces())


class _NoAnswerError(RequestError):
    code = InvalidAnswerError.code

    def __init__(self, message: str, tries: tuple[StoredAttempt, ...]) -> None:
        super().__init__(message)
        self.tries = tries


class DocumentExtractor:
    def __init__(self, engine: Engine, contract: Contract, settings: Settings) -> None:
        if settings.audit:
            engine.host.spec.check_can_audit()
        self._engine = engine
        self._contract = ContractId(contract.name, contract.version)
        self._settings = settings
        self._auditor = Auditor(
            contract, settings.on_absent, contract.scoring(settings), prompt_examples(contract)
        )
        self._reader = TextReader(engine, contract, settings, self._auditor)
        self._has_lists = any("items" in node for node in self._auditor.schema.nodes)
        self._turns: weakref.WeakValueDictionary[Any, asyncio.Lock] = weakref.WeakValueDictionary()
        self._done = _RECORDS.setdefault(engine, LRUCache(_REMEMBERED_FIELDS, _weight))
        self._own_key = object()

    async def extract(self, document: Document) -> Record:
        """Always gives a record, unless the engine itself has failed."""
        if document.failure:
            return Record(document, self._contract, error=document.failure)
        with telemetry.span("extract"):
            record = await self._once(document)
            telemetry.finished(valid=not record.error)
            if record.audited:
                flagged = sum(audit.flagged for audit in record.fields.values())
                telemetry.fields_audited(len(record.fields), flagged)
            telemetry.log_content(document.text, jsontext.dumps(record.data))
            return record

    async def _once(self, document: Document) -> Record:
        text = document.text.encode(errors="surrogatepass")
        key = self._own_key, hashlib.sha256(text).digest(), bool(document.unread_pages)
        # A twin waits for the first, and takes over if that one fails or is called off.
        async with self._turns.setdefault(key, asyncio.Lock()):
            if key in self._done:
                return replace(self._done[key], document=document)
            record = await self._extract(document)
            if not record.error:
                with contextlib.suppress(ValueError):
                    self._done[key] = replace(record, document=Document("", "", ""))
            return record

    async def _extract(self, document: Document) -> Record:
        try:
            pieces = await asyncio.to_thread(self._pieces, document.text)
            parts = await at_once(self._read(document.text, piece) for piece in pieces)
            whole = _Split(Chunk(0, len(document.text)), parts) if parts[1:] else parts[0]
            with telemetry.span("audit"):
                return await asyncio.to_thread(self._record, document, whole)
        except RequestError as cause:
            tries = cause.tries if isinstance(cause, _NoAnswerError) else ()
            failure = Failure(cause.code, one_line(cause))
            return Record(document, self._contract, error=failure, attempts=tries)

    def _pieces(self, text: str) -> list[Chunk]:
        whole = Chunk(0, len(text))
        # No token is shorter than a byte. Too little room is left for the engine to refuse.
        if len(text.encode()) <= self._room or self._room < _LEAST_ROOM:
            return [whole]
        return split(text, whole, self._room, self._engine.text_size)

    @functools.cached_property
    def _room(self) -> int:
        """The tokens of a document that one prompt may hold."""
        free = self._engine.host.context_length - self._engine.prompt_size(self._reader.request(""))
        room = free - min(self._settings.max_tokens, free // 2)
        return min(room, max(self._settings.piece_tokens or room, _LEAST_ROOM))

    async def _read(self, text: str, piece: Chunk, halvings: int = 0) -> _Whole | _Split:
        own = text[piece.start : piece.end]
        can_halve = self._has_lists and len(own) > _LEAST_HALVED and halvings < _MOST_HALVINGS
        # A retry would steer round repeats, and so change a list whose lines really repeat.
        reading = await self._reader.read(own, stop_if_cut_off=can_halve)
        if (climb := reading.climb).parsed:
            return _Whole(piece, reading)
        if climb.is_cut_off and can_halve:
            halves = split(text, piece, len(own) * 3 // 5, len)
            return _Split(piece, [await self._read(text, half, halvings + 1) for half in halves])
        advice = "; raise max_tokens" if climb.is_cut_off else ""
        count = f"{len(climb.tries)} attempt{'s' * (len(climb.tries) > 1)}"
        reason = f"no valid answer in {count}: {'; '.join(climb.tries[-1].errors)}{advice}"
        raise _NoAnswerError(reason, climb.tries)

    def _record(self, document: Document, whole: _Whole | _Split) -> Record:
        audited, is_split = self._settings.audit, isinstance(whole, _Split)
        if isinstance(whole, _Split):
            data, seen = self._merged(document.text, whole)
        else:
            data, seen = whole.reading.data, whole.reading.seen or {}
        verdict = self._auditor.judge(document, data, seen, audited=audited, is_placed=is_split)
        record = Record(
            document,
            self._contract,
            audited,
            data,
            verdict.fields,
            rules=verdict.rules,
            required_nulls=verdict.required_nulls,
        )
        if isinstance(whole, _Split):
            return replace(record, chunks=tuple(whole.pieces()))
        second = whole.reading.second.text if whole.reading.second else None
        return replace(record, attempts=whole.reading.climb.tries, unconstrained_text=second)

    def _finding(self, text: str, part: _Whole | _Split) -> Finding:
        """With the risks and spans by which pieces are merged."""
        piece = part.piece
        if isinstance(part, _Split):
            return Finding(piece, *self._merged(text, part))
        data, seen = part.reading.data, dict(part.reading.seen or {})
        if self._settings.audit:
            own = Document("", "", text[piece.start : piece.end])
            for at, audit in self._auditor.judge(own, data, seen, audited=True).fields.items():
                span = audit.span and (audit.span[0] + piece.start, audit.span[1] + piece.start)
                seen[at] = replace(seen[at], span=span, risk=audit.risk)
        return Finding(piece, data, seen)

    def _merged(self, text: str, whole: _Split) -> Merged:
        findings = [self._finding(text, part) for part in whole.parts]
        # Joined lists can break a limit on items, or a tuple.
        for join_lists in (True, False):
            data, audits = merge(text, findings, join_lists=join_lists)
            if not (errors := self._reader.ladder.faults(data, text)):
                return in_schema_order(self._auditor.schema, data), audits
        reason = f"the answers for its {len(findings)} pieces can't be merged: {errors[0]}"
        raise _NoAnswerError(
            reason, tuple(StoredAttempt("first", jsontext.dumps(f.value)) for f in findings)
        )


def _weight(record: Record) -> int:
    return len(record.fields) + sum(len(own.text) for own in record.attempts) // 200 + 4
