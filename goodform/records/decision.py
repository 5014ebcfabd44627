"""What a reviewer decided about one field."""

import datetime
from dataclasses import dataclass
from typing import Any, Self

from goodform.schema import json_pointer


@dataclass(frozen=True)
class Decision:
    save: str
    """Shared by the decisions that were made together, and that are undone together."""
    reviewer: str
    at: float
    """When it was made, in seconds since the epoch."""
    action: str
    pointer: str
    """Into the data as it stood just before."""
    detail: dict[str, Any]
    """What else the action needs, such as the new value."""

    @property
    def is_bulk(self) -> bool:
        """Whether it was made for a whole set of fields, without looking at each."""
        return bool(self.detail.get("bulk"))

    @property
    def reach(self) -> str:
        """The pointer of all that it affects. An insert or a delete moves the rest of its list."""
        is_move = self.action in ("insert", "delete")
        return json_pointer.parent(self.pointer) if is_move else self.pointer

    def to_json(self) -> dict[str, Any]:
        moment = datetime.datetime.fromtimestamp(self.at, datetime.UTC)
        return {
            "save": self.save,
            "reviewer": self.reviewer,
            "at": moment.isoformat(timespec="seconds"),
            "action": self.action,
            "pointer": self.pointer,
            **self.detail,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        detail = dict(stored)
        return cls(
            save=detail.pop("save"),
            reviewer=detail.pop("reviewer"),
            at=datetime.datetime.fromisoformat(detail.pop("at")).timestamp(),
            action=detail.pop("action"),
            pointer=detail.pop("pointer"),
            detail=detail,
        )
