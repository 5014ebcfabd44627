"""The path of one document: prompt, constrained answer, second reading, audit, record."""

import asyncio
import functools
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from goodform import jsontext
from goodform.engine.engine import Engine
from goodform.engine.requests import Attempt, Request, Sampling
from goodform.errors import InvalidAnswerError, RequestError, TokenLimitError, one_line
from goodform.extraction.audit import audit_field
from goodform.extraction.contract import Contract
from goodform.extraction.fields import Field, in_schema_order, list_fields
from goodform.extraction.merging import Finding, Merged, merge
from goodform.extraction.pieces import Piece, split
from goodform.extraction.probability import value_probabilities
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.records import Document, Failure, FieldAudit, Record
from goodform.extraction.unconstrained import readings
from goodform.grammar.constraints import JsonSchema
from goodform.grammar.schema.document import SchemaDocument
from goodform.grammar.schema.validation import Validator
from goodform.settings import Settings

_ALTERNATIVES = 5
_LEAST_ROOM = 32
# An answer that runs out of tokens may be a long list, which half of the text would shorten.
_LEAST_HALVED = 500
_MOST_HALVINGS = 6

_T = TypeVar("_T")


@dataclass(frozen=True)
class SecondReading:
    text: str
    cut_off: bool = False


@dataclass(frozen=True)
class PieceReading:
    piece: Piece
    attempts: tuple[Attempt, ...]
    second: SecondReading | None

    def pieces(self) -> Iterator[dict[str, Any]]:
        yield {
            "span": (self.piece.start, self.piece.end),
            "unconstrained": self.second and self.second.text,
            "attempts": [{"text": a.text, "errors": a.errors} for a in self.attempts],
        }


@dataclass(frozen=True)
class SplitReading:
    piece: Piece
    parts: Sequence["PieceReading | SplitReading"]

    def pieces(self) -> Iterator[dict[str, Any]]:
        return (piece for part in self.parts for piece in part.pieces())


class DocumentExtractor:
    def __init__(self, engine: Engine, contract: Contract, settings: Settings) -> None:
        self._engine = engine
        self._contract = contract.name, contract.version
        self._settings = settings
        self._prompt = ExtractionPrompt(contract)
        self._own_schema = SchemaDocument(contract.json_schema)
        self._constraint = JsonSchema(contract.run_schema(settings.on_absent))
        self._validator = Validator(SchemaDocument(self._constraint.schema))
        self._has_lists = any("items" in node for node in self._own_schema.nodes)

    async def extract(self, document: Document) -> Record:
        """Always gives a record, unless the engine itself has failed."""
        try:
            pieces = await asyncio.to_thread(self._pieces, document.text)
            parts = await _all(self._read(document.text, piece) for piece in pieces)
            whole = SplitReading(Piece(0, len(document.text)), parts) if parts[1:] else parts[0]
            return await asyncio.to_thread(self._record, document, whole)
        except RequestError as cause:
            attempts = cause.attempts if isinstance(cause, InvalidAnswerError) else ()
            failure = Failure(cause.code, one_line(cause))
            return Record(document, self._contract, error=failure, attempts=attempts)

    def _pieces(self, text: str) -> list[Piece]:
        whole = Piece(0, len(text))
        # No token is shorter than a byte. Too little room is left for the engine to refuse.
        if len(text.encode()) <= self._room or self._room < _LEAST_ROOM:
            return [whole]
        return split(text, whole, self._room, self._engine.text_size)

    @functools.cached_property
    def _room(self) -> int:
        """The tokens of a document that one prompt may hold."""
        free = self._engine.host.context_length - self._engine.prompt_size(self._request(""))
        room = free - min(self._settings.max_tokens, free // 2)
        return min(room, max(self._settings.piece_tokens or room, _LEAST_ROOM))

    def _request(self, text: str) -> Request:
        count = _ALTERNATIVES if self._settings.audit else None
        sampling = Sampling(self._settings.max_tokens, temperature=0, top_logprobs=count)
        messages = self._prompt.messages(text)
        return Request(
            messages, self._constraint, sampling, on_token_limit="retry", reasoning=False
        )

    async def _read(
        self, text: str, piece: Piece, halvings: int = 0
    ) -> PieceReading | SplitReading:
        own = text[piece.start : piece.end]
        can_halve = self._has_lists and len(own) > _LEAST_HALVED and halvings < _MOST_HALVINGS
        request = self._request(own)
        try:
            # A retry would steer round repeats, and so change a list whose lines really repeat.
            asked = replace(request, on_token_limit="error") if can_halve else request
            answer = await self._engine.answer(asked)
        except TokenLimitError:
            if not can_halve:
                raise
            halves = split(text, piece, len(own) * 3 // 5, len)
            return SplitReading(
                piece, [await self._read(text, half, halvings + 1) for half in halves]
            )
        audit = self._settings.audit
        second = await self.second_reading(request, answer.attempts[0]) if audit else None
        return PieceReading(piece, answer.attempts, second)

    async def second_reading(self, request: Request, first: Attempt) -> SecondReading:
        """What the model writes with no mask.

        Greedy decoding gives the same tokens up to the first one that the mask overrode, so only
        the rest is generated.
        """
        overridden = (n for n, t in enumerate(first.tokens) if t.id != t.alternatives[0].id)
        fork = next(overridden, None)
        if fork is None:
            return SecondReading(first.text, first.finish_reason == "length")
        shared = first.tokens[:fork]
        # Room for indentation and a preamble, but not for endless talk.
        budget = min(self._settings.max_tokens, 2 * first.token_count + 64)
        free = replace(
            request,
            constraint=None,
            sampling=Sampling(max(budget - fork, 1), temperature=0, top_logprobs=0),
            answer_start=tuple(token.id for token in shared),
        )
        rest = (await self._engine.answer(free)).final
        written = b"".join(token.piece for token in (*shared, *rest.tokens))
        return SecondReading(written.decode(errors="replace"), rest.finish_reason == "length")

    def _record(self, document: Document, reading: PieceReading | SplitReading) -> Record:
        finding = self._finding(document.text, reading)
        data, audits = finding.value, finding.audits
        fields = list_fields(self._own_schema, data)
        nulls = tuple(f.pointer for f in fields if f.value is None and f.needs_value)
        flags = {"required_absent": nulls if self._settings.on_absent == "review" else ()}
        flags["unread_pages"] = tuple(f.pointer for f in fields if document.unread_pages)
        audits = {field.pointer: audits.get(field.pointer, FieldAudit()) for field in fields}
        for reason, pointers in flags.items():
            for at in pointers:
                audits[at] = replace(
                    audits[at], flagged=True, reasons=(reason, *audits[at].reasons)
                )
        record = Record(
            document, self._contract, self._settings.audit, data, audits, required_nulls=nulls
        )
        if isinstance(reading, SplitReading):
            return replace(record, pieces=tuple(reading.pieces()))
        attempts = tuple((attempt.text, attempt.errors) for attempt in reading.attempts)
        second = reading.second.text if reading.second else None
        return replace(record, attempts=attempts, unconstrained_text=second)

    def _finding(self, text: str, reading: PieceReading | SplitReading) -> Finding:
        if isinstance(reading, SplitReading):
            findings = [self._finding(text, part) for part in reading.parts]
            return Finding(reading.piece, *self._merged(text, findings))
        piece, final = reading.piece, reading.attempts[-1]
        data = jsontext.loads(final.text)
        fields = list_fields(self._own_schema, data)
        if not reading.second:
            return Finding(piece, data, {field.pointer: FieldAudit() for field in fields})
        audits = self._audit(fields, text[piece.start : piece.end], data, final, reading.second)
        for at, audit in audits.items():
            if audit.span:
                audits[at] = replace(
                    audit, span=(audit.span[0] + piece.start, audit.span[1] + piece.start)
                )
        return Finding(piece, data, audits)

    def _merged(self, text: str, findings: list[Finding]) -> Merged:
        # Joined lists can break a limit on items, or a tuple.
        for join_lists in (True, False):
            data, audits = merge(text, findings, join_lists=join_lists)
            if not (errors := self._validator.errors(data)):
                return in_schema_order(self._own_schema, data), audits
        reason = f"the answers for its {len(findings)} pieces can't be merged: {errors[0]}"
        raise InvalidAnswerError(reason, tuple((jsontext.dumps(f.value), ()) for f in findings))

    def _audit(
        self, fields: list[Field], text: str, data: Any, final: Attempt, second: SecondReading
    ) -> dict[str, FieldAudit]:
        others = readings(second.text, data, cut_off=second.cut_off)
        probabilities = value_probabilities(final.tokens)
        return {
            field.pointer: audit_field(
                field,
                text,
                others.get(field.pointer),
                probabilities.get(field.pointer),
                self._settings.risk_threshold,
            )
            for field in fields
        }


async def _all(work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """At once. The first to fail ends the others."""
    tasks = list(map(asyncio.create_task, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
