import json

import pytest

from goodform.contracts.nullable import make_nullable
from goodform.documents.document import Document, Failure
from goodform.errors import InputError
from goodform.records import record_json
from goodform.records.record import ContractId, FieldAudit, Record
from tests.pipelines.export.reading import FORMATS, column, list_of, object_of, read

TEXT = {"type": "string"}
ORDER = make_nullable(object_of(items=list_of(object_of(name=TEXT, tags=list_of(TEXT))), note=TEXT))


@pytest.fixture
def mixed_run(make_run):
    def record(name, **parts):
        return record_json.to_json(
            Record(Document(name, f"in:{name}", "", {"box": 7}), ContractId("c", 1), **parts)
        )

    records = [
        record("a", data={"id": "x"}),
        record("b", data={"id": "y"}, fields={"/id": FieldAudit(flagged=True)}),
        record("c", error=Failure("empty_text", "it is empty")),
    ]
    return make_run(object_of(id=TEXT), records=records)


@pytest.mark.parametrize("ending", FORMATS)
def test_unreviewed_and_failed_rows_are_held_back(mixed_run, export, said, ending):
    def ids(**options):
        return column(export(mixed_run, f"out.{ending}", **options), "goodform_id")

    assert ids() == ["a"]
    assert said[-1].endswith("Held back: 1 awaiting review, 1 failed.")
    assert ids(include_unreviewed=True) == ["a", "b"]
    assert ids(include_failed=True) == ["a", "c"]


def test_the_columns_that_goodform_adds(mixed_run, export):
    path = export(mixed_run, "out.jsonl", include_unreviewed=True, include_failed=True)
    _, review, failed = read(path)
    assert review == {
        "goodform_id": "b",
        "goodform_source": "in:b",
        "goodform_status": "review",
        "id": "y",
        "goodform_flagged": ["/id"],
        "goodform_confirmed": [],
        "goodform_changed": [],
        "goodform_error_code": None,
        "goodform_error_message": None,
        "goodform_metadata": {"box": 7},
        "goodform_extra": None,
    }
    assert (failed["id"], failed["goodform_error_code"]) == (None, "empty_text")


@pytest.mark.parametrize("ending", FORMATS)
def test_a_field_may_have_the_name_of_one_of_our_columns(make_run, export, ending):
    data = {"goodform_id": "one", "_Goodform_Status": "two"}
    [row] = read(export(make_run(object_of(**dict.fromkeys(data, TEXT)), [data]), f"o.{ending}"))
    assert data.items() <= row.items()
    assert (row["__goodform_id"], row["__goodform_status"]) == ("000", "ok")


@pytest.mark.parametrize("ending", FORMATS)
def test_a_list_becomes_a_child_table(make_run, export, said, ending):
    items = [{"name": "a", "tags": ["x"]}, {"name": "a", "tags": ["y", "z"]}]
    run = make_run(ORDER, [{"items": None}, {"items": items}, {"items": []}])

    def table(pointer, *names):
        rows = read(export(run, f"out.{ending}", explode=pointer))
        return [" ".join(str(row[name]) for name in names) for row in rows]

    assert table("/items", "goodform_source", "goodform_index", "name") == ["in:1 0 a", "in:1 1 a"]
    assert said[0].startswith("2 records had no items")
    nested = table("/items/*/tags", "goodform_id", "goodform_index_1", "goodform_index", "value")
    assert nested == ["001 0 0 x", "001 1 0 y", "001 1 1 z"]


def test_an_item_has_the_flags_inside_it_and_those_of_its_list(make_run, export):
    fields = {pointer: {"flagged": True} for pointer in ("/items", "/items/10/name", "/note")}
    record = {"status": "review", "data": {"items": [{}] * 11}, "fields": fields}
    run = make_run(ORDER, records=[record])
    path = export(run, "out.parquet", explode="/items/*", include_unreviewed=True)
    assert column(path, "goodform_flagged") == [["/items"]] * 10 + [["/items", "/items/10/name"]]


@pytest.mark.parametrize("pointer", ["/note", "items", "/items/0/tags", ""])
def test_only_a_list_can_be_exploded(make_run, export, pointer):
    with pytest.raises(InputError, match=r"lists are: '/items', '/items/\*/tags'"):
        export(make_run(ORDER), "out.csv", explode=pointer)


@pytest.mark.parametrize("explode", [None, "/items"])
@pytest.mark.parametrize("ending", FORMATS)
def test_rule_outcomes_are_written_only_when_asked_for(make_run, export, ending, explode):
    data = {"items": [{"name": "tea", "tags": []}], "note": None}
    rules = {"adds_up": "passed", "dated": "skipped", "taxed": "skipped"}
    run = make_run(ORDER, records=[{"data": data, "rules": rules}])
    [plain] = read(export(run, f"plain.{ending}", explode=explode))
    [row] = read(export(run, f"ruled.{ending}", explode=explode, include_rules=True))
    added = {name: value for name, value in row.items() if name not in plain}
    if ending in ("csv", "xlsx"):
        added = {name: json.loads(value) for name, value in added.items()}
    assert plain.items() <= row.items()
    assert added == {
        "goodform_rules_passed": ["adds_up"],
        "goodform_rules_failed": [],
        "goodform_rules_skipped": ["dated", "taxed"],
    }
