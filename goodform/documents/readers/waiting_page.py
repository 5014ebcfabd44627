"""A page of a PDF between the reading of its text layer and the OCR of its pictures."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace

from goodform.documents.ocr.lines import ImageText
from goodform.documents.page import Box
from goodform.documents.page_text import PageText, write_page, write_scan

# In shares of the page.
_TOUCHING = 0.002


@dataclass(frozen=True)
class Picture:
    """An image, or several that touch, as the strips of a scan do."""

    box: Box
    pixels: int
    largest: tuple[int, int]
    """The width and height of the image with the most pixels."""

    def joined(self, other: "Picture") -> "Picture":
        largest = max(self.largest, other.largest, key=math.prod)
        return Picture(self.box.union(other.box), self.pixels + other.pixels, largest)

    def touches(self, other: "Picture") -> bool:
        first, second = self.box, other.box
        across = max(first.left, second.left) - min(first.right, second.right)
        down = max(first.top, second.top) - min(first.bottom, second.bottom)
        return max(across, down) < _TOUCHING


@dataclass(frozen=True)
class WaitingPage:
    index: int
    size: tuple[float, float]
    layer: bytes
    """Its TextBlock, which stays pickled since only a child process has use for it."""
    is_scan: bool
    """If so, its one picture is the whole page."""
    pictures: list[tuple[str, Picture]]
    """Each with a digest of what it shows."""

    def written(self, found: Mapping[str, ImageText]) -> PageText:
        """`found` holds, by digest, the text of the pictures that were read."""
        layer = pickle.loads(self.layer)
        texts = [found[key].placed_in(each.box) for key, each in self.pictures if key in found]
        if self.is_scan:
            return write_scan(self.size, layer, texts[0] if texts else None)
        unread = len(self.pictures) - sum(text.is_legible for text in texts)
        return replace(write_page(self.size, layer, texts), unread_pictures=unread)
