import gzip
import io
import random
import stat
import tracemalloc
import zipfile

import docx
import pytest

from goodform.documents.readers import ReadOptions, limits, read_documents
from goodform.errors import StorageError
from tests.documents.readers.files import (
    OPTIONS,
    archive,
    by_source,
    eml,
    outcomes,
    parquet,
    pdf,
    read,
    saved,
    xlsx,
)
from tests.documents.readers.outlook_files import attachment, msg
from tests.documents.readers.test_streams import Storage

# Offsets in an entry of a zip's directory.
FLAGS, METHOD, CHECKSUM, SIZE = 8, 10, 16, 24


def with_first_entry_changed(data, offset, value):
    at = data.index(b"PK\x01\x02") + offset
    return data[:at] + value + data[at + len(value) :]


def test_each_member_is_read_as_a_file_in_a_folder_is():
    members = {
        "march/": "",
        "march/invoice.pdf": pdf("Total 5"),
        "__MACOSX/march/._invoice.pdf": "x",
        "march/.DS_Store": "x",
        "Thumbs.db": "x",
        "rows.csv": "id,text\n7,a\n8,b",
        "rows.jsonl.gz": gzip.compress(b'{"text": "c"}'),
        "rows.parquet": parquet({"text": ["d"]}),
        "rows.xlsx": xlsx(S=[["text"], ["e"]]),
        "mail.eml": eml("f", {"g.txt": b"g"}),
        "inner.zip": archive({"h": "h"}),
    }
    documents = read(archive(members), "a.zip")
    assert by_source(documents) == {
        "a.zip#1-march/invoice.pdf": "Total 5",
        "a.zip#2-rows.csv:2": "a",
        "a.zip#2-rows.csv:3": "b",
        "a.zip#3-rows.jsonl.gz:1": "c",
        "a.zip#4-rows.parquet:1": "d",
        "a.zip#5-rows.xlsx:2": "e",
        "a.zip#6-mail.eml": "Subject: Hello\n\nf",
        "a.zip#6-mail.eml#1-g.txt": "g",
        "a.zip#7-inner.zip#1-h": "h",
    }
    assert (len(documents[0].pages), documents[1].id) == (1, "7")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("label", ["a.ZIP", "a.zip.gz", "download", "a.csv"])
def test_an_archive_is_known_by_its_content(label, method):
    text = random.Random(0).randbytes(5000).hex()
    data = archive({"a.txt": text, "b.txt": "b"}, method)
    assert outcomes(read(data, label)) == outcomes(read(gzip.compress(data), label)) == [text, "b"]


@pytest.mark.parametrize(
    ("offset", "value", "code"),
    [
        (FLAGS, b"\1", "encrypted"),
        (METHOD, b"\x09", "unsupported_format"),
        (CHECKSUM, b"1234", "corrupt_file"),
        (SIZE, b"\2", "corrupt_file"),
        (SIZE, (3 << 30).to_bytes(4, "little"), "too_large"),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.eml"])
def test_a_member_that_cannot_be_unpacked_fails_alone(name, offset, value, code):
    data = with_first_entry_changed(archive({name: "text\na", "b.txt": "b"}), offset, value)
    assert by_source(read(data, "a.zip")) == {f"a.zip#1-{name}": code, "a.zip#2-b.txt": "b"}


def test_a_member_that_gives_no_rows_fails_alone():
    link = zipfile.ZipInfo("link.txt")
    link.external_attr = stat.S_IFLNK << 16
    members = {"a.csv": "id,body\n1,a", "b.jsonl": "{", "c.xlsx": "PK\3\4", link: "x", "d.txt": "d"}
    documents = read(archive(members), "a.zip")
    assert outcomes(documents) == [
        *("missing_column", "unreadable_file", "corrupt_file", "unsupported_format", "d")
    ]
    assert "--whole-files" in documents[0].failure.message


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (archive({}), "empty_text"),
        (archive({".hidden": "a"}), "empty_text"),
        (archive({"a.txt": "a"})[:-9], "corrupt_file"),
    ],
    ids=range(3),
)
def test_an_archive_that_gives_nothing_is_a_failed_document(data, code):
    assert by_source(read(data, "a.zip")) == {"a.zip": code}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_any_name_gives_a_source_of_its_own_and_writes_nothing(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    names = ["./a.txt", "../a.txt", "b\\a.txt", "b/./a.txt", "a\n.txt", "M??rz", "M!rz"]
    members = dict.fromkeys([*names, zipfile.ZipInfo("./a.txt")], "a")
    data = archive(members).replace(b"M??rz", "März".encode()).replace(b"M!rz", b"M\x84rz")
    assert [source.partition("-")[2] for source in by_source(read(data, "a.zip"))] == [
        *("a.txt", "a.txt", "b/a.txt", "b/a.txt", "a .txt", "März", "März", "a.txt")
    ]
    assert [path.name for path in tmp_path.rglob("*")] == ["here"]


def test_an_office_file_is_not_an_archive_but_a_folder_called_word_is():
    document = docx.Document()
    document.add_paragraph("Letter")
    assert by_source(read(saved(document.save), "a.zip")) == {"a.zip": "Letter"}
    book = archive({"mimetype": "application/epub+zip", "a.html": "<p>a"})
    assert outcomes(read(book, "a.epub")) == ["unsupported_format"]
    assert outcomes(read(archive({"word/a.txt": "a", "xl/b.txt": "b"}), "a.zip")) == ["a", "b"]


def test_an_archive_under_a_name_for_one_document_says_what_to_do():
    [document] = read(archive({"a.txt": "a"}), "a.pdf")
    assert "rename it to .zip" in document.failure.message


def test_an_attached_archive_opens_and_its_tables_stay_whole():
    attached = archive({"a.pdf": pdf("Total 5"), "t.csv": "id,text\n1,a"})
    _, *documents = read(eml("Body", {"z.zip": attached}), "a.eml")
    assert by_source(documents) == {
        "a.eml#1-z.zip#1-a.pdf": "Total 5",
        "a.eml#1-z.zip#2-t.csv": "id,text\n1,a",
    }
    assert documents[0].metadata == {"subject": "Hello", "attachment": "z.zip"}


def test_depth_is_limited():
    data = archive({"a.txt": "a"})
    for _ in range(limits.NESTING_DEPTH - 1):
        data = archive({"z.zip": data})
    assert outcomes(read(data, "a.zip")) == ["a"]
    assert outcomes(read(archive({"z.zip": data, "b.txt": "b"}), "a.zip")) == ["too_large", "b"]


@pytest.mark.parametrize("limit", ["ARCHIVE_MEMBERS", "ARCHIVE_DIRECTORY_BYTES"])
def test_the_number_of_members_is_limited(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    assert by_source(read(archive(dict.fromkeys("abc", "a")), "a.zip")) == {"a.zip": "too_large"}


def test_nested_archives_share_the_limit_on_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "GZIP_FREE_BYTES", 1 << 20)
    text = "a" * 400_000
    flat = archive({"1.txt": text, "2.txt": text, "3.txt": text, "4.txt": "b"})
    assert outcomes(read(flat, "a.zip")) == [text, text, "too_large", "b"]
    for name, inner in (("zip", archive({"a.txt": text})), ("gz", gzip.compress(text.encode()))):
        assert outcomes(read(archive({f"1.{name}": inner}), "a.zip")) == [text]
        nested = archive({f"{number}.{name}": inner for number in range(4)})
        assert outcomes(read(nested, "a.zip")) == ["too_large"] * 4


def test_memory_does_not_grow_with_an_archive_or_a_member():
    row = b'{"text": "%s"}\n' % (b"a" * 100_000)
    stream = io.BytesIO(archive({f"{number}.jsonl": row * 400 for number in range(2)}))
    next(read_documents(stream, "a.zip", OPTIONS))
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_documents(stream, "a.zip", OPTIONS)) == 800
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_a_storage_error_is_not_taken_for_a_damaged_member(monkeypatch):
    monkeypatch.setattr("goodform.documents.readers.buffered_stream.WINDOW_BYTES", 10_000)
    text = random.Random(0).randbytes(20_000).hex()
    data = archive({"a.txt": text, "b.csv": f"text\n{text}"})
    list(read_documents(healthy := Storage(data), "a.zip", OPTIONS))
    for good_reads in range(healthy.reads):
        documents = []
        with pytest.raises(StorageError):
            documents.extend(read_documents(Storage(data, good_reads), "a.zip", ReadOptions()))
        assert not any(document.failure for document in documents)


def test_a_guess_at_a_members_encoding_is_logged(caplog):
    read(archive({"a.csv": "text\nGrüße aus Köln, für Jörg".encode("cp1252")}), "a.zip")
    assert caplog.text.count("a.zip#1-a.csv is not all UTF-8") == 1


@pytest.mark.parametrize("name", ["x.zip", "x.msg", "x"])
def test_a_run_planned_before_archives_were_opened_keeps_its_count(name):
    data = archive({"a.txt": "a", "b.txt": "b"})
    if name == "x.msg":
        data = msg([attachment("b.txt", b"b")], body="a")
    [alone] = read(data, name, opens_archives=False)
    _, attached = read(eml("Body", {name: data}), "a.eml", opens_archives=False)
    assert (alone.source, attached.source) == (name, f"a.eml#1-{name}")
    for document in (alone, attached):
        assert document.failure.code == "unsupported_format"
        assert "start a new run" in document.failure.message
