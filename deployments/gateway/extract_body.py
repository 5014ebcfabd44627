"""What a caller sends to /v1/extract: JSON, or a form with a file."""

import uuid
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, Field, ValidationError, field_validator
from starlette.datastructures import FormData, UploadFile

from goodform import jsontext
from goodform.deployments.gateway.http_body import check_containers
from goodform.deployments.gateway.uploads import Upload
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.wire import MAX_SALT_LENGTH, RequestPart
from goodform.documents.document import Document, Failure
from goodform.settings import Method, OcrMode, OnAbsent, Settings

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
    ocr: OcrMode | None = None
    whole_files: bool | None = Field(None, description="Reads an uploaded table as one document.")
    vision: bool | None = Field(None, description="Shows the model an upload's pages too.")
    encoding: str | None = Field(None, max_length=100, description="Of an uploaded text file.")
    cache_salt: str | None = Field(None, min_length=1, max_length=MAX_SALT_LENGTH)
    timeout_seconds: float | None = Field(None, gt=0)

    @field_validator("id", mode="before")
    @classmethod
    def _number_as_text(cls, given: Any) -> Any:
        return str(given) if type(given) is int else given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return Settings(encoding=name).encoding
        except ValidationError as cause:
            raise ValueError(cause.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def document(self, uploaded: Document | None = None, file_name: str = "") -> Document:
        """The request's text, or what was read of its file, under the request's id and metadata."""
        unique = uuid.uuid4().hex
        if uploaded:
            document = uploaded
            metadata = uploaded.metadata | {"file": file_name} | self.metadata
        else:
            document = Document("", "", self.text or "")
            metadata = dict(self.metadata)
        if not (document.failure or document.text.strip()):
            document = replace(document, failure=Failure("empty_text", "the text is empty"))
        return replace(document, id=self.id or unique, source=f"online:{unique}", metadata=metadata)


def from_form(form: FormData) -> tuple[ExtractBody, Upload | None]:
    """The form's fields and its file. Raises HttpError."""
    values: dict[str, Any] = {}
    upload = None
    for name, value in form.multi_items():
        if name in values or (name == "file" and upload):
            raise bad_request(f"the form has `{name}` twice", name)
        if name != "file":
            values[name] = _field_value(name, value)
        elif isinstance(value, UploadFile):
            upload = value.filename or "upload", value.file.read()
        else:
            raise bad_request("`file` must be an uploaded file; for text, use `text`", name)
    return ExtractBody.checked(values), upload


def _field_value(name: str, value: str | UploadFile) -> Any:
    text = value if isinstance(value, str) else value.file.read().decode("utf-8-sig", "replace")
    is_json = name in _JSON_FIELDS or (name == "contract" and text.lstrip().startswith("{"))
    if not is_json:
        return text
    check_containers(text.encode())
    try:
        return jsontext.loads(text)
    except ValueError as cause:
        raise bad_request(f"`{name}` is not JSON: {cause}", name) from None
