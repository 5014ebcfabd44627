"""Judges a run's records again, with new rules, labels or a new threshold, and no model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from goodform.audit.auditor import Auditor
from goodform.audit.calibration import with_weights
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.errors import InputError
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.pipelines.jobs.recalibration import RunLabels, audit_again, refitted
from goodform.pipelines.jobs.thresholds import ABOVE_ANY_RISK, Target, ThresholdSearch
from goodform.pipelines.report.reviewed import write_report
from goodform.pipelines.report.summary import RunSummary, summarise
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
from goodform.settings import OnAbsent
from goodform.storage import storage_path

_RESCORED_KEYS = ("name", "version", "rules", "locale", "on_absent")


@dataclass(frozen=True)
class RescoreOptions:
    """What the user asked of `goodform rescore`."""

    run: str
    contract: Contract | None = None
    gold: str | None = None
    database: str | None = None
    review_budget: int | None = None
    target_error: float | None = None

    @property
    def has_target(self) -> bool:
        return self.review_budget is not None or self.target_error is not None


@dataclass(frozen=True)
class RescoreResult:
    extracted: RunSummary
    reviewed: RunSummary
    """Of the same records, with the reviewers' decisions."""
    calibration: Calibration


def rescore(options: RescoreOptions, say: Callable[[str], None]) -> RescoreResult:
    folder = RunFolder(storage_path(options.run))
    if folder.required_manifest().get("kind") != "extract":
        raise InputError(f"{folder} holds no run of `goodform extract`")
    with RunLock(folder.path) as lock:
        manifest = folder.required_manifest()
        on_absent = _on_absent(options.contract, manifest)
        audited = manifest["settings"]["audit"]
        if not audited and (options.gold or options.has_target):
            raise InputError(f"{folder} was run with --no-audit, so it has no risks to work with")
        contract = with_weights(_contract(options.contract, manifest, on_absent, say))
        examples = prompt_examples(contract, manifest["settings"].get("prompting", "whole"))
        calibration = contract.calibration
        if audited:
            labels = RunLabels(folder, options.run, options.gold, options.database)
            auditor = Auditor(contract, on_absent, calibration, examples)
            calibration, fitted = refitted(labels, folder, auditor, say)
            if options.has_target:
                lax = calibration.model_copy(
                    update={"threshold": ABOVE_ANY_RISK, "is_chosen": True}
                )
                search = ThresholdSearch(
                    folder, Auditor(contract, on_absent, lax, examples), labels
                )
                target = Target(options.review_budget, options.target_error)
                threshold = search.threshold(target, fitted, say)
                calibration = lax.model_copy(update={"threshold": threshold})
        contract = contract.model_copy(update={"calibration": calibration})

        manifest["contract"] = contract.model_dump(mode="json")
        manifest["settings"] |= {"risk_threshold": calibration.threshold, "on_absent": on_absent}
        manifest["terms"] |= scoring_fingerprint(contract, calibration)
        manifest["terms"]["on_absent setting"] = on_absent
        folder.write_manifest(manifest | {RESCORING_MARK: True})
        folder.write_json(CALIBRATION_FILE, calibration.model_dump())

        auditor = Auditor(contract, on_absent, calibration, examples)
        summary = summarise(_rewritten(folder, auditor, contract, lock))

        manifest.pop(RESCORING_MARK, None)
        manifest["counts"] |= summary.counts()
        reviewed = write_report(folder, manifest, summary, options.database)
        folder.write_manifest(manifest)
    return RescoreResult(summary, reviewed, calibration)


def _on_absent(new: Contract | None, manifest: Json) -> OnAbsent:
    """A flag may have overruled the run's contract, so only a change in the contract counts."""
    if new and new.on_absent and new.on_absent != manifest["contract"].get("on_absent"):
        return new.on_absent
    current: OnAbsent = manifest["settings"]["on_absent"]
    return current


def _contract(
    new: Contract | None, manifest: Json, on_absent: OnAbsent, say: Callable[[str], None]
) -> Contract:
    """The run's contract, with those parts of the new one that can be applied without a model."""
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
    is_learnt_alike = before["learnt folder"] == after["learnt folder"]
    if not is_learnt_alike:
        say("What the contract has learnt is left out too, with the risk that was fitted to it.")
    merged, given = old.model_dump(mode="json"), new.model_dump(mode="json")
    merged |= {key: given[key] for key in _RESCORED_KEYS}
    if "calibration" in new.model_fields_set and is_learnt_alike:
        merged["calibration"] = given["calibration"]
    merged["fields"] = _field_options(merged["fields"], given["fields"])
    return Contract.model_validate(merged)


def _field_options(old: dict[str, Json], new: dict[str, Json]) -> dict[str, Json]:
    """The new options with the old `verbatim`, since that one shaped what the model wrote."""
    merged = {}
    for pointer in new | old:
        kept = dict(new.get(pointer, {}))
        kept.pop("verbatim", None)
        if "verbatim" in old.get(pointer, {}):
            kept["verbatim"] = old[pointer]["verbatim"]
        if kept:
            merged[pointer] = kept
    return merged


def _rewritten(
    folder: RunFolder, auditor: Auditor, contract: Contract, lock: RunLock
) -> Iterator[Record]:
    """Rescores and saves one part at a time, and yields its records."""
    contract_id = ContractId(contract.name, contract.version)
    for name, records in folder.parts(record_json.from_json):
        rescored = [_rescored(record, auditor, contract_id) for record in records]
        lock.check()
        folder.part(name).write(records_to_lines(rescored))
        yield from rescored


def _rescored(record: Record, auditor: Auditor, contract: ContractId) -> Record:
    if not record.error:
        result = audit_again(auditor, record)
        record = record.judged_again(result.fields, result.rules)
    return replace(record, contract=contract)
