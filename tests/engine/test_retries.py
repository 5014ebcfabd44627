import pytest

from goodform.engine.requests import Attempt, Message, Request, Sampling
from goodform.engine.retries import RetryLoop, RetryPolicy

INVALID = Attempt("{}", "stop", 1, errors=("/total is missing",))
CUT_OFF = Attempt("{", "length", 1, errors=("cut off",))
FALLBACKS = ("looser_schema", "json_mode")


def steps_taken(policy, failure, **report):
    loop, steps = RetryLoop(policy), []
    for step in loop:
        steps.append(step)
        loop.report_failure(failure, **report)
    return steps


def requests_made(sampling, failure, **options):
    first, loop = Request((Message("user", "Go on."),), sampling=sampling), RetryLoop(RetryPolicy())
    requests = []
    for _ in loop:
        requests.append(loop.next_request(first, **options))
        loop.report_failure(failure)
    assert requests[0] == first
    return requests[1:]


@pytest.mark.parametrize(
    ("policy", "failure", "steps"),
    [
        (RetryPolicy(), INVALID, ["first", "retry", "retry"]),
        (RetryPolicy(1, fallbacks=FALLBACKS), INVALID, ["first", "retry", *FALLBACKS]),
        (RetryPolicy(1, fallbacks=FALLBACKS), CUT_OFF, ["first"]),
        (RetryPolicy(1, retries_cut_off=True, fallbacks=FALLBACKS), CUT_OFF, ["first", "retry"]),
    ],
)
def test_the_steps_follow_from_the_policy_and_the_failure(policy, failure, steps):
    assert steps_taken(policy, failure) == steps


def test_a_broken_rule_is_retried_and_gets_no_looser_mask():
    policy = RetryPolicy(1, fallbacks=FALLBACKS)
    assert steps_taken(policy, INVALID, has_valid_answer=True) == ["first", "retry"]


def test_a_retry_is_shown_the_error_and_the_next_one_samples_too():
    second, third = requests_made(Sampling(temperature=0), INVALID)
    assert second.messages[1] == Message("assistant", "{}")
    assert "/total is missing" in second.messages[2].content
    assert (second.sampling.temperature, third.sampling.temperature) == (0, 0.7)
    assert third.sampling.seed is not None


@pytest.mark.parametrize(("seed", "seeds"), [(None, [None, None]), (5, [65541, 131077])])
def test_without_feedback_each_retry_samples_anew(seed, seeds):
    retries = requests_made(Sampling(seed=seed), INVALID, feedback=False)
    assert [len(retry.messages) for retry in retries] == [1, 1]
    assert [retry.sampling.seed for retry in retries] == seeds


def test_an_answer_that_was_cut_off_is_retried_with_a_penalty_on_repeats():
    loop, request = RetryLoop(RetryPolicy(retries_cut_off=True)), Request(())
    loop.report_failure(CUT_OFF)
    retry = loop.next_request(request)
    assert (retry.messages, retry.sampling.repetition_penalty) == ((), 1.15)
