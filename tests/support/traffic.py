"""Mixed requests against an endpoint, with each reply judged independently."""

import json
import re

import httpx
import jsonschema

from tests.support.schemas import MIXED, TICKET, record, text

CLEAN_ERRORS = {"engine_unavailable", "schema_constraint_failure", "overloaded"}

_TOOL = {"type": "function", "function": {"name": "file", "parameters": TICKET}}
_CODE = r"[A-Z]{3}-\d{2}"


def outcome(client, number, fresh_schemas=False):
    """`valid`, the code of a clean error, or else a description of what went wrong."""
    body = {"messages": [{"role": "user", "content": f"Case {number}"}], "max_tokens": 200}
    schema, kind = MIXED[number % len(MIXED)], number % 7
    if kind == 0:
        body |= {"tools": [_TOOL], "tool_choice": "required", "parallel_tool_calls": False}
        schema = TICKET
    elif kind == 1:
        body["guided_regex"] = _CODE
    elif kind == 2:
        body |= {"guided_json": schema, "max_tokens": 8, "on_token_limit": "close"}
    else:
        if kind == 3 and fresh_schemas:
            schema = record(**{f"field {number}": text()})
        body["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    try:
        reply = client.post("/v1/chat/completions", json=body | {"stream": number % 3 == 0})
    except httpx.HTTPError as cause:
        return repr(cause)
    lines = re.findall(r"^data: (\{.*)", reply.text, re.MULTILINE) or [reply.text]
    try:
        events = [json.loads(line) for line in lines]
        if error := events[-1].get("error"):
            return error["code"] if reply.status_code != 500 else f"500: {error}"
        choices = [choice for event in events for choice in event["choices"]]
        assert choices[-1]["finish_reason"] == ("stop" if kind else "tool_calls")
        parts = [choice.get("message") or choice["delta"] for choice in choices]
        answer = "".join(
            part["tool_calls"][0]["function"]["arguments"]
            if "tool_calls" in part
            else part.get("content") or ""
            for part in parts
        )
        if kind == 1:
            assert re.fullmatch(_CODE, answer)
        else:
            checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
            jsonschema.Draft202012Validator(schema, format_checker=checker).validate(
                json.loads(answer)
            )
    except (AssertionError, ValueError, jsonschema.ValidationError):
        return f"invalid: {reply.status_code} {reply.text[-300:]}"
    return "valid"
