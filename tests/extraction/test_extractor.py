import asyncio
import json
from dataclasses import replace

import jsonschema
import pytest

from goodform.engine.requests import Message, Request, Sampling
from goodform.extraction.contract import Contract
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.records import Document
from goodform.grammar import JsonSchema
from goodform.settings import Settings
from tests.support.metrics import vllm_counter
from tests.support.schemas import ENDLESS, NEVER_VALID, TICKET

DOCUMENTS = [Document(str(n), f"in:{n}", f"Ticket {n}: " + "broken " * n) for n in range(12)]


def extractor(engine, schema=TICKET, **settings):
    return DocumentExtractor(engine, Contract(name="c", schema=schema), Settings(**settings))


async def extract(engine, schema=TICKET, documents=DOCUMENTS, **settings):
    records = await asyncio.gather(*map(extractor(engine, schema, **settings).extract, documents))
    return [json.loads(json.dumps(record.to_json())) for record in records]


async def test_forced_babble_is_valid_and_flagged(engine):
    for record in await extract(engine, on_absent="force"):
        jsonschema.validate(record["data"], TICKET)
        assert (record["status"], record["audited"]) == ("review", True)
        assert list(record["fields"]) == ["/title", "/priority", "/open", "/hours"]
        assert all(
            f["flagged"] and f["reasons"] and f["risk"] > 0.9 for f in record["fields"].values()
        )
        assert json.loads(record["raw"]["constrained"]) == record["data"]
        assert record["raw"]["unconstrained"] is not None


@pytest.mark.parametrize("mode", ["allow", "review"])
async def test_nulls_in_required_fields_are_counted_and_flagged_only_for_review(engine, mode):
    schema = TICKET | {"required": ["title", "priority", "open"]}
    records = await extract(engine, schema, on_absent=mode, audit=False)
    assert any(record["required_nulls"] for record in records)
    for record in records:
        nulls = [f"/{name}" for name in schema["required"] if record["data"][name] is None]
        flagged = [at for at, field in record["fields"].items() if field["flagged"]]
        assert record["required_nulls"] == nulls
        assert flagged == (nulls if mode == "review" else [])
        assert record["status"] == ("review" if flagged else "ok")
        assert record["audited"] is False
        assert [field["risk"] for field in record["fields"].values()] == [None] * 4


@pytest.mark.parametrize(
    ("schema", "text", "code", "attempts"),
    [
        (NEVER_VALID, "text", "schema_constraint_failure", 3),
        (ENDLESS, "text", "schema_constraint_failure", 3),
        (TICKET | {"description": "word " * 3000}, "text", "context_length_exceeded", 0),
    ],
    ids=["invalid", "endless", "too long"],
)
async def test_a_row_that_fails_says_why(engine, schema, text, code, attempts):
    documents = [Document("1", "in:1", text)]
    [record] = await extract(engine, schema, documents, on_absent="force", max_tokens=30)
    assert (record["status"], record["data"], record["text"]) == ("failed", None, text)
    assert (record["error"]["code"], len(record["attempts"])) == (code, attempts)


async def test_the_prefix_cache_serves_all_that_comes_before_the_document(engine):
    await extract(engine, documents=DOCUMENTS[:1], audit=False)
    before = vllm_counter("prefix_cache_hits")
    await extract(engine, documents=[Document("new", "in:new", "Never seen before.")], audit=False)
    shared = ExtractionPrompt(Contract(name="c", schema=TICKET)).messages("")[:-1]
    # The cache holds whole blocks of 32 tokens.
    assert (
        vllm_counter("prefix_cache_hits") - before
        > len(engine._prompter.prompts(Request(shared))[0].tokens) - 4 - 32
    )


async def test_the_second_reading_equals_a_whole_unconstrained_answer(engine):
    sampling = Sampling(80, temperature=0, top_logprobs=1)
    for number, shared in enumerate([0, 3, 7]):
        free = Request((Message("user", f"Prompt {number}"),), None, sampling)
        whole = (await engine.answer(free)).final
        # An attempt that follows the model for a while, until a mask overrides it.
        masked = (await engine.answer(replace(free, constraint=JsonSchema({"const": 1})))).final
        tokens = (*whole.tokens[:shared], *masked.tokens)
        first = replace(masked, tokens=tokens, token_count=len(tokens))
        second = await extractor(engine, max_tokens=40).second_reading(free, first)
        assert second.text == b"".join(t.piece for t in whole.tokens[:40]).decode(errors="replace")
