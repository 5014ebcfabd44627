import json
import re
import signal

import httpx
import pytest

from tests.support.monitoring import otlp_receiver
from tests.support.review.desks import Desk
from tests.support.review.runs import flag, invoice, write_part, write_run

HEAVY = ("ray", "vllm", "torch", "transformers", "xgrammar", "cachetools")


@pytest.fixture
def light(machine):
    """A machine on which the engine's packages can't be imported."""
    (folder := machine.folder / "missing").mkdir()
    for name in HEAVY:
        (folder / f"{name}.py").write_text("raise ImportError")
    machine.environment["PYTHONPATH"] += f":{folder}"
    return machine


def test_an_acknowledged_decision_survives_kill_9(light, database):
    run = write_run(light.folder / "run", [], state="running")
    server = light.start(
        "review", "run", "--port", 0, "--database", database, GOODFORM_REVIEW_SAMPLE="0"
    )
    url = server.until(lambda: re.search(r"http://\S+", server.stderr))[0]
    write_part(run, 1, [invoice("a", {"/tax": flag()})])
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        ada = Desk(client, "ada")
        ada.save(server.until(ada.next), ("edit", "/tax", 12.5))
        server.process.send_signal(signal.SIGKILL)
    assert server.wait().code == -signal.SIGKILL

    export = light.start("export", "run", "--output", "out.csv", "--database", database)
    gold = light.run(
        "export", "run", "--gold", "--output", "gold.jsonl", GOODFORM_DATABASE=database
    )
    assert "People confirmed 0 values and changed 1." in export.wait().stdout, export.stderr
    assert ",12.5," in (light.folder / "out.csv").read_text()
    assert gold.stdout.startswith("Wrote 1 gold row with 1 labelled value")
    assert light.read("gold.jsonl")["gold"]["tax"] == 12.5
    assert light.outside_contacts() == ""


def test_the_backlog_and_the_accuracy_go_over_otlp(light):
    write_run(light.folder / "run", [invoice(name, {"/tax": flag()}) for name in "ab"])
    receiver = light.enter(otlp_receiver())
    server = light.start(
        "review", "run", "--port", 0, GOODFORM_REVIEW_SAMPLE="0", **receiver.variables
    )
    url = server.until(lambda: re.search(r"http://\S+", server.stderr))[0]
    labels = {"contract": "invoice", "contract_version": "1"}
    server.until(lambda: receiver.values("goodform_review_backlog", **labels) == [2])
    assert receiver.values("structured_output_task_accuracy") == []
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        ada = Desk(client, "ada")
        ada.save(ada.next(), ("edit", "/tax", 12.5))
    server.until(lambda: receiver.values("goodform_review_backlog", **labels) == [1])
    accuracy = receiver.values("structured_output_task_accuracy", source="review", **labels)
    assert accuracy == [pytest.approx(10 / 11)]
    assert server.press_ctrl_c().code == 0
    assert len(server.stderr.splitlines()) == 3, server.stderr


def test_bad_usage_is_one_line_and_ctrl_c_is_clean(machine):
    write_run(machine.folder / "run", [])
    (machine.folder / "batch").mkdir()
    manifest = {"format": 1, "kind": "openai-batch"}
    (machine.folder / "batch/manifest.json").write_text(json.dumps(manifest))
    server = machine.start("review", "run", "--port", 0)
    port = server.until(lambda: re.search(r":(\d+)/", server.stderr))[1]
    refused = {
        "reviewers must sign in": ["run", "--host", "0.0.0.0"],
        "can't listen on 127.0.0.1": ["run", "--port", port],
        "no fields to review": ["batch", "--port", 0],
    }
    for words, command in {w: machine.start("review", *a) for w, a in refused.items()}.items():
        assert (command.wait().code, command.stderr.count("\n")) == (2, 1)
        assert words in command.stderr
    assert server.press_ctrl_c().code == 0
    assert "Traceback" not in server.stderr
