"""OpenAI's batch format: request lines in, and output and error lines out."""

import hashlib
from dataclasses import asdict, replace
from typing import Any

from goodform import telemetry
from goodform.deployments.protocols.failures import as_http, bad_request, openai_error
from goodform.deployments.protocols.routes import OPENAI_BODIES
from goodform.documents.document import Document, Failure
from goodform.documents.readers import Columns, ReadOptions
from goodform.engine.requests import Answer
from goodform.errors import EngineError, GoodformError
from goodform.pipelines.jobs.engine_job import EngineJob, EngineTask
from goodform.pipelines.jobs.job import Order
from goodform.pipelines.jobs.worker import Task
from goodform.pipelines.report.summary import Summary
from goodform.records.run_folder import Json, to_lines

OUTPUT_FILE, ERROR_FILE = "output.jsonl", "errors.jsonl"

_BINDING_SETTINGS = ("schema_in_prompt", "on_token_limit", "json_replies")


class Requests(EngineTask):
    """A line is read as a document whose text is its URL, with the rest as metadata."""

    async def start(self) -> None:
        await super().start()
        telemetry.expect(self.spec.name, "openai-batch")

    async def record(self, document: Document) -> Json:
        try:
            return _record(document, 200, await self._reply(document.text, document.metadata), None)
        except EngineError:
            raise
        except GoodformError as cause:
            error = as_http(cause)
            failure = Failure(error.kind, str(error))
            return _record(document, error.status, openai_error(error), failure)

    def failed(self, document: Document, failure: Failure) -> Json:
        return _record(document, None, None, failure)

    async def _reply(self, url: str, line: Json) -> Json:
        if url not in OPENAI_BODIES or line.get("method", "POST") != "POST":
            raise bad_request(f"a line must POST to one of {', '.join(OPENAI_BODIES)}", "url")
        body = OPENAI_BODIES[url].parse(line.get("body"))
        request = replace(body.request_at(url, self.settings), stream=False)
        with telemetry.within(telemetry.Context("openai-batch")):
            answers = [e async for e in self.engine.serve(request) if isinstance(e, Answer)]
        return body.reply(self.spec.name).whole(sorted(answers, key=lambda answer: answer.index))


class BatchJob(EngineJob):
    kind = "openai-batch"

    def __init__(self, order: Order) -> None:
        super().__init__(order, ReadOptions(Columns(text="url", id="custom_id")))

    def describe(self) -> tuple[Task, Json, Json]:
        settings = self.order.settings
        terms = {f"{name} setting": getattr(settings, name) for name in _BINDING_SETTINGS}
        return Requests(self.model[0], settings), terms, {}

    def finish(self, manifest: Json, summary: Summary) -> None:
        output, errors = (self.folder.path / name for name in (OUTPUT_FILE, ERROR_FILE))
        with output.writing() as succeeded, errors.writing() as failed:
            for record in self.folder.records():
                line = {key: record[key] for key in ("custom_id", "response", "error")}
                line = {"id": f"batch_req_{_digest(record['source'])}", **line}
                (succeeded if record["status"] == "ok" else failed).write(to_lines([line]))


def _record(document: Document, status: int | None, body: Any, failure: Failure | None) -> Json:
    response = {
        "status_code": status,
        "request_id": f"req_{_digest(document.source)}",
        "body": body,
    }
    return {
        "id": document.id,
        "source": document.source,
        "status": "failed" if failure else "ok",
        "custom_id": document.id,
        "response": response if status else None,
        "error": failure and asdict(failure),
    }


def _digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:24]
