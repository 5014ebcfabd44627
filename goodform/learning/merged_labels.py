"""Joins the labels that one document got in several reviews."""

from collections.abc import Iterable

from goodform.contracts.calibration import document_key
from goodform.extraction.labelled import LabelledText
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def by_document(examples: Iterable[LabelledText]) -> dict[str, LabelledText]:
    """By `document_key`. Of several with one text, the later are the newer."""
    merged: dict[str, LabelledText] = {}
    for example in examples:
        key = document_key(example.text)
        merged[key] = _merged(merged[key], example) if key in merged else example
    return merged


def _merged(old: LabelledText, new: LabelledText) -> LabelledText:
    """Each top-level key is taken from the newer, unless only the older has labels there."""
    if not (isinstance(old.data, dict) and isinstance(new.data, dict)):
        return new
    data, labelled = {}, []
    for name in old.data | new.data:
        for example in (new, old):
            if pointers := _labelled_under(name, example):
                data[name] = example.data[name]
                labelled += pointers
                break
    return LabelledText(new.id, new.text, data, tuple(labelled))


def _labelled_under(name: str, example: LabelledText) -> list[str]:
    pointer = json_pointer.join([name])
    if name not in example.data:
        return []
    if example.label(pointer) is not MISSING:
        return [pointer]
    return [each for each in example.labelled or () if json_pointer.is_under(each, pointer)]
