"""Judges a run's records again, with new rules, labels or a new threshold, and no model."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from goodform.audit.auditor import Auditor, AuditResult
from goodform.audit.calibration import Signals, fit, with_weights
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.errors import InputError
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.pipelines.evaluation import Gold, judge
from goodform.pipelines.report.page import render_report
from goodform.pipelines.report.summary import Summary, summarise
from goodform.pipelines.runs.fingerprint import answer_fingerprint, scoring_fingerprint
from goodform.pipelines.runs.lock import RunLock
from goodform.records import record_json
from goodform.records.record import ContractId, Record
from goodform.records.run_folder import (
    CALIBRATION_FILE,
    RESCORING_MARK,
    Json,
    RunFolder,
    records_to_lines,
)
from goodform.review import gold_rows
from goodform.settings import OnAbsent
from goodform.storage import storage_path

_NEVER = 1.0001
_MOST_CASES = 500_000


@dataclass(frozen=True)
class Rescoring:
    run: str
    contract: Contract | None = None
    gold: str | None = None
    database: str | None = None
    review_budget: int | None = None
    target_error: float | None = None

    @property
    def has_target(self) -> bool:
        return self.review_budget is not None or self.target_error is not None


def rescore(order: Rescoring, say: Callable[[str], None]) -> tuple[Summary, Calibration]:
    folder = RunFolder(storage_path(order.run))
    if folder.required_manifest().get("kind") != "extract":
        raise InputError(f"{folder} holds no run of `goodform extract`")
    with RunLock(folder.path) as lock:
        manifest = folder.required_manifest()
        on_absent, audited = _on_absent(order.contract, manifest), manifest["settings"]["audit"]
        if not audited and (order.gold or order.has_target):
            raise InputError(f"{folder} was run with --no-audit, so it has no risks to work with")
        contract = with_weights(_contract(order.contract, manifest, on_absent, say))
        examples = prompt_examples(contract)
        calibration = contract.calibration
        if audited:
            labels = _Labels(order, folder)
            calibration = _refitted(
                labels, folder, Auditor(contract, on_absent, calibration, examples), say
            )
            if order.has_target:
                # Only what is flagged whatever its risk is flagged under this one.
                lax = calibration.model_copy(update={"threshold": _NEVER, "is_chosen": True})
                tally = _Tally(folder, Auditor(contract, on_absent, lax, examples), labels)
                calibration = lax.model_copy(update={"threshold": tally.threshold(order, say)})
        contract = contract.model_copy(update={"calibration": calibration})
        manifest["contract"] = contract.model_dump(mode="json")
        manifest["settings"] |= {"risk_threshold": calibration.threshold, "on_absent": on_absent}
        manifest["terms"] |= scoring_fingerprint(contract, calibration) | {
            "on_absent setting": on_absent
        }
        folder.write_manifest(manifest | {RESCORING_MARK: True})
        folder.write_json(CALIBRATION_FILE, calibration.model_dump())
        auditor = Auditor(contract, on_absent, calibration, examples)
        summary = summarise(_rewritten(folder, auditor, contract, lock))
        manifest.pop(RESCORING_MARK, None)
        manifest["counts"] |= summary.counts()
        (folder.path / "report.html").write(render_report(manifest, summary).encode())
        folder.write_manifest(manifest)
    return summary, calibration


def _on_absent(new: Contract | None, manifest: Json) -> OnAbsent:
    """A flag may have overruled the run's contract, so only a change in the contract counts."""
    own: OnAbsent = manifest["settings"]["on_absent"]
    if new and new.on_absent != manifest["contract"].get("on_absent"):
        return new.on_absent or own
    return own


def _contract(
    new: Contract | None, manifest: Json, on_absent: OnAbsent, say: Callable[[str], None]
) -> Contract:
    """The run's own, with all of the new one that needs no model."""
    old = Contract.model_validate(manifest["contract"])
    threshold = {"threshold": manifest["settings"]["risk_threshold"]}
    old = old.model_copy(update={"calibration": old.calibration.model_copy(update=threshold)})
    if not new:
        return old
    before = answer_fingerprint(old, manifest["settings"]["on_absent"])
    after = answer_fingerprint(new, on_absent)
    if before["schema"] != after["schema"]:
        what = "schema" if old.json_schema != new.json_schema else "`force`, or order of fields,"
        raise InputError(f"the contract's {what} is not the run's; that needs a new `extract`")
    if before != after:
        say("Changes to the prompt, `verbatim` or the ladder are left out: they need `extract`.")
    merged, given = old.model_dump(mode="json"), new.model_dump(mode="json")
    fields: dict[str, Any] = given["fields"]
    for at in {*fields, *merged["fields"]}:
        fields.setdefault(at, {}).pop("verbatim", None)
        fields[at] |= {k: v for k, v in merged["fields"].get(at, {}).items() if k == "verbatim"}
    taken = {"name", "version", "rules", "locale", "on_absent"}
    taken |= {"calibration"} & new.model_fields_set
    fields = {at: own for at, own in fields.items() if own}
    return Contract.model_validate(merged | {key: given[key] for key in taken} | {"fields": fields})


class _Labels:
    def __init__(self, order: Rescoring, folder: RunFolder) -> None:
        self.gold = Gold.read(order.gold) if order.gold else None
        if self.gold:
            self.gold.refuse_stray_text(folder.schema())
            self.gold.pin(folder.records())
            if not any(map(self.from_gold, _answered(folder))):
                raise InputError("no line of the gold file labels a field of a record in the run")
        self.decisions = {row["source"]: row for row in gold_rows(order.run, order.database)}

    def from_gold(self, record: Record) -> dict[str, bool]:
        row = self.gold.row_for(record) if self.gold else None
        return judge(record, row) if row else {}

    def rights(self, record: Record) -> dict[str, bool]:
        decided = self.decisions.get(record.source)
        return self.from_gold(record) | (judge(record, decided) if decided else {})


def _refitted(
    labels: _Labels, folder: RunFolder, auditor: Auditor, say: Callable[[str], None]
) -> Calibration:
    cases: list[tuple[Signals, bool]] = []
    for record in _answered(folder) if labels.gold or labels.decisions else ():
        if len(cases) < _MOST_CASES and (rights := labels.rights(record)):
            signals = _verdict(auditor, record).signals
            cases += ((signals[at], not right) for at, right in rights.items() if at in signals)
    if not cases:
        return auditor.calibration
    if not labels.gold and len(cases) < (earlier := auditor.calibration.labels):
        say(f"Kept the earlier fit, which has more labels ({earlier}). Add --gold to use both.")
        return auditor.calibration
    say(f"Refitted the risk. Labelled fields: {len(cases)}, wrong: {sum(w for _, w in cases)}.")
    return auditor.calibration.model_copy(update={"weights": fit(cases), "labels": len(cases)})


class _Tally:
    """The fields that the threshold decides on, by their risk."""

    def __init__(self, folder: RunFolder, auditor: Auditor, labels: _Labels) -> None:
        self._fields = Counter[float]()
        self._labelled = Counter[float]()
        self._wrong = Counter[float]()
        self._outright = 0
        for record in _answered(folder):
            # Reviewers see risky fields first, so only a gold file is a fair sample.
            rights = labels.from_gold(record)
            for at, audit in _verdict(auditor, record).fields.items():
                if audit.flagged:
                    self._outright += 1
                elif auditor.options(at).review != "never":
                    self._fields[risk := audit.risk or 0] += 1
                    self._labelled[risk] += at in rights
                    self._wrong[risk] += rights.get(at) is False

    def threshold(self, order: Rescoring, say: Callable[[str], None]) -> float:
        left, best = self._fields.total(), None
        passed = expected = labelled = wrong = 0.0
        for risk in [*sorted(self._fields), _NEVER]:
            # From this threshold up, `left` fields are flagged.
            rate = max(expected / (passed or 1), wrong / (labelled or 1))
            if order.target_error is not None and rate <= order.target_error:
                best = risk, rate
            elif order.review_budget is not None:
                best = risk, rate
                if self._outright + left <= order.review_budget:
                    break
            count = self._fields[risk]
            left, passed, expected = left - count, passed + count, expected + risk * count
            labelled, wrong = labelled + self._labelled[risk], wrong + self._wrong[risk]
        assert best
        if order.review_budget is not None and self._outright > order.review_budget:
            say(f"{self._outright} fields are flagged whatever their risk: over the budget.")
        say(f"Estimated error rate of unflagged fields: {best[1]:.1%}.")
        return max(best[0], 1e-6)


def _answered(folder: RunFolder) -> Iterator[Record]:
    return (record for record in folder.records() if not record.error)


def _verdict(auditor: Auditor, record: Record) -> AuditResult:
    return auditor.judge(
        record.document,
        record.data,
        record.fields,
        audited=record.audited,
        is_placed=bool(record.chunks),
    )


def _rewritten(
    folder: RunFolder, auditor: Auditor, contract: Contract, lock: RunLock
) -> Iterator[Record]:
    contract_id = ContractId(contract.name, contract.version)
    for name, records in folder.parts(record_json.from_json):
        rescored = [_rescored(record, auditor, contract_id) for record in records]
        lock.check()
        folder.part(name).write(records_to_lines(rescored))
        yield from rescored


def _rescored(record: Record, auditor: Auditor, contract: ContractId) -> Record:
    if not record.error:
        result = _verdict(auditor, record)
        record = record.judged_again(result.fields, result.rules)
    return replace(record, contract=contract)
