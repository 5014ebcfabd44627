"""What a reviewer may ask for, and the checks that come before it is saved."""

import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from goodform import jsontext
from goodform.errors import one_line
from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

_MOST_LEVELS = 64


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Literal["keep", "other", "absent", "edit", "insert", "delete", "skip"]
    value: Any = Field(None, description="For `edit` and `insert`. Left out, a blank is made.")
    value_json: str | None = Field(None, description="The same as JSON text, for exact numbers.")

    @model_validator(mode="after")
    def _has_a_sound_value(self) -> Self:
        if (value := self.given()) is not MISSING and self.action not in ("edit", "insert"):
            raise ValueError(f"'{self.action}' takes no value")
        if len(jsontext.levels(value)) > _MOST_LEVELS:
            raise ValueError("the value is nested too deeply")
        return self

    def given(self) -> Any:
        try:
            if self.value_json is not None:
                return jsontext.loads(self.value_json)
            is_set = "value" in self.model_fields_set
            return jsontext.loads(jsontext.dumps(self.value)) if is_set else MISSING
        except (ValueError, RecursionError) as cause:
            raise ValueError(f"the value is not valid JSON: {one_line(cause)}") from None


class Change(Verdict):
    pointer: str = Field(pattern=r"^(/|$)", description="For `insert` and `delete`, the item's.")


def apply_changes(
    reviewed: ReviewedRecord, changes: Sequence[tuple[str, Verdict]], save: str, reviewer: str
) -> list[Decision]:
    """Applies them to the sheet in turn, with no look at the schema or the rules."""
    if not reviewed.pointers():
        raise RefusalError("invalid_change", "this record failed, and has no data to review")
    made = []
    for at, verdict in changes:
        detail = _detail(reviewed, at, verdict, reviewer)
        made.append(Decision(save, reviewer, time.time(), verdict.action, at, detail))
        reviewed.add(made[-1])
    return made


def check_changes(
    reviewed: ReviewedRecord, before: Any, made: Sequence[Decision], accepted: Collection[str]
) -> None:
    """Notes in the last decision any rules that the reviewer has chosen to leave failing."""
    if jsontext.same(before, reviewed.data):
        return
    if errors := reviewed.policy.validator.errors(reviewed.data):
        raise RefusalError(
            "schema_failed", f"the schema doesn't allow it: {errors[0]}", errors=errors
        )
    earlier = reviewed.policy.rules(before)
    touched = [d.pointer for d in made if d.action not in ("keep", "skip")]
    # A rule that already failed doesn't stand in the way of fields that it isn't about.
    failing = {
        name: rule
        for name, rule in reviewed.policy.rules(reviewed.data).items()
        if rule.state == "failed"
        and (
            earlier[name].state != "failed"
            or any(json_pointer.overlap(a, b) for a in rule.pointers for b in touched)
        )
    }
    if unaccepted := [name for name in failing if name not in accepted]:
        rules = [{"name": name, "message": rule.message} for name, rule in failing.items()]
        raise RefusalError("rule_failed", f"the rule {unaccepted[0]} would fail", rules=rules)
    if failing:
        made[-1].detail["accepted_rules"] = list(failing)


def _detail(reviewed: ReviewedRecord, at: str, verdict: Verdict, reviewer: str) -> Json:
    editors, value = Editors(reviewed.policy.document, reviewed.data), verdict.given()
    if verdict.action in ("insert", "delete"):
        return _list_detail(reviewed, at, verdict, editors)
    now = json_pointer.find(reviewed.data, at, MISSING)
    if at not in reviewed.fields and (verdict.action not in ("edit", "absent") or now is MISSING):
        raise RefusalError("invalid_change", f"the record has no field {at or '/'}")
    previous = {"previous": None if now is MISSING else now}
    match verdict.action:
        case "skip":
            return {}
        case "keep":
            if reviewed.state(at) == "second" and reviewer in reviewed.fields[at].approvers:
                raise RefusalError("invalid_change", f"{at} needs a different second approver")
            return {"value": previous["previous"]}
        case "other":
            if (value := reviewed.other(at)) is MISSING:
                raise RefusalError("invalid_change", f"{at or '/'} has no other value")
        case "absent":
            value = None
        case _ if value is MISSING:
            if editors.at(at)["type"] != "object":
                raise RefusalError("invalid_change", "an edit needs a value")
            value = editors.blank(at)
    is_member = bool(at) and isinstance(
        json_pointer.find(reviewed.data, json_pointer.parent(at)), dict
    )
    if value is None and is_member and (now is MISSING or not editors.is_nullable(at)):
        # Where null isn't allowed, a key is absent by being left out.
        return previous
    return {"value": value, **previous}


def _list_detail(reviewed: ReviewedRecord, at: str, verdict: Verdict, editors: Editors) -> Json:
    above, _, step = at.rpartition("/")
    if (
        above not in reviewed.fields
        or not json_pointer.is_index(step)
        or editors.at(above)["type"] != "list"
    ):
        raise RefusalError("invalid_change", f"{at or '/'} is not a place in a list")
    items = json_pointer.find(reviewed.data, above) or []
    if int(step) >= len(items) + (verdict.action == "insert"):
        raise RefusalError("invalid_change", f"{at} is past the end of its list")
    if verdict.action == "delete":
        return {"previous": items[int(step)]}
    return {"value": editors.blank(at) if (value := verdict.given()) is MISSING else value}
