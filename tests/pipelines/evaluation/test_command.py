import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from goodform.cli.main import app
from goodform.errors import UsageError
from goodform.pipelines.evaluation import evaluate_run
from goodform.records.run_folder import RunFolder, to_lines
from goodform.schema import json_pointer
from goodform.storage import storage_path
from tests.support.commands import free_port
from tests.support.monitoring import otlp_receiver

SCHEMA = {"type": "object", "properties": {"total": {}, "tax": {}, "tags": {"type": "array"}}}
CONTRACT = {"name": "c", "version": 1}
DOUBTED = {"risk": 0.9, "flagged": True, "reasons": ["disagrees"], "unconstrained": None}


def record(name, data, **audits):
    fields = {
        pointer: {"risk": 0.1, "flagged": False, "reasons": [], "span": [0, 1], "probability": 0.9}
        | audits.get(pointer[1:], {})
        for pointer, _ in list(json_pointer.walk(data))[1:]
    }
    flagged = any(audit["flagged"] for audit in fields.values())
    status = "review" if flagged else "ok"
    if data is None:
        status = "failed"
    return {"id": name, "source": f"in:{name}", "status": status, "data": data, "fields": fields}


RECORDS = [
    record("1", {"total": 5, "tax": None}, total={"unconstrained": "5.00"}),
    record("2", {"total": 7, "tax": 1}, tax=DOUBTED | {"span": None}),
    record("3", {"total": "\x1b[2J", "tax": None}),
    record("4", None),
    record("stray", {"total": 1, "tax": 1}),
]
GOLD = [
    {"id": 1, "gold": {"total": 5.0, "tax": None, "shop": "x"}},
    {"id": 2, "gold": {"total": 7, "tax": None}},
    {"id": 3, "gold": {"total": 8, "tax": 2}},
    {"id": 4, "gold": {"total": 9, "tax": None}},
    {"id": "lost", "gold": {"total": 1, "tax": 1}},
]


def write(root, records=RECORDS, gold=GOLD):
    folder = RunFolder(storage_path(f"{root}/run"))
    folder.write_manifest({"state": "done", "contract": CONTRACT, "model": {"name": "small"}})
    folder.write_json("schema.json", SCHEMA)
    folder.part("0").write(to_lines(records))
    storage_path(f"{root}/gold.jsonl").write(to_lines(gold))
    return f"{root}/run", f"{root}/gold.jsonl"


def invoke(run, gold, *flags):
    return CliRunner().invoke(app, ["evaluate", run, "--gold", gold, *flags])


def values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def test_every_figure_as_counted_by_hand(tmp_path):
    found = evaluate_run(*write(tmp_path))
    assert values(found.overall) == pytest.approx(
        {
            **{"accuracy": 3 / 8, "precision": 2 / 4, "recall": 2 / 5, "f1": 4 / 9},
            **{"invented": 1 / 3, "missed": 2 / 5, "evidence_hit_rate": 3 / 4, "flagged": 1 / 6},
            **{"silently_wrong": 2 / 8, "right_flagged": 0, "wrong_flagged": 1 / 3},
            **{"auroc": 2 / 3, "auroc_disagreement": 2 / 3, "auroc_probability": 1 / 2},
            **{"brier": (4 * 0.01 + 2 * 0.81) / 6, "ece": (5 * 0.3 + 0.1) / 6},
            **{"unconstrained_usable": 2 / 6, "unconstrained_accuracy": 1 / 2},
            **{"unconstrained_lenient": 1, "documents_right": 1 / 4, "documents_flagged": 1 / 4},
            **{"documents_failed": 1 / 4, "documents_silently_wrong": 1 / 4, "coverage": 4 / 5},
        }
    )
    assert (found.accuracy, found.manifest["state"]) == (3 / 8, "done")
    assert {pointer: metrics["accuracy"].value for pointer, metrics in found.fields.items()} == {
        "/total": 2 / 4,
        "/tax": 1 / 4,
    }
    assert {name: gap.examples for name, gap in found.gaps.items() if gap.count} == {
        "records_without_gold": ["stray"],
        "gold_without_record": ["lost"],
        "not_in_schema": ["/shop"],
    }


@pytest.mark.parametrize(
    ("value", "label"), [(1234.5, "1234.5"), ("2025-01-31", "31/01/2025"), (None, "")]
)
def test_gold_in_another_spelling_is_wrong_and_is_pointed_out(tmp_path, value, label):
    gold = [{"id": "a", "gold": {"total": label}}]
    found = evaluate_run(*write(tmp_path, [record("a", {"total": value})], gold))
    assert (found.accuracy, found.gaps["respelt"].examples) == (0, ["/total"])


def test_lists_and_repeated_ids(tmp_path):
    first = record("a", {"tags": ["y", "x"]}, tags=DOUBTED)
    gold = [{"id": "a", "gold": {"tags": tags}} for tags in ([], ["x", "y", "z"])]
    found = evaluate_run(*write(tmp_path, [first, first | {"source": "in:b"}], gold))
    assert values(found.fields["/tags"])["item_recall"] == 2 / 3
    items = values(found.fields["/tags/*"])
    assert (items["precision"], items["missed"], items["silently_wrong"]) == (1, 1 / 3, 0)
    assert [name for name, gap in found.gaps.items() if gap.count] == [
        "repeated_in_run",
        "repeated_in_gold",
    ]


def test_agreement_needs_no_gold_and_is_symmetric(tmp_path):
    run, _ = write(tmp_path / "a")
    others = [record("1", {"total": 5.0}), record("2", {"total": 7}), record("3", None), RECORDS[3]]
    second, _ = write(tmp_path / "b", others)
    for pair in ((run, second), (second, run)):
        found = evaluate_run(pair[0], None, pair[1])
        assert values(found.overall) == {"agreement": 3 / 6, "documents_agreeing": 1 / 3}
    assert found.gaps["only_in_second_run"].examples == ["stray"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--min accuracy=0.375 --max silently-wrong=25% --min /total:accuracy=0.5", 0),
        ("--min accuracy=0.38", 3),
        ("--max tax:invented=0.3", 3),
        ("--min *:accuracy=0.3", 3),
        ("--min accuracy=0.3 --by-interval", 3),
        ("--min agreement=0", 3),
    ],
)
def test_thresholds(tmp_path, flags, code):
    result = invoke(*write(tmp_path), "--format", "json", *flags.split())
    assert result.exit_code == code
    assert json.loads(result.stdout)["passed"] == (code == 0)
    assert ("must be at" in result.stderr) == (code == 3)


@pytest.mark.parametrize(
    ("flags", "gold", "message"),
    [
        ("--min acuracy=0.9", GOLD, "did you mean accuracy"),
        ("--min accuracy=90", GOLD, "METRIC=VALUE"),
        ("--min /totl:f1=0.9", GOLD, "no field /totl"),
        ("", GOLD[-1:], "no id in common.*'lost'"),
        ("", [{"id": 1, "gold": {"Total": 1}}], "labels none.*/Total"),
        ("", [GOLD[0], {"id": 2, "gold": "n/a"}], "gold.jsonl:2: 'gold' is plain text"),
        ("--against nowhere", GOLD, "not a run folder"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, flags, gold, message):
    with pytest.raises(UsageError, match=message):
        raise invoke(*write(tmp_path, gold=gold), *flags.split()).exception


def test_text_is_gold_where_the_answer_is_text(tmp_path):
    run, gold = write(tmp_path, [record("1", "praise")], [{"id": 1, "gold": "praise"}])
    RunFolder(storage_path(run)).write_json("schema.json", {"enum": ["praise", "complaint"]})
    assert evaluate_run(run, gold).accuracy == 1


def test_text_without_the_engine_installed(tmp_path):
    run, gold = write(tmp_path)
    code = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop().split()))\n"
        "from goodform.cli.main import main; main()"
    )
    missing = "ray vllm torch transformers xgrammar"
    command = [sys.executable, "-c", code, "evaluate", run, "--gold", gold, missing]
    shown = subprocess.check_output(command, text=True)
    assert all(part in shown for part in ("37.5%", "/tax", "1 (lost)"))
    assert "\x1b" not in shown


def test_accuracy_is_sent_as_a_metric_even_where_the_cluster_is_down(machine):
    run, gold = write(machine.folder)
    with otlp_receiver() as receiver:
        variables = receiver.variables | {"RAY_ADDRESS": f"127.0.0.1:{free_port()}"}
        command = machine.run("evaluate", run, "--gold", gold, **variables)
    labels = {"model": "small", "contract": "c", "contract_version": "1", "source": "evaluation"}
    assert receiver.values("structured_output_task_accuracy", **labels) == [3 / 8]
    assert (command.code, command.stderr.count("\n")) == (0, 1)
    assert "can't join the Ray cluster" in command.stderr


def test_in_s3(s3):
    assert evaluate_run(*write(f"s3://{s3.new_bucket()}")).accuracy == 3 / 8
