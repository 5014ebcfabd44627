"""Long documents, with a reader that is always right in place of a model."""

import itertools
import json
import re

import pytest

from goodform.contracts.contract import Contract
from goodform.documents.chunking import Chunk, split
from goodform.documents.document import Document, Page
from goodform.engine.requests import Attempt
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.merging import ChunkValue, merge
from goodform.records import record_json
from goodform.records.record import FieldAudit
from goodform.settings import Settings
from tests.support.fake_model import FakeModel
from tests.support.schemas import record

LINE = record(what={"type": "string"}, count={"type": "integer"})
INVOICE = record(total={"type": "integer"}, lines={"type": "array", "items": LINE})


def invoice(lines, *totals):
    body = "".join(f"{what} x {count}\n" for what, count in lines)
    return (
        f"Invoice 1\n{''.join(f'Total {t}{chr(10)}' for t in totals[1:])}{body}Total {totals[0]}\n"
    )


class ExactModel(FakeModel):
    def __init__(self, context, most_lines, skips):
        self.context_length = context
        self._most_lines, self._skips = most_lines, skips

    def attempt(self, request):
        text = request.messages[-1].content
        lines = [{"what": w, "count": int(n)} for w, n in re.findall(r"(?m)^(.+) x (\d+)$", text)]
        if len(lines) > self._most_lines:
            return Attempt("{", "length", 1, errors=("cut off",))
        total = re.search(r"Total (\d+)", text)
        data = {"total": total and int(total[1]), "lines": lines[self._skips :]}
        return Attempt(json.dumps(data), "stop", 1)


async def extract(text, schema=INVOICE, context=600, most_lines=999, skips=0, **document):
    engine, settings = (
        ExactModel(context, most_lines, skips),
        Settings(audit=False, prompting="whole"),
    )
    extractor = DocumentExtractor(engine, Contract(name="c", schema=schema), settings)
    return record_json.to_json(await extractor.extract(Document("1", "1", text, **document)))


def flagged(record):
    audits = record["fields"].items()
    return {pointer: tuple(audit["reasons"]) for pointer, audit in audits if audit["flagged"]}


@pytest.mark.parametrize(
    "limits",
    [
        {"context": 600},
        {"context": 433},
        {"context": 99_999, "most_lines": 60},
        {"context": 3400, "most_lines": 55},
    ],
)
@pytest.mark.parametrize("kinds", [1, 3, 200])
async def test_every_line_is_kept_once_however_alike(kinds, limits):
    lines = [(f"Bolt M{n % kinds}", 1 + n % kinds) for n in range(200)]
    result = await extract(invoice(lines, 77), **limits)
    assert len(result["pieces"]) > 3
    assert result["data"] == {"total": 77, "lines": [{"what": w, "count": n} for w, n in lines]}
    assert (result["status"], len(result["fields"])) == ("ok", 402)


async def test_pieces_that_conflict_are_flagged():
    text = invoice([("Bolt", 1)] * 100, 77, 78)
    assert flagged(await extract(text)) == {"/total": ("pieces_conflict",)}
    lines = [(f"Bolt {n}", 1) for n in range(100)]
    assert flagged(await extract(invoice(lines, 77), skips=1)) == {"/lines": ("pieces_conflict",)}


def test_overlaps_that_differ_lose_nothing_and_are_flagged():
    text = "".join(f"item {letter}\n" for letter in "abcdef")

    def merged(first, second):
        sides = (Chunk(0, 35), first), (Chunk(7, 42), second)
        findings = [
            ChunkValue(piece, [f"item {x}" for x in seen], {"": FieldAudit()})
            for piece, seen in sides
        ]
        items, audits = merge(text, findings)
        return "".join(item[-1] for item in items), audits[""].flagged

    assert merged("abcde", "bcdef") == ("abcdef", False)
    assert merged("acde", "bcdf") == ("abcdef", True)
    nested = [ChunkValue(piece, [{"of": ["item c"]}], {}) for piece in (Chunk(0, 35), Chunk(7, 42))]
    assert merge(text, nested)[1][""].flagged


async def test_a_joined_list_that_would_break_the_schema_is_flagged_and_valid():
    bounded = record(
        total={"type": "integer"}, lines={"type": "array", "items": LINE, "maxItems": 50}
    )
    result = await extract(invoice([(f"Bolt {n}", 1) for n in range(100)], 77), bounded)
    assert len(result["data"]["lines"]) <= 50
    assert "/lines" in flagged(result)


async def test_unread_pages_flag_every_field():
    result = await extract(invoice([], 7), pages=(Page(0), Page(4, is_unread=True)))
    assert flagged(result) == dict.fromkeys(["/total", "/lines"], ("unread_pages",))


@pytest.mark.parametrize("text", ["word " * 999, "x" * 5000, "A line.\n" * 700, "雪" * 3000])
def test_pieces_fit_overlap_and_cover_the_text(text):
    pieces = split(text, Chunk(0, len(text)), 300, lambda part: len(part.encode()))
    assert (pieces[0].start, pieces[-1].end) == (0, len(text))
    assert all(len(text[p.start : p.end].encode()) <= 300 for p in pieces)
    assert all(a.start < b.start < a.end for a, b in itertools.pairwise(pieces))
    assert len(pieces) < len(text.encode()) / 150
