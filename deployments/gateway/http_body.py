"""Reads the body of an HTTP request, up to a limit on its size."""

import asyncio
import re
from collections.abc import AsyncGenerator
from typing import Any

import numpy as np
from fastapi import Request
from numpy.typing import NDArray
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser

from goodform import jsontext
from goodform.errors import HttpError, one_line

MAX_BODY_BYTES = 16 << 20
# Building millions of them holds Python's lock for seconds, in which no other request moves.
MAX_CONTAINERS = 250_000

_FORM_CHUNK_BYTES = 64 << 10
_TIMEOUT = re.compile(rb'"timeout_seconds"\s*:\s*(\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)')


async def read_body(http: Request) -> bytes:
    stated = http.headers.get("content-length", "")
    if stated.isdecimal() and int(stated) > MAX_BODY_BYTES:
        raise _too_large()
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise _too_large()
    return bytes(body)


def check_containers(raw: bytes) -> None:
    if raw.count(b"[") + raw.count(b"{") > MAX_CONTAINERS and _containers_in(raw) > MAX_CONTAINERS:
        reason = f"the JSON has over {MAX_CONTAINERS:,} objects and arrays"
        raise HttpError(413, "body_too_large", reason)


def parse_json(raw: bytes) -> Any:
    check_containers(raw)
    try:
        return jsontext.loads(raw)
    except ValueError as cause:
        raise HttpError(400, "invalid_json", f"the body is not JSON: {one_line(cause)}") from None


def stated_timeout(raw: bytes) -> float | None:
    """The body's `timeout_seconds`, found without parsing its JSON, which can take seconds."""
    if not _TIMEOUT.search(raw):
        return None
    unescaped = _without_escaped_quotes(raw)
    steps = _is_outside_strings(unescaped, b"[{").astype(np.int8)
    steps -= _is_outside_strings(unescaped, b"]}")
    depths = np.cumsum(steps, dtype=np.int32)
    for found in _TIMEOUT.finditer(unescaped):
        if depths[found.start()] == 1:
            return float(found[1])
    return None


async def parse_form(http: Request, raw: bytes) -> FormData:
    async def chunks() -> AsyncGenerator[bytes]:
        for start in range(0, len(raw), _FORM_CHUNK_BYTES):
            yield raw[start : start + _FORM_CHUNK_BYTES]
            # The parser works on the event loop, where other requests wait meanwhile.
            await asyncio.sleep(0)

    parser = MultiPartParser(http.headers, chunks(), max_files=8, max_part_size=MAX_BODY_BYTES)
    # The body is in memory already, and a file on disk would be one more copy of the document.
    parser.spool_max_size = MAX_BODY_BYTES
    try:
        return await parser.parse()
    except (MultiPartException, ValueError) as cause:
        raise HttpError(400, "invalid_request", f"the form can't be read: {cause}") from None


def _containers_in(raw: bytes) -> int:
    return int(np.count_nonzero(_is_outside_strings(_without_escaped_quotes(raw), b"[{")))


def _without_escaped_quotes(raw: bytes) -> bytes:
    return raw.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")


def _is_outside_strings(unescaped: bytes, brackets: bytes) -> NDArray[np.bool_]:
    """For each byte, whether it is one of the two brackets and stands in no string."""
    characters = np.frombuffer(unescaped, np.uint8)
    is_in_a_string = np.logical_xor.accumulate(characters == ord('"'))
    is_bracket = (characters == brackets[0]) | (characters == brackets[1])
    return np.asarray(is_bracket & ~is_in_a_string)


def _too_large() -> HttpError:
    return HttpError(413, "body_too_large", f"the body is over {MAX_BODY_BYTES >> 20} MiB")
