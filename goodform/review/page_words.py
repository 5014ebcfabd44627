"""What the review page lays over a page image: its words, and the boxes of its values."""

from goodform.records.run_folder import Json
from goodform.review.page_view import place_of
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord


def words_on(reviewed: ReviewedRecord, number: int) -> Json:
    """Each word is its start, its end, its text and its box. Pages count from 1."""
    document = reviewed.record.document
    if not 1 <= number <= len(document.pages):
        raise RefusalError("not_found", f"{document.source} has no page {number}")
    page = document.pages[number - 1]
    end = document.pages[number].start if number < len(document.pages) else len(document.text)
    values = []
    for pointer, field in reviewed.fields.items():
        span = field.span or field.audit.span
        if span and span[0] < end and span[1] > page.start and place_of(reviewed, pointer) == span:
            boxes = [found.box for found in document.boxes(span) if found.page == number]
            values.append(
                {"pointer": pointer, "waits": reviewed.is_waiting(pointer), "boxes": boxes}
            )
    words = [
        [word.start, word.end, document.text[word.start : word.end], word.box]
        for word in page.words
    ]
    return {"words": words, "values": values}
