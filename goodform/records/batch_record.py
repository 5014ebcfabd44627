"""The record that each line of an `openai-batch` job becomes, and its JSON."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

from goodform.documents.document import Failure
from goodform.records.record import FORGOTTEN, Status
from goodform.records.record_checks import checked_batch_record
from goodform.records.record_json import error_from_json, error_to_json


@dataclass(frozen=True)
class BatchResponse:
    """What the endpoint would have sent for the same request."""

    status_code: int
    body: Any


@dataclass(frozen=True)
class BatchRecord:
    id: str
    """The line's `custom_id`."""
    source: str
    response: BatchResponse | None = None
    """None for a line that could not be read or run."""
    error: Failure | None = None

    @property
    def status(self) -> Status:
        if self.error == FORGOTTEN:
            return "forgotten"
        return "failed" if self.error else "ok"

    def to_json(self) -> dict[str, Any]:
        """As a run folder stores it."""
        return {"id": self.id, "source": self.source, "status": self.status, **self._result()}

    def to_output_line(self) -> dict[str, Any]:
        """As OpenAI's output and error files have it."""
        return {"id": f"batch_req_{self._digest()}", **self._result()}

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Raises ValueError for a record that is damaged."""
        checked = checked_batch_record(stored)
        error = error_from_json(checked.get("error"))
        if checked["status"] != "ok" and not error:
            raise ValueError(f"{checked['source']} is not ok, yet has no error")
        reply = checked["response"]
        response = BatchResponse(reply["status_code"], reply["body"]) if reply else None
        return cls(checked["id"], checked["source"], response, error)

    def _result(self) -> dict[str, Any]:
        response = None
        if self.response:
            response = {
                "status_code": self.response.status_code,
                "request_id": f"req_{self._digest()}",
                "body": self.response.body,
            }
        return {"custom_id": self.id, "response": response, "error": error_to_json(self.error)}

    def _digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:24]
