"""OpenAI's batch format: request lines in, and output and error lines out."""

import asyncio
from dataclasses import replace

from goodform import telemetry
from goodform.deployments.protocols.failures import as_http, bad_request, openai_error
from goodform.deployments.protocols.replies import answers_in
from goodform.deployments.protocols.routes import OPENAI_BODIES
from goodform.documents.document import Document, Failure
from goodform.documents.readers import Columns, ReadOptions
from goodform.engine.engine import Engine
from goodform.errors import EngineError, GoodformError
from goodform.pipelines.jobs.engine_job import EngineJob, EngineTask
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.jobs.worker import DocumentTask
from goodform.pipelines.report.summary import RunSummary
from goodform.records.batch_record import BatchRecord, BatchResponse
from goodform.records.batch_results import write_batch_results
from goodform.records.run_folder import Json

# They change the answers, so a run must be resumed with the same values.
_FINGERPRINTED_SETTINGS = ("schema_in_prompt", "on_token_limit", "json_replies")


class BatchTask(EngineTask):
    """Answers one line, read as a document whose text is its URL and whose metadata is the rest."""

    engine: Engine

    async def start(self) -> None:
        await super().start()
        telemetry.expect(self.spec.name, "openai-batch")

    async def record(self, document: Document) -> BatchRecord:
        try:
            reply = await self._reply(document.text, document.metadata)
        except EngineError:
            raise
        except GoodformError as cause:
            error = as_http(cause)
            response = BatchResponse(error.status, openai_error(error))
            failure = Failure(error.kind, str(error))
            return BatchRecord(document.id, document.source, response, failure)
        return BatchRecord(document.id, document.source, BatchResponse(200, reply))

    def failed(self, document: Document, failure: Failure) -> BatchRecord:
        return BatchRecord(document.id, document.source, error=failure)

    async def _reply(self, url: str, line: Json) -> Json:
        if url not in OPENAI_BODIES or line.get("method", "POST") != "POST":
            raise bad_request(f"a line must POST to one of {', '.join(OPENAI_BODIES)}", "url")
        # A line may hold megabytes of images in base64.
        body = await asyncio.to_thread(OPENAI_BODIES[url].parse, line.get("body"))
        request = replace(body.request_at(url, self.settings), stream=False)
        try:
            with telemetry.within(telemetry.Context("openai-batch")):
                events = [event async for event in self.engine.serve(request)]
        except EngineError:
            raise
        except GoodformError as cause:
            raise body.explained(cause) from None
        return body.reply(self.spec.name).whole(answers_in(events))


class BatchJob(EngineJob):
    kind = "openai-batch"

    def __init__(self, options: JobOptions) -> None:
        super().__init__(options, ReadOptions(Columns(text="url", id="custom_id")))

    def describe(self) -> tuple[DocumentTask, Json, Json]:
        settings = self.options.settings
        fingerprint = {
            f"{name} setting": getattr(settings, name) for name in _FINGERPRINTED_SETTINGS
        }
        return BatchTask(self.model.spec, settings), fingerprint, {}

    def finish(self, manifest: Json, summary: RunSummary) -> None:
        write_batch_results(self.folder)
