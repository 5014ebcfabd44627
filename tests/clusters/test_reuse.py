"""`extract --reuse` on a real engine, from a run and a review that an earlier release made."""

import shutil

from tests.cli.test_extract import EXAMPLES
from tests.compatibility.test_stored import FIXTURES, assert_decisions_are_in, exported


def test_a_new_field_is_extracted_and_the_rest_is_kept(machine, random_model):
    shutil.copytree(FIXTURES / "format-1", machine.folder / "first")
    contract = machine.read("first/manifest.json")["contract"] | {"examples": []}
    contract["schema"]["properties"]["urgency"] = {"enum": ["low", "high"]}
    inputs = EXAMPLES / "documents.jsonl", "--contract", machine.write("new.json", contract)
    job = "extract", *inputs, "--output", "run", "--model", random_model
    command = machine.run(*job, "--reuse", "first")
    assert command.code == 0, command.stderr
    assert "Review decisions carried over: 4." in command.stdout

    for old, new in zip(machine.records("first"), machine.records("run"), strict=True):
        assert new["data"].pop("urgency", None) in ("low", "high", None)
        assert new["fields"].pop("/urgency")["risk"] is not None
        assert new["data"] == old["data"]
        assert [audit["risk"] for audit in new["fields"].values()] == [
            audit["risk"] for audit in old["fields"].values()
        ]
    assert_decisions_are_in(exported(machine))
    assert "another --reuse" in machine.run(*job).stderr
