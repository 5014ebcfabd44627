import json

import pytest

from goodform.errors import InputError, RunError
from goodform.pipelines.inputs import find_inputs, plan_units
from goodform.pipelines.jsonl import Columns

COLUMNS = Columns("text", "id")
ROWS = [{"id": f"00{n}", "text": f"Köln\u2028{n}\r\nNA", "tag": n} for n in range(7)]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(content, name="a.jsonl"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


def read(*names, columns=COLUMNS, limit=None):
    units = plan_units(find_inputs(names, columns), 3, limit)
    return [document for unit in units for document in unit.read(columns)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "big-endian"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends_give_the_same_documents(write, encoding, ending):
    text = ending.join(LINES)
    raw = (
        ("\ufeff" + text).encode("utf-16-be") if encoding == "big-endian" else text.encode(encoding)
    )
    documents = read(write(raw))
    assert [{"id": d.id, "text": d.text, **d.metadata} for d in documents] == ROWS
    step = max(ending.count("\n"), 1)
    assert [d.source for d in documents] == [f"a.jsonl:{1 + step * n}" for n in range(7)]


def test_the_limit_spans_files_and_a_repeated_file_is_read_once(write):
    names = [write("\n".join(LINES), name) for name in ("a.jsonl", "b.jsonl")]
    assert [d.source for d in read(*names, limit=8)][-2:] == ["a.jsonl:7", "b.jsonl:1"]
    assert len(read("a.jsonl", "./a.jsonl", write("", "empty.jsonl"))) == 7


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
def test_a_bad_line_is_a_failed_document_between_good_ones(write, line, code):
    before, bad, after = read(write(b"\n".join([LINES[0].encode(), line, LINES[1].encode()])))
    assert (before.failure, bad.failure.code, after.failure) == (None, code, None)
    assert (bad.id, bad.source) == ("a.jsonl:2", "a.jsonl:2")


def test_what_common_writers_emit_is_taken(write):
    [document] = read(write('{"ID": 0, " Text ": "a\tb \\ud83d", "score": NaN}'))
    assert (document.id, document.text, document.metadata) == ("0", "a\tb \ufffd", {"score": None})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": "1", "body": "a long text"}', "try --text-column body"),
        ("id,text\n1,hello", "not JSON Lines: line 1"),
        ('[\n{"text": "a"},\n{"text": "b"}\n]', "JSON array"),
        ("\n\n", "no documents"),
    ],
)
def test_a_file_that_can_give_nothing_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_a_carriage_return_inside_a_text_does_not_end_its_row(write):
    assert [d.text for d in read(write('{"text": "a\rb"}\n{"text": "c"}', "~a.jsonl"))] == [
        "a\rb",
        "c",
    ]


def test_a_named_id_column_must_exist(write):
    with pytest.raises(InputError, match="no 'key' column"):
        read(write(LINES[0]), columns=Columns("text", "key"))


def test_a_file_that_changes_under_the_job_is_noticed(write):
    [unit] = plan_units(find_inputs([write(LINES[0])], COLUMNS), 3, None)
    write("\n".join(LINES))
    with pytest.raises(RunError, match="changed"):
        unit.read(COLUMNS)
