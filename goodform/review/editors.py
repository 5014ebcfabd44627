"""What the schema says of one place in the data, so that its editor can fit."""

from typing import Any

from goodform import jsontext
from goodform.records.run_folder import Json
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument

_BLANK_DEPTH = 3


class Editors:
    def __init__(self, document: SchemaDocument, data: Any) -> None:
        self._document = document
        self._data = data
        self._known = {"": branches(document, [document.root])}

    def at(self, pointer: str) -> Json:
        options = self._options(pointer)
        valued = [o for o in options if o.types() != ["null"] and o.literals() != [None]]
        lists = [option.literals() for option in valued]
        choices = [jsontext.dumps(v) for values in lists for v in values or () if v is not None]
        kind = (
            "enum"
            if valued and all(lists)
            else _kind(valued, json_pointer.find(self._data, pointer))
        )
        return {
            "type": kind,
            "choices_json": list(dict.fromkeys(choices)) if kind == "enum" else [],
            "description": next((d for o in options for d in o.values("description")), None),
        }

    def is_nullable(self, pointer: str) -> bool:
        return any(option.allows_null() for option in self._options(pointer))

    def blank(self, pointer: str) -> Any:
        """What a new item or object starts as."""
        return self._blank(self._options(pointer), _BLANK_DEPTH, is_wanted=True)

    def _options(self, pointer: str) -> list[Conjunction]:
        if pointer not in self._known:
            above, step = (
                self._options(json_pointer.parent(pointer)),
                json_pointer.steps(pointer)[-1],
            )
            if step.isdecimal() and not isinstance(
                json_pointer.find(self._data, json_pointer.parent(pointer)), dict
            ):
                schemas = [o.item_schemas(int(step)) for o in above if "array" in o.types()]
            else:
                objects = [o for o in above if "object" in o.types()]
                declaring = [o for o in objects if step in o.property_names()] or objects
                schemas = [option.property_schemas(step) for option in declaring]
            self._known[pointer] = [b for each in schemas for b in branches(self._document, each)]
        return self._known[pointer]

    def _blank(self, options: list[Conjunction], depth: int, *, is_wanted: bool = False) -> Any:
        valued = [option for option in options if option.types() != ["null"]]
        if not valued or not depth or not (is_wanted or not any(o.allows_null() for o in options)):
            return None
        if (literals := valued[0].literals()) and len(literals) == 1:
            return literals[0]
        kind = _kind(valued[:1], None)
        if kind != "object":
            return [] if kind == "list" else None
        inner = {
            name: branches(self._document, valued[0].property_schemas(name))
            for name in valued[0].property_names()
        }
        return {
            name: self._blank(found, depth - 1)
            for name, found in inner.items()
            if name in valued[0].required or any(option.allows_null() for option in found)
        }


def _kind(options: list[Conjunction], value: Any) -> str:
    if isinstance(value, list):
        return "list"
    types = {name for option in options for name in _types(option)}
    if types == {"string"}:
        return "date" if all("date" in option.values("format") for option in options) else "text"
    if types == {"integer"}:
        return "integer"
    if types and types <= {"integer", "number"}:
        return "number"
    if types == {"object"} and value is None and all(o.property_names() for o in options):
        return "object"
    if "string" in types and types <= {"string", "integer", "number"}:
        return "number_or_text"
    return "boolean" if types == {"boolean"} else "list" if types == {"array"} else "json"


def _types(option: Conjunction) -> set[str]:
    if not option.values("type") and option.present("properties", "items"):
        return {"object" if option.values("properties") else "array"}
    return set(option.types()) - {"null"}
