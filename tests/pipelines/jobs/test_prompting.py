"""A run goes on with the way of prompting that it began with."""

import pytest

from goodform.contracts.contract import Contract
from goodform.pipelines.jobs.extract_job import ExtractJob
from goodform.pipelines.jobs.job import JobOptions
from goodform.settings import Settings
from tests.support.schemas import TICKET


@pytest.mark.parametrize(
    ("begun", "given", "used", "resumes"),
    [
        ("whole", "auto", "whole", True),
        ("staged", "auto", "staged", True),
        ("auto", "auto", "auto", True),
        ("whole", "staged", "staged", False),
        ("auto", "whole", "whole", False),
    ],
)
def test_auto_takes_the_setting_of_the_run(tmp_path, random_model, begun, given, used, resumes):
    def job(prompting):
        settings = Settings(model=random_model, prompting=prompting)
        options = JobOptions(["in"], str(tmp_path / "run"), settings)
        return ExtractJob(options, Contract(name="c", schema=TICKET))

    first = job(begun)
    _, begun_terms, manifest = first.describe()
    first.folder.write_manifest(manifest)
    first.folder.part("0").write(b"")

    task, terms, manifest = job(given).describe()

    assert task.settings.prompting == manifest["settings"]["prompting"] == used
    assert (terms == begun_terms) == resumes
