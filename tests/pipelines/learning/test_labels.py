"""Which labels `learn` takes, and what it refuses before any model loads."""

import json

import pytest

from goodform.documents.readers import ReadOptions
from goodform.errors import InputError
from goodform.extraction.extractor import DocumentExtractor
from goodform.learning.learnt_folder import write_folder
from goodform.pipelines.learning.labelled_documents import LabelledDocument, from_gold, from_run
from goodform.pipelines.learning.output_folder import OutputFolder
from goodform.pipelines.learning.syllabus import Syllabus
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import notes
from tests.support.copying_model import CopyingModel
from tests.support.review.runs import flag, record_of
from tests.support.schemas import record

GUESS = {"reference": "guess", "total": 1}


@pytest.fixture
def reviewed_run(queue_of):
    """One record has a corrected total, one a bulk decision, and one no decision."""
    flags = [{"/total": flag()}, {"/total": flag(0.5)}, None]
    records = [record_of(str(n), GUESS, each, notes.note(n)[0]) for n, each in enumerate(flags)]
    queue = queue_of(records, schema=notes.SCHEMA)
    ada = queue.reviewer()
    ada.save(ada.next(), ("edit", "/total", 7))
    assert ada.bulk("keep")["decided"] == 1
    return queue.run


def test_only_what_a_person_checked_is_a_label(reviewed_run):
    [found] = from_run(reviewed_run, notes.contract(), None, print)
    assert found.example.data == {"reference": None, "total": 7}
    assert found.example.labelled == ("/total",)
    assert found.extracted.data == GUESS


def test_a_field_that_is_defined_anew_loses_its_labels(reviewed_run):
    said = []
    wider = record(**notes.SCHEMA["properties"], date={"type": "string"})
    assert len(list(from_run(reviewed_run, notes.contract(wider), None, said.append))) == 1
    changed = record(reference={"type": "string"}, total={"type": "string"})
    assert list(from_run(reviewed_run, notes.contract(changed), None, said.append)) == []
    assert "only the labels of /reference are used" in said[1]


def test_a_gold_row_may_name_a_file_without_its_folder(tmp_path):
    for name in ("a/one.txt", "a/twice.txt", "b/twice.txt", "a/unlabelled.txt"):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"The text of {name}")
    rows = [{"id": name, "gold": {"total": 1, "other": 2}} for name in ("one.txt", "twice.txt")]
    (gold := tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, rows)))
    said = []
    inputs = [str(tmp_path / "in")]
    [found] = from_gold(inputs, str(gold), notes.contract(), ReadOptions(), said.append)
    assert (found.document.text, found.example.data) == ("The text of a/one.txt", {"total": 1})
    assert said == ["No document has the id of 1 gold row."]


@pytest.mark.parametrize(("count", "measured", "folds"), [(10, 10, 5), (30, 10, 1), (80, 20, 1)])
def test_no_measured_document_teaches_its_own_trial(count, measured, folds):
    twice = [*notes.labelled(range(count)), *notes.labelled(range(count))]
    syllabus = Syllabus(notes.contract(), twice, Settings())
    assert (len(syllabus.kept_back), len(syllabus.folds())) == (measured, folds)
    for fold in syllabus.folds():
        taught = {example.text for example in syllabus.examples_without(fold)}
        assert len(taught) == count - len(fold)
        assert taught.isdisjoint(each.document.text for each in fold)


def test_a_second_round_keeps_the_first_ones_labels_and_measures_only_new_ones(tmp_path):
    first = Syllabus(notes.contract(), notes.labelled(range(6)), Settings())
    knowledge = first.knowledge_without([], 60)
    learnt = write_folder(storage_path(str(tmp_path)), first.contract, knowledge)
    second = Syllabus(learnt, notes.labelled(range(4, 12)), Settings())
    assert len(second.keys) == 12
    assert sorted(int(each.document.id) for each in second.kept_back) == list(range(6, 12))
    with pytest.raises(InputError, match="1 labelled document, beside 6 that"):
        Syllabus(learnt, notes.labelled(range(7)), Settings())


def test_a_field_whose_labels_are_not_in_the_text_is_no_longer_copied():
    labelled = notes.labelled(range(6))
    for each in labelled:
        each.data["reference"] = "wholesale"
    contract = Syllabus(notes.contract(), labelled, Settings()).contract
    assert contract.model_dump()["fields"] == {"/reference": {"verbatim": False}}


def test_a_label_that_the_schema_forbids_is_left_out_and_reported(tmp_path):
    rows = notes.rows(range(2))
    rows[0]["gold"]["total"] = "12.50"
    (path := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    said = []
    found = from_gold([str(path)], str(path), notes.contract(), ReadOptions(), said.append)
    assert [list(each.data) for each in found] == [["reference"], ["reference", "total"]]
    assert said == ["Left out 1 label that the schema doesn't allow, in /total."]


def test_a_later_review_of_one_field_keeps_the_earlier_labels_of_the_others():
    labelled = notes.labelled(range(5))
    again = LabelledDocument(labelled[0].document, GUESS | {"total": 9}, ("/total",))
    examples = Syllabus(notes.contract(), [*labelled, again], Settings()).examples_without([])
    [merged] = (each for each in examples if each.id == "0")
    assert merged.data == labelled[0].data | {"total": 9}


async def test_labels_that_did_not_help_change_no_answer_and_count_in_the_next_round(tmp_path):
    first = Syllabus(notes.contract(), notes.labelled(range(6)), Settings())
    kept = write_folder(storage_path(str(tmp_path)), first.contract, first.added_as_spares(None))
    document = notes.labelled([0])[0].document
    old, new = [
        await DocumentExtractor(CopyingModel(), contract, Settings()).extract(document)
        for contract in (notes.contract(), kept)
    ]
    assert old == new
    examples = Syllabus(kept, notes.labelled(range(6, 11)), Settings()).examples_without([])
    assert [each.is_spare for each in examples] == [False] * 11


def test_work_is_resumed_only_for_the_same_labels(tmp_path):
    path = storage_path(str(tmp_path))
    first = OutputFolder(path)
    assert not first.resume("one")
    first.step("result").write(b"1")
    first.note(passes=2)
    again = OutputFolder(path)
    again.check()
    assert (again.resume("one"), again.noted("passes")) == (True, 2)
    assert again.seconds_spent >= first.noted("seconds")
    other = OutputFolder(path)
    assert (other.resume("two"), other.noted("passes")) == (False, None)
    assert not other.step("result").entry()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("in.jsonl --gold few.jsonl --schema schema.json", "too few labels: there are 3"),
        ("in.jsonl --gold other.jsonl --schema schema.json", "no id in common"),
        ("in.jsonl --gold in.jsonl", "give --contract or --schema"),
        ("in.jsonl --schema schema.json", "add --gold"),
        ("in.jsonl --gold in.jsonl --schema schema.json --minutes 0", "above 0"),
        ("in.jsonl --gold in.jsonl --schema schema.json --output .", "is not empty"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(machine, arguments, said):
    machine.write("schema.json", notes.SCHEMA)
    for name, numbers in {"in": range(9), "few": range(3), "other": range(20, 29)}.items():
        machine.write(f"{name}.jsonl", notes.rows(numbers))
    command = machine.run("learn", "--output", "learnt", *arguments.split())
    assert (command.code, said in command.stderr) == (2, True), command.stderr
    assert not (machine.folder / "learnt").exists()
