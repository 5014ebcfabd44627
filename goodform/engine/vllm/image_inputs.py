"""Turns a prompt's images into vLLM's input: their tensors, and the tokens that stand for them."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from goodform.engine.images import decode_image
from goodform.engine.prompting import Prompt
from goodform.engine.requests import Image
from goodform.errors import ImageError, one_line

# One image's tensors take tens of megabytes, in this process and again in the engine's.
_IMAGES_IN_FLIGHT = {"cpu": 16, "gpu": 128}
# At the limit of pixels, decoding an image takes most of a gigabyte.
_DECODING_THREADS = 2


class ImageInputs:
    def __init__(self, renderer: Any, device: str) -> None:
        self._renderer = renderer
        self._capacity = _IMAGES_IN_FLIGHT[device]
        self._slots = asyncio.Semaphore(self._capacity)
        self._turn = asyncio.Lock()
        self._decoders = ThreadPoolExecutor(_DECODING_THREADS, "decode-image")

    @property
    def max_images(self) -> int:
        """As vLLM settled it, which may be fewer than the model's config suggests."""
        processor = self._renderer.mm_processor
        return int(processor.info.allowed_mm_limits.get("image", 0)) if processor else 0

    @contextlib.asynccontextmanager
    async def reserved(self, count: int) -> AsyncIterator[None]:
        """Waits until there is memory for this many more images."""
        async with contextlib.AsyncExitStack() as stack:
            # One request at a time, or two could each hold half of what they need.
            async with self._turn:
                for _ in range(min(count, self._capacity)):
                    await stack.enter_async_context(self._slots)
            yield

    async def expanded(self, prompt: Prompt) -> Prompt:
        """The prompt with each image's placeholder replaced by all of that image's tokens."""
        if not prompt.images:
            return prompt
        loop = asyncio.get_running_loop()
        raw = await loop.run_in_executor(self._decoders, _raw_input, prompt.tokens, prompt.images)
        try:
            # The cache that this skips assumes that the engine gets whatever passes through it,
            # and a prompt may yet be refused. vLLM then uses one that only saves processing.
            processed = await self._renderer.process_for_engine_async(raw, 0, skip_mm_cache=True)
        except Exception as cause:
            raise ImageError(f"the model can't take these images: {one_line(cause)}") from cause
        # vLLM then notes the time at which each generation is asked for.
        del processed["arrival_time"]
        return replace(prompt, tokens=processed["prompt_token_ids"], image_input=processed)

    async def forget(self) -> None:
        """Empties the cache that `expanded` fills, for which vLLM has no public call."""
        # Only vLLM's own thread for images may touch it.
        if cache := self._renderer._mm_processor_only_cache:
            await asyncio.wrap_future(self._renderer._mm_executor.submit(cache.clear_cache))


def _raw_input(tokens: list[int], images: Sequence[Image]) -> dict[str, Any]:
    pixels = [decode_image(image.data, f"image {number}") for number, image in enumerate(images, 1)]
    # All of vLLM's caches know an image by this. Left to itself, it may trust an id in the file.
    hashes = [hashlib.sha256(image.data).hexdigest() for image in images]
    return {
        "prompt_token_ids": tokens,
        "multi_modal_data": {"image": pixels},
        "multi_modal_uuids": {"image": hashes},
    }
