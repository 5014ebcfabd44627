"""How large and how small a picture may be for OCR. docs/ocr.md lists these."""

import math

from goodform.documents.readers.limits import UnreadableError

MOST_PIXELS = 120_000_000
_MOST_PIXELS_READ = 16_000_000
_LEAST_LENGTH = 48
_LEAST_THICKNESS = 10


def check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        reason = (
            f"it has an image of {width:,} by {height:,}, and the limit is {MOST_PIXELS:,} pixels"
        )
        raise UnreadableError("too_large", reason)


def has_pixels_for_text(width: float, height: float) -> bool:
    return max(width, height) >= _LEAST_LENGTH and min(width, height) >= _LEAST_THICKNESS


def largest_scale(width: float, height: float) -> float:
    """Past this scale, more pixels would only cost memory."""
    return math.sqrt(_MOST_PIXELS_READ / max(width * height, 1))
