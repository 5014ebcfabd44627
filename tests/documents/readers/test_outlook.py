import datetime
import gzip

import compressed_rtf
import pytest

from tests.documents.readers.files import NO_OCR, archive, by_source, eml, outcomes, pdf, png, read
from tests.documents.readers.outlook_files import (
    Narrow,
    attached_message,
    attachment,
    compound_file,
    msg,
    part,
)

TABLE = "<table><tr><td>Café<td><td>5 €</table>"


def test_headers_are_put_together_from_properties():
    data = msg(
        recipients=[
            part(recipient_type=1, display_name="Bo", smtp_address="bo@example.com"),
            part(recipient_type=1, display_name="Cy", email_address="/O=ACME/CN=CY"),
            part(recipient_type=2, email_address="di@example.com"),
            part(recipient_type=3, email_address="blind@example.com"),
        ],
        sender_name="Jörg",
        sender_email_address="j@example.com",
        client_submit_time=datetime.datetime(2024, 3, 5, 9, 30, tzinfo=datetime.UTC),
        subject="Grüße",
        body="One\r\nTwo\r\n",
    )
    [document] = read(data, "a.msg")
    assert document.text == (
        "From: Jörg <j@example.com>\nTo: Bo <bo@example.com>, Cy\nCc: di@example.com\n"
        "Date: Tue, 05 Mar 2024 09:30:00 +0000\nSubject: Grüße\n\nOne\nTwo"
    )
    assert list(document.metadata) == ["from", "to", "cc", "date", "subject"]


def test_internet_headers_are_preferred():
    headers = (
        "From: =?utf-8?q?J=C3=B6rg?= <j@example.com>\r\nDate: Tue, 5 Mar 2024 23:30:00 -0800\r\n"
        'Content-Type: multipart/mixed; boundary="x"\r\n\r\n'
    )
    [document] = read(msg(transport_message_headers=headers, sender_name="J", body="a"), "a.msg")
    assert document.metadata == {
        "from": "Jörg <j@example.com>",
        "date": "Tue, 5 Mar 2024 23:30:00 -0800",
    }


@pytest.mark.parametrize(
    "properties",
    [
        {"html": TABLE.encode(), "internet_codepage": 65001},
        {"html": TABLE.encode("cp1252"), "internet_codepage": 1252},
        {"body_html": TABLE},
    ],
)
def test_html_is_preferred_to_plain_text(properties):
    assert outcomes(read(msg(body="stub", **properties), "a.msg")) == ["Café | | 5 €"]


def test_strings_in_a_code_page_are_read():
    word = Narrow("Лифт".encode("cp1251"))
    data = msg([attachment(word, b"a")], message_codepage=1251, subject=word, body=word)
    assert by_source(read(data, "a.msg")) == {"a.msg": "Subject: Лифт\n\nЛифт", "a.msg#1-Лифт": "a"}


def test_html_within_rtf_keeps_its_table_and_its_characters():
    rtf = (
        rb"{\rtf1\ansi\ansicpg1252\fromhtml1 \deff0{\fonttbl{\f0\fswiss\fcharset0 Arial;}"
        rb"{\f1\fswiss\fcharset204 Arial;}}{\colortbl\red0\green0\blue0;}\uc1\pard"
        rb"{\*\htmltag19 <html><style>p \{\}</style>}{\*\htmltag96 <table><tr><td>}"
        rb"\htmlrtf {\htmlrtf0 Caf\'e9 {\*\htmltag84 &lt;}\htmlrtf <\htmlrtf0 "
        rb"\htmlrtf \par }\htmlrtf0 {\*\mhtmltag84 <b>twice</b>}{\*\htmltag96 <td><td>}"
        rb"\htmlrtf {\f1 \htmlrtf0 \'d1\'f7\'b8\'f2\htmlrtf }\htmlrtf0  \u8364?\u-10179?\u-8704?"
        rb"{\*\htmltag104 </table>}}"
    )
    data = msg(body="stub", rtf_compressed=compressed_rtf.compress(rtf))
    assert outcomes(read(data, "a.msg")) == ["Café < | | Счёт €😀"]


def test_a_body_that_is_only_rtf_is_read():
    rtf = compressed_rtf.compress(rb"{\rtf1\ansi\ansicpg1252 Caf\'e9\par Total 5}")
    assert outcomes(read(msg(rtf_compressed=rtf), "a.msg")) == ["Café\nTotal 5"]


def test_damaged_rtf_costs_the_body_only_if_there_is_no_other():
    files = [attachment("b.txt", b"b")]
    assert outcomes(read(msg(files, body="a", rtf_compressed=b"x"), "a.msg")) == ["a", "b"]
    assert outcomes(read(msg(files, rtf_compressed=b"x"), "a.msg")) == ["corrupt_file", "b"]


def test_each_attachment_is_a_document():
    embedded = part(attach_method=6)
    data = msg(
        [
            attachment("C:\\in\\März.pdf", pdf("Total 5") + b" " * 9000),
            attached_message([attachment("t.csv", b"a,b\n1,2")], subject="Re", body="Inner"),
            attachment("z.zip", archive({"n.txt": "Note"})),
            part(attach_method=7, attach_long_filename="cloud.pdf"),
            embedded | {"__substg1.0_3701000D": {"CONTENTS": pdf("Pasted")}},
            embedded | {"__substg1.0_3701000D": {"Other": b"x"}},
        ],
        subject="Hi",
        body="Outer",
    )
    documents = read(data, "a.msg")
    assert by_source(documents) == {
        "a.msg": "Subject: Hi\n\nOuter",
        "a.msg#1-März.pdf": "Total 5",
        "a.msg#2-message.msg": "Subject: Re\n\nInner",
        "a.msg#3-t.csv": "a,b\n1,2",
        "a.msg#4-z.zip#1-n.txt": "Note",
        "a.msg#5-cloud.pdf": "unsupported_format",
        "a.msg#6-attachment": "Pasted",
        "a.msg#7-attachment": "unsupported_format",
    }
    assert documents[1].metadata == {"subject": "Hi", "attachment": "März.pdf"}


def test_a_small_picture_that_the_html_shows_is_part_of_the_body():
    picture = png((800, 600))
    shown = attachment("a.png", picture, attach_content_id="one")
    attached = attachment("b.png", picture, attach_content_id="two")
    data = msg([shown, attached], html=b'<p>See <img src="cid:one">')
    documents = read(data, "a.msg", ocr=NO_OCR)
    assert by_source(documents) == {"a.msg": "See", "a.msg#1-b.png": "scanned"}
    assert documents[0].unread_pictures == 1


def test_a_signed_message_is_read_and_an_encrypted_one_fails():
    wrapped = [attachment("smime.p7m", eml("Signed", {"b.txt": b"b"}))]
    signed = msg(wrapped, subject="Hi", message_class="IPM.Note.SMIME.MultipartSigned")
    assert outcomes(read(signed, "a.msg")) == ["Subject: Hi\n\nSigned", "b"]
    assert outcomes(read(msg(wrapped, message_class="IPM.Note.SMIME"), "a.msg")) == ["encrypted"]


@pytest.mark.parametrize("label", ["a.MSG", "a.msg.gz", "a.eml", "export-17"])
def test_a_message_is_known_by_its_content(label):
    data = msg([attachment("b.txt", b"b")], body="a")
    assert outcomes(read(data, label)) == outcomes(read(gzip.compress(data), label)) == ["a", "b"]


def test_a_message_attached_as_a_file_opens():
    data = eml("Outer", {"m.msg": msg([attachment("b.txt", b"b")], body="a")})
    assert list(by_source(read(data, "a.eml")).items())[1:] == [
        ("a.eml#1-m.msg", "a"),
        ("a.eml#1-m.msg#1-b.txt", "b"),
    ]


@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        (msg([attachment("b.txt", b"b" * 9000)], body="a")[:5000], "corrupt_file"),
        (compound_file({"WordDocument": b"x"}), "unsupported_format"),
        (eml("Body"), "Subject: Hello\n\nBody"),
        (b"Just words", "Just words"),
        (b"", "empty_text"),
    ],
    ids=range(5),
)
def test_a_file_that_is_only_named_msg_is_one_document(data, outcome):
    assert outcomes(read(data, "a.msg")) == [outcome]
