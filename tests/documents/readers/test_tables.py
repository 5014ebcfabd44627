import csv
import datetime
import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from goodform.documents.readers import Columns, limits
from goodform.errors import ColumnError, FileError
from tests.documents.readers.files import as_rows, outcomes, parquet, read, xlsx

ROWS = [
    {"id": "007", "text": 'Grüße, "Köln"; 5 €\nfür\tSie', "city": "Zürich"},
    {"id": "008", "text": "NA", "city": ""},
]


def table(separator=",", header=("id", "text", "city"), **options):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n", **options)
    writer.writerows([header, *(row.values() for row in ROWS)])
    return file.getvalue()


VARIANTS = {
    "clean": table(),
    **{repr(separator): table(separator) for separator in ";\t|"},
    **{name: table().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{repr(end): table().replace("\n", end) for end in ("\r\n", "\r")},
    "declared": "sep=:\n" + table(":"),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "padded": table(header=(" ID", "Text ", " city ")),
    "titles": 'Text\n"Report, 2024\nMade by;Ann\n\n' + table(";"),
    "empty rows": "\n" + table().replace("008", ",,\n\n008") + ",,\n",
    "joined": table().replace("008", "\ufeffid,text,city\n008"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_documents(name):
    assert as_rows(read(VARIANTS[name], "a.CSV")) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café"),
        ("cp1252", "Señor Muñoz pagó 20 £ por el café"),
        ("cp1252", "It\u2019s \u201cfine\u201d \u2013 São Paulo"),
        ("cp1252", "Não há informações. " * 20),
        ("cp1252", "The invoice was sent to the customer and is now due. " * 20 + "Jörg Müller"),
        ("cp850", "Die Rechnung für die Möbel ist überfällig, bitte prüfen Sie die Beträge"),
        ("cp850", "La facture a été réglée à la réception, après vérification des quantités"),
        ("cp1250", "Děkujeme za vaši objednávku, zboží přijde ve čtvrtek večer"),
        ("cp1251", "Счёт на оплату был отправлен вчера вечером, спасибо за ваш заказ"),
        ("cp932", "請求書を送付いたしますので、ご確認をお願いいたします。"),
    ],
)
def test_older_encodings_are_told_apart(encoding, text):
    assert outcomes(read(f"id\ttext\n1\t{text}\n".encode(encoding), "a.tsv")) == [text]


def test_a_source_is_the_line_where_its_row_begins():
    documents = read('Title\n\ntext,n\n"a\nb",1\nc,2', "a.csv")
    assert [(d.id, d.source) for d in documents] == [("a.csv:4",) * 2, ("a.csv:6",) * 2]


def test_a_very_long_cell_is_kept_unless_over_the_limit(monkeypatch):
    text = "a line, of text\n" * 50_000
    assert outcomes(read(f'id,text\n1,"{text}"\n2,b', "a.csv")) == [text, "b"]
    monkeypatch.setattr(limits, "ROW_CHARACTERS", 300_000)
    assert outcomes(read(f"id,text\n1,{'x' * 900_000}\n2,b", "a.csv")) == ["too_large", "b"]


@pytest.mark.parametrize(("last", "text"), [("c", "c"), ('"c"', "c"), ('5"', '5"')])
def test_an_unclosed_quote_fails_only_its_row(last, text):
    documents = read(f'id,text\n1,"open\n2,b\n3,{last}\n', "a.csv")
    assert outcomes(documents) == ["malformed_row", "b", text]
    assert [d.source for d in documents] == ["a.csv:2", "a.csv:3", "a.csv:4"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('id\ttext\n1\t"Yes" she said', '"Yes" she said'),
        ('id,text\n1,"a \\"b\\", c"', 'a "b", c'),
        ('id, text\n1, "a, b"', "a, b"),
        ("text\nDear Ann, hello; bye", "Dear Ann, hello; bye"),
        ('id,text\n1,"Dear Ann,\nyes, 2\nbye, Bob"', "Dear Ann,\nyes, 2\nbye, Bob"),
    ],
)
def test_loose_quoting_keeps_the_text(content, text):
    assert outcomes(read(content, "a.csv")) == [text]


def test_a_text_with_an_unquoted_separator_is_not_cut_short():
    documents = read("id,text\n1,Paid 5\n2,Paid 1,200 euros\n3,Paid 7", "a.csv")
    assert outcomes(documents) == ["Paid 5", "malformed_row", "Paid 7"]
    assert documents[1].text == "2,Paid 1,200 euros"


def test_no_cell_is_lost_to_its_header():
    [document] = read("text,a,a,,,\nt,1,2,3,,5,", "a.csv")
    assert document.metadata == {"a": "1", "a_3": "2", "column_4": "3", "column_6": "5"}


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("Report\nid;body;kind\n1;a long letter;mail\n2;another one;text\n3;third;mail", "a.csv"),
        (xlsx(S=[["Report"], ["id", "body"], [1, "a letter"]]), "a.xlsx"),
        (parquet({"id": ["1"], "kind": ["a"], "body": ["a letter"]}), "a.parquet"),
    ],
    ids=["csv", "xlsx", "parquet"],
)
def test_another_text_column_is_suggested_and_a_named_id_must_exist(content, label):
    with pytest.raises(ColumnError, match="try --text-column body"):
        read(content, label)
    with pytest.raises(ColumnError, match="no 'key' column"):
        read(content, label, Columns("body", "key"))


def test_every_sheet_that_has_the_column_is_read():
    day = datetime.date(2024, 2, 1)
    book = xlsx(
        Jan=[["Title"], [], [None, "ID", " Text", "day", "n"], [None, 7, "NA", day, 2.5]],
        Notes=[["nothing here"]],
        Feb=[["text", "id"], [12, "007"], [], [None, 8]],
    )
    first, second, third = read(book, "a.xlsx")
    assert as_rows([first, second]) == [
        {"id": "7", "text": "NA", "day": "2024-02-01", "n": 2.5},
        {"id": "007", "text": "12"},
    ]
    assert (first.source, third.source) == ("a.xlsx:Jan:4", "a.xlsx:Feb:4")
    assert third.failure.code == "empty_text"
    assert read(xlsx(S=[["text"], ["a"]]), "a.xlsx")[0].source == "a.xlsx:2"


def test_a_web_table_named_as_a_spreadsheet_gives_rows():
    page = "<table><tr><th>id<th>text<tr><td>007<td>a &amp; b</table>"
    assert as_rows(read(page, "a.xls")) == [{"id": "007", "text": "a & b"}]


def test_parquet_values_become_json():
    content = parquet(
        {
            "id": [7.0],
            "text": [b"caf\xc3\xa9"],
            "price": [Decimal("1.10")],
            "at": [datetime.datetime(2024, 2, 1, 3, 4)],
            "nested": [{"raw": b"\xff", "scores": [float("nan"), 1.5]}],
            "far": pa.array([3_000_000], pa.date32()),
            "broken": pa.array([b"a\xff"]).view(pa.string()),
        }
    )
    [row] = json.loads(json.dumps(as_rows(read(content, "a.parquet")), allow_nan=False))
    assert isinstance(row.pop("far"), str)
    assert row == {
        "id": "7",
        "text": "café",
        "price": "1.10",
        "at": "2024-02-01T03:04:00",
        "nested": {"raw": "/w==", "scores": [None, 1.5]},
        "broken": "a\ufffd",
    }


def test_a_damaged_row_group_fails_only_its_rows():
    content = bytearray(parquet({"text": list("abcdef")}, row_group_size=2))
    start = pq.read_metadata(io.BytesIO(content)).row_group(1).column(0).dictionary_page_offset
    content[start : start + 12] = b"\xff" * 12
    assert outcomes(read(bytes(content), "a.parquet")) == [*"ab", *["corrupt_file"] * 2, *"ef"]


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        (xlsx(S=[["text"]])[:-40], "a.xlsx", "damaged"),
        (parquet({"text": ["a"]})[:-9], "a.parquet", "not a complete Parquet file"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "a.xlsx", "password"),
        (bytes(range(256)) * 9, "a.csv", "not supported"),
    ],
    ids=range(4),
)
def test_an_unreadable_table_is_refused_with_its_cause(content, label, message):
    with pytest.raises(FileError, match=message):
        read(content, label)
