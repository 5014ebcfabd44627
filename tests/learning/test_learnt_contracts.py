"""A learnt folder, and how extraction uses its examples and ranking."""

import json
import shutil

import pytest

from goodform import Extractor, datafile
from goodform.contracts.catalogue import Catalogue
from goodform.contracts.contract import load_contract
from goodform.documents.document import Document
from goodform.errors import ContractError, UsageError
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.labelled import LabelledText
from goodform.learning.learnt_folder import Knowledge, write_folder
from goodform.pipelines.learning.syllabus import Syllabus
from goodform.records import record_json
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import notes
from tests.support.copying_model import CopyingModel, written
from tests.support.schemas import record


@pytest.fixture
def folder(tmp_path):
    syllabus = Syllabus(notes.contract(), notes.labelled(range(6)), Settings())
    path = tmp_path / "learnt"
    write_folder(storage_path(str(path)), syllabus.contract, syllabus.knowledge_without([], 60))
    return path


async def extracted(contract, text, model=None, **settings):
    extractor = DocumentExtractor(model or CopyingModel(), contract, Settings(**settings))
    return await extractor.extract(Document("1", "1", text))


async def test_a_handful_of_labels_moves_a_field_to_its_place(folder):
    for text, right in map(notes.note, range(50, 54)):
        before = (await extracted(notes.contract(), text)).data
        assert all(before[name] != right[name] for name in right)
        assert (await extracted(load_contract(folder / "contract.yaml"), text)).data == right


async def test_an_examples_value_is_no_candidate_in_a_document_that_lacks_it(folder):
    text, right = notes.note(0)
    without = text.replace(right["reference"], "").replace(f"{right['total']:.2f}", "")
    found = await extracted(load_contract(folder / "contract.yaml"), without)
    assert right["reference"] not in json.dumps(record_json.to_json(found))
    assert found.data["total"] != right["total"]


class Parrot(CopyingModel):
    """Repeats the last answer in its prompt."""

    def attempt(self, request):
        self.requests.append(request)
        return written([m.content for m in request.messages if m.role == "assistant"][-1])


@pytest.mark.parametrize("secret", ["Mara Quill owes the clinic money", "Quill-1042"])
async def test_a_retrieved_example_is_shown_and_its_values_never_come_out(tmp_path, secret):
    schema = record(summary={"type": "string"})
    examples = [
        LabelledText("a", "Clinic bill for Mara Quill, unpaid", {"summary": secret}),
        LabelledText("b", "Weather: rain in the north", {"summary": "It rains up north today"}),
    ]
    knowledge = Knowledge.of_examples(examples, {})
    contract = write_folder(storage_path(str(tmp_path)), notes.contract(schema), knowledge)
    model = Parrot()
    found = await extracted(contract, "Clinic bill for Tom Ash, unpaid", model)
    assert secret in model.requests[0].messages[-2].content
    assert "Quill" not in json.dumps(record_json.to_json(found))


def test_the_folder_can_be_moved_and_served(folder, tmp_path):
    before = load_contract(folder / "contract.yaml")
    shutil.move(folder, moved := tmp_path / "contracts" / "v2")
    [after] = Catalogue.read(moved.parent)
    assert after.learnt.digest == before.learnt.digest
    assert str(tmp_path) not in (moved / "contract.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("examples.jsonl", "../examples.jsonl", "inside the contract's folder"),
        ("ranking.json", "/etc/hostname", "inside the contract's folder"),
        ("ranking.json", "gone.json", "needs its whole folder"),
    ],
)
def test_it_names_only_files_that_it_has(folder, old, new, said):
    path = folder / "contract.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ContractError, match=said):
        load_contract(path)


def test_loading_it_runs_no_code(folder):
    (folder / "trap.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    values = datafile.read(folder / "contract.yaml", "contract", ContractError)
    (folder / "contract.yaml").write_text(datafile.to_yaml(values | {"schema": "trap:Note"}))
    with pytest.raises(ContractError, match="runs no code"):
        load_contract(folder / "contract.yaml")
    assert not (folder / "ran").exists()


async def test_a_damaged_file_is_named(folder):
    (folder / "ranking.json").write_text("{")
    with pytest.raises(ContractError, match=r"ranking\.json is damaged"):
        await extracted(load_contract(folder / "contract.yaml"), "text")


def test_it_is_not_sent_to_an_endpoint(folder):
    with pytest.raises(UsageError, match="note@1"):
        Extractor(folder / "contract.yaml", url="http://127.0.0.1:1")


def test_a_written_contract_keeps_texts_that_look_like_other_values(tmp_path):
    choices = ["no", "1e3", "007", "2025-01-31", "~", "", "a: b", "größe\u2028", 1e-7, 1e22]
    given = notes.contract(record(kind={"enum": choices}), instructions="One\n  two\n")
    loaded = write_folder(storage_path(str(tmp_path)), given, Knowledge.of_examples([], {}))
    assert loaded.model_dump(exclude={"learnt"}) == given.model_dump()
