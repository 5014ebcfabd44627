"""The endpoint's OpenAPI page. The gateway parses bodies itself, so they are added here."""

from typing import Any, get_args

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from goodform.deployments.gateway.extract_body import ExtractBody
from goodform.deployments.gateway.record_schema import RECORD
from goodform.deployments.protocols.anthropic import CountTokensBody
from goodform.deployments.protocols.routes import BODIES, COUNT_TOKENS_PATH, EXTRACT_PATH
from goodform.settings import OcrMode

_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": {"type": "object", "required": ["message", "type", "param", "code"]}},
}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "string", "format": "binary"},
        **{name: {"type": "string"} for name in ("contract", "schema", "id", "metadata")},
        "ocr": {"type": "string", "enum": list(get_args(OcrMode))},
        "whole_files": {"type": "boolean"},
        "vision": {"type": "boolean"},
        "encoding": {"type": "string"},
    },
}


def describe(app: FastAPI) -> dict[str, Any]:
    page = app.openapi()
    bodies: list[type[BaseModel]] = [*BODIES.values(), CountTokensBody, ExtractBody]
    references, definitions = models_json_schema(
        [(body, "validation") for body in bodies],
        ref_template="#/components/schemas/{model}",
    )
    for definition in definitions["$defs"].values():
        # Other fields are ignored, but a generated client has no reason to send any.
        definition.setdefault("additionalProperties", False)
    page["components"] = {
        "schemas": definitions["$defs"],
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    page["security"] = [{"key": []}, {}]
    for path, operations in page["paths"].items():
        for operation in operations.values():
            responses = operation["responses"]
            responses.pop("422", None)
            responses["default"] = {"description": "An error", **_json(_ERROR)}
            if path in BODIES:
                operation["requestBody"] = {
                    "required": True,
                    **_json(references[BODIES[path], "validation"]),
                }
                responses["200"]["content"]["text/event-stream"] = {}
    counted = _json(references[CountTokensBody, "validation"])
    page["paths"][COUNT_TOKENS_PATH]["post"]["requestBody"] = {"required": True, **counted}
    body = _json(references[ExtractBody, "validation"])
    body["content"]["multipart/form-data"] = {"schema": _FORM}
    extract = page["paths"][EXTRACT_PATH]["post"]
    extract["requestBody"] = {"required": True, **body}
    extract["responses"]["200"].update(_json(RECORD))
    return page


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
