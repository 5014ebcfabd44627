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


# An action and its value. The name of the class is part of the OpenAPI document.
class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Literal["keep", "other", "absent", "edit", "insert", "delete", "skip"]
    value: Any = Field(None, description="For `edit` and `insert`. Left out, a blank is made.")
    value_json: str | None = Field(None, description="The same as JSON text, for exact numbers.")

    @model_validator(mode="after")
    def _has_a_sound_value(self) -> Self:
        value = self.given()
        if value is not MISSING and self.action not in ("edit", "insert"):
            raise ValueError(f"'{self.action}' takes no value")
        if len(jsontext.levels(value)) > _MOST_LEVELS:
            raise ValueError("the value is nested too deeply")
        return self

    def given(self) -> Any:
        """The value from either field, or MISSING if neither was sent."""
        try:
            if self.value_json is not None:
                return jsontext.loads(self.value_json)
            if "value" in self.model_fields_set:
                # The round trip refuses what JSON can't hold, such as NaN.
                return jsontext.loads(jsontext.dumps(self.value))
            return MISSING
        except (ValueError, RecursionError) as cause:
            raise ValueError(f"the value is not valid JSON: {one_line(cause)}") from None


class Change(Verdict):
    pointer: str = Field(pattern=r"^(/|$)", description="For `insert` and `delete`, the item's.")


def apply_changes(
    reviewed: ReviewedRecord, changes: Sequence[tuple[str, Verdict]], save: str, reviewer: str
) -> list[Decision]:
    """Applies the changes to the record in turn, without checking the schema or the rules."""
    if not reviewed.pointers():
        raise RefusalError("invalid_change", "this record failed, and has no data to review")
    made = []
    for pointer, verdict in changes:
        detail = _detail(reviewed, pointer, verdict, reviewer)
        decision = Decision(save, reviewer, time.time(), verdict.action, pointer, detail)
        reviewed.add(decision)
        made.append(decision)
    return made


def check_changes(
    reviewed: ReviewedRecord, old_data: Any, made: Sequence[Decision], accepted: Collection[str]
) -> None:
    """Refuses changes that break the schema, or a rule that is not `accepted`.

    The accepted rules that fail are noted in the last decision.
    """
    if jsontext.same(old_data, reviewed.data):
        return
    if errors := reviewed.policy.validator.errors(reviewed.data):
        raise RefusalError(
            "schema_failed", f"the schema doesn't allow it: {errors[0]}", errors=errors
        )
    earlier = reviewed.policy.rules(old_data)
    touched = [decision.pointer for decision in made if decision.action not in ("keep", "skip")]
    failing = {}
    for name, rule in reviewed.policy.rules(reviewed.data).items():
        if rule.state != "failed":
            continue
        # A rule that already failed doesn't stand in the way of fields that it isn't about.
        is_touched = any(json_pointer.overlap(a, b) for a in rule.pointers for b in touched)
        if is_touched or earlier[name].state != "failed":
            failing[name] = rule
    if unaccepted := [name for name in failing if name not in accepted]:
        rules = [{"name": name, "message": rule.message} for name, rule in failing.items()]
        raise RefusalError("rule_failed", f"the rule {unaccepted[0]} would fail", rules=rules)
    if failing:
        made[-1].detail["accepted_rules"] = list(failing)


def _detail(reviewed: ReviewedRecord, pointer: str, verdict: Verdict, reviewer: str) -> Json:
    """What the decision stores: the new `value` and the `previous` one, where it has them."""
    editors = Editors(reviewed.policy.document, reviewed.data)
    if verdict.action in ("insert", "delete"):
        return _list_detail(reviewed, pointer, verdict, editors)
    current = json_pointer.find(reviewed.data, pointer, MISSING)
    # A whole object is not a field, but it may be replaced.
    replaces_value = verdict.action in ("edit", "absent") and current is not MISSING
    if pointer not in reviewed.fields and not replaces_value:
        raise RefusalError("invalid_change", f"the record has no field {pointer or '/'}")
    previous = None if current is MISSING else current
    if verdict.action == "skip":
        return {}
    if verdict.action == "keep":
        if reviewed.state(pointer) == "second" and reviewer in reviewed.fields[pointer].approvers:
            raise RefusalError("invalid_change", f"{pointer} needs a different second approver")
        return {"value": previous}
    value = _new_value(reviewed, pointer, verdict, editors)
    parent = json_pointer.find(reviewed.data, json_pointer.parent(pointer))
    is_member = pointer != "" and isinstance(parent, dict)
    if value is None and is_member and (current is MISSING or not editors.is_nullable(pointer)):
        # Where null isn't allowed, a key is absent by being left out.
        return {"previous": previous}
    return {"value": value, "previous": previous}


def _new_value(reviewed: ReviewedRecord, pointer: str, verdict: Verdict, editors: Editors) -> Any:
    if verdict.action == "absent":
        return None
    if verdict.action == "other":
        value = reviewed.other_value(pointer)
        if value is MISSING:
            raise RefusalError("invalid_change", f"{pointer or '/'} has no other value")
        return value
    value = verdict.given()
    if value is not MISSING:
        return value
    if editors.at(pointer)["type"] != "object":
        raise RefusalError("invalid_change", "an edit needs a value")
    return editors.blank(pointer)


def _list_detail(
    reviewed: ReviewedRecord, pointer: str, verdict: Verdict, editors: Editors
) -> Json:
    parent = json_pointer.parent(pointer)
    step = json_pointer.steps(pointer)[-1] if pointer else ""
    if (
        parent not in reviewed.fields
        or not json_pointer.is_index(step)
        or editors.at(parent)["type"] != "list"
    ):
        raise RefusalError("invalid_change", f"{pointer or '/'} is not a place in a list")
    items = json_pointer.find(reviewed.data, parent) or []
    last_index = len(items) if verdict.action == "insert" else len(items) - 1
    if int(step) > last_index:
        raise RefusalError("invalid_change", f"{pointer} is past the end of its list")
    if verdict.action == "delete":
        return {"previous": items[int(step)]}
    value = verdict.given()
    return {"value": editors.blank(pointer) if value is MISSING else value}
