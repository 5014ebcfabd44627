"""A row over the limit is one failed document, whatever it holds, and its neighbours are read."""

import csv
import gzip
import io
import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from goodform.documents.readers import content, limits, read_documents
from goodform.documents.readers.csv_quotes import QuoteScanner
from tests.documents.readers.files import OPTIONS, by_source, outcomes, read, saved, xlsx

LIMIT = 20_000
CELLS = {
    "lines": "a line of text\n" * 5000,
    "marks": 'He said, "no";\tthen\r\n\n"yes",\n7,"x"\n' * 2000,
    "a long line first": 'x,"' * 30_000 + "\nand\nmore",
    "a long line later": "some\nlines\n" + 'x,"\\' * 30_000 + "\nand\nmore\n",
    "only quotes": '"' * 50_001,
    "brackets": '}]\\"[{' * 10_000,
}
PLAIN_ROWS = "".join(f"{number},row {number}\n" for number in range(2, 5002))
PLAIN_TEXTS = [f"row {number}" for number in range(2, 5002)]


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "ROW_CHARACTERS", LIMIT)
    monkeypatch.setattr(content, "_BLOCK_BYTES", 4099)


def as_csv(texts, separator=","):
    file = io.StringIO()
    rows = [(f"r{number}", text, "end") for number, text in enumerate(texts)]
    csv.writer(file, delimiter=separator).writerows([("id", "text", "note"), *rows])
    return file.getvalue()


def as_objects(texts):
    return [{"text": text, "tags": [{"a": 1}]} for text in texts]


WRITERS = {
    "a.csv": as_csv,
    "a.tsv": lambda texts: as_csv(texts, "\t"),
    "a.csv.gz": lambda texts: gzip.compress(as_csv(texts, ";").encode()),
    "a.jsonl": lambda texts: "\n".join(map(json.dumps, as_objects(texts))),
    "array.json": lambda texts: json.dumps(as_objects(texts)),
    "envelope.json": lambda texts: json.dumps({"data": as_objects(texts)}, indent=1),
    "a.parquet": lambda texts: saved(lambda file: pq.write_table(pa.table({"text": texts}), file)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_row_over_the_limit_fails_alone(name):
    for cell in CELLS.values():
        texts = [cell, "a", cell, cell, 'b, "c"\nd', cell]
        expected = ["too_large" if text is cell else text for text in texts]
        assert outcomes(read(WRITERS[name](texts), name)) == expected


def test_so_does_a_row_of_a_sheet():
    book = xlsx(rows=[["text"], ["a"], ["x" * (LIMIT + 1)], ["b"]])
    assert outcomes(read(book, "a.xlsx")) == ["a", "too_large", "b"]


def test_rows_keep_their_line_numbers_and_the_failure_names_its_last_line():
    documents = read(f'id,text\n1,"{CELLS["lines"]}"\n2,b\n3,"{CELLS["lines"]}"', "a.csv")
    assert by_source(documents) == {
        "a.csv:2": "too_large",
        "a.csv:5003": "b",
        "a.csv:5004": "too_large",
    }
    assert "whose quotes end on line 5002" in documents[0].failure.message


@pytest.mark.parametrize(
    ("last", "texts"), [("", []), ('9999,"c"\n', ["c"]), ('9999,5"\n', ['5"'])]
)
def test_an_unclosed_quote_fails_only_its_row_however_much_follows(last, texts):
    documents = read(f'id,text\n1,"open\n{PLAIN_ROWS}{last}', "a.csv")
    assert outcomes(documents) == ["malformed_row", *PLAIN_TEXTS, *texts]


def test_an_unclosed_quote_on_a_long_line_or_before_a_long_row():
    documents = read(f'id,text\n1,"{"x" * 2 * LIMIT}\n{PLAIN_ROWS}', "a.csv")
    assert outcomes(documents) == ["too_large", *PLAIN_TEXTS]
    documents = read(f'id,text\n1,"open\n2,"{"x" * 2 * LIMIT}\nmore"\n3,c', "a.csv")
    assert outcomes(documents) == ["malformed_row", "too_large", "c"]


def test_an_unclosed_quote_before_damage_costs_no_row_in_between():
    damaged = gzip.compress(f'id,text\n1,"open\n{PLAIN_ROWS}'.encode())[:-4]
    assert outcomes(read(damaged, "a.csv.gz")) == ["malformed_row", *PLAIN_TEXTS, "corrupt_file"]


def test_a_json_value_that_never_ends_costs_the_rest_and_says_so():
    documents = read('[{"text": "a"}, {"text": "' + "x" * 3 * LIMIT, "a.json")
    assert by_source(documents) == {"a.json:1": "a", "a.json:rest": "too_large"}


def test_a_whole_file_with_such_a_row_is_too_large():
    assert outcomes(read(as_csv([CELLS["lines"]]), "a.csv", whole_files=True)) == ["too_large"]


@pytest.mark.parametrize("name", ["a.csv", "array.json"])
def test_the_row_is_not_held_in_memory(name):
    stream = io.BytesIO(WRITERS[name](["a", ("x" * 999 + "\n") * 16_000, "b"]).encode())
    tracemalloc.start()
    try:
        found = outcomes(read_documents(stream, name, OPTIONS))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found == ["a", "too_large", "b"]
    assert peak < 8_000_000


@pytest.mark.parametrize("spaced", [False, True])
def test_the_scanner_reads_quotes_as_csv_does_wherever_a_line_is_cut(spaced):
    chance = random.Random(0)
    for _ in range(2000):
        line = "".join(chance.choices('"", a', k=chance.randint(1, 9)))
        cut = chance.randint(0, len(line))
        scanner = QuoteScanner(",", spaced=spaced)
        scanner.take(line[:cut])
        scanner.take(line[cut:])
        try:
            expected = len(next(csv.reader([line], strict=True, skipinitialspace=spaced)))
        except csv.Error as cause:
            expected = "open" if "end of data" in str(cause) else "broken"
        found = "broken" if scanner.is_broken else "open" if scanner.is_in_quotes else scanner.cells
        assert found == expected, line
