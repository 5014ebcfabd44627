"""Cuts a document into chunks whose text and page images fit one prompt together."""

from collections.abc import Callable
from dataclasses import dataclass

from goodform.documents.chunking import Chunk, split
from goodform.documents.document import Document


@dataclass(frozen=True)
class PagedChunk(Chunk):
    pages: range = range(0)
    """The numbers of the pages that the model is shown beside this text."""


@dataclass(frozen=True)
class ChunkLimits:
    text_tokens: int
    tokens: int
    """For the text and the images together."""
    tokens_a_page: int
    pages: int

    def text_tokens_beside(self, pages: int) -> int:
        return min(self.text_tokens, self.tokens - pages * self.tokens_a_page)


def split_at_pages(
    document: Document, limits: ChunkLimits, count_tokens: Callable[[str], int]
) -> list[PagedChunk]:
    """Runs of whole pages. A page with too much text gives several chunks, which each show it.

    Runs don't overlap, since a few lines of another page would cost all of that page's image.
    """
    text = document.text
    starts = [0, *(page.start for page in document.pages[1:])]
    ends = [*starts[1:], len(text)]
    chunks: list[PagedChunk] = []
    open_tokens: int | None = None  # In the last chunk's text, if more pages may join it.
    for number, (start, end) in enumerate(zip(starts, ends, strict=True), 1):
        page = PagedChunk(start, end, range(number, number + 1))
        tokens = count_tokens(text[start:end])
        if open_tokens is not None:
            joined = PagedChunk(chunks[-1].start, end, range(chunks[-1].pages.start, number + 1))
            count = len(joined.pages)
            if count <= limits.pages and open_tokens + tokens <= limits.text_tokens_beside(count):
                chunks[-1] = joined
                open_tokens += tokens
                continue
        room = limits.text_tokens_beside(1)
        if tokens <= room:
            chunks.append(page)
            open_tokens = tokens
        else:
            parts = split(text, page, room, count_tokens)
            chunks += (PagedChunk(part.start, part.end, page.pages) for part in parts)
            open_tokens = None
    return chunks


def part_of(document: Document, whole: PagedChunk, part: Chunk) -> PagedChunk:
    """A part of a chunk, with those of its pages that the part lies on."""
    if not whole.pages:
        return PagedChunk(part.start, part.end)
    first, last = whole.pages[0], whole.pages[-1]
    # A page without text, at either end of the chunk, goes with the part at that end.
    if part.start > whole.start:
        first = max(first, document.page_at(part.start))
    if part.end < whole.end:
        last = max(first, document.page_at(part.end - 1))
    return PagedChunk(part.start, part.end, range(first, last + 1))
