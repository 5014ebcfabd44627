from datetime import datetime

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from goodform.errors import InputError
from goodform.pipelines.export import xlsx_file
from tests.pipelines.export.reading import column, list_of, object_of, read

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
FORMULAS = ["=1+1", "+49 30", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"]


def test_cells_have_their_types(make_run, export):
    fields = object_of(
        total=NUMBER | {"multipleOf": 0.01},
        day=TEXT | {"format": "date"},
        paid={"type": "boolean"},
        tags=list_of(TEXT),
        note=TEXT,
    )
    data = {"total": -9.7, "day": "2024-02-29", "paid": False, "tags": ["é"], "note": 'a,"b"\nc'}
    run = make_run(object_of(bill=fields), [{"bill": data}, {"bill": None}])
    for ending, expected, null in [
        ("csv", ["-9.70", "2024-02-29", "false", '["é"]', data["note"]], ""),
        ("xlsx", [-9.7, datetime(2024, 2, 29), False, '["é"]', data["note"]], None),
    ]:
        full, absent = read(export(run, f"out.{ending}"))
        assert full["goodform_id"] == "000"
        assert [full[f"bill.{name}"] for name in data] == expected
        assert {absent[f"bill.{name}"] for name in data} == {null}


def test_formulas_stay_text(make_run, export, said):
    texts = [*FORMULAS, "{=1}", "'tis", "<r>a & b</r>"]
    run = make_run(object_of(**{"=x": TEXT}), [{"=x": text} for text in texts])
    guarded = [f"'{text}" for text in FORMULAS]
    assert column(export(run, "out.csv"), "'=x") == [*guarded, *texts[len(FORMULAS) :]]
    assert "apostrophe (8 times)" in said[0]
    cells = openpyxl.load_workbook(export(run, "out.xlsx")).active["D"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=x", *texts]]


def test_a_number_or_text_is_a_number_where_nothing_is_lost(make_run, export):
    run = make_run({"type": ["number", "string"]}, [-1.5, "-2.50", "007", "-x", 1e-7])
    assert column(export(run, "o.csv"), "value") == ["-1.5", "-2.50", "007", "'-x", "0.0000001"]
    assert column(export(run, "o.xlsx"), "value") == [-1.5, -2.5, "007", "-x", 1e-7]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_dotted_names_do_not_clash(make_run, export, ending):
    schema = object_of(**{"a.b": TEXT, "a": object_of(b=TEXT), "No. 1": TEXT})
    run = make_run(schema, [{"a.b": "flat", "a": {"b": "nested"}, "No. 1": "plain"}])
    [row] = read(export(run, f"out.{ending}"))
    assert (row["a\\.b"], row["a.b"], row["No. 1"]) == ("flat", "nested", "plain")


def test_what_excel_would_change_is_text(make_run, export, said):
    numbers = [10**15 - 1, 10**15 + 1, 0.1 + 0.2, 10**40 + 1]
    written = column(export(make_run(NUMBER, numbers), "out.xlsx"), "value")
    assert written == [numbers[0], *map(str, numbers[1:])]
    assert "15 digits are text (3 times)" in said[0]
    run = make_run(TEXT | {"format": "date"}, ["1899-12-31"])
    assert column(export(run, "out.xlsx"), "value") == ["1899-12-31"]


def test_control_characters_survive(make_run, export):
    texts = ["a\x00b\x1b\r\nc", "_x0041_", "<r>x</r>"]
    run = make_run(TEXT, texts)
    sheet = CalamineWorkbook.from_path(export(run, "out.xlsx")).get_sheet_by_index(0)
    assert [row[3] for row in sheet.to_python()[1:]] == texts
    assert column(export(run, "out.csv"), "value") == texts


def test_a_long_text_is_never_cut(make_run, export):
    longest = "x" * 32_767
    path = export(make_run(TEXT, [longest]), "out.xlsx")
    with pytest.raises(InputError, match="in:0: value has 32,768 characters"):
        export(make_run(TEXT, ["😀" * 16_384]), "out.xlsx")
    assert column(path, "value") == [longest]


def test_rows_go_on_to_the_next_sheet(make_run, export, monkeypatch, said):
    monkeypatch.setattr(xlsx_file, "SHEET_ROWS", 2)
    book = openpyxl.load_workbook(export(make_run(TEXT, "abcd"), "out.xlsx"))
    sheets = [[cell.value for cell in sheet["D"]] for sheet in book]
    assert sheets == [["value", "a", "b"], ["value", "c", "d"]]
    assert "a sheet was full" in said[0]
