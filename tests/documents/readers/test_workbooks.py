import gzip
from email.message import EmailMessage

import pytest

from goodform.errors import FileError
from tests.documents.readers.files import as_rows, outcomes, read, xlsx
from tests.documents.readers.workbooks import ods, xls, xlsb, zipped

BUILDERS = {"xlsx": xlsx, "xlsb": xlsb, "xls": xls, "ods": ods}
TEXT = "Grüße & <5 €>\n請求書 🧾"
SMALL = [["id", "text"], [1, "a"]]

each_format = pytest.mark.parametrize("ending", BUILDERS)


@each_format
def test_rows_keep_their_values_and_places(ending):
    book = BUILDERS[ending](
        Jan=[[], [None, "Title"], [], [None, "ID", "Text", "n"], [None, 7, TEXT, 2.5]],
        Notes=[["nothing here"]],
        Feb=[["text", "id"], [12, "007"]],
    )
    documents = read(book, f"a.{ending}")
    assert as_rows(documents) == [{"id": "7", "text": TEXT, "n": 2.5}, {"id": "007", "text": "12"}]
    assert [d.source for d in documents] == [f"a.{ending}:Jan:5", f"a.{ending}:Feb:2"]


@each_format
def test_a_workbook_may_be_misnamed_gzipped_or_attached(ending):
    book = BUILDERS[ending](S=SMALL)
    assert outcomes(read(book, "a.csv")) == ["a"]
    assert outcomes(read(gzip.compress(book), f"a.{ending}.gz")) == ["a"]
    # An .xls has the same container as a .doc or a .msg.
    assert outcomes(read(book, "a")) == ["unsupported_format" if ending == "xls" else "a"]
    mail = EmailMessage()
    mail.set_content("See the table.")
    mail.add_attachment(book, "application", "octet-stream", filename=f"a.{ending}")
    assert outcomes(read(bytes(mail), "a.eml"))[1:] == ["id | text\n1 | a"]


@each_format
def test_a_workbook_that_is_cut_short_is_refused(ending):
    book = BUILDERS[ending](S=SMALL)
    with pytest.raises(FileError, match="damaged"):
        read(book[: min(len(book) // 2, 1000)], f"a.{ending}")


def test_an_xls_is_not_taken_for_the_zip_inside_it():
    theme = zipped({f"theme/{n}.xml": "" for n in range(100)})
    assert outcomes(read(xls(theme, S=SMALL), "a.xls")) == ["a"]
