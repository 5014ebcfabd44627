import json

import pytest

from goodform.documents.readers import Columns, limits
from goodform.errors import ColumnError, FileError
from tests.documents.readers.files import as_rows, outcomes, read

ROWS = [{"id": f"00{n}", "text": f"Köln\u2028{n}\r\nNA", "tag": n} for n in range(7)]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends_give_the_same_documents(encoding, ending):
    documents = read(ending.join(LINES).encode(encoding), "a.jsonl")
    assert as_rows(documents) == ROWS
    step = max(ending.count("\n"), 1)
    assert [d.source for d in documents] == [f"a.jsonl:{1 + step * n}" for n in range(7)]


def test_windows_1252_is_noticed_however_late_it_shows():
    content = '{"text": "plain"}\n' * 20_000 + '{"text": "Grüße, 5 €"}'
    assert read(content.encode("cp1252"), "a.ndjson")[-1].text == "Grüße, 5 €"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b'{"text": "cut', "malformed_row"),
        (b'{"text": "caf\xe9"}', "malformed_row"),
        (b'{"text": "a", "text": "b"}', "malformed_row"),
        (b"[1]", "malformed_row"),
        (b"[" * 100_000, "malformed_row"),
        (b'{"body": "x"}', "missing_text"),
        (b'{"text": ["x"]}', "missing_text"),
        (b'{"text": " "}', "empty_text"),
        (b'{"text": NaN}', "empty_text"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_bad_line_is_a_failed_document_among_good_ones(line, code, place):
    lines = [good.encode() for good in LINES[:2]]
    lines.insert(place, line)
    # A bad byte this early rules out UTF-8, unless the user names it.
    documents = read(b"\n".join(lines), "a.jsonl", encoding=None if line.isascii() else "utf-8")
    bad = documents.pop(place)
    assert (bad.failure.code, bad.id, bad.source) == (code, *[f"a.jsonl:{place + 1}"] * 2)
    assert as_rows(documents) == ROWS[:2]


def test_what_common_writers_emit_is_taken():
    row = '{"ID": 0, " Text ": "a\tb \\ud83d", "score": NaN}'
    for content in (row, f"[{row}]"):
        assert as_rows(read(content, "a.json")) == [
            {"id": "0", "text": "a\tb \ufffd", "score": None}
        ]


def test_a_carriage_return_inside_a_text_does_not_end_its_row():
    assert outcomes(read('{"text": "a\rb"}\n{"text": "c"}', "a.jsonl")) == ["a\rb", "c"]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        ",\n".join(LINES),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "[\n" + ",\n".join(LINES) + "\n]",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"count": 7, "links": [{"to": "x"}], "data": ROWS, "next": None}),
        json.dumps({"data": ROWS}, indent=2),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("label", ["a.json", "a.jsonl", "export"])
def test_every_layout_gives_the_same_documents(content, label):
    assert as_rows(read(content, label)) == ROWS


def test_an_object_with_a_text_column_is_not_an_envelope():
    assert outcomes(read('{"replies": [{"text": "b"}], "text": "a"}', "a.json")) == ["a"]


def test_an_array_is_read_across_blocks_and_a_cut_one_says_so():
    rows = [{"id": str(n), "text": "é" * (n * 7919 % 30_000 + 1)} for n in range(40)]
    content = json.dumps(rows)
    assert as_rows(read(content, "a.json")) == rows
    *good, last = read(content[:-9], "a.json")
    assert (as_rows(good), last.source) == (rows[:-1], "a.json:rest")
    assert last.failure.code == "corrupt_file"


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ('{"id": "1", "body": "a long text"}', ColumnError, "try --text-column body"),
        ('[{"id": "1", "the body": "a text"}]', ColumnError, "try --text-column 'the body'"),
        ('{"Text": "a", "TEXT": "b"}', ColumnError, "both 'Text' and 'TEXT'"),
        ("id,text\n1,hello", FileError, "not JSON Lines: line 1"),
        ('{"data" [{"text": "a"}]}', FileError, "not JSON Lines: line 1"),
        ('["a", "b"]', FileError, "item 1 can't be read"),
    ],
)
def test_a_file_that_can_give_nothing_is_refused(content, error, message):
    with pytest.raises(error, match=message):
        read(content, "a.jsonl")


def test_a_named_id_column_must_exist():
    with pytest.raises(ColumnError, match="no 'key' column"):
        read(LINES[0], "a.jsonl", Columns("text", "key"))


def test_a_line_over_the_limit_fails_alone(monkeypatch):
    monkeypatch.setattr(limits, "ROW_CHARACTERS", 300_000)
    content = "\n".join(json.dumps({"text": text}) for text in ("a", "x" * 900_000, "b"))
    assert outcomes(read(content, "a.jsonl")) == ["a", "too_large", "b"]
