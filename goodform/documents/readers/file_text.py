"""What a reader makes of one file, before it is given a source and becomes a document."""

from dataclasses import dataclass

from goodform.documents.document import UncertainWord
from goodform.documents.page import Page

PICTURE_MARK = "\ufffc"
"""Unicode's placeholder for an embedded object."""


@dataclass(frozen=True)
class FileText:
    text: str
    pages: tuple[Page, ...] = ()
    pictures: tuple[bytes, ...] = ()
    """In a file without pages, an image file for each PICTURE_MARK of the text, in their order.

    `pictures.read_pictures` replaces the marks. Empty bytes stand for a picture that can't be had.
    """
    unread_pictures: int = 0
    uncertain_words: tuple[UncertainWord, ...] = ()
