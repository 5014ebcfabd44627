import json
import pickle

import pytest

from goodform.documents.readers import Columns
from goodform.errors import ColumnError
from tests.documents.readers.files import archive, by_source, outcomes, parquet, read, xlsx

TEXT = "Item | Debit | Credit\nRent, May | | 5\nFee | 7"
TABLES = {
    "a.csv": 'Item,Debit,Credit\r\n"Rent, May",,5\r\n\r\nFee,7,\r\n',
    "semicolons.csv": "Item;Debit;Credit\nRent, May;;5\nFee;7;",
    "declared.csv": "sep=#\nItem#Debit#Credit\nRent, May##5\nFee#7#",
    "tabs.xls": "Item\tDebit\tCredit\nRent, May\t\t5\nFee\t7\t".encode("utf-16"),
    "noname": 'Item,Debit,Credit\n"Rent, May",,5\nFee,7,',
    "a.xlsx": xlsx(S=[["Item", "Debit", "Credit"], ["Rent, May", None, 5], ["Fee", 7]]),
    "a.parquet": parquet({"Item": ["Rent, May", "Fee"], "Debit": [None, 7], "Credit": [5, None]}),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_one_document_with_its_empty_cells(name):
    assert by_source(read(TABLES[name], name, whole_files=True)) == {name: TEXT}
    zipped = archive({name: TABLES[name]})
    assert by_source(read(zipped, "z.zip", whole_files=True)) == {f"z.zip#1-{name}": TEXT}


def test_a_decimal_comma_is_not_a_separator():
    table = "Invoice;17\nPen;2;1,50\nInk;3;2,50\nTotal;4,00"
    assert outcomes(read(table, "a.csv", whole_files=True)) == [table.replace(";", " | ")]


def test_a_row_with_an_unclosed_quote_is_kept_as_it_stands():
    assert outcomes(read('a,b\n"c,d\ne,f', "a.csv", whole_files=True)) == ['a | b\n"c,d\ne | f']


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "noname"])
def test_json_is_its_text_with_letters_unescaped(name):
    rows = [{"text": "Müller 😀", "path": "C:\\u00fc\x01"}, {"text": 'a "b"'}]
    given, wanted = (
        "\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows)
        for escaped in (True, False)
    )
    assert by_source(read(given, name, whole_files=True)) == {name: wanted}


def test_an_empty_table_is_a_failed_document():
    assert outcomes(read("", "a.csv", whole_files=True)) == ["empty_text"]


def test_only_a_missing_text_column_offers_the_flag():
    with pytest.raises(ColumnError, match="--whole-files") as raised:
        read("id,body\n1,a", "a.csv")
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error).startswith("a.csv has no 'text' column (it has 'id', 'body'); try ")
    assert str(error) == str(raised.value)
    with pytest.raises(ColumnError, match=r"try --id-column NAME$"):
        read("id,text\n1,a", "a.csv", Columns("text", "key"))
