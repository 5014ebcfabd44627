"""The gateway's side of /v1/extract: one document in, and one stored record out."""

import asyncio
import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from goodform import jsontext, telemetry
from goodform.contracts.catalogue import Catalogue
from goodform.contracts.contract import Contract, validated_contract
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.extract_body import ExtractBody
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.gateway.uploads import Upload, UploadReader
from goodform.deployments.protocols.failures import as_http, bad_request
from goodform.deployments.protocols.routes import EXTRACT_PATH
from goodform.deployments.replica import ExtractionSetup
from goodform.documents.document import Document
from goodform.errors import (
    ConstraintError,
    ContractError,
    GoodformError,
    HttpError,
    StorageError,
    VisionError,
    one_line,
)
from goodform.extraction.escalation import failed_escalation, marked_for_escalation
from goodform.records import record_json
from goodform.records.record import ContractId, Record
from goodform.settings import Settings

# The settings that extraction reads: those that a request may override, and the others.
_REQUEST_SETTINGS = {"on_absent", "method", "audit", "thorough"}
_ENDPOINT_SETTINGS = ("max_tokens", "piece_tokens", "risk_threshold")
_READING_SETTINGS = {"ocr", "whole_files", "vision", "encoding"}
_CALLERS_FAULTS = ("context_length_exceeded", "invalid_prompt")
_KEPT_CONTRACTS = 64
# A finished record is worth more to its caller than a punctual error.
_STORING_SECONDS = 5


@dataclass
class ExtractRoute:
    """Finds a request's contract and model, has a replica extract, and stores the record."""

    catalogue: Catalogue
    settings: Settings
    store: OnlineStore
    client_for: Callable[[str | None], tuple[str, ModelClient]]
    second_model: tuple[str, ModelClient] | None = None
    """The name and the client of the model that reads flagged fields again."""

    def __post_init__(self) -> None:
        self._uploads = UploadReader(self.settings.max_queued)

    async def extract(self, body: ExtractBody, upload: Upload | None, deadline: Deadline) -> Record:
        """Raises HttpError for a record that failed, and stores it all the same."""
        try:
            record = await self._stored_record(body, upload, deadline)
        except (ConstraintError, ContractError) as cause:
            raise _at_fault(cause, _contract_field(body)) from None
        except VisionError as cause:
            raise _at_fault(cause, "vision") from None
        if error := record.error:
            failed = record_json.to_public_json(record)
            if record.document.failure or error.code in _CALLERS_FAULTS:
                field = "file" if upload else "text"
                raise HttpError(400, error.code, error.message, field, record=failed)
            raise HttpError(422, error.code, error.message, record=failed)
        return record

    async def _stored_record(
        self, body: ExtractBody, upload: Upload | None, deadline: Deadline
    ) -> Record:
        until_read = (
            deadline.enforced("the file was not read", "file") if upload else deadline.enforced()
        )
        async with until_read:
            contract = await asyncio.to_thread(self._contract, body)
            model, client = self.client_for(body.model or contract.model)
            # Reading a file is costly, and in vain if the model has no room for it.
            client.admission.check()
            document = await self._document(body, upload)
        setup = self._setup(contract, body, vision=document.file is not None)
        if document.failure:
            contract_id = ContractId(contract.name, contract.version)
            record = Record(document, contract_id, error=document.failure)
        else:
            record = await client.extract(setup, document, deadline)
        if self.second_model and self.second_model[1] is not client and record.audited:
            record = await self._escalated(self.second_model, setup, record, deadline)
        record = replace(record, model=model)
        try:
            async with deadline.with_at_least(_STORING_SECONDS).enforced(
                "the store did not answer"
            ):
                await self.store.add(record, contract, setup.settings.on_absent, upload)
        except (StorageError, HttpError) as cause:
            error, unstored = as_http(cause), record_json.to_public_json(record)
            reason = f"the record was not stored: {cause}"
            raise HttpError(error.status, error.kind, reason, record=unstored) from None
        return record

    async def _escalated(
        self,
        second_model: tuple[str, ModelClient],
        setup: ExtractionSetup,
        record: Record,
        deadline: Deadline,
    ) -> Record:
        """If the second model is busy or down, the caller still gets the first one's record."""
        name, client = second_model
        record = marked_for_escalation(record, name)
        if not record.escalation:
            return record
        try:
            return await client.escalate(setup, record, deadline)
        except GoodformError as cause:
            return failed_escalation(record, one_line(cause))

    async def _document(self, body: ExtractBody, upload: Upload | None) -> Document:
        if (body.text is None) == (upload is None):
            raise bad_request("give `text`, or a `file` in a form, and not both", "text")
        if upload is None:
            return body.document()
        requested = body.model_dump(include=_READING_SETTINGS, exclude_none=True)
        settings = self.settings.model_copy(update=requested)
        return body.document(await self._uploads.read(upload, settings), upload[0])

    def _contract(self, body: ExtractBody) -> Contract:
        if (body.contract is None) == (body.json_schema is None):
            raise bad_request("give `contract` or `schema`, and not both", "contract")
        if isinstance(body.contract, str):
            contract = self.catalogue.choose(body.contract, body.id)
            telemetry.label(contract=(contract.name, contract.version))
            return contract
        given = body.contract if body.json_schema is None else {"schema": body.json_schema}
        return _inline_contract(jsontext.dumps(given))

    def _setup(self, contract: Contract, body: ExtractBody, *, vision: bool) -> ExtractionSetup:
        """The request's options override the contract's, which override the endpoint's."""
        names = (*_REQUEST_SETTINGS, *_ENDPOINT_SETTINGS)
        options = {name: getattr(self.settings, name) for name in names}
        options |= contract.model_dump(include={"on_absent"}, exclude_none=True)
        options |= body.model_dump(include=_REQUEST_SETTINGS, exclude_none=True)
        options["vision"] = vision
        if EXTRACT_PATH in self.settings.unmasked_routes and options["method"] == "constrained":
            options["method"] = "prompted"
        parts = contract.model_dump_json(), sorted(options.items()), body.cache_salt
        key = hashlib.blake2b(repr(parts).encode()).digest()
        return ExtractionSetup(key, contract, Settings(**options), body.cache_salt)


def _contract_field(body: ExtractBody) -> str:
    return "contract" if body.json_schema is None else "schema"


def _at_fault(cause: GoodformError, field: str) -> HttpError:
    error = as_http(cause)
    return HttpError(error.status, error.kind, str(error), field, **error.details)


@functools.lru_cache(_KEPT_CONTRACTS)
def _inline_contract(text: str) -> Contract:
    """Unlike a contract in a file, it can name no file or module."""
    values = jsontext.loads(text)
    if "learnt" in values:
        reason = "a learnt contract can't be sent; name one that the endpoint serves"
        raise bad_request(reason, "contract")
    return validated_contract({"name": "inline", **values}, "the request")
