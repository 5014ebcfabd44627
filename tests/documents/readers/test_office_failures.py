import struct

import pytest
from pptx import Presentation

from goodform.documents.readers import docx, isolation, odt, pptx, rtf
from goodform.documents.readers.limits import UnreadableError
from tests.documents.readers.files import saved
from tests.documents.readers.office_files import members_of, open_document, rich_text, word
from tests.documents.readers.workbooks import zipped

ZIPS = {docx: word(""), pptx: saved(Presentation().save), odt: open_document("")}

each_zip = pytest.mark.parametrize("reader", ZIPS)


def failure(reader, data):
    with pytest.raises(UnreadableError) as caught:
        isolation.call(reader.read, data)
    return caught.value.code


@each_zip
def test_a_damaged_file(reader):
    assert failure(reader, ZIPS[reader][:300]) == "corrupt_file"
    assert failure(reader, zipped({"a.txt": ""})) == "corrupt_file"
    cut_parts = {name: data[:-5] for name, data in members_of(ZIPS[reader]).items()}
    assert failure(reader, zipped(cut_parts)) == "corrupt_file"


@each_zip
def test_a_zip_that_would_unpack_to_too_much(reader):
    data = bytearray(ZIPS[reader])
    # The unpacked size in the directory's last entry.
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 3 << 30)
    assert failure(reader, bytes(data)) == "too_large"


def test_a_file_with_a_password():
    locked = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    assert failure(pptx, locked) == "encrypted"
    manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
    files = {"META-INF/manifest.xml": manifest, "content.xml": b"\x8f\x02"}
    assert failure(odt, open_document("", files=files)) == "encrypted"


@pytest.mark.parametrize(("rows", "columns"), [(10**9, 1), (1, 10**9)])
def test_repeats_that_would_give_too_much_text(rows, columns):
    table = f"""<table:table><table:table-row table:number-rows-repeated="{rows}">
      <table:table-cell table:number-columns-repeated="{columns}"><text:p>x</text:p>
      </table:table-cell></table:table-row></table:table>"""
    assert failure(odt, open_document(table)) == "too_large"


@pytest.mark.parametrize(
    "data", [rich_text("{a} b")[:-1], rich_text("{" * 5000 + "}" * 5000), b"Access denied"]
)
def test_damaged_rich_text(data):
    assert failure(rtf, data) == "corrupt_file"
