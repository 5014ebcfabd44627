"""A PDF or an image file as one text and its pages. Only child processes open the file."""

import contextlib
import hashlib
import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from goodform.documents.document import UncertainWord
from goodform.documents.ocr.lines import ImageText
from goodform.documents.page_text import PageText, TextBlock, write_scan
from goodform.documents.readers import isolation, ocr_calls
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.ocr_calls import OcrCall
from goodform.documents.readers.options import OcrOptions
from goodform.documents.readers.waiting_page import Picture, WaitingPage
from goodform.settings import OcrMode
from goodform.temporary_space import temporary_space

_PAGE_BREAK = "\n\n"


def read_pdf(data: bytes, ocr: OcrOptions) -> FileText:
    pages = isolation.call(_read_text_layers, data, ocr.mode if ocr.is_on else "never")
    waiting = [page for page in pages if isinstance(page, WaitingPage)]
    finished = iter(_finished(data, waiting, ocr) if waiting else ())
    found = _joined([next(finished) if isinstance(page, WaitingPage) else page for page in pages])
    has_scans = any(page.is_unread for page in found.pages)
    has_text = any(page.words and (page.from_ocr or not page.is_unread) for page in found.pages)
    if has_scans and not has_text:
        raise _unread("a scan with no text layer", ocr)
    return found


def read_image(data: bytes, ocr: OcrOptions) -> FileText:
    if not ocr.is_on:
        raise _unread("an image", ocr)
    sizes = isolation.call(_image_sizes, data)
    ocr_calls.check_page_count(len(sizes), ocr)
    digest = hashlib.sha256(data).hexdigest()
    keys = [f"{digest}-{index}" for index in range(len(sizes))]
    with _on_disk(data) as path:
        calls = {key: partial(_recognise_image, path, index) for index, key in enumerate(keys)}
        texts = _recognised(calls, ocr, needs_any=True)
    found = _joined(isolation.call(_write_scans, sizes, [texts.get(key) for key in keys]))
    if not found.text.strip() and any(page.is_unread for page in found.pages):
        raise _unread("an image", ocr)
    return found


def _finished(data: bytes, waiting: Sequence[WaitingPage], ocr: OcrOptions) -> list[PageText]:
    ocr_calls.check_page_count(sum(page.is_scan for page in waiting), ocr)
    with _on_disk(data) as path:
        calls = {
            key: partial(_recognise_pdf, path, page.index, picture)
            for page in sorted(waiting, key=lambda page: not page.is_scan)
            for key, picture in page.pictures
        }
        texts = _recognised(dict(itertools.islice(calls.items(), ocr.most_pages)), ocr)
    return isolation.call(_write_waiting, waiting, texts)


def _recognised(
    calls: Mapping[str, OcrCall], ocr: OcrOptions, *, needs_any: bool = False
) -> dict[str, ImageText]:
    """Without the images that failed. With `needs_any`, raises the first error if they all did."""
    outcomes = ocr_calls.recognise(calls, ocr)
    errors = [each for each in outcomes.values() if isinstance(each, UnreadableError)]
    if needs_any and len(errors) == len(calls):
        raise errors[0]
    return {key: each for key, each in outcomes.items() if isinstance(each, ImageText)}


def _joined(written: Sequence[PageText]) -> FileText:
    pages = []
    uncertain: list[UncertainWord] = []
    start = 0
    for each in written:
        pages.append(replace(each.page, start=start, words=each.page.words.shifted(start)))
        uncertain += (word.shifted(start) for word in each.uncertain_words)
        start += len(each.text) + len(_PAGE_BREAK)
    return FileText(
        _PAGE_BREAK.join(each.text for each in written),
        tuple(pages),
        unread_pictures=sum(each.unread_pictures for each in written),
        uncertain_words=tuple(uncertain),
    )


def _unread(what: str, ocr: OcrOptions) -> UnreadableError:
    if ocr.is_on:
        cause = "OCR could not read; it may be damaged, handwritten or in a script that OCR lacks"
    elif ocr.mode == "never":
        cause = "needs OCR first, and `ocr` is set to never"
    else:
        cause = "needs OCR first; install goodform with its `ocr` extra"
    return UnreadableError("scanned", f"it is {what}, which {cause}")


@contextlib.contextmanager
def _on_disk(data: bytes) -> Iterator[Path]:
    """So that the whole file is not sent to a child again for each of its pages."""
    with temporary_space(), tempfile.NamedTemporaryFile(prefix="goodform-") as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


# The functions below run in a child process.


def _read_text_layers(data: bytes, mode: OcrMode) -> list[PageText | WaitingPage]:
    from goodform.documents.readers import pdf

    return pdf.read(data, mode)


def _recognise_pdf(path: Path, index: int, picture: Picture) -> ImageText:
    from goodform.documents.readers import pdf

    return pdf.recognise(path, index, picture)


def _write_waiting(pages: Sequence[WaitingPage], texts: Mapping[str, ImageText]) -> list[PageText]:
    return [page.written(texts) for page in pages]


def _image_sizes(data: bytes) -> list[tuple[float, float]]:
    from goodform.documents.readers import image

    return image.page_sizes(data)


def _recognise_image(path: Path, index: int) -> ImageText:
    from goodform.documents.readers import image

    return image.recognise(path, index)


def _write_scans(
    sizes: Sequence[tuple[float, float]], texts: Sequence[ImageText | None]
) -> list[PageText]:
    return [write_scan(size, TextBlock(), text) for size, text in zip(sizes, texts, strict=True)]
