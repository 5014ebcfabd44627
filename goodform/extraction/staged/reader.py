"""Answers the planned questions for one document, and gathers what the audit needs."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from goodform.audit.reasons import Reason
from goodform.contracts.locales import Conventions
from goodform.extraction.concurrency import run_together
from goodform.extraction.staged import asking
from goodform.extraction.staged.candidates import Candidate, Candidates
from goodform.extraction.staged.field_reader import Asker, FieldReader
from goodform.extraction.staged.learnt_priors import Experience, LearntPriors, known_candidates
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.mentions import Mentions
from goodform.extraction.staged.plain_lists import can_read_list, read_list
from goodform.extraction.staged.priors import Priors
from goodform.extraction.staged.questions import AnyQuestion, ListQuestion, Question, TableQuestion
from goodform.extraction.staged.ranking import Option, assign_places, observed
from goodform.extraction.staged.table_reader import TableReader
from goodform.records.record import FieldAudit
from goodform.schema import json_pointer

_PARTLY_READ = (Reason.PARTLY_READ.code,)

MakeReader = Callable[[Asker, Question, Candidates, Sequence[Candidate], Priors], FieldReader]


@dataclass
class StagedAnswer:
    data: dict[str, Any] = field(default_factory=dict)
    observed: dict[str, FieldAudit] = field(default_factory=dict)

    def put(self, pointer: str, value: Any) -> None:
        *above, name = json_pointer.steps(pointer)
        holder = self.data
        for step in above:
            holder = holder.setdefault(step, {})
        holder[name] = value


class StagedReader:
    """Reads one document. Making it takes some time, and no model."""

    def __init__(
        self,
        asker: Asker,
        text: str,
        planned: Mapping[str, Sequence[AnyQuestion]],
        locale: Conventions,
        experience: Experience | None = None,
        make_reader: MakeReader = FieldReader,
    ) -> None:
        self._asker = asker
        self._answer = StagedAnswer()
        plain = [each for asked in planned.values() for one in asked for each in one.questions]
        source = Candidates(Lines(text), locale)
        self._readers = {
            question.pattern: make_reader(asker, question, source, candidates, priors)
            for question, candidates, priors in candidates_and_priors(plain, source, experience)
        }
        self._tables = {
            question.pointer: TableReader([self._readers[c.pattern] for c in question.columns])
            for asked in planned.values()
            for question in asked
            if isinstance(question, TableQuestion)
        }
        self._planned = {
            key: asked for key, asked in planned.items() if all(map(self._can_read, asked))
        }

    @property
    def keys(self) -> set[str]:
        """The top-level keys that it will answer."""
        return set(self._planned)

    async def read(self, keys: Set[str] | None = None) -> StagedAnswer:
        """With `keys`, only those are asked for. The others still shape their priors."""
        wanted = [key for key in self._planned if not keys or key in keys]
        asked = [question for key in wanted for question in self._planned[key]]
        work = [self._read_values([each for each in asked if isinstance(each, Question)])]
        work += [self._read_list(each) for each in asked if isinstance(each, ListQuestion)]
        work += [self._read_table(each) for each in asked if isinstance(each, TableQuestion)]
        await run_together(work)
        return self._answer

    def _can_read(self, question: AnyQuestion) -> bool:
        if isinstance(question, TableQuestion):
            rows = self._tables[question.pointer].found.lines
            others = (table for at, table in self._tables.items() if at != question.pointer)
            # A sum does not say which of two lists its rows belong to.
            return bool(rows) and all(rows.isdisjoint(other.found.lines) for other in others)
        if isinstance(question, ListQuestion):
            return can_read_list(self._readers[question.item.pattern])
        return True

    async def _read_values(self, questions: Sequence[Question]) -> None:
        readers = [self._readers[question.pattern] for question in questions]
        options = await run_together(reader.options() for reader in readers)
        rankings = await asyncio.to_thread(assign_places, options)
        audits = await run_together(map(self._checked, rankings))
        for reader, ranked, audit in zip(readers, rankings, audits, strict=True):
            pointer, value = reader.question.pattern, ranked[0].value
            is_partly_read = value is None and not reader.is_all_seen
            self._answer.put(pointer, value)
            self._answer.observed[pointer] = replace(
                audit, reasons=_PARTLY_READ if is_partly_read else ()
            )

    async def _read_list(self, question: ListQuestion) -> None:
        found = await read_list(self._readers[question.item.pattern])
        self._answer.put(question.pointer, [ranked[0].value for ranked in found.items])
        self._answer.observed[question.pointer] = FieldAudit(
            reasons=() if found.is_complete else _PARTLY_READ, probability=found.probability
        )
        for index, ranked in enumerate(found.items):
            self._answer.observed[f"{question.pointer}/{index}"] = observed(ranked)

    async def _read_table(self, question: TableQuestion) -> None:
        items = []
        table = self._tables[question.pointer]
        for index, row in enumerate(await table.read()):
            cells = list(zip(question.columns, row, strict=True))
            items.append({column.name: ranked[0].value for column, ranked in cells})
            for column, ranked in cells:
                pointer = json_pointer.join([index, column.name], question.pointer)
                self._answer.observed[pointer] = observed(ranked)
        self._answer.put(question.pointer, items)
        self._answer.observed[question.pointer] = FieldAudit(
            reasons=() if table.found.is_complete else _PARTLY_READ
        )

    async def _checked(self, ranked: Sequence[Option]) -> FieldAudit:
        best = ranked[0]
        # An adapter has learnt to copy, and no longer answers Yes or No well.
        if not (self._asker.audit and best.candidate) or self._asker.trust.is_trained:
            return observed(ranked)
        spelling = best.candidate.spellings[0]
        probability = await asking.self_check(self._asker.model, best.answer.prompts, spelling)
        rounded = None if probability is None else round(probability, 4)
        return replace(observed(ranked), self_check=rounded)


def candidates_and_priors(
    questions: Sequence[Question], source: Candidates, experience: Experience | None
) -> Iterator[tuple[Question, list[Candidate], Priors]]:
    lines = source.lines
    mentions = {each.pattern: Mentions(each.label_words, lines) for each in questions}
    for question in questions:
        own = mentions[question.pattern]
        rivals = [
            mentions[other.pattern]
            for other in questions
            if other is not question and other.kind is question.kind
        ]
        candidates = source.of(question)
        if experience and question.pattern in experience.weights:
            known = known_candidates(question, source, experience.alike)
            by_span = {each.span: each for each in (*candidates, *known)}
            candidates = [by_span[span] for span in sorted(by_span)]
            priors: Priors = LearntPriors(question, lines, candidates, own, rivals, experience)
        else:
            priors = Priors(question, lines, candidates, own, rivals)
        yield question, candidates, priors
