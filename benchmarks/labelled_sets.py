"""The labelled data sets, their held-back rows, and when a value counts as right."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.documents.readers import ReadOptions, read_documents

_SHORT_FORMS = {"incorporated": "inc", "corporation": "corp", "limited": "ltd", "company": "co"}


@dataclass(frozen=True)
class LabelledSet:
    name: str
    rows: Sequence[int]
    """None of them was looked at while the reading was tuned, but for half of `invoices`."""
    examples: int = 0
    """How many of the rows before those are the contract's examples."""
    schema_of: str = ""

    def contract(self, data: Path) -> Contract:
        schema = json.loads((data / (self.schema_of or self.name) / "schema.json").read_bytes())
        shown = self._all_rows(data)[self.rows[0] - self.examples : self.rows[0]]
        examples = [{"text": row["text"], "data": row["gold"]} for row in shown]
        return Contract.model_validate({"name": self.name, "schema": schema, "examples": examples})

    def golds(self, data: Path) -> dict[str, Any]:
        return {row["id"]: row["gold"] for row in self._all_rows(data)}

    def documents(self, data: Path, limit: int | None = None) -> list[Document]:
        rows = self._all_rows(data)
        return [self._document(data, rows[index]) for index in self.rows[:limit]]

    def _all_rows(self, data: Path) -> list[Any]:
        [labels] = (data / self.name).glob("*.jsonl")
        return list(map(json.loads, labels.read_bytes().splitlines()))

    def _document(self, data: Path, row: Any) -> Document:
        if "text" in row:
            return Document(row["id"], row["id"], row["text"])
        with (data / self.name / "files" / row["id"]).open("rb") as file:
            [document] = read_documents(file, row["id"], ReadOptions())
        return document


SETS = {
    each.name: each
    for each in (
        LabelledSet("forms", range(90, 115)),
        LabelledSet("nda", (*range(30, 45), *range(75, 80))),
        LabelledSet("invoices", range(8)),
        LabelledSet("sroie", range(200, 228)),
        LabelledSet("scans", range(3, 32), schema_of="sroie"),
        LabelledSet("items", range(120, 170)),
        LabelledSet("e2e", range(300, 380), examples=3),
        LabelledSet("cord", range(200, 280), examples=3),
    )
}


def is_right(value: Any, gold: Any) -> bool:
    """Apart from case, spacing, punctuation, a leading `the` or `State of`, and `Inc`."""
    return _key(value) == _key(gold)


def _key(value: Any) -> Hashable:
    if isinstance(value, str):
        text = re.sub(r"^(the )?((state|commonwealth) of )?", "", value.casefold().strip())
        words = re.findall(r"[^\W_]+", text.replace("&", " and "))
        return "".join(_SHORT_FORMS.get(word, word) for word in words)
    if isinstance(value, dict):
        return frozenset((name, _key(member)) for name, member in value.items())
    if isinstance(value, list):
        return frozenset(Counter(map(_key, value)).items()) or None
    return value
