"""How a later attempt differs from the one that failed. A greedy retry would only repeat it."""

from dataclasses import replace

from goodform.engine.requests import Attempt, Message, Request


def next_try(request: Request, failed: list[Attempt], *, feedback: bool = True) -> Request:
    last = failed[-1]
    sampling = request.sampling
    messages = request.messages
    if last.finish_reason == "length":
        # An answer that never ends is most often a loop.
        sampling = replace(sampling, repetition_penalty=1 + 0.15 * len(failed))
    elif feedback:
        complaint = (
            f"That answer is not valid: {'; '.join(last.errors)}. Write it again, corrected."
        )
        messages += (Message("assistant", last.text), Message("user", complaint))
    if len(failed) > 1 or not feedback:
        # Spaced out so that no retry takes the seed of a neighbouring choice.
        seed = sampling.seed if sampling.seed is not None or sampling.temperature else 0
        seed = None if seed is None else shifted_seed(seed, len(failed) << 16)
        sampling = replace(sampling, temperature=max(sampling.temperature, 0.7), seed=seed)
    return replace(request, messages=messages, sampling=sampling)


def shifted_seed(seed: int, by: int) -> int:
    return (seed + by) % 2**63
