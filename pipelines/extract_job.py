"""The job that extracts one audited record from each document."""

import hashlib
import json
from typing import Any

from goodform.engine.prompting import Prompter
from goodform.engine.requests import Request
from goodform.engine.spec import EngineSpec
from goodform.errors import ContractError
from goodform.extraction.contract import Contract
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.records import Document, Failure, Record
from goodform.grammar import JsonSchema
from goodform.grammar.planning import make_plan
from goodform.pipelines.engine_job import EngineJob, EngineTask
from goodform.pipelines.job import Order
from goodform.pipelines.readers import Columns
from goodform.pipelines.report import render_report
from goodform.pipelines.run_folder import Json
from goodform.pipelines.summary import Summary
from goodform.pipelines.worker import Task
from goodform.settings import Settings

_BINDING_SETTINGS = ("on_absent", "audit", "risk_threshold")
_RECORDED_SETTINGS = {*_BINDING_SETTINGS, "text_column", "id_column", "max_failed", "max_tokens"}


class Extraction(EngineTask):
    def __init__(self, spec: EngineSpec, contract: Contract, settings: Settings) -> None:
        super().__init__(spec)
        self._contract = contract
        self._settings = settings

    async def start(self) -> None:
        await super().start()
        self._extractor = DocumentExtractor(self.engine, self._contract, self._settings)

    async def record(self, document: Document) -> Json:
        return (await self._extractor.extract(document)).to_json()

    def failed(self, document: Document, failure: Failure) -> Json:
        contract = self._contract.name, self._contract.version
        return Record(document, contract, error=failure).to_json()


class ExtractJob(EngineJob):
    kind = "extract"

    def __init__(self, order: Order, contract: Contract) -> None:
        super().__init__(order, Columns(order.settings.text_column, order.settings.id_column))
        self.contract = contract
        self.schema = contract.run_schema(order.settings.on_absent)
        self.deferred = make_plan(JsonSchema(self.schema)).deferred

    def describe(self) -> tuple[Task, Json, Json]:
        self._check_room()
        settings, contract = self.order.settings, self.contract.model_dump(mode="json")
        terms = {
            "schema": _digest(contract["schema"]),
            "prompt": _digest([contract["instructions"], contract["examples"]]),
            "contract version": [self.contract.name, self.contract.version],
            **{f"{name} setting": getattr(settings, name) for name in _BINDING_SETTINGS},
        }
        manifest = {
            "settings": settings.model_dump(include=_RECORDED_SETTINGS),
            "deferred": self.deferred,
            "contract": contract,
        }
        return Extraction(self.model[0], self.contract, settings), terms, manifest

    def begin(self) -> None:
        self.folder.write_json("schema.json", self.schema)

    def finish(self, manifest: Json, summary: Summary) -> None:
        (self.folder.place / "report.html").write(render_report(manifest, summary).encode())

    def _check_room(self) -> None:
        spec, files = self.model
        messages = ExtractionPrompt(self.contract).messages("")
        [prompt] = Prompter(spec.tokenizer(files), []).prompts(Request(messages, reasoning=False))
        if (context := spec.context_length(files)) and len(prompt.tokens) >= context:
            raise ContractError(
                f"the instructions, schema and examples take {len(prompt.tokens)} tokens, and the "
                f"context of {spec.name} holds {context}"
            )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
