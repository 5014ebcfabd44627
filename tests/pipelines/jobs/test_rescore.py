"""`goodform rescore` on a run that the real auditor judged."""

import json
import re

import pytest

from goodform.audit.auditor import Auditor
from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.pipelines.runs.fingerprint import answer_fingerprint
from goodform.records import record_json
from goodform.records.record import ContractId, FieldAudit, Record
from goodform.records.run_folder import RunFolder, to_lines
from goodform.storage import storage_path
from tests.support.schemas import record

SCHEMA = record(shop={"type": "string"}, total={"type": "number"})
CONTRACT = {"name": "receipt", "schema": SCHEMA}
ROWS = 60


def is_wrong(number):
    return number % 3 == 0


@pytest.fixture
def rescore(machine):
    """In a third of the rows the model, less sure than in the others, took the wrong shop."""
    contract = Contract.model_validate(CONTRACT)
    auditor = Auditor(contract, "allow", contract.calibration, prompt_examples(contract))
    records, gold = [], []
    for n in range(ROWS):
        document = Document(str(n), f"in.jsonl:{n}", f"Oak, near Elm.\nTotal {n + 100}")
        data = {"shop": "Elm" if is_wrong(n) else "Oak", "total": n + 100}
        chance = (0.6 if is_wrong(n) else 0.9) + n / 1000
        seen = {"/shop": FieldAudit(probability=chance), "/total": FieldAudit(probability=0.99)}
        fields = auditor.judge(document, data, seen, audited=True).fields
        records.append(
            record_json.to_json(Record(document, ContractId("receipt", 1), True, data, fields))
        )
        gold.append({"id": n, "gold": data | {"shop": "Oak"}})
    run = RunFolder(storage_path(str(machine.folder / "run")))
    run.write_json("schema.json", contract.run_schema("allow"))
    run.part("0000000-000000000").write(to_lines(records))
    settings = {"on_absent": "allow", "audit": True, "risk_threshold": 0.15}
    run.write_manifest(
        {"kind": "extract", "state": "done", "ended": None, "counts": {"documents": ROWS}}
        | {"model": {"name": "any"}}
        | {"contract": contract.model_dump(mode="json"), "settings": settings}
        | {"terms": answer_fingerprint(contract, "allow")}
    )
    machine.write("gold.jsonl", gold)

    def rescore(*flags, code=0):
        command = machine.run("rescore", "run", *flags)
        assert command.code == code, command.stderr
        assert [row["data"] for row in machine.records("run")] == [row["data"] for row in records]
        return command

    return rescore


def flagged(machine):
    records = machine.records("run")
    return {
        (int(row["id"]), pointer)
        for row in records
        for pointer, audit in row["fields"].items()
        if audit["flagged"]
    }


def test_labels_refit_the_risk_and_a_target_picks_the_threshold(machine, rescore):
    assert flagged(machine) == set()
    assert "Labelled fields: 120, wrong: 20" in rescore("--gold", "gold.jsonl").stderr
    risks = [row["fields"]["/shop"]["risk"] for row in machine.records("run")]
    assert sum(risks) == pytest.approx(20, abs=5)
    said = rescore("--gold", "gold.jsonl", "--target-error", 0.1).stderr
    estimate, low, high = map(float, re.findall(r"([\d.]+)%", said.replace("95%", "")))
    assert (low <= estimate < high, "cross-validated" in said) == (True, True)
    missed = {(n, "/shop") for n in range(ROWS) if is_wrong(n)} - flagged(machine)
    assert len(missed) <= 0.1 * (2 * ROWS - len(flagged(machine)))
    assert len(flagged(machine)) < ROWS
    assert machine.read("run/calibration.json")["labels"] == 120
    assert len(machine.read("run/calibration.json")["fitted_on"]) == ROWS
    said = rescore("--gold", "gold.jsonl", "--target-error", 0).stderr
    assert ("No field is left unflagged" in said, "%" in said) == (True, False)


def test_a_budget_flags_the_riskiest(machine, rescore):
    assert "Without --gold nothing measures that" in rescore("--review-budget", 20).stderr
    assert flagged(machine) == {(n, "/shop") for n in range(ROWS) if is_wrong(n)}
    assert machine.read("run/manifest.json")["counts"]["review"] == 20


def test_changed_rules_apply_and_can_be_taken_back(machine, rescore):
    rules = [{"name": "modest", "check": "total < 158"}]
    rescore("--contract", machine.write("new.json", CONTRACT | {"version": 2, "rules": rules}))
    assert flagged(machine) == {(58, "/total"), (59, "/total")}
    last = machine.records("run")[-1]
    assert (last["rules"], last["contract"]["version"]) == ({"modest": "failed"}, 2)
    rescore("--contract", machine.write("old.json", CONTRACT))
    assert flagged(machine) == set()


def test_what_needs_the_model_or_matches_nothing_is_refused(machine, rescore):
    before = json.dumps(machine.records("run"))
    other = machine.write("other.json", CONTRACT | {"schema": record(shop={"type": "string"})})
    assert "needs a new `extract`" in rescore("--contract", other, code=2).stderr
    strangers = machine.write("strangers.jsonl", [{"id": "x", "gold": {"shop": "Oak"}}])
    assert "no line of the gold file" in rescore("--gold", strangers, code=2).stderr
    assert json.dumps(machine.records("run")) == before


def test_a_changed_on_absent_applies_unless_it_needs_the_model(machine, rescore):
    rescore("--contract", machine.write("review.json", CONTRACT | {"on_absent": "review"}))
    manifest = machine.read("run/manifest.json")
    assert manifest["settings"]["on_absent"] == manifest["terms"]["on_absent setting"] == "review"
    forced = machine.write("force.json", CONTRACT | {"on_absent": "force"})
    assert "`force`" in rescore("--contract", forced, code=2).stderr


def test_a_damaged_part_is_named_and_what_it_left_undone_is_told(machine, rescore):
    damaged = machine.write("run/records/0000000-000000001.jsonl", ['{"id": '])
    refused = machine.run("rescore", "run")
    assert (refused.code, refused.stderr.count("\n")) == (2, 1)
    assert f"{damaged} is damaged" in refused.stderr
    (machine.folder / damaged).unlink()
    export = "export", "run", "--output", "out.csv"
    assert "rescoring has not finished" in machine.run(*export).stderr
    rescore()
    assert "Warning" not in machine.run(*export).stderr
