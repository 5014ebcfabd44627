"""Recognises the text in an image, with RapidOCR's models. See docs/ocr.md."""

import functools
from importlib.util import find_spec


@functools.cache
def is_installed() -> bool:
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime"))
