"""The two models in RapidOCR's wheel: one finds lines of text, and one reads a line.

Import it only in a parser's child process. Each process uses one core.
"""

import functools
import math
import os
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its use to Microsoft, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
cv2.setNumThreads(1)

Pixels: TypeAlias = NDArray[Any]
"""Rows of blue, green and red."""
Quad: TypeAlias = NDArray[Any]
"""The corners of a line of text in pixels, clockwise from its top left."""

STRIP_HEIGHT = 48
_SIDE_STEP = 32
_MOST_LINES = 10_000
_END_PADDING = 16
_PIXELS_A_STEP = 8
_BLANK = 0
# The model is shy of spaces, and nearly all that it gives even this probability are real.
_LIKELY_SPACE = 0.05


class Character(NamedTuple):
    text: str
    position: float
    """Of its middle, as a share of the strip's width."""
    confidence: float


def find_lines(pixels: Pixels, scale: float) -> list[Quad]:
    """Looks at the image at this scale, which decides the time that it takes."""
    height, width = pixels.shape[:2]
    size = [max(round(side * scale / _SIDE_STEP), 1) * _SIDE_STEP for side in (width, height)]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    found = _detector()(cv2.resize(pixels, size, interpolation=method)).boxes
    if found is None:
        return []
    return list((found * np.array([width / size[0], height / size[1]])).astype(np.float32))


def read_strip(strip: Pixels) -> list[Character]:
    """The characters of one upright line, spaces included.

    RapidOCR's own call pads short lines to 320 pixels, and averages the confidences of a line.
    """
    session, alphabet = _recogniser()
    height, width = strip.shape[:2]
    scaled = max(math.ceil(width * STRIP_HEIGHT / height), _END_PADDING)
    planes = cv2.resize(strip, (scaled, STRIP_HEIGHT)).transpose(2, 0, 1).astype(np.float32)
    padded = np.pad(planes / 127.5 - 1, ((0, 0), (0, 0), (0, _END_PADDING)))
    [[steps]] = session.run(None, {session.get_inputs()[0].name: padded[np.newaxis]})
    characters: list[Character] = []
    previous = _BLANK
    best = steps.argmax(axis=1)
    best[(best == _BLANK) & (steps[:, -1] > _LIKELY_SPACE)] = len(alphabet) - 1
    for step, index in enumerate(best):
        confidence = float(steps[step, index])
        if index not in (_BLANK, previous):
            position = min((step + 0.5) * _PIXELS_A_STEP / scaled, 1)
            characters.append(Character(alphabet[index], position, confidence))
        elif index != _BLANK and confidence > characters[-1].confidence:
            # A wide character lasts several steps, and the first may see only its edge.
            characters[-1] = characters[-1]._replace(confidence=confidence)
        previous = index
    return characters


@functools.cache
def _detector() -> Any:
    from rapidocr.ch_ppocr_det import TextDetector
    from rapidocr.main import DEFAULT_CFG_PATH
    from rapidocr.utils.parse_parameters import ParseParams

    defaults = ParseParams.load(DEFAULT_CFG_PATH).Det
    # Given a session, RapidOCR neither downloads a model nor takes every core.
    options = _Options(defaults, session=_session("PP-OCRv6_det_small.onnx"))
    options.update(limit_type="max", limit_side_len=math.inf, max_candidates=_MOST_LINES)
    return TextDetector(options)


class _Options(dict[str, Any]):
    """RapidOCR reads its options both as keys and as attributes."""

    __getattr__ = dict.__getitem__


@functools.cache
def _recogniser() -> tuple[Any, list[str]]:
    session = _session("PP-OCRv6_rec_small.onnx")
    letters = session.get_modelmeta().custom_metadata_map["character"].splitlines()
    return session, ["", *letters, " "]


def _session(name: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A plan of memory is kept for each shape of input, and hardly any shape comes twice.
    options.enable_mem_pattern = False
    path = files("rapidocr") / "models" / name
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
