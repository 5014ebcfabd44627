"""Images in real vLLM, with SmolVLM's architecture and random weights."""

import asyncio
import re
import uuid

import PIL.Image
import pytest

from goodform.engine.requests import Answer, Image, Message, Request, Sampling
from goodform.errors import ImageError, InvalidAnswerError, PromptTooLongError, VisionError
from goodform.grammar import JsonSchema
from tests.support.images import noise, picture, saved
from tests.support.metrics import vllm_counter
from tests.support.schemas import MIXED, NEVER_VALID, check

GREEDY = Sampling(4, temperature=0, top_logprobs=0)


def showing(*files, text="What is this?", constraint=None, sampling=GREEDY, **options):
    message = Message("user", text, images=tuple(map(Image, files)))
    return Request((message,), constraint, sampling, **options)


async def logprobs(engine, *files, **options):
    answer = await engine.answer(showing(*files, **options))
    return pytest.approx([token.logprob for token in answer.final.tokens], abs=1e-3)


async def test_each_picture_gives_its_own_answer_also_from_the_caches(seeing_engine):
    files = [[], [picture(1)], [picture(2)], [picture(1), picture(2)], [picture(2), picture(1)]]
    first = [await logprobs(seeing_engine, *shown) for shown in files]
    hits = vllm_counter(seeing_engine, "prefix_cache_hits")
    again = await asyncio.gather(*(logprobs(seeing_engine, *shown) for shown in files))
    assert vllm_counter(seeing_engine, "prefix_cache_hits") > hits
    for number, answer in enumerate(again):
        assert [n for n, other in enumerate(first) if answer.expected == other] == [number]


async def test_two_pictures_with_one_id_in_their_files_are_not_confused(seeing_engine):
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.ImageID] = str(uuid.uuid4())
    one, other = [await logprobs(seeing_engine, saved(noise(n), exif=exif)) for n in (3, 4)]
    assert one.expected != other
    assert one.expected == await logprobs(seeing_engine, picture(3))


async def test_the_prompt_has_the_tokens_that_the_models_own_processor_gives(
    seeing_engine, vision_model
):
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(vision_model)
    parts = [{"type": "image"}, {"type": "text", "text": "What is this?"}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": parts}], add_generation_prompt=True
    )
    [expected] = processor(text=text, images=[noise()])["input_ids"]
    assert (await seeing_engine.answer(showing(picture()))).prompt_tokens == len(expected)
    assert await seeing_engine.count_image_tokens(Image(picture())) > 5 * 16


async def test_answers_about_images_are_valid_through_preemption(seeing_engine):
    async def answers(number, schema):
        request = showing(
            *map(picture, range(number % 3 + 1)),
            constraint=JsonSchema(schema),
            sampling=Sampling(200, seed=number),
            n=2,
            stream=number % 2 == 0,
            reasoning=number % 3 == 0,
            reasoning_budget=8,
            on_token_limit="close",
        )
        found = [e async for e in seeing_engine.generate(request) if isinstance(e, Answer)]
        assert len(found) == 2
        for answer in found:
            check(schema, answer.content)

    await asyncio.gather(*(answers(number, schema) for number, schema in enumerate(MIXED)))


async def test_reasoning_and_retries_see_the_image(seeing_engine, monkeypatch):
    seen, generate = [], seeing_engine.host.generate

    def noted(prompt, *arguments, image_input, **more):
        [place] = image_input["mm_placeholders"]["image"]
        seen.append(prompt[place.offset : place.offset + place.length])
        return generate(prompt, *arguments, image_input=image_input, **more)

    monkeypatch.setattr(seeing_engine.host, "generate", noted)
    request = showing(
        picture(), constraint=JsonSchema(NEVER_VALID), sampling=Sampling(100), reasoning=True
    )
    with pytest.raises(InvalidAnswerError, match="3 attempts"):
        await seeing_engine.answer(request)
    assert seen == [seen[0]] * 4


async def test_a_typed_placeholder_is_text(seeing_engine):
    typed = "<image><fake_token_around_image><image>"
    for files in ([], [picture()]):
        plain, with_typed = [
            await seeing_engine.answer(showing(*files, text=text)) for text in ("", typed)
        ]
        assert 6 < with_typed.prompt_tokens - plain.prompt_tokens < 30
    # In a raw prompt it is the control token, with no image behind it.
    assert await seeing_engine.answer(Request((), sampling=GREEDY, prompts=(typed,)))


@pytest.mark.parametrize("size", [(1, 1), (3, 3), (1, 5000), (5000, 2), (129, 128), (255, 257)])
async def test_an_image_of_any_shape_is_answered(seeing_engine, size):
    assert (await seeing_engine.answer(showing(picture(size=size)))).final.token_count


async def test_images_count_against_the_context_and_a_refused_one_can_be_sent_again(seeing_engine):
    with pytest.raises(PromptTooLongError) as raised:
        await seeing_engine.answer(showing(picture(5), text="word " * 980))
    assert re.search(r"of which images take 9\d, .* holds 1024", str(raised.value))
    assert await seeing_engine.answer(showing(picture(5)))


async def test_refusals_name_their_cause(seeing_engine, engine):
    with pytest.raises(ImageError, match="has 4 images, and the limit is 3"):
        await seeing_engine.answer(showing(*[picture()] * 4))
    with pytest.raises(ImageError, match="image 2 is damaged"):
        await seeing_engine.answer(showing(picture(), picture()[:500]))
    with pytest.raises(VisionError, match="can't see"):
        await engine.answer(showing(picture()))


async def test_requests_take_turns_for_memory_and_give_it_back_when_cancelled(seeing_engine):
    waiting = []
    async with seeing_engine.host.images.reserved(1000):
        for _ in range(2):
            waiting.append(asyncio.create_task(seeing_engine.answer(showing(picture(), n=20))))
        assert await seeing_engine.answer(showing())
        assert not any(task.done() for task in waiting)
        waiting[0].cancel()
    assert await asyncio.wait_for(waiting[1], 60)


async def test_an_image_is_answered_alike_after_the_caches_have_forgotten_it(seeing_engine):
    request = showing(picture(), sampling=Sampling(8, temperature=0))
    before = await seeing_engine.answer(request)
    assert await seeing_engine.measure_prompt(request) == before.prompt_tokens
    cache = seeing_engine.host.llm.renderer._mm_processor_only_cache._cache
    assert len(cache) > 0
    await seeing_engine.forget_documents()
    assert len(cache) == 0
    assert (await seeing_engine.answer(request)).content == before.content
