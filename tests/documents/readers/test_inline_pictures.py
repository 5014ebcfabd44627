import base64
import random
from email.message import EmailMessage

import pytest

from goodform.documents.document import UncertainWord
from goodform.documents.readers import html, mime, paged
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from tests.documents.readers.files import NO_OCR, archive, eml, outcomes, pdf, png, read, scan

PICTURE = png((800, 600))


def image(data):
    return f'<img src="data:image/png;base64,{base64.b64encode(data).decode()}">'


def with_pictures(page, **pictures):
    message = EmailMessage()
    message["Subject"] = f"Hi{PICTURE_MARK}"
    message.set_content(page, subtype="html")
    for content_id, data in pictures.items():
        message.add_related(data, "image", "png", cid=f"<{content_id}@x>", disposition="inline")
    return bytes(message)


def test_html_marks_each_picture_that_it_holds():
    page = (
        f"<p>A&#xfffc;{image(b'one')}<table><tr><td>B<td>{image(b'two!')}</table>"
        '<img src="data:image/png,%00a"><img src="data:;base64,a"><img src="data:image/svg+xml,">'
        '<img src="photo.png"><img src="cid:gone"><img>'
    )
    found = html.read(page.encode(), TextDecoder())
    assert found.text == "A#\nB | #\n##".replace("#", PICTURE_MARK)
    assert found.pictures == (b"one", b"two!", b"\0a", b"")


def test_a_large_picture_in_html_is_whole():
    data = random.Random(0).randbytes(9 << 20)
    found = html.read(f"<p>A{image(data)}<p>B".encode(), TextDecoder())
    assert (found.text, found.pictures == (data,)) == (f"A{PICTURE_MARK}\nB", True)


def test_an_emails_small_pictures_stand_where_shown_or_else_at_the_end():
    page = '<p>A<img src="cid:b%40x">B<img src="cid:large@x">'
    message = mime.parse(with_pictures(page, a=b"one", b=b"two", large=bytes(60_000)), None)
    found = message.read_body()
    assert found.text == "Subject: Hi\n\nA#B\n\n#".replace("#", PICTURE_MARK)
    assert found.pictures == (b"two", b"one")
    assert [item.name for item in message.attached] == ["attachment.png"]


@pytest.mark.parametrize(
    ("data", "label"),
    [
        (with_pictures('<p>See<img src="cid:a@x">', a=PICTURE, logo=png()), "a.eml"),
        (f"<p>See{image(PICTURE)}{image(png())}", "a.html"),
    ],
    ids=["mail", "html"],
)
def test_an_unread_picture_is_counted_unless_it_is_tiny(data, label):
    [document] = read(data, label, ocr=NO_OCR)
    assert (document.text.endswith("See"), document.unread_pictures) == (True, 1)


def test_a_page_that_is_only_an_unread_picture_is_a_scan():
    assert outcomes(read(image(PICTURE), "a.html", ocr=NO_OCR)) == ["scanned"]


def test_an_email_attached_as_a_file_keeps_count_of_what_is_unread():
    attached = {
        "a.pdf": pdf("One", scan, scan),
        "z.zip": archive({"b.html": f"<p>Two{image(PICTURE)}"}),
    }
    _, document = read(eml("Outer", {"m.eml": eml("Inner", attached)}), "a.eml", ocr=NO_OCR)
    assert " ".join(document.text.split()) == "Subject: Hello Inner a.pdf One z.zip#1-b.html Two"
    assert document.unread_pictures == 3


def test_an_email_attached_as_a_file_keeps_its_uncertain_words(monkeypatch):
    found = FileText("Total 5S", uncertain_words=(UncertainWord(6, 8, 0.4),))
    monkeypatch.setattr(paged, "read_image", lambda *_: found)
    inner = eml("Grüße", {"a.png": png(), "b.png": png()})
    _, document = read(eml("Outer", {"m.eml": inner}), "a.eml")
    assert [document.text[word.start : word.end] for word in document.uncertain_words] == ["5S"] * 2
    assert len(set(document.uncertain_words)) == 2
