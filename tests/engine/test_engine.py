import asyncio
import contextlib
import json
import random
import re
from dataclasses import replace

import pytest

from goodform.deployments.protocols.chat import ChatBody
from goodform.engine.grammars import LoadedGrammars
from goodform.engine.requests import Answer, Delta, Message, Request, Sampling
from goodform.engine.vllm.launch import sampling_defaults
from goodform.errors import (
    ConstraintError,
    InvalidAnswerError,
    MaskError,
    PromptTooLongError,
    TokenLimitError,
)
from goodform.grammar import Choice, Gbnf, JsonSchema, Lark, Regex, StructuralTag
from goodform.settings import Settings
from tests.support.metrics import vllm_counter
from tests.support.schemas import ENDLESS, MIXED, NEVER_VALID, TICKET, check, record, text

DIGITS = {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 100, "maxItems": 100}


def ask(schema=None, prompt="Go on.", *, sampling=None, **options):
    constraint = JsonSchema(schema) if schema else None
    sampling = Sampling(**{"max_tokens": 200, "temperature": 1.5, **(sampling or {})})
    return Request((Message("user", prompt),), constraint, sampling, **options)


def separate_grammars(engine, **options):
    host = engine.host
    return LoadedGrammars(host.vocabulary, host.call_masks, engine._compiler, **options)


@pytest.fixture(params=["processor", "scheduler"])
def engine(request, random_model):
    """Both attachments of the mask keep the same promises."""
    return request.getfixturevalue(
        "speculating_engine" if request.param == "scheduler" else "masking_engine"
    )


async def events_of(engine, request):
    return [event async for event in engine.generate(request)]


async def test_hot_mixed_requests_are_valid_under_preemption(engine):
    rng = random.Random(1)
    count = 120 if engine.host.spec.speculates else 320
    if engine.host.spec.model_runner == "v2":
        # Its kernels are interpreted.
        count = 32
    schemas = [rng.choice([*MIXED, None]) for _ in range(count)]
    requests = [
        ask(
            schema,
            f"{number} " + "word " * rng.randrange(120),
            n=rng.choice([1, 1, 1, 2]),
            stream=rng.random() < 0.3,
            sampling={
                "seed": rng.choice([None, number]),
                "top_p": rng.choice([1, 1, 1, 0.9]),
                "max_tokens": 200 if schema else 20,
            },
        )
        for number, schema in enumerate(schemas)
    ]
    if engine.host.spec.model_runner == "v1":
        # Short answers seldom outgrow the cache. These start together, and can't all fit in it.
        schemas += [DIGITS] * 8
        requests += [ask(DIGITS, f"{n}", sampling={"max_tokens": 600}) for n in range(8)]
    before = vllm_counter(engine, "num_preempted_reqs")
    # Requests that are dropped halfway leave holes in the batch, which other rows move into.
    dropped = [asyncio.create_task(engine.answer(ask(ENDLESS, f"{n}"))) for n in range(8)]
    for number, task in enumerate(dropped):
        asyncio.get_running_loop().call_later(0.3 * number, task.cancel)
    results = await asyncio.gather(
        *(events_of(engine, r) for r in requests), return_exceptions=True
    )
    await asyncio.gather(*dropped, return_exceptions=True)

    assert vllm_counter(engine, "num_preempted_reqs") > before
    for schema, request, events in zip(schemas, requests, results, strict=True):
        deferred = "multipleOf" in json.dumps(schema)
        if deferred and type(events) is InvalidAnswerError:
            continue
        assert isinstance(events, list), events
        answers = [event for event in events if isinstance(event, Answer)]
        assert sorted(answer.index for answer in answers) == list(range(request.n))
        for answer in answers:
            if schema:
                check(schema, answer.final.text)
                # A retry would hide a wrong mask.
                assert deferred or len(answer.attempts) == 1
            if request.stream:
                deltas = [
                    e.text for e in events if isinstance(e, Delta) and e.index == answer.index
                ]
                assert "".join(deltas) == answer.final.text


async def test_each_child_is_masked_when_vllm_makes_n_choices(engine):
    from vllm.inputs import tokens_input
    from vllm.sampling_params import RequestOutputKind

    async with engine._grammars.pinned(JsonSchema(TICKET)) as grammar:
        params = engine.host._params([5, 6, 7], Sampling(100, temperature=2), grammar.key)
        params.n, params.output_kind = 5, RequestOutputKind.FINAL_ONLY
        [result] = [r async for r in engine.host.llm.generate(tokens_input([5, 6, 7]), params, "n")]
    tokens = engine.host.vocabulary.tokens
    texts = {b"".join(tokens[t] for t in output.token_ids).decode() for output in result.outputs}
    assert len(texts) == 5
    for answer in texts:
        check(TICKET, answer)


async def test_a_request_joins_the_batch_and_leaves_it_while_another_runs(engine):
    long = engine.generate(ask(ENDLESS, sampling={"max_tokens": 900}, stream=True))
    async with contextlib.aclosing(long):
        await anext(long)
        check(TICKET, (await engine.answer(ask(TICKET))).final.text)
        assert engine.host.llm.get_num_unfinished_requests() == 1


async def test_a_faulty_row_fails_alone(engine):
    async def with_unloaded_grammar():
        return [s async for s in engine.host.generate([5, 6], Sampling(50), "nothing", stream=True)]

    healthy = [engine.answer(ask(TICKET)) for _ in range(6)]
    broken, *answers = await asyncio.gather(
        with_unloaded_grammar(), *healthy, return_exceptions=True
    )
    assert isinstance(broken, MaskError)
    for answer in answers:
        check(TICKET, answer.final.text)
    engine.host.check_health()


async def test_a_damaged_grammar_fails_only_its_request(engine):
    class DamagingCache:
        async def get(self, key, compile_here):
            return replace(await compile_here(), payload=b"broken")

    grammars = separate_grammars(engine, shared=DamagingCache())
    with pytest.raises(MaskError, match="did not load"):
        async with grammars.pinned(JsonSchema(record(damaged=text()))):
            pass
    check(TICKET, (await engine.answer(ask(TICKET))).final.text)


async def test_grammars_are_evicted_unless_pinned(engine):
    grammars = separate_grammars(engine, max_bytes=1)
    first, second, third = (JsonSchema({"const": f"evict {n}"}) for n in range(3))
    async with grammars.pinned(first) as kept:
        async with grammars.pinned(second) as unpinned:
            pass
        async with grammars.pinned(third):
            assert await engine.host.call_masks("grammar_status", kept.key) == [True]
            [status] = await engine.host.call_masks("grammar_status", unpinned.key)
            assert "not loaded" in status
    async with grammars.pinned(second):
        assert await engine.host.call_masks("grammar_status", unpinned.key) == [True]


async def test_a_seed_repeats_whether_or_not_the_prompt_is_chunked(engine):
    request = ask(TICKET, "A long and novel prompt. " * 40, sampling={"seed": 11})
    chunked = await engine.answer(request)
    cached = await engine.answer(request)
    assert chunked.final.text == cached.final.text


async def test_probabilities_are_from_before_the_mask(engine):
    answer = await engine.answer(ask({"const": "fixed"}, sampling={"top_logprobs": 2}))
    end = answer.final.tokens[-1]
    # The mask left nothing but the end token, to which it would give a probability of 1.
    assert end.id in engine.host.vocabulary.stop_tokens
    assert end.logprob < -3
    assert end.alternatives[0].logprob > end.logprob


@pytest.mark.parametrize("stream", [False, True])
async def test_an_invalid_answer_is_tried_three_times_and_never_sent(engine, stream):
    events = engine.generate(ask(NEVER_VALID, stream=stream))
    with pytest.raises(InvalidAnswerError, match="3 attempts") as raised:
        await anext(events)
    assert [attempt for attempt, _ in raised.value.attempts] == ['{"a": ["x"]}'] * 3


async def test_retries_rescue_answers_that_the_mask_let_through(engine):
    odd = {"type": "integer", "not": {"multipleOf": 2}}
    schemas = [record(n=odd | {"minimum": n, "maximum": n + 3}) for n in range(16)]
    requests = [ask(schema, sampling={"temperature": 0}) for schema in schemas]
    results = await asyncio.gather(*map(engine.answer, requests), return_exceptions=True)
    rescued = [r for r in results if isinstance(r, Answer) and len(r.attempts) > 1]
    assert rescued
    for answer in rescued:
        assert "(not)" in answer.attempts[0].errors[0]
        check(record(n=odd), answer.final.text)


async def test_the_token_limit_is_an_error_unless_partial_text_is_wanted(engine):
    request = ask(ENDLESS, sampling={"max_tokens": 12})
    with pytest.raises(TokenLimitError) as raised:
        await engine.answer(request)
    assert len(raised.value.attempts) == 1
    partial = await engine.answer(replace(request, on_token_limit="partial"))
    assert partial.final.finish_reason == "length"
    assert partial.final.text.startswith('{"words"')


@pytest.mark.parametrize("stream", [False, True])
async def test_closing_at_the_token_limit_keeps_the_text_and_makes_it_valid(engine, stream):
    schema = record(note={"type": "string", "minLength": 200}, day={"type": ["integer", "null"]})
    for limit in (1, 3, 12):
        request = ask(schema, sampling={"max_tokens": limit, "seed": 1}, stream=stream)
        cut = await engine.answer(replace(request, on_token_limit="partial"))
        *deltas, answer = await events_of(engine, replace(request, on_token_limit="close"))
        check(schema, answer.final.text)
        assert answer.final.text.startswith(cut.final.text)
        assert answer.final.text.endswith('"day": null}')
        assert (answer.final.finish_reason, answer.final.closed_early) == (
            "stop",
            ("/note", "/day"),
        )
        assert "".join(delta.text for delta in deltas) == (answer.final.text if stream else "")


async def test_closing_fails_where_no_ending_is_valid(engine):
    for constraint in (JsonSchema(NEVER_VALID), Regex("a{500}")):
        request = replace(ask(sampling={"max_tokens": 2}), constraint=constraint)
        with pytest.raises(TokenLimitError):
            await engine.answer(replace(request, on_token_limit="close"))


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (Regex(r"\d{3}-[A-Z]{2}"), r"\d{3}-[A-Z]{2}"),
        (Choice(["yes", "très bien"]), "yes|très bien"),
        (Gbnf('root ::= "(" root ")" | [xy]'), r"\(*[xy]\)*"),
        (Lark('start: WORD "!"\nWORD: /[a-z]{1,5}/'), "[a-z]{1,5}!"),
        (
            StructuralTag(
                {
                    "format": {
                        "type": "tag",
                        "begin": "<n>",
                        "content": {"type": "json_schema", "json_schema": record(a=text())},
                        "end": "</n>",
                    }
                }
            ),
            r'(?s)<n>\{"a": ".*"\}</n>',
        ),
    ],
)
async def test_each_other_kind_of_constraint_holds(engine, constraint, expected):
    events = await events_of(engine, replace(ask(n=4), constraint=constraint))
    assert len(events) == 4
    for answer in events:
        assert re.fullmatch(expected, answer.final.text)
        assert len(answer.attempts) == 1


async def test_an_answer_that_lacks_only_its_end_token_succeeds(engine):
    request = ask({"const": "yes"}, sampling={"temperature": 0})
    whole = (await engine.answer(request)).final
    tight = replace(request.sampling, max_tokens=whole.token_count - 1)
    final = (await engine.answer(replace(request, sampling=tight))).final
    assert (final.text, final.finish_reason) == ('"yes"', "stop")


async def test_a_bare_number_at_the_limit_counts_as_cut_off(engine):
    with pytest.raises(TokenLimitError):
        await engine.answer(ask({"enum": [1, 12]}, sampling={"max_tokens": 1}))


async def test_a_stop_string_cannot_cut_a_structure(engine):
    answer = await engine.answer(ask(TICKET, sampling={"stop": (",", "}")}))
    check(TICKET, answer.final.text)


async def test_bad_requests_are_refused_by_cause(engine):
    with pytest.raises(PromptTooLongError, match="1024"):
        await engine.answer(ask(TICKET, "word " * 2000))
    with pytest.raises(ConstraintError, match="/type"):
        await engine.answer(ask({"type": "text"}))


@pytest.mark.parametrize("stream", [False, True])
async def test_reasoning_keeps_to_its_budget_and_the_answer_is_valid(engine, stream):
    request = ask(TICKET, reasoning=True, reasoning_budget=16, stream=stream)
    *deltas, answer = await events_of(engine, request)
    check(TICKET, answer.final.text)
    assert 0 < answer.reasoning_tokens <= 16
    assert len(answer.attempts) == 1
    content = "".join(delta.text for delta in deltas if delta.kind == "content")
    assert content == (answer.final.text if stream else "")


async def test_what_a_request_leaves_open_comes_from_the_models_generation_config(
    engine, monkeypatch
):
    config = engine.host.llm.model_config
    monkeypatch.setattr(
        config, "try_get_generation_config", lambda: {"temperature": 0, "min_p": 0.1}
    )
    monkeypatch.setattr(
        engine.host, "sampling_defaults", sampling_defaults(engine.host.llm.vllm_config)
    )

    async def distinct_answers(**given):
        body = ChatBody.parse(
            {"messages": [{"role": "user", "content": "Hi"}], "n": 3, "max_tokens": 4, **given}
        )
        return len(
            {answer.final.text for answer in await events_of(engine, body.request(Settings()))}
        )

    assert (await distinct_answers(), await distinct_answers(temperature=2)) == (1, 3)
