"""Made-up delivery notes, whose schema misleads a reader that has seen no labels."""

import random

from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document
from goodform.pipelines.learning.labelled_documents import LabelledDocument
from tests.support.schemas import record

SCHEMA = record(reference={"type": "string"}, total={"type": "number"})
_SHOPS = "Oak Tools", "Elm Stores", "Ash Foods", "Yew Print"


def note(number):
    """Its text and its right data. The labels want the second code and the smaller amount."""
    draw = random.Random(number).randrange
    code, net = f"K{draw(1000, 9999)}", draw(20, 90) + 0.5
    lines = [
        _SHOPS[number % len(_SHOPS)],
        f"Reference: R{draw(1000, 9999)}",
        f"Beleg: {code}",
        f"Zahlbar {net:.2f}",
        f"Total {net + draw(5, 15):.2f}",
    ]
    return "\n".join(lines), {"reference": code, "total": net}


def rows(numbers):
    return [dict(zip(("id", "text", "gold"), (str(n), *note(n)), strict=True)) for n in numbers]


def labelled(numbers):
    return [LabelledDocument(Document(str(n), str(n), note(n)[0]), note(n)[1]) for n in numbers]


def contract(schema=SCHEMA, **terms):
    return validated_contract({"name": "note", "schema": schema, **terms}, "the test")
