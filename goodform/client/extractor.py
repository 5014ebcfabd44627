"""Texts and files in, and typed, audited results out."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, Literal, TypeVar, overload

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from goodform.client.connection import Connection
from goodform.client.typed_data import typed
from goodform.client.upload import upload_of
from goodform.errors import EngineError, FileError, HttpError, UsageError, one_line
from goodform.records import record_json
from goodform.settings import load_settings

_T = TypeVar("_T")
_Model = TypeVar("_Model", bound=BaseModel)

_AT_ONCE = 32
_PATH = "/v1/extract"


@dataclass(frozen=True)
class Extraction(Generic[_T]):
    status: Literal["ok", "review", "failed"]
    data: _T | None
    """None if it failed. A field that the document lacks is None, whatever its declared type."""
    fields: dict[str, dict[str, Any]]
    """Each field's audit, by JSON Pointer."""
    error: str | None
    record: dict[str, Any]
    """The whole record, as the endpoint sent it. Empty if the document was refused."""

    @property
    def flagged(self) -> dict[str, dict[str, Any]]:
        return {
            pointer: audit
            for pointer, audit in self.fields.items()
            if record_json.audit_from_json(audit).flagged
        }


class Extractor(Connection, Generic[_T]):
    """Extracts by a pydantic class, a JSON Schema, a contract's file, or an endpoint's contract.

    `terms` are further keys of a contract, such as `instructions`, `rules` and `locale`. `ocr`,
    `vision`, `whole_files` and `encoding` say how files are read; None leaves it to the endpoint.

    `url` is that of a goodform server. `endpoint` is that of any OpenAI-compatible server, which
    runs only the model: the audit is then done here.
    """

    @overload
    def __init__(self: "Extractor[_Model]", schema: type[_Model], **options: Any) -> None: ...

    @overload
    def __init__(
        self: "Extractor[Any]", schema: Mapping[str, Any] | Path | str, **options: Any
    ) -> None: ...

    def __init__(
        self,
        schema: Any,
        *,
        url: str | None = None,
        api_key: str | None = None,
        model: str | None = None,
        endpoint: str | None = None,
        escalate: str | None = None,
        escalate_endpoint: str | None = None,
        settings: Mapping[str, Any] | None = None,
        examples: Sequence[Any] = (),
        audit: bool | None = None,
        thorough: bool | None = None,
        ocr: Literal["auto", "always", "never"] | None = None,
        vision: bool | None = None,
        whole_files: bool | None = None,
        encoding: str | None = None,
        **terms: Any,
    ) -> None:
        is_class = isinstance(schema, type) and issubclass(schema, BaseModel)
        self._model_class: Any = schema if is_class else None
        if examples:
            terms["examples"] = [_as_mapping(example) for example in examples]
        contract = _contract(schema, to_jsonable_python(terms), is_remote=bool(url))
        contract_model = contract.pop("model") if isinstance(contract, dict) else None
        if isinstance(contract, dict) and "learnt" in contract:
            name = f"{contract['name']}@{contract['version']}"
            _check_learnt_use(name, terms, is_remote=bool(url))
            settings = {**(settings or {}), "contracts": contract["learnt"]["folder"]}
            contract = name
        models = {
            "endpoint": endpoint,
            "escalate": escalate,
            "escalate_endpoint": escalate_endpoint,
        }
        if given := {name: value for name, value in models.items() if value}:
            if url:
                raise UsageError(
                    f"`{min(given)}` is a setting of the goodform server that `url` names"
                )
            settings = {**(settings or {}), **given}
            # It is written to a file, and a URL with a key in it must not be.
            load_settings(given)
        super().__init__(url, api_key, model or contract_model, settings or {})
        self._body: dict[str, Any] = {"contract": contract, "audit": audit, "thorough": thorough}
        self._reading = {
            "ocr": ocr,
            "vision": vision,
            "whole_files": whole_files,
            "encoding": encoding,
        }

    def extract(
        self,
        text: str | os.PathLike[str] | BinaryIO,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Extraction[_T]:
        """Takes a text, a `Path` or an open binary file. A str is never taken for a path.

        A document that fails gives a result too. Only trouble with the endpoint raises.
        """
        body = self._body | {"id": id, "metadata": dict(metadata or {})}
        try:
            reply = self._request(text, body)
        except FileError as cause:
            return _failed(cause)
        except HttpError as cause:
            if cause.kind == "body_too_large" or cause.param == "file":
                return _failed(cause)
            reply = cause.details.get("record", {})
            if not reply:
                raise
        return self._extraction(reply)

    def extract_many(self, texts: Iterable[str | os.PathLike[str]]) -> list[Extraction[_T]]:
        """Many texts or paths at once, and in the order given."""
        if isinstance(texts, str | os.PathLike):
            raise UsageError("extract_many takes several texts or paths; for one, use extract")
        threads = ThreadPoolExecutor(_AT_ONCE)
        try:
            return list(threads.map(self.extract, texts))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _request(self, document: Any, body: dict[str, Any]) -> dict[str, Any]:
        if isinstance(document, os.PathLike) or hasattr(document, "read"):
            return self._post(_PATH, body | self._reading, upload_of(document))
        return self._post(_PATH, body | {"text": _sendable(document)})

    def _extraction(self, reply: dict[str, Any]) -> Extraction[_T]:
        try:
            record = record_json.from_json(reply)
        except ValueError as cause:
            raise EngineError(f"the endpoint's record is damaged: {one_line(cause)}") from None
        # The caller gets the audits as they were sent, with any keys of a newer endpoint.
        fields = record_json.stored_audits(reply)
        status = "failed" if record.status == "forgotten" else record.status
        if record.error:
            return Extraction(status, record.data, fields, record.error.message, reply)
        try:
            data = typed(self._model_class, record.data) if self._model_class else record.data
        except ValueError as cause:
            # The class's own validators may ask for more than its schema says.
            return Extraction("failed", None, fields, one_line(cause), reply)
        return Extraction(status, data, fields, None, reply)


def _failed(cause: Exception) -> Extraction[Any]:
    """For a document that was refused before it had a record."""
    return Extraction("failed", None, {}, str(cause), {})


def _check_learnt_use(name: str, terms: Mapping[str, Any], *, is_remote: bool) -> None:
    """A learnt contract is served from its folder, as it stands there."""
    if is_remote:
        raise UsageError(
            "a learnt contract can't be sent; start the endpoint with its folder in --contracts, "
            f"and pass '{name}'"
        )
    if terms:
        raise UsageError(f"put {', '.join(terms)} in the learnt contract's file")


def _as_mapping(example: Any) -> Mapping[str, Any]:
    """An example may also be given as a pair of text and data."""
    if isinstance(example, Mapping):
        return example
    return {"text": example[0], "data": example[1]}


def _sendable(text: Any) -> Any:
    """One blank cell of a table, or half of an emoji, must not cost a whole batch its results."""
    if text is None or (isinstance(text, float) and math.isnan(text)):
        return ""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text) if isinstance(text, str) else text


def _contract(schema: Any, terms: dict[str, Any], *, is_remote: bool) -> str | dict[str, Any]:
    """Checked now, so that a mistake shows before any model loads."""
    from goodform.contracts.contract import load_contract, validated_contract

    if isinstance(schema, str) and is_remote and not Path(schema).is_file():
        if terms:
            raise UsageError(f"the endpoint's contract has its own {', '.join(terms)}")
        return schema
    if isinstance(schema, str | Path):
        values = load_contract(Path(schema)).model_dump(mode="json")
    elif isinstance(schema, Mapping):
        values = {"name": "schema", "schema": dict(schema)}
    elif isinstance(schema, type) and issubclass(schema, BaseModel):
        values = {"name": schema.__name__, "schema": schema.model_json_schema()}
    else:
        raise UsageError(f"expected a pydantic class, a schema or a contract, not {schema!r}")
    return validated_contract(values | terms, "the contract").model_dump(mode="json")
