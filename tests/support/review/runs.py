"""Made-up runs to review."""

from goodform.contracts.contract import Contract
from goodform.records.run_folder import RunFolder, to_lines
from goodform.schema import json_pointer
from goodform.storage import storage_path

LINE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["name", "amount"],
    "additionalProperties": False,
}
SCHEMA = {
    "type": "object",
    "properties": {
        "supplier": {"type": "string", "description": "The business that issued the invoice."},
        "date": {"type": "string", "format": "date"},
        "items": {"type": "array", "items": LINE},
        "tax": {"type": "number", "minimum": 0},
        "total": {"type": "number", "description": "The amount to pay in all."},
        "payment": {"enum": ["cash", "card", "bank transfer"]},
        "paid": {"type": "boolean"},
    },
    "required": ["supplier", "date", "items", "tax", "total", "payment", "paid"],
    "additionalProperties": False,
}
ADDS_UP = {
    "name": "adds_up",
    "check": "approx(sum(items.map(i, i.amount)), total)",
    "fields": ["/total", "/items"],
}
TEXT = "🧾 Millbrook Bakery\n17 June 2025\nRolls 60\nCake 24\nTotal 84\nDeposit 1,250.50\nBy card"
DATA = {
    "supplier": "Millbrook Bakery",
    "date": "2025-06-17",
    "items": [{"name": "Rolls", "amount": 60}, {"name": "Cake", "amount": 24}],
    "tax": 7,
    "total": 84,
    "payment": "card",
    "paid": True,
}


def contract_and_schema(on_absent="allow", **parts):
    """A contract as a manifest holds it, and the run's schema."""
    contract = Contract.model_validate({"name": "invoice", "schema": SCHEMA, **parts})
    return contract.model_dump(mode="json"), contract.run_schema(on_absent)


def flag(risk=0.9, *reasons, **more):
    return {"risk": risk, "flagged": True, "reasons": list(reasons or ["not_in_text"]), **more}


def invoice(name, flags=None, text=TEXT, **changes):
    return record_of(name, DATA | changes, flags, text)


def record_of(name, data, flags=None, text=TEXT):
    fields = {}
    for at, value in json_pointer.walk(data):
        if not isinstance(value, dict):
            start = text.find(str(value))
            span = [start, start + len(str(value))] if start >= 0 else None
            fields[at] = {"risk": 0.01, "flagged": False, "reasons": [], "span": span}
            fields[at] |= (flags or {}).get(at, {})
    return {
        "id": name,
        "source": f"in.jsonl:{name}",
        "status": "review" if flags else "ok",
        "audited": True,
        "text": text,
        "metadata": {},
        "data": data,
        "fields": fields,
        "rules": {},
        "error": None,
    }


def failed(name):
    error = {"code": "corrupt_file", "message": "the file is damaged"}
    return invoice(name) | {"status": "failed", "data": None, "fields": {}, "error": error}


def write_run(location, records, state="done", **contract_parts):
    run = RunFolder(storage_path(str(location)))
    contract, schema = contract_and_schema(**contract_parts)
    run.write_manifest({"kind": "extract", "state": state, "contract": contract})
    run.write_json("schema.json", schema)
    write_part(location, 0, records)
    return str(location)


def write_part(location, number, records):
    RunFolder(storage_path(str(location))).part(f"0000000-{number:09}").write(to_lines(records))
