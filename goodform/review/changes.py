"""What a reviewer may ask for, and the checks that come before it is saved."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from goodform import jsontext
from goodform.errors import one_line
from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.offers import offers_for, other_value
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.schema_words import field_name, objection
from goodform.review.selection import value_for
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

_MOST_LEVELS = 64


# An action and its value. The name of the class is part of the OpenAPI document.
class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Literal["keep", "other", "absent", "edit", "insert", "delete", "skip"]
    value: Any = Field(None, description="For `edit` and `insert`. Left out, a blank is made.")
    value_json: str | None = Field(None, description="The same as JSON text, for exact numbers.")
    text: str | None = Field(
        None, max_length=100_000, description="For `edit`: words to read as the field's type."
    )

    @model_validator(mode="after")
    def _has_a_sound_value(self) -> Self:
        value = self.given()
        if value is not MISSING and self.action not in ("edit", "insert"):
            raise ValueError(f"'{self.action}' takes no value")
        if self.text is not None and (self.action != "edit" or value is not MISSING):
            raise ValueError("`text` stands in for the value of an edit")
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
        except json.JSONDecodeError:
            reason = "check its quotes, commas and brackets"
        except (ValueError, RecursionError) as cause:
            reason = one_line(cause)
        raise ValueError(f"the value is not valid JSON: {reason}")


class Change(Verdict):
    pointer: str = Field(pattern=r"^(/|$)", description="For `insert` and `delete`, the item's.")
    offer: NonNegativeInt | None = Field(
        None, description="For `other`: an index into the field's `offers`."
    )
    span: tuple[NonNegativeInt, NonNegativeInt] | None = Field(
        None, description="For `edit`: where the value stands in the document's text."
    )

    @classmethod
    def of(cls, decision: Decision) -> Self:
        """The change that makes this decision again."""
        detail = decision.detail
        parts: Json = {"action": decision.action, "pointer": decision.pointer}
        if decision.action in ("edit", "insert"):
            parts |= {"value_json": jsontext.dumps(detail.get("value")), "span": detail.get("span")}
        return cls(**parts, offer=detail.get("offer"))


def apply_changes(
    reviewed: ReviewedRecord,
    changes: Sequence[Change],
    save: str,
    reviewer: str,
    *,
    is_bulk: bool = False,
) -> list[Decision]:
    """Applies the changes to the record in turn, without checking the schema or the rules."""
    if not reviewed.pointers():
        raise RefusalError("invalid_change", "this record failed, and has no data to review")
    made = []
    for change in changes:
        detail = _detail(reviewed, change, reviewer)
        if is_bulk:
            detail["bulk"] = True
        if change.action != "skip" and _needs_second(reviewed, change.pointer):
            detail["needs_second"] = True
        decision = Decision(save, reviewer, time.time(), change.action, change.pointer, detail)
        reviewed.add(decision)
        made.append(decision)
    return made


def check_changes(
    reviewed: ReviewedRecord, old_data: Any, made: Sequence[Decision], accepted: Collection[str]
) -> None:
    """Refuses changes that break the schema, or a rule that is not `accepted`.

    The accepted rules that fail are noted in the last decision.
    """
    has_changed = reviewed.data is not old_data and not jsontext.same(old_data, reviewed.data)
    if has_changed:
        check_schema(reviewed, made)
    failing = [name for name, rule in reviewed.rules.items() if rule.state == "failed"]
    broken = _broken_by(made, reviewed, failing, old_data) if has_changed else []
    if any(name not in accepted for name in broken):
        rules = [{"name": name, "message": reviewed.explain_rule(name)} for name in broken]
        raise RefusalError("rule_failed", " ".join(rule["message"] for rule in rules), rules=rules)
    if noted := [name for name in failing if name in accepted]:
        made[-1].detail["accepted_rules"] = noted


def check_schema(reviewed: ReviewedRecord, made: Sequence[Decision] = ()) -> None:
    """The error's `pointer` is set if one of the decisions' values is wrong in itself."""
    validator = reviewed.policy.validator
    if not (fault := validator.first_fault(reviewed.data)):
        return
    errors = validator.errors(reviewed.data)
    last = made[-1] if made else None
    if last and last.action in ("edit", "absent", "other"):
        value = json_pointer.find(reviewed.data, last.pointer)
        # An object that was just opened is still to be filled in.
        is_opening = isinstance(value, dict) and last.detail["previous"] is None
        if not is_opening and (words := reviewed.objection_to(last.pointer, value)):
            raise RefusalError("schema_failed", words, errors=errors, pointer=last.pointer)
    raise RefusalError("schema_failed", objection(fault), errors=errors)


def _broken_by(
    made: Sequence[Decision], reviewed: ReviewedRecord, failing: list[str], old_data: Any
) -> list[str]:
    """A rule that already failed doesn't stand in the way of fields that it isn't about."""
    touched = {decision.pointer for decision in made if decision.action not in ("keep", "skip")}
    above_touched = {above for pointer in touched for above in json_pointer.ancestors(pointer)}

    def is_touched(name: str) -> bool:
        return any(
            pointer in above_touched or not touched.isdisjoint(json_pointer.ancestors(pointer))
            for pointer in reviewed.rules[name].pointers
        )

    if all(map(is_touched, failing)):
        return failing
    earlier = reviewed.policy.rules.check(old_data)
    return [name for name in failing if is_touched(name) or earlier[name].state != "failed"]


def _needs_second(reviewed: ReviewedRecord, pointer: str) -> bool:
    field = reviewed.fields.get(pointer)
    return bool(field and field.flagged) and reviewed.policy.approvers(pointer, changed=False) > 1


def _detail(reviewed: ReviewedRecord, change: Change, reviewer: str) -> Json:
    """What the decision stores: the new `value` and the `previous` one, where it has them."""
    pointer = change.pointer
    if change.action in ("insert", "delete"):
        return _list_detail(reviewed, change)
    current = json_pointer.find(reviewed.data, pointer, MISSING)
    # A whole object is not a field, but it may be replaced.
    replaces_value = change.action in ("edit", "absent") and current is not MISSING
    if pointer not in reviewed.fields and not replaces_value:
        raise RefusalError("invalid_change", f"the record has no field {pointer or '/'}")
    previous = None if current is MISSING else current
    if change.action == "skip":
        return {}
    if change.action == "keep":
        _check_can_keep(reviewed, pointer, reviewer)
        return {"value": previous}
    detail = _new_value(reviewed, change) | {"previous": previous}
    if detail["value"] is None:
        _check_item_is_not_blank(reviewed, pointer)
        # Where null isn't allowed, a key is absent by being left out.
        is_left_out = current is MISSING or not reviewed.editors.node(pointer).allows_null()
        if is_left_out and reviewed.editors.is_member(pointer):
            del detail["value"]
    return detail


def _check_can_keep(reviewed: ReviewedRecord, pointer: str, reviewer: str) -> None:
    _check_item_is_not_blank(reviewed, pointer)
    if reviewer in reviewed.fields[pointer].approvers and reviewed.state(pointer) == "second":
        raise RefusalError(
            "invalid_change", f"{_named(reviewed, pointer)} needs a different second approver"
        )


def _check_item_is_not_blank(reviewed: ReviewedRecord, pointer: str) -> None:
    is_added = pointer in reviewed.fields and reviewed.fields[pointer].origin is None
    if is_added and reviewed.is_in_blank_item(pointer):
        raise RefusalError("invalid_change", "this item is empty: fill in a value, or delete it")


def _new_value(reviewed: ReviewedRecord, change: Change) -> Json:
    """The `value`, and what is known of where it came from."""
    pointer = change.pointer
    if change.action == "absent":
        return {"value": None}
    if change.action == "other":
        return _offered(reviewed, pointer, change.offer)
    value = change.given() if change.text is None else value_for(reviewed, pointer, change.text)
    if value is MISSING:
        if reviewed.editors.at(pointer)["type"] != "object":
            raise RefusalError("invalid_change", "an edit needs a value")
        return {"value": reviewed.editors.blank(pointer)}
    if not change.span:
        return {"value": value}
    if not change.span[0] < change.span[1] <= len(reviewed.record.document.text):
        raise RefusalError("invalid_change", "the span is not within the document's text")
    return {"value": value, "span": list(change.span)}


def _offered(reviewed: ReviewedRecord, pointer: str, index: int | None) -> Json:
    offers = offers_for(reviewed, pointer)
    if index is None:
        value = other_value(reviewed, pointer)
        matching = (n for n, offer in enumerate(offers) if jsontext.same(offer.value, value))
        index = next(matching, len(offers))
    if index >= len(offers):
        raise RefusalError("invalid_change", f"{_named(reviewed, pointer)} has no other value")
    offer = offers[index]
    detail = {"value": offer.value, "offer": index}
    return detail | {"span": list(offer.span)} if offer.span else detail


def _list_detail(reviewed: ReviewedRecord, change: Change) -> Json:
    pointer = change.pointer
    parent = json_pointer.parent(pointer)
    step = json_pointer.steps(pointer)[-1] if pointer else ""
    if (
        parent not in reviewed.fields
        or not json_pointer.is_index(step)
        or reviewed.editors.at(parent)["type"] != "list"
    ):
        raise RefusalError("invalid_change", f"{pointer or '/'} is not a place in a list")
    items = json_pointer.find(reviewed.data, parent) or []
    last_index = len(items) if change.action == "insert" else len(items) - 1
    if int(step) > last_index:
        raise RefusalError("invalid_change", f"{pointer} is past the end of its list")
    if change.action == "delete":
        return {"previous": items[int(step)]}
    value = change.given()
    return {"value": reviewed.editors.blank(pointer) if value is MISSING else value}


def _named(reviewed: ReviewedRecord, pointer: str) -> str:
    return " ".join(field_name(reviewed.data, pointer)) or "the value"
