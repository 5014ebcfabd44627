"""The job that extracts one audited record from each document."""

import asyncio
import functools
from collections import Counter

from goodform import telemetry
from goodform.audit.calibration import with_weights
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.documents.document import Document, Failure
from goodform.documents.readers import ReadOptions
from goodform.engine.planning import (
    LocalModel,
    ModelSpec,
    PlannedModel,
    plan_model,
    plan_second_model,
)
from goodform.engine.prompting import Prompter
from goodform.engine.vllm.spec import plan_extraction_engine
from goodform.errors import ContractError, InputError, UsageError
from goodform.extraction.escalation import marked_for_escalation
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.reuse import ReusingExtractor
from goodform.grammar import JsonSchema
from goodform.grammar.planning import make_plan
from goodform.pipelines.jobs.earlier_run import EarlierRun
from goodform.pipelines.jobs.engine_job import (
    EngineJob,
    EngineTask,
    for_the_workers,
    make_ready,
    pool_for,
)
from goodform.pipelines.jobs.escalation import EscalationTask, EscalationWorker, due_parts
from goodform.pipelines.jobs.job import JobOptions, SecondPass, check_nodes_share
from goodform.pipelines.jobs.worker import DocumentTask
from goodform.pipelines.report.reviewed import write_report
from goodform.pipelines.report.summary import RunSummary
from goodform.pipelines.runs.fingerprint import answer_fingerprint, scoring_fingerprint
from goodform.records.record import ContractId, Record, forgotten_marker
from goodform.records.run_folder import CALIBRATION_FILE, Json
from goodform.settings import Settings

# More than any chat template adds to a prompt.
_TEMPLATE_TOKENS = 1024
# A run can be resumed only if these have not changed.
_BINDING_SETTINGS = ("on_absent", "audit", "thorough", "method")
_RECORDED_SETTINGS = {
    *_BINDING_SETTINGS,
    *("text_column", "id_column", "ocr", "vision", "whole_files", "max_failed", "max_tokens"),
    *("prompting", "reuse"),
}


class ExtractionTask(EngineTask):
    second_model: str | None = None
    """The one that will read the flagged fields again."""

    def __init__(self, spec: ModelSpec, contract: Contract, settings: Settings) -> None:
        super().__init__(spec, settings)
        self._contract = contract
        self._contract_id = ContractId(contract.name, contract.version)

    async def start(self) -> None:
        await super().start()
        self._begin()
        telemetry.expect(self.spec.name, "extract", self._contract_id)

    async def record(self, document: Document) -> Record:
        with telemetry.within(telemetry.Context("extract")):
            telemetry.label(contract=self._contract_id)
            record = await self._extract(document)
        return marked_for_escalation(record, self.second_model) if self.second_model else record

    def failed(self, document: Document, failure: Failure) -> Record:
        return Record(document, self._contract_id, error=failure)

    def _begin(self) -> None:
        self._extractor = DocumentExtractor(self.engine, self._contract, self.settings)

    async def _extract(self, document: Document) -> Record:
        return await self._extractor.extract(document)


class ReusingTask(ExtractionTask):
    """Extracts only what an earlier run does not have."""

    def __init__(
        self, spec: ModelSpec, contract: Contract, settings: Settings, earlier: EarlierRun
    ) -> None:
        super().__init__(spec, contract, settings)
        self._records = earlier.records
        self._reuse = earlier.reuse

    def failed(self, document: Document, failure: Failure) -> Record:
        if document.id in self._records.forgotten_ids:
            return forgotten_marker(document.id, document.source, self._contract_id)
        return super().failed(document, failure)

    def _begin(self) -> None:
        self._reusing = ReusingExtractor(self.engine, self._contract, self.settings, self._reuse)

    async def _extract(self, document: Document) -> Record:
        if document.id in self._records.forgotten_ids:
            return forgotten_marker(document.id, document.source, self._contract_id)
        earlier = await asyncio.to_thread(self._records.record_for, document)
        return await self._reusing.extract(document, earlier)


class ExtractJob(EngineJob):
    kind = "extract"

    def __init__(self, options: JobOptions, contract: Contract) -> None:
        super().__init__(options, ReadOptions.of(options.settings))
        self.contract = contract
        self.schema = contract.run_schema(options.settings.on_absent)
        self.deferred = make_plan(JsonSchema(self.schema)).deferred
        self.reviewed = RunSummary()
        """Once the job has ended, its records as any review has left them."""
        settings = options.settings
        if settings.escalates and not settings.audit:
            raise UsageError(
                "--escalate is for the fields that the audit flags, so it can't go with --no-audit"
            )
        if settings.escalates and settings.reuse:
            raise UsageError(
                "--reuse keeps a run's values and decisions, so it can't go with --escalate"
            )
        self.earlier = EarlierRun(settings.reuse, contract, settings) if settings.reuse else None
        self.decisions = Counter[str]()
        """Those of the earlier run, as `carried` or `left`."""
        if self.earlier and str(self.earlier.folder) == str(self.folder):
            raise InputError("--reuse names the run to take from, so give another --output")

    @functools.cached_property
    def model(self) -> PlannedModel:
        planned = plan_model(self._with_run_precision(), plan_extraction_engine)
        return for_the_workers(planned.only_for(self.contract.with_adapter))

    @functools.cached_property
    def second_model(self) -> PlannedModel | None:
        if not self.options.settings.escalates:
            return None
        return for_the_workers(plan_second_model(self.options.settings, plan_extraction_engine))

    def notes(self) -> list[str]:
        second = self.second_model
        if not second:
            return super().notes()
        place = f" at {url}" if (url := self.options.settings.escalate_endpoint) else ""
        return [
            *super().notes(),
            f"Afterwards, {second.spec.name}{place} reads the flagged fields.",
        ]

    def before_private_cluster(self) -> None:
        super().before_private_cluster()
        if self.second_model:
            make_ready(self.second_model, self.options.settings.for_escalation().engine)

    def describe(self) -> tuple[DocumentTask, Json, Json]:
        spec, second = self.model.spec, self.second_model
        if learnt := self.contract.learnt:
            check_nodes_share(learnt.folder, "the learnt folder", self.options.settings)
        settings = self._with_run_prompting()
        contract = self._with_run_weights()
        if settings.vision:
            spec.capabilities.check_can_see()
        self._check_prompt_fits()
        # If the run was rescored, its new records must be scored as its old ones now are.
        if self.folder.read_json(CALIBRATION_FILE):
            rescored = Contract.model_validate((self.folder.manifest() or {})["contract"])
            contract = contract.model_copy(update={"calibration": rescored.calibration})
            settings = settings.model_copy(update={"risk_threshold": None})
        if self.earlier:
            # The carried flags come from the earlier fit, so its labels can't certify this run.
            fitted_on = tuple(sorted({*contract.calibration.fitted_on, *self.earlier.fitted_on}))
            calibration = contract.calibration.model_copy(update={"fitted_on": fitted_on})
            contract = contract.model_copy(update={"calibration": calibration})
        scoring = contract.scoring(settings)
        fingerprint = {
            **answer_fingerprint(contract, settings.on_absent),
            **scoring_fingerprint(contract, scoring),
            **{f"{name} setting": getattr(settings, name) for name in _BINDING_SETTINGS},
            "--vision": settings.vision or None,
            # A run from before this setting has no entry for it, and used the whole document.
            "prompting setting": None if settings.prompting == "whole" else settings.prompting,
            "--reuse": self.earlier.key if self.earlier else None,
            "--escalate": second.identity() if second else None,
        }
        recorded_settings = settings.model_dump(include=_RECORDED_SETTINGS)
        manifest: Json = {
            "settings": recorded_settings | {"risk_threshold": scoring.threshold},
            "deferred": self.deferred,
            "contract": contract.model_dump(mode="json"),
        }
        if self.earlier:
            return ReusingTask(spec, contract, settings, self.earlier), fingerprint, manifest
        task = ExtractionTask(spec, contract, settings)
        if second:
            task.second_model = second.spec.name
            manifest["escalate"] = second.manifest_entry()
            self.second_pass = self._escalation(second, contract, settings.for_escalation())
        return task, fingerprint, manifest

    def _escalation(
        self, second: PlannedModel, contract: Contract, settings: Settings
    ) -> SecondPass:
        return SecondPass(
            EscalationWorker,
            EscalationTask(second.spec, contract, settings),
            pool_for(second, settings.engine),
            lambda: due_parts(self.folder, retry_failed=self.options.retry_failed),
            second.notes(),
        )

    def begin(self) -> None:
        self.folder.write_json("schema.json", self.schema)

    def finish(self, manifest: Json, summary: RunSummary) -> None:
        if self.earlier and manifest["state"] == "done":
            self.decisions = self.earlier.carry_decisions_to(self.folder)
        self.reviewed = write_report(self.folder, manifest, summary, self.options.settings.database)

    def _with_run_prompting(self) -> Settings:
        """Under `auto`, a run goes on in the way that it began."""
        settings = self.options.settings
        earlier = self.folder.manifest()
        if settings.prompting != "auto" or not earlier or not any(self.folder.names_in("records")):
            return settings
        begun = earlier.get("settings", {}).get("prompting", "whole")
        return settings.model_copy(update={"prompting": begun})

    def _with_run_precision(self) -> Settings:
        """A run that began in float32 goes on in it, also on a CPU that has bfloat16."""
        settings = self.options.settings
        begun = (self.folder.manifest() or {}).get("settings", {}).get("engine", {}).get("vllm", {})
        if begun.get("dtype") != "float32" or not any(self.folder.names_in("records")):
            return settings
        engine = settings.engine.model_copy(
            update={"vllm": {"dtype": "float32"} | settings.engine.vllm}
        )
        return settings.model_copy(update={"engine": engine})

    def _with_run_weights(self) -> Contract:
        """A run keeps the default weights that it began with, whatever this release's are."""
        calibration = self.contract.calibration
        earlier = self.folder.manifest()
        if earlier and "contract" in earlier and calibration.weights is None:
            begun = Calibration.model_validate(earlier["contract"]["calibration"])
            if not begun.labels and any(self.folder.names_in("records")):
                calibration = calibration.model_copy(update={"weights": begun.weights})
        return with_weights(self.contract.model_copy(update={"calibration": calibration}))

    def _check_prompt_fits(self) -> None:
        if not isinstance(self.model, LocalModel):
            return
        spec, files = self.model.spec, self.model.files
        request = ExtractionPrompt(self.contract, self.options.settings.method).request("")
        context = spec.context_length(files)
        # No token is shorter than a byte, which spares most jobs seconds of loading a tokenizer.
        if not context or len(repr(request).encode()) + _TEMPLATE_TOKENS < context:
            return
        [prompt] = Prompter(spec.tokenizer(files), []).prompts(request)
        if len(prompt.tokens) >= context:
            raise ContractError(
                f"the instructions, schema and examples take {len(prompt.tokens)} tokens, and the "
                f"context of {spec.name} holds {context}"
            )
