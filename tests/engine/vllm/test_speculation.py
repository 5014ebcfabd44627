import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from goodform.engine.requests import Message, Request, Sampling
from goodform.engine.vllm import launch
from goodform.errors import SettingsError, SpeculationError
from goodform.grammar import JsonSchema, Lark, Regex
from goodform.grammar.drafts.drafter import StepCosts
from tests.support.schemas import MIXED, TICKET


def greedy(constraint, prompt="Go on.", **sampling):
    sampling = Sampling(200, temperature=0, **sampling)
    return Request((Message("user", prompt),), constraint, sampling, caller_retries=True)


async def test_greedy_text_is_the_same_with_and_without_drafts(
    engine, speculating_engine, monkeypatch
):
    counts = []
    monkeypatch.setattr("goodform.telemetry.drafts_checked", lambda *pair: counts.append(pair))
    constraints = [*map(JsonSchema, MIXED), Lark('start: head "!"\nhead[stop="."]: /[a-c]{0,5}/')]
    for constraint in constraints:
        for number in (0, 1, 0):
            request = greedy(constraint, f"Case {number}")
            plain, drafted = await asyncio.gather(
                engine.answer(request), speculating_engine.answer(request)
            )
            assert drafted.final == plain.final
    counts.append((await speculating_engine.host.call_masks("measures"))[0]["drafts"])
    proposed, accepted = map(sum, zip(*counts, strict=True))
    assert proposed > accepted > 100


@pytest.mark.parametrize("sampling", [{}, {"repetition_penalty": 1.3}])
async def test_probabilities_are_the_same_with_and_without_drafts(
    engine, speculating_engine, sampling
):
    masked = [
        greedy(JsonSchema(schema), f"Case {n}", top_logprobs=n, **sampling)
        for n, schema in enumerate(MIXED)
    ]
    free = replace(
        masked[3],
        constraint=None,
        draft_group="free",
        sampling=replace(masked[3].sampling, max_tokens=30),
    )
    requests = [*masked, free]
    plain = await asyncio.gather(*map(engine.answer, requests))
    # The second time, every answer has been seen before, and is drafted.
    for _ in range(2):
        drafted = await asyncio.gather(*map(speculating_engine.answer, requests))
        for request, one, other in zip(requests, plain, drafted, strict=True):
            count = request.sampling.top_logprobs
            assert one.final.text == other.final.text
            assert logprobs(other, count) == pytest.approx(logprobs(one, count), abs=1e-3)


def logprobs(answer, count):
    return [
        each.logprob
        for token in answer.final.tokens
        for each in (token, *token.alternatives[:count])
    ]


async def test_an_unconstrained_answer_is_drafted_from_its_group_alone(
    speculating_engine, monkeypatch
):
    steps = []
    monkeypatch.setattr("goodform.telemetry.Generation.wrote", lambda *_: steps.append(1))

    async def steps_taken(group):
        steps.clear()
        request = replace(greedy(None, "A free answer."), sampling=Sampling(40, temperature=0))
        await speculating_engine.answer(replace(request, draft_group=group, stream=True))
        return len(steps)

    first, second, stranger = [await steps_taken(group) for group in ("one", "one", "another")]
    assert second < 0.7 * min(first, stranger)


@pytest.mark.parametrize("kind", [{"draft_group": "shared"}, {"constraint": Regex("[a-z ]{300}")}])
async def test_no_draft_comes_from_another_salt_or_from_a_forgotten_answer(
    speculating_engine, monkeypatch, kind
):
    steps = []
    monkeypatch.setattr("goodform.telemetry.Generation.wrote", lambda *_: steps.append(1))

    async def steps_taken(salt):
        steps.clear()
        request = replace(greedy(None, "A free answer."), sampling=Sampling(40, temperature=0))
        await speculating_engine.answer(replace(request, cache_salt=salt, stream=True, **kind))
        return len(steps)

    first, second, *others = [await steps_taken(salt) for salt in ("a", "a", "b", None)]
    await speculating_engine.forget_documents()
    others += [await steps_taken(salt) for salt in ("a", None)]
    assert second < 0.7 * min(first, *others)


@pytest.mark.parametrize("sampling", [{"min_p": 0.1}, {"logit_bias": {5: 1.0}}])
async def test_what_speculation_cannot_do_is_refused(speculating_engine, sampling):
    with pytest.raises(SpeculationError, match=next(iter(sampling))):
        await speculating_engine.answer(greedy(JsonSchema(TICKET), **sampling))


def test_a_vllm_with_another_hook_is_refused(engine, monkeypatch):
    assert launch._scheduler_hook()["scheduler_cls"]
    monkeypatch.setattr(
        "vllm.v1.core.sched.scheduler.Scheduler.update_draft_token_ids", lambda *_: 0
    )
    with pytest.raises(SettingsError, match=r"differs in Scheduler\.update_draft_token_ids"):
        launch._scheduler_hook()


@pytest.mark.parametrize("sampling", [{"temperature": 1.7}, {"temperature": 0.9, "top_p": 0.8}])
async def test_drafts_leave_the_odds_of_each_answer_alone(engine, speculating_engine, sampling):
    constraint = Regex("The answer is: [a-d]")
    request = Request((Message("user", "Go on."),), constraint, Sampling(30, **sampling), n=24)

    async def counts(engine):
        answers = [answer for _ in range(10) async for answer in engine.generate(request)]
        return Counter(answer.final.text for answer in answers)

    plain, drafted = await asyncio.gather(counts(engine), counts(speculating_engine))
    # Chi-squared, which chance alone takes over this about once in 100,000 runs.
    assert sum((plain[k] - drafted[k]) ** 2 / both for k, both in (plain + drafted).items()) < 26


def test_a_guess_must_be_surer_as_the_batch_grows_or_drafts_do_well():
    costs = StepCosts()
    for tokens in [1, 10, 40] * 20:
        costs.observe(tokens, 0.06 + 0.003 * tokens)
    assert costs.least_chance(1) == pytest.approx(1 / 21)
    assert costs.least_chance(200) > 0.9
    for _ in range(300):
        costs.observe_turn(checked=10, gained=6)
    assert costs.least_chance(1) == pytest.approx(6 / 30, abs=0.01)
