"""The gateway's reading of uploads, with the real readers and without a server."""

import asyncio
import pickle
import threading
import time

import pytest
from PIL import Image

from goodform.deployments.gateway import uploads
from goodform.deployments.gateway.uploads import UploadReader
from goodform.documents.readers import isolation, ocr_calls
from goodform.errors import HttpError
from goodform.settings import Settings
from tests.documents.readers.files import saved
from tests.documents.readers.workbooks import zipped
from tests.support.receipts import RECEIPT_PDF, mailed, scanned_receipt

NOTE = "note.txt", b"A note"


def tiff(pages):
    first, *others = (Image.new("L", (300 + page, 300), "white") for page in range(pages))
    return saved(lambda file: first.save(file, "TIFF", save_all=True, append_images=others))


async def read(name, content, **settings):
    return await UploadReader(1).read((name, content), Settings(**settings))


@pytest.fixture
def pages_read(monkeypatch):
    """Counts the images that OCR has read."""
    read_image, keys = ocr_calls._read, []

    def counted(key, *others):
        found = read_image(key, *others)
        keys.append(key)
        return found

    monkeypatch.setattr(ocr_calls, "_read", counted)
    return keys


@pytest.fixture
def hold(monkeypatch):
    """No upload is read until this is set."""
    read_upload, go_on = uploads._document_of, threading.Event()
    monkeypatch.setattr(uploads, "_document_of", lambda *all: go_on.wait(30) and read_upload(*all))
    yield go_on
    go_on.set()


@pytest.mark.parametrize("pack", [zipped, mailed])
async def test_several_documents_are_refused_before_any_ocr(pages_read, pack):
    content = pack({"a.jpg": scanned_receipt("JPEG", 1), "b.jpg": scanned_receipt("JPEG", 2)})
    with pytest.raises(HttpError, match="several documents"):
        await read("upload", content)
    assert pages_read == []


async def test_a_long_scan_is_refused_before_any_ocr(pages_read):
    failure = (await read("long.tiff", tiff(101))).failure
    assert (failure.code, pages_read) == ("too_large", [])
    assert "the limit is 100" in failure.message


async def test_an_abandoned_scan_stops_and_frees_its_thread(pages_read):
    reader = UploadReader(1, threads=1)
    reading = asyncio.create_task(reader.read(("long.tiff", tiff(100)), Settings()))
    while not pages_read:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    reading.cancel()
    assert (await reader.read(NOTE, Settings())).text == "A note"
    assert len(pages_read) < 50


async def test_too_many_uploads_are_turned_away_until_one_is_abandoned(hold):
    reader = UploadReader(2, threads=1)
    running, waiting, abandoned = (
        asyncio.create_task(reader.read(NOTE, Settings())) for _ in range(3)
    )
    await asyncio.sleep(0)
    with pytest.raises(HttpError, match="too many uploads") as refused:
        await reader.read(NOTE, Settings())
    assert refused.value.status == 429
    abandoned.cancel()
    await asyncio.sleep(0)
    later = asyncio.create_task(reader.read(NOTE, Settings()))
    await asyncio.sleep(0)
    hold.set()
    assert {each.text for each in await asyncio.gather(running, waiting, later)} == {"A note"}


async def test_only_a_document_with_pages_carries_its_file_for_a_model_to_see():
    document = await read("one.zip", zipped({"a.pdf": RECEIPT_PDF}), vision=True)
    assert pickle.loads(pickle.dumps(document.without_words())).file.read() == RECEIPT_PDF
    assert (await read("a.pdf", RECEIPT_PDF)).file is None
    assert (await read(*NOTE, vision=True)).file is None


async def test_a_table_in_an_archive_offers_the_field_too():
    content = zipped({"bill.csv": "item,price\nTea,4\n"})
    message = (await read("one.zip", content)).failure.message
    assert ("`whole_files`" in message, "--" in message) == (True, False)
    assert "Tea" in (await read("one.zip", content, whole_files=True)).text


async def test_an_abandoned_parser_is_killed_and_frees_its_thread(monkeypatch):
    called = threading.Event()

    def endless(*_, **__):
        called.set()
        isolation.call(time.sleep, 3000)

    reader = UploadReader(1, threads=1)
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "_read", endless)
        reading = asyncio.create_task(reader.read(NOTE, Settings()))
        await asyncio.to_thread(called.wait)
    reading.cancel()
    assert (await asyncio.wait_for(reader.read(NOTE, Settings()), 30)).text == "A note"


async def test_large_files_leave_a_thread_for_a_small_one(monkeypatch):
    read_upload, go_on = uploads._document_of, threading.Event()

    def slow_if_large(upload, *rest):
        assert upload == NOTE or go_on.wait(30)
        return read_upload(upload, *rest)

    monkeypatch.setattr(uploads, "_document_of", slow_if_large)
    reader, large = UploadReader(9, threads=2), ("large.txt", b"a " * 200_000)
    waiting = [asyncio.create_task(reader.read(large, Settings())) for _ in range(3)]
    await asyncio.sleep(0)
    assert (await reader.read(NOTE, Settings())).text == "A note"
    assert not any(task.done() for task in waiting)
    go_on.set()
    await asyncio.gather(*waiting)
