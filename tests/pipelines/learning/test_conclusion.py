from goodform.cli.learning_tables import print_report
from goodform.contracts.contract import load_contract
from goodform.engine.vllm.spec import plan_engine
from goodform.extraction import learnt_files
from goodform.extraction.extractor import DocumentExtractor
from goodform.pipelines.learning.experiment import Experiment
from goodform.pipelines.learning.learn import _conclude
from goodform.pipelines.learning.output_folder import OutputFolder
from goodform.pipelines.learning.syllabus import Syllabus
from goodform.pipelines.learning.trials import Trial
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import notes


async def test_a_tie_is_called_no_help_and_the_labels_are_kept(
    engine, random_model, tmp_path, capsys
):
    contract, settings = notes.contract(), Settings(model=random_model)
    syllabus = Syllabus(contract, notes.labelled(range(5)), settings)
    extractor = DocumentExtractor(engine, contract, settings)
    records = [await extractor.extract(each.document) for each in syllabus.kept_back]
    trial = Trial(contract, syllabus.kept_back, records)
    output = OutputFolder(storage_path(str(tmp_path)))
    experiment = Experiment(contract, syllabus, *plan_engine(settings), settings, output, 60, None)
    print_report(_conclude(experiment, {"before": trial, "examples": trial}, "labels"))
    assert "Nothing helped" in capsys.readouterr().out
    written = load_contract(tmp_path / "contract.yaml")
    assert (written.version, written.with_adapter) == (2, None)
    assert [each.is_spare for each in learnt_files.load(written.learnt).examples] == [True] * 5
