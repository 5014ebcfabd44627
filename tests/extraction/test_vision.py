"""Extraction that shows the model the pages of a document."""

import asyncio
import json
from dataclasses import dataclass, replace

import jsonschema
import pytest

from goodform.contracts.contract import Contract
from goodform.documents.document import Document, UncertainWord
from goodform.documents.page import Page
from goodform.engine.language_model import Capabilities
from goodform.engine.requests import Answer, Attempt
from goodform.errors import StorageError, VisionError
from goodform.extraction import vision
from goodform.extraction.extractor import DocumentExtractor
from goodform.settings import Settings
from tests.documents.readers.files import read
from tests.support.fake_model import FakeModel
from tests.support.images import ticket_pdf
from tests.support.schemas import TICKET, record

WORDS = record(words={"type": "array", "items": {"type": "string"}})


@dataclass
class File:
    data: bytes | Exception

    def read(self):
        if isinstance(self.data, Exception):
            raise self.data
        return self.data


class Reader(FakeModel):
    """Lists the words of its chunk. A page's image takes it 1,000 tokens."""

    capabilities = Capabilities(max_images=3)

    def __init__(self, context_length=100_000, most_words=10_000):
        self.context_length = context_length
        self.most_words = most_words
        self.seen = []

    async def count_image_tokens(self, image):
        return 1000

    def attempt(self, request):
        text = request.messages[-1].content.removeprefix("Document:\n")
        self.seen.append((text, [int(image.data) for image in request.images]))
        is_cut_off = len(text.split()) > self.most_words
        return Attempt(json.dumps({"words": text.split()}), "length" if is_cut_off else "stop", 1)


@pytest.fixture
def drawn(monkeypatch):
    """The pages drawn so far. Each one's image is its number."""
    numbers = []

    def render_page(data, number, longest_edge):
        numbers.append(number)
        return str(number).encode()

    monkeypatch.setattr(vision, "render_page", render_page)
    return numbers


def paged(*texts, data=b"a file"):
    starts = [len("".join(texts[:number])) for number in range(len(texts))]
    return Document("1", "in:1", "".join(texts), pages=tuple(map(Page, starts)), file=File(data))


def page_text(number, words):
    return "".join(f"p{number}w{word:04}\n" for word in range(words))


def extractor(model, schema=WORDS, **settings):
    settings = {"vision": True, "audit": False, "max_tokens": 500} | settings
    return DocumentExtractor(model, Contract(name="c", schema=schema), Settings(**settings))


@pytest.mark.parametrize(
    ("context", "words", "pages"),
    [
        (100_000, [2] * 7, [[1, 2, 3], [4, 5, 6], [7]]),
        (2600, [2] * 5, [[1, 2], [3, 4], [5]]),
        (2600, [2, 50, 2], [[1], [2], [3]]),
        (2600, [2, 200, 2], [[1], [2], [2], [3]]),
        (100_000, [0, 2, 0, 0], [[1, 2, 3], [4]]),
    ],
    ids=["limit of images", "context", "more text", "a page too long", "pages without text"],
)
async def test_a_chunk_is_shown_the_pages_that_it_lies_on(drawn, context, words, pages):
    model = Reader(context)
    document = paged(*(page_text(number, count) for number, count in enumerate(words, 1)))
    result = await extractor(model).extract(document)
    assert result.data == {"words": document.text.split()}
    assert sorted(shown for _, shown in model.seen) == pages
    for text, shown in model.seen:
        assert {int(word[1]) for word in text.split()} == {n for n in shown if words[n - 1]}
        assert len(text) + 1000 * len(shown) + 500 <= context


async def test_the_halves_of_a_chunk_are_shown_only_their_own_pages(drawn):
    model = Reader(most_words=100)
    document = paged(page_text(1, 50), page_text(2, 50), page_text(3, 50))
    assert (await extractor(model).extract(document)).data == {"words": document.text.split()}
    assert [shown for _, shown in model.seen] == [[1, 2, 3], [1, 2], [2, 3]]


async def test_pages_are_drawn_only_as_their_turn_comes(drawn):
    ahead = []

    class Slow(Reader):
        async def generate(self, request):
            await asyncio.sleep(0.01)
            ahead.append(len(drawn) - 3 * len(self.seen))
            yield Answer(0, 0, (self.attempt(request),))

    await extractor(Slow()).extract(paged(*["text\n"] * 90))
    assert sorted(drawn) == list(range(1, 91))
    assert max(ahead) <= 6


async def test_only_a_document_that_looks_and_reads_the_same_shares_a_record(drawn):
    model, first = Reader(), paged("text")
    others = [
        paged("text", data=b"another picture"),
        replace(first, pages=(), file=None),
        replace(first, unread_pictures=1),
        replace(first, uncertain_words=(UncertainWord(0, 4, 0.5),)),
    ]
    extract = extractor(model).extract
    for document in [first, *others, paged("text"), *others]:
        assert (await extract(document)).data == {"words": ["text"]}
    assert [shown for _, shown in model.seen] == [[1], [1], [], [1], [1]]


async def test_without_the_setting_no_file_is_opened():
    document = paged("text", data=AssertionError("it was opened"))
    assert (await extractor(Reader(), vision=False).extract(document)).data == {"words": ["text"]}


@pytest.mark.parametrize(
    ("document", "context", "code", "cause"),
    [
        (paged("text", data=b"%PDF-1.7 junk"), 9000, "unreadable_file", "page 1 of the file"),
        (paged("text", data=StorageError("it is gone")), 9000, "storage_failure", "it is gone"),
        (replace(paged("text"), file=None), 9000, "unreadable_file", "not at hand"),
        (paged("text"), 1040, "context_length_exceeded", "a page's image takes 1000 tokens"),
    ],
    ids=["damaged", "gone", "no file", "no room"],
)
async def test_pages_that_cant_be_shown_fail_their_record(document, context, code, cause):
    error = (await extractor(Reader(context)).extract(document)).error
    assert error.code == code
    assert cause in error.message


def test_a_model_that_cant_see_is_refused():
    model = Reader()
    model.capabilities = Capabilities()
    with pytest.raises(VisionError, match="can't see"):
        extractor(model)


def ticket(colour, pages=1):
    data = ticket_pdf(colour, pages)
    [document] = read(data, "ticket.pdf")
    return replace(document, file=File(data))


async def test_every_request_of_a_real_extraction_sees_the_page(seeing_engine, monkeypatch):
    requests, generate = [], seeing_engine.generate
    monkeypatch.setattr(seeing_engine, "generate", lambda r: requests.append(r) or generate(r))
    extract = extractor(
        seeing_engine, TICKET, audit=True, thorough=True, on_absent="force", max_tokens=80
    ).extract
    red = await extract(ticket("red"))
    # The answer, the unconstrained pass, and a question for each field.
    assert len(requests) >= 6
    assert {request.images for request in requests} == {requests[0].images}
    assert len(requests[0].images) == 1

    blue = await extract(ticket("blue"))
    assert blue.document.text == red.document.text
    assert blue.fields["/title"].probability != red.fields["/title"].probability
    for result in (red, blue):
        jsonschema.validate(result.data, TICKET)
        assert result.fields["/title"].flagged


async def test_a_real_document_with_more_pages_than_a_prompt_holds(seeing_engine):
    forcing = extractor(seeing_engine, TICKET, audit=True, on_absent="force", max_tokens=80)
    result = await forcing.extract(ticket("red", pages=7))
    jsonschema.validate(result.data, TICKET)
    assert len(result.chunks) == 3
