import asyncio
import contextlib
import itertools
import json
import secrets
from dataclasses import replace

import jsonschema
import pytest

from goodform import text_caches
from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.engine.requests import Message, Request, Sampling
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.unconstrained_pass import UnconstrainedPass
from goodform.grammar import JsonSchema
from goodform.records import record_json
from goodform.settings import Settings
from tests.support.memory import holders_of
from tests.support.metrics import vllm_counter
from tests.support.schemas import ENDLESS, NEVER_VALID, TICKET
from tests.support.schemas import record as object_of

# Their numbers are out of the range of `hours`, so that no babble is right by chance.
DOCUMENTS = [Document(str(n), f"in:{n}", f"Ticket {n + 100}: " + "broken " * n) for n in range(12)]


def extractor(engine, schema=TICKET, terms=(), prompting="whole", **settings):
    contract = Contract(name="c", schema=schema, **dict(terms))
    return DocumentExtractor(engine, contract, Settings(prompting=prompting, **settings))


async def extract(engine, schema=TICKET, documents=DOCUMENTS, **settings):
    records = await asyncio.gather(*map(extractor(engine, schema, **settings).extract, documents))
    return [json.loads(json.dumps(record_json.to_json(record))) for record in records]


async def test_forced_babble_is_valid_and_flagged(engine):
    for record in await extract(engine, on_absent="force"):
        jsonschema.validate(record["data"], TICKET)
        assert (record["status"], record["audited"]) == ("review", True)
        assert list(record["fields"]) == ["/title", "/priority", "/open", "/hours"]
        assert all(
            f["flagged"] and f["reasons"] and f["risk"] > 0.5 for f in record["fields"].values()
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
        (NEVER_VALID, "text", "schema_constraint_failure", 5),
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
    before = vllm_counter(engine, "prefix_cache_hits")
    await extract(engine, documents=[Document("new", "in:new", "Never seen before.")], audit=False)
    shared = ExtractionPrompt(Contract(name="c", schema=TICKET)).request("").messages[:-1]
    # The cache holds whole blocks of 32 tokens.
    assert (
        vllm_counter(engine, "prefix_cache_hits") - before
        > len(engine._prompter.prompts(Request(shared))[0].tokens) - 4 - 32
    )


async def test_the_unconstrained_pass_equals_a_whole_unconstrained_answer(engine):
    sampling = Sampling(80, temperature=0, top_logprobs=1)
    for number, shared in enumerate([0, 3, 7]):
        free = Request((Message("user", f"Prompt {number}"),), None, sampling)
        whole = (await engine.answer(free)).final
        # An attempt that follows the model for a while, until a mask overrides it.
        masked = (await engine.answer(replace(free, constraint=JsonSchema({"const": 1})))).final
        tokens = (*whole.tokens[:shared], *masked.tokens)
        first = replace(masked, tokens=tokens, token_count=len(tokens))
        unmasked = UnconstrainedPass(engine, replace(free, sampling=Sampling(40)))
        unmasked.follow(tokens)
        second = await unmasked.result(first)
        assert second.text == b"".join(t.piece for t in whole.tokens[:40]).decode(errors="replace")


async def test_an_unconstrained_pass_costs_nothing_where_the_mask_overrode_nothing(engine):
    free = Request((Message("user", "Prompt"),), None, Sampling(20, temperature=0, top_logprobs=1))
    unmasked = UnconstrainedPass(None, free)
    first = (await engine.answer(free, unmasked.follow)).final
    assert (await unmasked.result(first)).text == first.text


async def test_an_unconstrained_pass_runs_beside_the_first_and_ends_at_its_budget(
    engine, monkeypatch
):
    passes, generate = [], engine.host.generate

    async def noted(prompt, sampling, key, **more):
        passes.append(("began", bool(key)))
        async with contextlib.aclosing(generate(prompt, sampling, key, **more)) as steps:
            async for step in steps:
                yield step
        passes.append(("ended", bool(key)))

    schema, text = object_of(tag={"const": "a long constant " * 4}), "Anything."
    forcing = extractor(engine, schema, on_absent="force", max_tokens=400)
    request = forcing._reader.whole._chunk_extractor.request(text)
    first = (await engine.answer(replace(request, constraint=JsonSchema(schema)))).final
    budget = Sampling(2 * first.token_count + 64, temperature=0, top_logprobs=0)
    whole = (await engine.answer(replace(request, sampling=budget))).final
    monkeypatch.setattr(engine.host, "generate", noted)
    record = await forcing.extract(Document("1", "1", text))
    assert passes == [("began", True), ("began", False), ("ended", True)]
    assert record.unconstrained_text == b"".join(t.piece for t in whole.tokens).decode(
        errors="replace"
    )


async def test_an_unconstrained_pass_is_called_off_when_the_first_fails(engine):
    given = {"terms": {"ladder": {"retries": 0}}, "on_absent": "force", "max_tokens": 20}
    [record] = await extract(engine, ENDLESS, DOCUMENTS[:1], **given)
    assert record["status"] == "failed"
    await asyncio.sleep(0.01)
    assert not [t for t in asyncio.all_tasks() if "UnconstrainedPass" in t.get_coro().__qualname__]


async def test_identical_documents_are_extracted_once(engine, monkeypatch):
    asked, answer = [], engine.answer
    monkeypatch.setattr(engine, "answer", lambda *given: asked.append(given) or answer(*given))
    twins = [Document(str(n), f"in:{n}", "The same words.", {"n": n}) for n in range(5)]
    records = await extract(engine, documents=twins, audit=False)
    assert len(asked) == 1
    assert [(r["id"], r["metadata"]["n"]) for r in records] == [(str(n), n) for n in range(5)]
    assert all((r["data"], r["text"]) == (records[0]["data"], "The same words.") for r in records)


async def test_a_babbling_model_can_only_copy_a_verbatim_field(engine):
    words = {"type": "string"}
    quotes = {"type": "array", "items": object_of(said=words), "minItems": 2, "maxItems": 2}
    schema = object_of(name=words, quotes=quotes, amount={"type": "number"})
    terms = {"fields": {at: {"verbatim": True} for at in ("/name", "/quotes/*/said", "/amount")}}
    documents = [Document("1", "in:1", f'Zoë {n} said "no"\nand paid 1.250,50') for n in range(8)]
    for record in await extract(engine, schema, documents, terms=terms, on_absent="force"):
        data, text = record["data"], record["text"]
        assert all(
            said and said in text for said in (data["name"], *(q["said"] for q in data["quotes"]))
        )
        assert data["amount"] in (1250.5, int(text[4]))
        assert len(record["attempts"]) == 1


@pytest.mark.parametrize(
    ("ladder", "steps"),
    [
        ({"retries": 3}, ["first", "retry", "retry", "retry", "looser_schema", "json_mode"]),
        ({"retries": 0, "looser_schema": False}, ["first", "json_mode"]),
    ],
)
async def test_each_retry_and_fallback_is_recorded(engine, ladder, steps):
    options = {"terms": {"ladder": ladder}, "on_absent": "force", "max_tokens": 30}
    [record] = await extract(engine, NEVER_VALID, DOCUMENTS[:1], **options)
    assert [attempt["step"] for attempt in record["attempts"]] == steps
    assert all(attempt["errors"] for attempt in record["attempts"])
    assert (record["status"], record["data"]) == ("failed", None)


async def test_an_answer_that_never_ends_can_go_to_review(engine):
    terms = {"ladder": {"retries": 0, "then": "review"}, "fields": {"/words": {"review": "never"}}}
    schema = object_of(words={"type": "string", "minLength": 900})
    [record] = await extract(
        engine, schema, DOCUMENTS[:1], terms=terms, on_absent="force", max_tokens=9
    )
    jsonschema.validate(record["data"], schema)
    assert [attempt["step"] for attempt in record["attempts"]] == ["first", "review"]
    assert record["status"] == "review"
    assert "invalid_answer" in record["fields"]["/words"]["reasons"]


@pytest.mark.parametrize(
    "options", [{"method": "prompted"}, {"method": "tool"}, {"terms": {"mask": False}}]
)
async def test_without_the_mask_babble_never_passes(engine, options):
    [record] = await extract(engine, documents=DOCUMENTS[:1], max_tokens=12, **options)
    assert (record["status"], record["error"]["code"]) == ("failed", "schema_constraint_failure")
    assert [attempt["step"] for attempt in record["attempts"]] == ["first", "retry", "retry"]
    assert not record["attempts"][0]["text"].startswith('{"title"')


@pytest.mark.parametrize("prompting", ["whole", "staged"])
async def test_the_audit_is_the_same_with_and_without_drafts(engine, speculating_engine, prompting):
    settings = {"documents": DOCUMENTS[:4], "prompting": prompting, "on_absent": "force"}
    plain, drafted = [await extract(each, **settings) for each in (engine, speculating_engine)]
    for one, other in zip(plain, drafted, strict=True):
        jsonschema.validate(other["data"], TICKET)
        assert (one["data"], one["raw"]) == (other["data"], other["raw"])
        for audit, same in zip(one["fields"].values(), other["fields"].values(), strict=True):
            assert (audit["flagged"], audit["reasons"]) == (same["flagged"], same["reasons"])
            assert same["probability"] == pytest.approx(audit["probability"], rel=0.01)


async def test_nothing_in_memory_holds_a_document_once_the_caches_are_emptied(engine):
    word = secrets.token_hex(4).translate(str.maketrans("0123456789", "ghijklmnop"))
    schema = object_of(name={"type": "string", "maxLength": 30}, hours={"type": "integer"})
    readers = [extractor(engine, schema, prompting=each) for each in ("whole", "staged")]
    # Which code sees the word depends on what the model picks, so it gets several documents.
    for reader, name in itertools.product(readers, ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]):
        await reader.extract(Document("", "", f"Name: {name} {word}son\nHours: 12, on 3 May 2021"))
    assert holders_of(word)
    text_caches.clear()
    await engine.forget_documents()
    assert holders_of(word) == []


async def test_a_cached_prompt_serves_only_its_salt_and_only_until_documents_are_forgotten(engine):
    async def cached_tokens(salt):
        before = vllm_counter(engine, "prefix_cache_hits")
        request = Request((Message("user", "A long prompt. " * 60),), sampling=Sampling(1))
        await engine.answer(replace(request, cache_salt=salt))
        return vllm_counter(engine, "prefix_cache_hits") - before

    first, again, other = [await cached_tokens(salt) for salt in ("a", "a", "b")]
    await engine.forget_documents()
    assert (first, other, await cached_tokens("a")) == (0, 0, 0)
    assert again > 100


async def test_a_schema_with_draft_3s_required_is_read_in_parts(engine):
    fields = {"name": {"type": "string", "maxLength": 9, "required": True}}
    fields["tags"] = {"type": "array", "items": object_of(on={"type": "boolean"}), "maxItems": 1}
    schema = {"type": "object", "required": True, "properties": fields}
    [record] = await extract(engine, schema, DOCUMENTS[:1], prompting="staged", on_absent="force")
    jsonschema.Draft3Validator(fields["name"]).validate(record["data"]["name"])
