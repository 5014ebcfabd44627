import json
from pathlib import Path

import jsonschema

from goodform.deployments.gateway.record_schema import RECORD
from goodform.documents.document import Document
from goodform.records import record_json
from goodform.records.record import Alternative, ContractId, FieldAudit, Reading, Record

FIXTURES = Path(__file__).parents[1] / "compatibility/fixtures"


def test_the_openapi_page_names_every_key_of_an_audit():
    other = Reading(2)
    audit = FieldAudit(
        0.5, True, ("disagrees",), (0, 1), 0.4, other, 0.1, other, other, 0.6, self_check=0.7,
        alternatives=(Alternative(2, 0.3, (2, 3)),), model="m", first_answer=other,
        second_answer=other,
    )  # fmt: skip
    record = Record(Document("a", "a", "1 2"), ContractId("c", 1), True, {"n": 1}, {"/n": audit})
    sent = record_json.to_public_json(record)
    jsonschema.validate(sent, RECORD)
    described = RECORD["properties"]["fields"]["additionalProperties"]["properties"]
    assert described.keys() == sent["fields"]["/n"].keys() | {"page", "boxes"}


def test_released_records_fit_the_openapi_page():
    parts = list(FIXTURES.glob("format-[12]/records/*.jsonl"))
    assert parts
    for part in parts:
        for line in part.read_text().splitlines():
            record = record_json.from_json(json.loads(line))
            jsonschema.validate(record_json.to_public_json(record), RECORD)
