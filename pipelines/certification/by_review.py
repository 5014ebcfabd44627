"""A sample that is drawn into the review queue, in a random order that is fixed for the round."""

import heapq
from collections.abc import Iterable, Iterator

from goodform import jsontext
from goodform.pipelines.certification.evidence import Evidence, Population, rank_of
from goodform.records.record import FieldAudit, Record
from goodform.review.certificate import Per, exported_data
from goodform.review.keys import key_of
from goodform.review.store import check_rounds
from goodform.review.store.check_rounds import Unit
from goodform.review.store.repository import RecordRepository
from goodform.wording import counted

_MOST_DRAWN_AT_ONCE = 5000


class ReviewSample:
    """A round lasts as long as the run's data, its flags, and the labels that set them.

    So no threshold is judged by the checks that it was chosen or fitted by, and running the command
    again never draws a luckier sample.
    """

    def __init__(self, repository: RecordRepository, run_key: str, per: Per) -> None:
        self._repository = repository
        self._round = key_of(repository.run_id, run_key, per)
        self._per = per
        self._findings: dict[Unit, list[FieldAudit] | None] = {}
        """For each check that has been drawn. None until it is done."""
        self._undone: list[Unit] = []
        """The next to check, in their order, whether or not they have been drawn."""

    def judge(self, records: Iterable[Record]) -> Evidence:
        for stored, check in check_rounds.checks_of(self._repository, self._round):
            reviewed = stored.reviewed
            unit = Unit(check.rank, reviewed.record.source, check.field)
            self._findings[unit] = None if check.unseen(reviewed) else check.wrong_fields(reviewed)
        population = Population()
        undrawn = 0

        def counted_units() -> Iterator[Unit]:
            nonlocal undrawn
            for unit in self._units(records, population):
                if unit not in self._findings:
                    undrawn += 1
                    yield unit

        # A check stays in the sample even if its correction now keeps the record from an export.
        in_order = sorted([*self._findings, *heapq.nsmallest(_MOST_DRAWN_AT_ONCE, counted_units())])
        self._undone = [unit for unit in in_order if self._findings.get(unit) is None]
        # Easy checks may be done first, so none counts until all before it are done.
        findings = []
        for unit in in_order:
            if (wrong := self._findings.get(unit)) is None:
                break
            findings.append(wrong)
        evidence = Evidence(population, len(self._findings) + undrawn, findings)
        rounds = check_rounds.rounds_of(self._repository)
        if (began := rounds.pop(self._round, None)) is not None:
            evidence.unknown = self._changed_since(began, in_order[: len(findings)])
        if evidence.unknown:
            changed = counted(evidence.unknown, self._per)
            evidence.notes.append(f"It takes as wrong {changed} changed since the first draw.")
        if rounds:
            evidence.notes.append(f"The run has had {counted(len(rounds), 'other sample')} drawn.")
        return evidence

    def done_out_of_turn(self, in_turn: int) -> int:
        return sum(wrong is not None for wrong in self._findings.values()) - in_turn

    def draw(self, count: int) -> int:
        """Sees to it that the next `count` checks are in the queue. Returns how many are there."""
        new = [unit for unit in self._undone[:count] if unit not in self._findings]
        check_rounds.ask_for(self._repository, self._round, new)
        return len(new) + sum(wrong is None for wrong in self._findings.values())

    def _units(self, records: Iterable[Record], population: Population) -> Iterator[Unit]:
        for record in records:
            if record.status != "ok":
                continue
            population.add(record)
            keys = record.review.keys if record.review else record.fields
            for key in (None,) if self._per == "document" else keys:
                yield Unit(rank_of(key_of(self._round, record.source, key)), record.source, key)

    def _changed_since(self, last_decision: int, checked: list[Unit]) -> int:
        """The sample was of what these held before, so it does not vouch for them."""
        vouched_for = {(unit.source, unit.field) for unit in checked}
        count = 0
        for before, stored in self._repository.decided_since(last_decision):
            now, source = stored.reviewed, stored.reviewed.record.source
            old, new = exported_data(before), exported_data(now)
            if not (old and new) or jsontext.same(old, new):
                continue
            keys: list[str | None] = [None]
            if self._per == "field":
                keys = [field.key for at, field in now.fields.items() if now.is_changed(at)]
            count += sum((source, key) not in vouched_for for key in keys)
        return count
