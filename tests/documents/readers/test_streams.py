import gzip
import io
import json
import random

import pytest

from goodform.documents.readers import buffered_stream, count_documents, limits, read_documents
from goodform.errors import FileError, StorageError
from tests.documents.readers.files import OPTIONS, outcomes, parquet, pdf, read, xlsx

TEXTS = [random.Random(n).randbytes(500).hex() for n in range(600)]
LINES = "\n".join(json.dumps({"text": text}) for text in TEXTS).encode()
SMALL = {
    "jsonl": b'{"text": "a"}',
    "json": b'[{"text": "a"}]',
    "csv": b"id,text\n1,a",
    "parquet": parquet({"text": ["a"]}),
    "xlsx": xlsx(S=[["text"], ["a"]]),
    "txt": b"a",
    "html": b"<html><p>a",
    "pdf": pdf("a"),
    "eml": b"MIME-Version: 1.0\n\na",
}


@pytest.mark.parametrize("ending", SMALL)
def test_any_format_may_be_gzipped_or_have_no_ending(ending):
    for label in (f"a.{ending}.GZ", f"a.{ending}", "v1.2/part-0000"):
        assert outcomes(read(gzip.compress(SMALL[ending]), label)) == ["a"]
        assert outcomes(read(SMALL[ending], label)) == ["a"]


@pytest.mark.parametrize(
    ("ending", "label"),
    [("xlsx", "a.csv"), ("csv", "a.xls"), ("jsonl", "a.csv"), ("pdf", "a.txt"), ("html", "a.doc")],
)
def test_content_outranks_a_misleading_ending(ending, label):
    assert outcomes(read(SMALL[ending], label)) == ["a"]


@pytest.mark.parametrize(
    ("data", "label"),
    [
        *[(b"", f"a.{ending}") for ending in ("jsonl", "csv", "xlsx", "parquet")],
        (b"\n\n", "a.jsonl"),
        (b"[]", "a.json"),
        (b"id,text\n", "a.csv"),
        (xlsx(S=[]), "a.xlsx"),
    ],
    ids=range(8),
)
def test_a_file_with_no_rows_gives_nothing(data, label):
    assert read(data, label) == []


@pytest.mark.parametrize("label", ["a.jsonl.gz", "a.csv.gz"])
@pytest.mark.parametrize("kept", [20_000, -5000])
def test_a_truncated_gzip_gives_its_whole_rows_and_then_says_so(label, kept):
    data = LINES if "json" in label else "\n".join(["text", *TEXTS]).encode()
    *good, last = read(gzip.compress(data, 1)[:kept], label)
    assert len(good) > 20
    assert outcomes(good) == TEXTS[: len(good)]
    assert "the rest of the file can't be read" in last.failure.message
    with pytest.raises(FileError, match="gzip"):
        read(gzip.compress(data, 1)[:12], label)


def test_gzip_bombs_are_stopped(monkeypatch):
    monkeypatch.setattr(limits, "GZIP_FREE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1 << 20)
    bomb = gzip.compress(b'{"text": "a"}\n{"text": "b"}\n' + b" " * (8 << 20))
    assert outcomes(read(bomb, "a.jsonl.gz")) == ["a", "b", "too_large"]
    assert outcomes(read(bomb, "a.txt.gz")) == ["too_large"]


def test_a_zip_that_would_unpack_too_far_is_refused():
    data = bytearray(SMALL["xlsx"])
    size = data.index(b"PK\x01\x02") + 24
    data[size : size + 4] = (3 << 30).to_bytes(4, "little")
    with pytest.raises(FileError, match="decompressed size is over the limit"):
        read(bytes(data), "a.xlsx")


class Storage(io.BytesIO):
    def __init__(self, data, good_reads=1 << 30):
        super().__init__(data)
        self.good_reads, self.reads = good_reads, 0

    def read(self, size=-1):
        self.reads += 1
        if self.reads > self.good_reads:
            raise StorageError("the bucket is away")
        return super().read(size)


LARGE = {
    "a.jsonl": LINES,
    "a.jsonl.gz": gzip.compress(LINES, 1),
    "a.parquet": parquet({"text": TEXTS}, row_group_size=200),
    "a.xlsx": xlsx(S=[["text"], *([text] for text in TEXTS)]),
    "a.txt": LINES,
    "a.eml": b"Subject: a\n\n" + LINES,
}


@pytest.mark.parametrize("label", LARGE)
def test_a_storage_error_at_any_point_reaches_the_caller(label, monkeypatch):
    monkeypatch.setattr(buffered_stream, "WINDOW_BYTES", 100_000)
    list(read_documents(healthy := Storage(LARGE[label]), label, OPTIONS))
    for good_reads in range(healthy.reads):
        documents = []
        with pytest.raises(StorageError):
            documents.extend(read_documents(Storage(LARGE[label], good_reads), label, OPTIONS))
        assert not any(document.failure for document in documents)


@pytest.mark.parametrize("label", LARGE)
def test_a_small_file_costs_one_read_and_stays_open(label):
    list(read_documents(stream := Storage(LARGE[label]), label, OPTIONS))
    assert (stream.reads, stream.closed) == (1, False)


def test_counting_is_capped_and_does_not_open_a_whole_file():
    assert count_documents(pytest.fail, "a.PDF.gz", OPTIONS) == 1
    for label in ("a.jsonl", "a.parquet"):
        for most, count in ((0, 0), (5, 5), (999, 600)):
            assert (
                count_documents(io.BytesIO(LARGE[label]).__enter__, label, OPTIONS, most) == count
            )
