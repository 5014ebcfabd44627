import gzip
import json

import pytest

from goodform.documents.document import Document
from goodform.errors import InputError
from goodform.pipelines.evaluation import Gold, judge
from goodform.records.record import ContractId, FieldAudit, Record
from goodform.schema import json_pointer


def record(name="a", source="in:1", text="", **parts):
    return Record(Document(name, source, text), ContractId("c", 1), **parts)


def judged(data, gold, left_out=(), **row):
    pointers = [
        pointer for pointer, value in json_pointer.walk(data) if not isinstance(value, dict)
    ]
    fields = dict.fromkeys([*pointers, *left_out], FieldAudit())
    return judge(record(data=data, fields=fields), {"gold": gold, **row})


@pytest.mark.parametrize(
    ("value", "wanted", "right"),
    [
        *[(" Blue  SPICE", "blue spice", True), (1, 1.0, True), ("é", "e\u0301", True)],
        *[(None, None, True), ([], None, True), (None, [], True), (None, {"b": None}, True)],
        *[("1", 1, False), (1, True, False), (0, None, False), ("", None, False)],
        *[("a.", "a", False), (1.001, 1, False), (None, {"b": 1}, False), ("x", ["x"], False)],
        *[(None, [1], False), ([], "x", False), ("x", {"b": None}, False)],
    ],
)
def test_sameness(value, wanted, right):
    assert judged({"a": value}, {"a": wanted}) == {"/a": right}


def test_what_is_labelled():
    data = {"a": 1, "b": 2, "c": {"d": 3, "e": None}}
    found = judged(data, {"a": 1, "c": None, "f": 4, "g": None}, left_out=["/f", "/g"])
    assert found == {"/a": True, "/c/d": False, "/c/e": True, "/f": False, "/g": True}
    assert judged(data, data, labelled=["/c"]) == {"/c/d": True, "/c/e": True}
    assert judged(data, data, labelled=[]) == {}


def test_items_are_aligned():
    tea, cake, soup = ({"name": name, "count": 1} for name in ("tea", "cake", "soup"))
    found = judged([{**soup, "count": 2}, cake], [tea, cake, soup])
    assert found == {"": False, "/0/name": True, "/0/count": False} | dict.fromkeys(
        ["/1/name", "/1/count"], True
    )
    assert judged([cake, {**tea, "count": 2}], [tea, cake])[""]
    assert judged(["b", "a", "a"], ["a", "b"]) == {"": False, "/0": True, "/1": True, "/2": False}


def test_labelled_pointers_point_into_gold():
    data = {"items": [{"n": "b", "x": 2}, {"n": "a", "x": 0}], "tags": ["p", "q"]}
    gold = {"items": [{"n": "a", "x": 1}, {"n": "b", "x": 2}], "tags": ["p", "r"]}
    found = judged(data, gold, labelled=["/items/0/x", "/tags/1"])
    assert found == {"/items/1/x": False, "/tags/1": False}


def test_rows_are_matched_by_source_then_id():
    rows = [
        {"id": "a", "source": "in:1", "gold": 1},
        {"id": 7.0, "gold": 2},
        {"id": "b", "text": "one", "gold": 3},
        {"id": "b", "text": "two", "gold": 4},
    ]
    gold = Gold.of(rows)

    def found(name, source, text=""):
        return (gold.row_for(record(name, source, text)) or {}).get("gold")

    assert [found("z", "in:1"), found("a", "moved:5"), found("a", "in:2")] == [1, 1, None]
    assert [found("7", "in:3"), found("b", "in:4", "one"), found("b", "in:5")] == [2, 3, 4]
    assert gold.repeated_ids() == ["b"]
    gold.pin([record(source="in:1")])
    assert found("a", "second-file:1") is None


ROW = {"id": 7, "gold": {"name": "Café"}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.jsonl", b"\n" + json.dumps(ROW).encode() + b"\r\n"),
        ("g.txt", json.dumps(ROW, ensure_ascii=False).encode("utf-16")),
        ("g.json", json.dumps([ROW], indent=2).encode()),
        ("g.jsonl.gz", gzip.compress(json.dumps(ROW).encode(), mtime=0)),
        ("g.csv", 'ID;Gold\n7;"{""name"": ""Café""}"\n8;\n'.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_gold_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert Gold.read(str(tmp_path / name)).rows == [{**ROW, "id": "7"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": 1, "gold": {}}\n{"id": 2, "gold": {\n{"id": 3}', r"g.jsonl:2: .*not JSON"),
        ('{"id": 1, "gold": {}}\n{"id": 2}', "g.jsonl:2 has no 'gold'"),
        ('{"id": 1, "total": 5}', "no 'gold' column"),
        ('{"id": 1, "gold": {}, "labelled": ["total"]}', "JSON Pointers"),
        ("", "no labels"),
    ],
)
def test_unusable_gold_files(tmp_path, content, message):
    (tmp_path / "g.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        Gold.read(str(tmp_path / "g.jsonl"))
