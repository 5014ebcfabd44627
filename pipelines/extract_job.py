"""An extraction job: checked before any model loads, then run on Ray Data."""

import contextlib
import datetime
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from goodform import cluster
from goodform.engine.prompting import Prompter
from goodform.engine.requests import Request
from goodform.engine.spec import plan_engine
from goodform.errors import ContractError, GoodformError, RunError, one_line
from goodform.extraction.contract import Contract
from goodform.extraction.prompt import ExtractionPrompt
from goodform.grammar import JsonSchema
from goodform.grammar.planning import make_plan
from goodform.pipelines.inputs import find_inputs, local_path, plan_units
from goodform.pipelines.jsonl import Columns
from goodform.pipelines.report import render_report
from goodform.pipelines.run_folder import RunFolder
from goodform.pipelines.summary import Summary, summarise
from goodform.settings import Settings

_RECORDED_SETTINGS = {
    *("text_column", "id_column", "on_absent", "audit", "risk_threshold"),
    *("max_failed", "max_tokens"),
}


class ExtractJob:
    def __init__(
        self,
        inputs: Sequence[str],
        output: str,
        contract: Contract,
        settings: Settings,
        limit: int | None = None,
    ) -> None:
        """Raises UsageError for all that can be known to be wrong, cheapest check first."""
        self.contract = contract
        self.settings = settings
        self.folder = RunFolder(local_path(output, "output"))
        self._limit = limit
        self._columns = Columns(settings.text_column, settings.id_column)
        self._files = find_inputs(inputs, self._columns)
        self.folder.check_usable()
        self.schema = contract.run_schema(settings.on_absent)
        self.spec, self._model = plan_engine(settings)
        self.deferred = self._check_against_model()
        self._part_rows = settings.part_rows or max(1, self.spec.batch_size // 4)
        self._units = list(plan_units(self._files, self._part_rows, limit))
        self.documents = sum(unit.rows for unit in self._units)

    def fetch_weights(self) -> None:
        self.spec.fetch_weights(self._model)
        need = self.spec.least_memory(self._model) * self.settings.engine.most_replicas
        cluster.check_private_memory({self.spec.name: need})

    def run(self, on_part: Callable[[Counter[str]], None]) -> Summary:
        """Calls `on_part` with the statuses in each part once it is written."""
        manifest = self._manifest()
        self.folder.create(manifest, self.schema)
        try:
            self._extract(on_part)
            summary = summarise(self.folder.records())
            if summary.total != self.documents:
                raise RunError(f"{self.documents} documents gave {summary.total} records")
        except BaseException as cause:
            state = "failed" if isinstance(cause, Exception) else "interrupted"
            with contextlib.suppress(GoodformError):
                ended = manifest | {"state": state, "error": one_line(cause)}
                self._close(ended, summarise(self.folder.records()))
            raise
        self._close(manifest | {"state": "done"}, summary)
        return summary

    def _check_against_model(self) -> tuple[str, ...]:
        tokenizer = self.spec.tokenizer(self._model)
        messages = ExtractionPrompt(self.contract).messages("")
        prompter = Prompter(tokenizer, stop_tokens=[])
        length = len(prompter.prompts(Request(messages, reasoning=False))[0].tokens)
        if (context := self.spec.context_length(self._model)) and length >= context:
            raise ContractError(
                f"the instructions, schema and examples take {length} tokens, and the context of "
                f"{self.spec.name} holds {context}"
            )
        return make_plan(JsonSchema(self.schema)).deferred

    def _extract(self, on_part: Callable[[Counter[str]], None]) -> None:
        cpus = self.spec.threads * self.settings.engine.least_replicas
        with cluster.connect(cpus, verbose=self.settings.verbose):
            from goodform.pipelines.dataset import outcomes
            from goodform.pipelines.worker import Assignment

            job = Assignment(self.contract, self.settings, self.spec, self._columns, self.folder)
            with contextlib.closing(outcomes(job, self._units, self._part_rows)) as results:
                for statuses in results:
                    on_part(statuses)

    def _manifest(self) -> dict[str, Any]:
        vllm = {name: value for name, value in self.spec.arguments.items() if name != "hf_token"}
        settings = self.settings.model_dump(include=_RECORDED_SETTINGS)
        return {
            "goodform": version("goodform"),
            "state": "running",
            "error": None,
            "started": _now(),
            "ended": None,
            "counts": {"documents": self.documents, **Summary().counts()},
            "model": {"name": self.spec.name, "revision": self.spec.revision},
            "inputs": [{"path": file.label, "bytes": file.stamp[0]} for file in self._files],
            "settings": settings | {"limit": self._limit, "engine": {"vllm": vllm}},
            "deferred": self.deferred,
            "contract": self.contract.model_dump(mode="json"),
        }

    def _close(self, manifest: dict[str, Any], summary: Summary) -> None:
        counts = {"documents": self.documents, **summary.counts()}
        manifest = manifest | {"ended": _now(), "counts": counts}
        self.folder.write_report(render_report(manifest, summary))
        self.folder.write_manifest(manifest)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
