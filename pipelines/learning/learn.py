"""Gathers the labels, keeps the trial that measured best, and writes the next contract."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from goodform import cluster
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.documents.readers import ReadOptions
from goodform.engine.vllm.spec import EngineSpec, plan_engine
from goodform.learning.learnt_folder import Knowledge, write_folder
from goodform.model_files import ModelFiles
from goodform.pipelines.jobs.job import check_nodes_share
from goodform.pipelines.learning import labelled_documents, report
from goodform.pipelines.learning.labelled_documents import LabelledDocument
from goodform.pipelines.learning.output_folder import OutputFolder
from goodform.pipelines.learning.report import LearningReport, TrialName
from goodform.pipelines.learning.syllabus import Syllabus
from goodform.pipelines.learning.trials import Trial, refitted
from goodform.pipelines.runs.fingerprint import answer_fingerprint
from goodform.pipelines.runs.lock import RunLock
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_pointers
from goodform.schema.json_pointer import MISSING
from goodform.settings import Settings
from goodform.storage import storage_path
from goodform.wording import counted, listed

if TYPE_CHECKING:
    from goodform.pipelines.learning.experiment import Experiment, Reporter


@dataclass(frozen=True)
class LearnOptions:
    """What the user asked of `goodform learn`."""

    inputs: Sequence[str]
    """Runs, or documents if there is a gold file."""
    gold: str | None
    contract: Contract
    output: str
    minutes: float
    settings: Settings


def learn(options: LearnOptions, reporter: "Reporter") -> LearningReport:
    settings = options.settings
    output = OutputFolder(storage_path(options.output))
    output.check()
    with output.path.tidied(), RunLock(output.path) as lock, contextlib.ExitStack() as stack:
        syllabus = Syllabus(options.contract, _labelled(options, output, reporter), settings)
        spec, files = plan_engine(settings, is_for_job=True)
        fingerprint = _fingerprint(syllabus, files, settings)
        if finished := output.finished_report(fingerprint):
            reporter.say(f"{output.path} is finished. To learn again, choose another --output.")
            output.delete_work()
            return LearningReport.model_validate(finished)
        if output.resume(fingerprint):
            reporter.say(f"Resuming, with {output.seconds_spent / 60:.1f} minutes spent.")
        reporter.say(
            f"Learning from {counted(len(syllabus.keys), 'labelled document')}, with {spec.name} "
            f"on the {spec.device.upper()}."
        )
        if not cluster.is_given():
            spec.fetch_weights(files)
            cluster.check_private_memory({spec.name: spec.least_memory(files)})
        stack.enter_context(cluster.connect(spec.threads, verbose=settings.verbose))
        check_nodes_share(options.output, "the output folder", settings)
        from goodform.pipelines.learning.experiment import Experiment

        current = _on_this_model(options.contract, spec, files, settings, reporter)
        seconds = options.minutes * 60
        experiment = Experiment(current, syllabus, spec, files, settings, output, seconds, reporter)
        trials = experiment.run()
        lock.check()
        return _conclude(experiment, trials, fingerprint)


def _labelled(
    options: LearnOptions, output: OutputFolder, reporter: "Reporter"
) -> list[LabelledDocument]:
    contract, settings = options.contract, options.settings
    if not options.gold:
        return [
            labelled
            for run in options.inputs
            for labelled in labelled_documents.from_run(
                run, contract, settings.database, reporter.say
            )
        ]
    reading = ReadOptions.of(settings)
    reading = replace(reading, ocr=replace(reading.ocr, saved=output.saved_ocr))
    reporter.say("Reading the labelled documents.")
    return labelled_documents.from_gold(
        options.inputs, options.gold, contract, reading, reporter.say
    )


def _fingerprint(syllabus: Syllabus, files: ModelFiles, settings: Settings) -> str:
    contract = syllabus.contract
    terms = [
        syllabus.digest,
        files.identity(),
        answer_fingerprint(contract, settings.on_absent),
        contract.model_dump(mode="json", exclude={"learnt", "model"}),
        settings.prompting,
    ]
    return hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:16]


def _on_this_model(
    contract: Contract,
    spec: EngineSpec,
    files: ModelFiles,
    settings: Settings,
    reporter: "Reporter",
) -> Contract:
    """The contract to improve on. An adapter is of no use to another base model."""
    learnt = contract.learnt
    if learnt and learnt.adapter and not learnt.adapter.base.is_model(files):
        reporter.say(
            f"The contract's adapter is for the base model {learnt.adapter.base.name}, which "
            f"{spec.name} does not match. Only its labels are used."
        )
        return contract.model_copy(update={"learnt": None, "calibration": Calibration()})
    if learnt:
        check_nodes_share(learnt.folder, "the learnt folder", settings)
    return contract


def _conclude(
    experiment: "Experiment", trials: dict[TrialName, Trial], fingerprint: str
) -> LearningReport:
    syllabus, before = experiment.syllabus, trials["before"]
    kept = _best(trials)
    notes = list(experiment.notes)
    best, earlier = trials[kept], before.contract.calibration
    if earlier.is_chosen and kept != "before":
        unchosen = best.contract.model_copy(update={"calibration": Calibration()})
        best = replace(best, contract=unchosen)
        notes.append(
            "The threshold had been chosen for the old version's risks, and is the default again. "
            "`goodform rescore` can choose one for the next run."
        )
    calibration, after = refitted(best, experiment.settings)
    is_same_model = before.contract.model == experiment.spec.location
    if kept == "before" and is_same_model and earlier.labels > calibration.labels:
        calibration, after = earlier, before
    fitted_on = tuple(sorted({*earlier.fitted_on, *syllabus.keys}))
    on_absent = experiment.settings.on_absent
    contract = best.contract.model_copy(
        update={
            "version": before.contract.version + 1,
            "model": experiment.spec.location,
            "on_absent": on_absent if on_absent != "allow" or best.contract.on_absent else None,
            "canary": None,
            "calibration": calibration.model_copy(update={"fitted_on": fitted_on}),
        }
    )
    if syllabus.composed and kept != "before":
        notes.append(
            f"The labels of {listed(syllabus.composed)} are seldom in the text, so the contract "
            "now has `verbatim: false` there."
        )
    result = LearningReport(
        fingerprint=fingerprint,
        contract=f"{contract.name}@{contract.version}",
        model=experiment.spec.name,
        documents=len(syllabus.keys),
        measured=len(before.records),
        partly_labelled=_partly_labelled(before),
        is_cross_validated=syllabus.is_cross_validated,
        kept=kept,
        accuracy=report.accuracies(_as_extracted(before) | trials),
        fields=report.field_changes(before, after),
        flags=report.flag_changes(before, after),
        notes=notes,
    )
    output = experiment.output
    output.write_report(result.model_dump(mode="json"))
    write_folder(output.path, contract, _knowledge(experiment, kept, trials[kept].contract))
    output.delete_work()
    return result


def _best(trials: dict[TrialName, Trial]) -> TrialName:
    """A change must beat the contract as it is. An adapter wins a tie with examples, by speed."""
    accuracies = {name: trial.accuracy() for name, trial in trials.items()}
    best = max(reversed(accuracies), key=lambda name: accuracies[name])
    return best if accuracies[best] > accuracies["before"] else "before"


def _knowledge(experiment: "Experiment", kept: TrialName, tried: Contract) -> Knowledge:
    """The adapter stays as it was measured. The examples and the ranking take all the labels."""
    if kept == "before":
        return experiment.syllabus.added_as_spares(tried.learnt)
    return experiment.knowledge_of_all.with_adapter_of(tried)


def _as_extracted(before: Trial) -> dict[TrialName, Trial]:
    """What the reviewed runs had for the same documents, perhaps from another model."""
    records = [each.extracted for each in before.documents if each.extracted]
    return {"run": replace(before, records=records)} if records else {}


def _partly_labelled(trial: Trial) -> int:
    schema = SchemaDocument(trial.contract.json_schema)
    examples = (each.example for each in trial.documents)
    return sum(
        any(example.label(pointer) is MISSING for pointer in list_pointers(schema, example.data))
        for example in examples
    )
