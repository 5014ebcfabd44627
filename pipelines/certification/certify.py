"""Judges a run's sample, draws what is still needed, and writes the certificate."""

import contextlib
import datetime
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from goodform.contracts.calibration import Calibration
from goodform.errors import InputError
from goodform.learning.error_bound import ErrorSample, checks_needed, most_errors_left
from goodform.pipelines.certification.advice import threshold_advice
from goodform.pipelines.certification.by_gold import judge_by_gold
from goodform.pipelines.certification.by_review import ReviewSample
from goodform.pipelines.certification.evidence import Evidence
from goodform.pipelines.evaluation import Gold
from goodform.pipelines.report.reviewed import update_report
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder, caveats
from goodform.review import ReviewService
from goodform.review.certificate import (
    Certificate,
    Per,
    records_key,
    scoring_key,
    write_certificate,
)
from goodform.review.keys import key_of
from goodform.review.results import with_decisions
from goodform.review.store.link import attached, read_run
from goodform.review.store.repository import RecordRepository
from goodform.settings import Settings
from goodform.storage import storage_path
from goodform.wording import counted


@dataclass(frozen=True)
class CertifyOptions:
    """What the user asked of `goodform certify`."""

    run: str
    max_error: float
    per: Per = "document"
    confidence: float = 0.95
    gold: str | None = None


def certify(options: CertifyOptions, settings: Settings) -> Certificate:
    folder = RunFolder(storage_path(options.run))
    manifest, schema = read_run(folder)
    if caveat := next(caveats(manifest), None):
        raise InputError(f"{folder} can't be certified yet: its {caveat}")
    gold = Gold.read(options.gold) if options.gold else None
    if gold:
        gold.refuse_stray_text(schema)
        gold.pin(folder.records())
    repository = _store(options, folder, settings)
    with contextlib.closing(repository.database) if repository else contextlib.nullcontext():
        certificate = _Certification(options, folder, manifest, repository).run(gold)
    write_certificate(folder, certificate)
    update_report(folder, settings.database)
    return certificate


def _store(
    options: CertifyOptions, folder: RunFolder, settings: Settings
) -> RecordRepository | None:
    """Checks can be drawn only from a store that has all of the run."""
    if options.gold:
        return attached(folder, settings.database)
    service = ReviewService.of_run(options.run, settings.database, settings.review_sample)
    assert service.sync
    service.sync.once()
    return service.repository


class _Certification:
    def __init__(
        self,
        options: CertifyOptions,
        folder: RunFolder,
        manifest: Json,
        repository: RecordRepository | None,
    ) -> None:
        self._options = options
        self._folder = folder
        self._manifest = manifest
        self._repository = repository
        self._flagged = 0
        self._held_back = 0

    def run(self, gold: Gold | None) -> Certificate:
        options, manifest, repository = self._options, self._manifest, self._repository
        # Taken first, so that a decision made meanwhile can only make the certificate lapse.
        last_decision = repository.latest_decision() if repository else 0
        in_review = None
        calibration = Calibration.model_validate(manifest["contract"].get("calibration", {}))
        if gold:
            evidence = judge_by_gold(self._records(), gold, calibration)
        else:
            assert repository
            in_review = ReviewSample(repository, self._run_key(calibration), options.per)
            evidence = in_review.judge(self._records())
        sample = self._sample_of(evidence)
        size = evidence.population.size(options.per)
        allowed = math.floor(Fraction(str(options.max_error)) * size)
        most_left = most_errors_left(sample, options.confidence) + evidence.unknown
        certified = size > 0 and most_left <= allowed
        bound = min(most_left / size, 1) if size else 1.0

        # Checks can lower only the part of the bound that comes from the sample.
        allowed = max(allowed - evidence.unknown, 0)
        checked, errors = len(sample.errors), sum(sample.errors)
        needed = checks_needed(sample, allowed, options.confidence, errors / max(checked, 1))
        more_checks = sample.population - checked if needed is None else needed
        waiting = 0
        if in_review:
            # Only as many are drawn as would do with no further error. The user then looks again.
            fewest = checks_needed(sample, allowed, options.confidence, 0) or 0
            done_early = in_review.done_out_of_turn(checked)
            waiting = in_review.draw(max(fewest - done_early, 1) if fewest else 0)
            more_checks = max(more_checks - done_early, 1) if fewest else 0
        advice = [*evidence.notes]
        if not certified:
            advice += self._advice(evidence, more_checks if needed is not None else None, waiting)
        return Certificate(
            certified=certified,
            bound=bound,
            checked=checked,
            more_checks=0 if certified else more_checks,
            errors=errors,
            waiting=waiting,
            max_error=options.max_error,
            confidence=options.confidence,
            per=options.per,
            labels="gold" if gold else "review",
            documents=evidence.population.documents,
            claim=self._claim(bound, evidence),
            advice=tuple(filter(None, advice)),
            made=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            scoring=scoring_key(manifest),
            records=records_key(self._folder, manifest),
            last_decision=last_decision,
        )

    def _run_key(self, calibration: Calibration) -> str:
        key = key_of(calibration.fitted_on)
        for record in self._folder.records():
            key = key_of(key, record.source, record.data, record.flagged)
        return key

    def _records(self) -> Iterator[Record]:
        """As they would be exported."""

        def extracted() -> Iterator[Record]:
            for record in self._folder.records():
                self._flagged += len(record.flagged)
                yield record

        records = extracted()
        if self._repository:
            records = with_decisions(self._repository, self._folder, records, Counter())
        for record in records:
            if record.status == "review":
                self._held_back += 1
            yield record

    def _sample_of(self, evidence: Evidence) -> ErrorSample:
        if self._options.gold and self._options.per == "field":
            # The fields of one document go wrong together, so the document stays the unit.
            counts = [len(wrong) for wrong in evidence.findings]
            return ErrorSample(evidence.units, counts, evidence.population.most_fields)
        counts = [1 if wrong else 0 for wrong in evidence.findings]
        return ErrorSample(evidence.units, counts, is_corrected=not self._options.gold)

    def _claim(self, bound: float, evidence: Evidence) -> str:
        documents = evidence.population.documents
        if not documents:
            return "There is no document to certify."
        # A bound is rounded up, so that it stays one.
        rate = f"{math.ceil(round(bound * 10_000, 6)) / 100:g}%"
        exported = f"the {counted(documents, 'document')} exported as ok"
        if evidence.fitted_on:
            exported += f", apart from {evidence.fitted_on:,} that the risk was fitted on,"
        confidence = f"With {self._options.confidence * 100:g}% confidence"
        if self._options.per == "field":
            return f"{confidence}, at most {rate} of the fields in {exported} are wrong."
        return f"{confidence}, at most {rate} of {exported} have a wrong field."

    def _advice(self, evidence: Evidence, more_checks: int | None, waiting: int) -> Iterator[str]:
        options = self._options
        if more_checks is None:
            yield "At the error rate that was found, no number of further labels would pass."
        elif more_checks:
            at_this_rate = (
                "at the error rate found so far" if evidence.findings else "if none is wrong"
            )
            units = "labelled documents" if options.gold else f"{options.per}s checked"
            yield f"It takes about {more_checks:,} more {units}, {at_this_rate}."
        if waiting:
            yield (
                f"The review queue has {counted(waiting, 'check')}. Do them in `goodform review`, "
                "and then run this again."
            )
        if any(evidence.findings):
            yield threshold_advice(evidence, options.per, options.max_error, self._flagged)
        if self._held_back:
            yield (
                f"Finish the {counted(self._held_back, 'document')} awaiting review first, since "
                "each one that is settled changes what is exported."
            )
