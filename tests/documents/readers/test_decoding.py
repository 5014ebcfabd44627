import gzip
import json
import subprocess
import sys

import pytest

from goodform.errors import FileError
from tests.documents.readers.files import as_rows, outcomes, parquet, pdf, read, xlsx

RUSSIAN = "Счёт на оплату был отправлен вчера вечером, спасибо за ваш заказ"
JAPANESE = "請求書を送付いたしますので、ご確認をお願いいたします。"
# Written below in hp-roman8, a code page that detection does not consider.
GERMAN = "Grüße aus Köln"
LAYOUTS = {
    "a.csv": "id,text\n1,{}",
    "a.jsonl": '{{"id": "1", "text": "{}"}}',
    "a.json": '[{{"id": "1", "text": "{}"}}]',
    "a.txt": "{}",
    "a.html": '<meta charset="koi8-r"><p>{}',
    "a.xls": "<table><tr><th>id<th>text<tr><td>1<td>{}</table>",
}


def mail(body, charset=None):
    declaration = f"Content-Type: text/plain; charset={charset}\n" if charset else ""
    return f"MIME-Version: 1.0\n{declaration}\n".encode() + body


@pytest.mark.parametrize("label", LAYOUTS)
@pytest.mark.parametrize("encoding", ["hp-roman8", "utf-16-be", "cp500"])
def test_a_chosen_encoding_reads_every_text_format(label, encoding):
    content = LAYOUTS[label].format(GERMAN).encode(encoding)
    assert outcomes(read(content, label, encoding=encoding)) == [GERMAN]


@pytest.mark.parametrize("label", ["a.csv", "a.jsonl", "a.json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_is_dropped_under_a_chosen_encoding(label, encoding):
    content = ("\ufeff" + LAYOUTS[label].format(GERMAN)).encode(encoding)
    assert as_rows(read(content, label, encoding=encoding)) == [{"id": "1", "text": GERMAN}]


def test_files_that_are_not_text_ignore_a_chosen_encoding():
    files = {
        "a.pdf": pdf("é"),
        "a.xlsx": xlsx(S=[["text"], ["é"]]),
        "a.parquet": parquet({"text": ["é"]}),
        "a.eml": mail("é".encode()),
    }
    for label, content in files.items():
        assert outcomes(read(content, label, encoding="utf-16")) == ["é"]


def test_in_an_email_a_chosen_encoding_serves_where_none_is_declared():
    undeclared = f"Subject: {GERMAN}\n".encode("hp-roman8") + mail(GERMAN.encode("hp-roman8"))
    assert outcomes(read(undeclared, "a.eml", encoding="hp-roman8")) == [
        f"Subject: {GERMAN}\n\n{GERMAN}"
    ]
    declared = mail(RUSSIAN.encode("koi8-r"), "koi8-r")
    assert outcomes(read(declared, "a.eml", encoding="hp-roman8")) == [RUSSIAN]


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("iso-8859-15", "iso-8859-15", "5 €"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("iso-8859-1", "utf-8", "5 €"),
        ("utf-8", "cp1251", RUSSIAN),
        ("us-ascii", "cp1251", RUSSIAN),
        ("no-such-charset", "cp1251", RUSSIAN),
        ("iso-2022-jp", "iso-2022-jp", JAPANESE),
        ("iso-2022-jp", "iso-2022-jp", "plain words " * 300 + JAPANESE + " and more" * 300),
        ("gb2312", "gbk", "发票"),
    ],
    ids=range(9),
)
def test_a_declared_code_page_is_believed_unless_the_bytes_are_unicode(declared, actual, text):
    page = f'<meta charset="{declared}"><p>{text}'.encode(actual)
    assert outcomes(read(page, "a.html")) == [text]
    assert outcomes(read(mail(text.encode(actual), declared), "a.eml")) == [text]


@pytest.mark.parametrize(("encoding", "text"), [("utf-8", "é"), ("cp1251", RUSSIAN)], ids=range(2))
@pytest.mark.parametrize("offset", [100_000, (1 << 19) - 1])
def test_the_first_telling_byte_may_come_late_or_end_a_block(encoding, text, offset):
    start = "id\x01text\n" + "1\x01plain\n" * 10_000 + "2\x01"
    content = start.ljust(offset, "x") + text
    last = read(content.encode(encoding), "a.csv")[-1]
    assert last.text.lstrip("x") == text


def test_tags_do_not_outweigh_the_one_accent_of_a_page():
    page = "<html><script>no</script><p>Café <b>open</b></p></html>"
    assert outcomes(read(page.encode("cp1252"), "a.html")) == ["Café open"]


def test_rows_before_gzip_damage_survive_detection():
    content = gzip.compress("text\nGrüße\nKöln\n".encode())[:-4]
    assert outcomes(read(content, "a.csv.gz")) == ["Grüße", "Köln", "corrupt_file"]


@pytest.mark.parametrize(("good_rows", "encoding"), [(2000, None), (1, "utf-8")])
def test_a_row_that_does_not_fit_fails_alone_and_names_the_encoding(good_rows, encoding):
    content = ("text\n" + f"{GERMAN}\n" * good_rows).encode() + b"caf\xe9\nend"
    *good, bad, last = read(content, "a.csv", encoding=encoding)
    assert outcomes([*good, last]) == [GERMAN] * good_rows + ["end"]
    assert (bad.failure.code, bad.text) == ("malformed_row", "caf\\xe9")
    assert "not valid utf-8; give the file's encoding with --encoding" in bad.failure.message


def test_a_file_that_does_not_fit_the_chosen_encoding_says_so():
    for label in ("a.txt", "a.html"):
        [document] = read(b"caf\xe9 open", label, encoding="utf-8")
        assert document.failure.code == "corrupt_file"
        assert "not valid utf-8" in document.failure.message
    with pytest.raises(FileError, match="not valid utf-16"):
        read("id,text\n1,a", "a.csv", encoding="utf-16")


def test_the_command_warns_of_a_guess_and_takes_an_encoding(tmp_path):
    def dry_run(*flags):
        command = [sys.executable, "-m", "goodform", "extract", str(path), "--dry-run", *flags]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True)

    path = tmp_path / "a.csv"
    path.write_text(f"id,text\n1,{GERMAN}\n", "hp-roman8")
    assert dry_run().stderr.count("give --encoding") == 1
    chosen = dry_run("--encoding", "hp-roman8")
    assert json.loads(chosen.stdout)["text"] == GERMAN
    assert "--encoding" not in chosen.stderr
