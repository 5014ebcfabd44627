"""What a caller sends to /v1/extract: JSON, or a form with a file."""

import io
import itertools
import uuid
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, Field, field_validator
from starlette.datastructures import FormData, UploadFile

from goodform import jsontext
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.wire import RequestPart
from goodform.documents.document import Document, Failure
from goodform.documents.readers import ReadOptions, read_documents
from goodform.settings import Method, OnAbsent

Upload = tuple[str, bytes]
"""A file's name and its content."""

_JSON_FIELDS = ("schema", "metadata")


class ExtractBody(RequestPart):
    """Give `contract` or `schema`, and `text` or, in a form, `file`."""

    model_config = ConfigDict(extra="forbid")

    contract: str | dict[str, Any] | None = Field(
        None, description="`name`, `name@version`, or a whole contract with its schema inline."
    )
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    text: str | None = None
    id: str | None = Field(None, min_length=1, max_length=1000)
    metadata: dict[str, Any] = Field({})
    model: str | None = None
    on_absent: OnAbsent | None = None
    method: Method | None = None
    audit: bool | None = None
    thorough: bool | None = None
    timeout_seconds: float | None = Field(None, gt=0)

    @field_validator("id", mode="before")
    @classmethod
    def _number_as_text(cls, given: Any) -> Any:
        return str(given) if type(given) is int else given

    def document(self, upload: Upload | None, read_options: ReadOptions) -> Document:
        """Raises HttpError, or FileError."""
        if (self.text is None) == (upload is None):
            raise bad_request("give `text`, or a `file` in a form, and not both", "text")
        unique = uuid.uuid4().hex
        if upload:
            document = _only_document(upload, read_options)
            metadata = document.metadata | {"file": upload[0]} | self.metadata
        else:
            document = Document("", "", self.text or "")
            metadata = dict(self.metadata)
        if not (document.failure or document.text.strip()):
            document = replace(document, failure=Failure("empty_text", "the text is empty"))
        return replace(document, id=self.id or unique, source=f"online:{unique}", metadata=metadata)


async def from_form(form: FormData) -> tuple[dict[str, Any], Upload | None]:
    """The form's fields, as a JSON body would hold them, and its file."""
    values: dict[str, Any] = {}
    upload = None
    for name, value in form.multi_items():
        if name in values or (name == "file" and upload):
            raise bad_request(f"the form has `{name}` twice", name)
        if name != "file":
            values[name] = await _field_value(name, value)
        elif isinstance(value, UploadFile):
            upload = value.filename or "upload", await value.read()
        else:
            raise bad_request("`file` must be an uploaded file; for text, use `text`", name)
    return values, upload


async def _field_value(name: str, value: str | UploadFile) -> Any:
    text = value if isinstance(value, str) else (await value.read()).decode("utf-8-sig", "replace")
    is_json = name in _JSON_FIELDS or (name == "contract" and text.lstrip().startswith("{"))
    if not is_json:
        return text
    try:
        return jsontext.loads(text)
    except ValueError as cause:
        raise bad_request(f"`{name}` is not JSON: {cause}", name) from None


def _only_document(upload: Upload, read_options: ReadOptions) -> Document:
    name, content = upload
    found = list(itertools.islice(read_documents(io.BytesIO(content), name, read_options), 2))
    if not found:
        raise bad_request("the file holds no document", "file")
    if len(found) > 1:
        reason = "the file holds several documents; send each alone, or use `goodform extract`"
        raise bad_request(reason, "file")
    return found[0]
