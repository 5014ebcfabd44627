import itertools

import pytest

from goodform.pipelines.export.job import ExportOptions, export_run
from goodform.records.run_folder import RunFolder, to_lines
from goodform.storage import storage_path


@pytest.fixture
def make_run(tmp_path):
    """Takes a schema, the data of good records, and whole records that override the defaults."""
    numbers = itertools.count()

    def make(schema, data=(), records=(), **manifest):
        run = RunFolder(storage_path(str(tmp_path / f"run{next(numbers)}")))
        run.write_manifest({"state": "done", **manifest})
        run.write_json("schema.json", schema)
        usual = {"status": "ok", "metadata": {}, "data": None, "fields": {}, "error": None}
        given = [*({"data": value} for value in data), *records]
        rows = [{"id": f"{n:03}", "source": f"in:{n}", **usual, **r} for n, r in enumerate(given)]
        for start in range(0, len(rows), 500):
            run.part(f"{start:08}").write(to_lines(rows[start : start + 500]))
        return str(run)

    return make


@pytest.fixture
def said():
    return []


@pytest.fixture
def export(tmp_path, said):
    def run_export(run, name, **options):
        outcome = export_run(ExportOptions(run, f"{tmp_path}/{name}", **options), said.append)
        said.append(outcome.describe())
        return tmp_path / name

    return run_export
