"""Reads the pictures within a file that has no pages, such as a Word file or an email."""

import hashlib
import io
import itertools
from functools import partial

from goodform.documents.ocr.lines import ImageText
from goodform.documents.page_text import PageText, TextBlock, write_scan
from goodform.documents.readers import isolation, ocr_calls
from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from goodform.documents.readers.options import OcrOptions


def read_pictures(found: FileText, ocr: OcrOptions) -> FileText:
    """Puts each picture's words in place of its mark, or counts the picture as unread."""
    if not found.pictures:
        return found
    written = _written(found.pictures, ocr)
    text = io.StringIO()
    uncertain = []
    unread = found.unread_pictures
    stretches = found.text.split(PICTURE_MARK, len(found.pictures))
    for stretch, picture in itertools.zip_longest(stretches, found.pictures):
        text.write(stretch or "")
        if picture not in written:
            continue
        page = written[picture]
        if not page or page.page.is_unread:
            unread += 1
        if page and page.text:
            if text.tell() and not (stretch or "").endswith("\n"):
                text.write("\n")
            uncertain += [word.shifted(text.tell()) for word in page.uncertain_words]
            text.write(page.text + "\n")
    return FileText(
        text.getvalue().rstrip(), unread_pictures=unread, uncertain_words=tuple(uncertain)
    )


def _written(pictures: tuple[bytes, ...], ocr: OcrOptions) -> dict[bytes, PageText | None]:
    """The text of each picture that is large enough to hold any. None if it was not read."""
    distinct = tuple(dict.fromkeys(pictures))
    large = list(itertools.compress(distinct, isolation.call(_may_hold_text, distinct)))
    written: dict[bytes, PageText | None] = dict.fromkeys(large)
    if not ocr.is_on:
        return written
    by_key = {hashlib.sha256(picture).hexdigest(): picture for picture in large[: ocr.most_pages]}
    calls = {key: partial(_recognise, picture) for key, picture in by_key.items()}
    for key, found in ocr_calls.recognise(calls, ocr).items():
        if isinstance(found, ImageText):
            written[by_key[key]] = isolation.call(_write, by_key[key], found)
    return written


def _may_hold_text(pictures: tuple[bytes, ...]) -> list[bool]:
    from goodform.documents.readers import image

    return image.may_hold_text(pictures)


def _recognise(picture: bytes) -> ImageText:
    from goodform.documents.readers import image

    return image.recognise(picture, 0)


def _write(picture: bytes, found: ImageText) -> PageText:
    from goodform.documents.readers import image

    return write_scan(image.page_sizes(picture)[0], TextBlock(), found)
