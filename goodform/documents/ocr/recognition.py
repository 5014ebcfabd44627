"""Reads all the text in an image, whichever way up it is. Import it only in a child process."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from goodform.documents.ocr import ink, models
from goodform.documents.ocr.lines import ImageText
from goodform.documents.ocr.models import Pixels, Quad
from goodform.documents.ocr.placement import Placement
from goodform.documents.ocr.strips import Strip, StripWord, angle_of, sides

# Lines are looked for in a small copy of the image, and again in a larger one if they are thin.
_FIRST_LOOK_PIXELS = 800_000
_CLOSEST_LOOK_PIXELS = 6_000_000
_FIRST_ENLARGEMENT = 1.5
_MOST_ENLARGEMENT = 2
# Heights in the pixels of that copy.
_THINNEST_LINE = 13
_WANTED_LINE = 18
_WANTED_LETTER = 9

_SAMPLED_LINES = 4
_MOST_LONE_NUMBERS = 200
_SURE = 0.9
_LEGIBLE = 0.6
_MOST_ILLEGIBLE = 0.25
_LEAST_ILLEGIBLE_LENGTH = 12
"""In heights of a line, so that a logo or a signature does not make its page illegible."""
_SMUDGE = StripWord("\ufffd", 0, 1, 0)


def recognise(image: Image.Image) -> ImageText:
    """`image` is in RGB. Boxes are in shares of it as it is given, however its text is turned."""
    pixels = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
    scale = min(_scale_for(pixels, _FIRST_LOOK_PIXELS), _FIRST_ENLARGEMENT)
    quads = models.find_lines(pixels, scale)
    turns, sample = _quarter_turns(pixels, quads)
    closer = _closer_scale(pixels, quads, scale)
    if turns or closer > scale:
        pixels = np.ascontiguousarray(np.rot90(pixels, turns))
        quads, sample = models.find_lines(pixels, closer), []
    sampled = {strip.quad.tobytes(): strip for strip in sample}
    strips = [_best_reading(pixels, quad, sampled.get(quad.tobytes())) for quad in quads]
    all_ink = ink.ink_of(pixels)
    strips = _with_overlooked(pixels, all_ink, strips)
    legible = [strip for strip in strips if strip.confidence >= _LEGIBLE]
    placement = Placement(pixels.shape[1], pixels.shape[0], turns, _direction(all_ink, legible))
    lines = [placement.line(strip.quad, run) for strip in legible for run in strip.runs()]
    if lines:
        # A smudged amount must leave a trace, or its field would seem never to have been filled in.
        smudges = [each for each in strips if each.confidence < _LEGIBLE and _length(each.quad) > 2]
        lines += (placement.line(strip.quad, [_SMUDGE]) for strip in smudges)
    return ImageText(tuple(lines), _is_legible(all_ink, strips))


def _scale_for(pixels: Pixels, area: int) -> float:
    return min(math.sqrt(area / (pixels.shape[0] * pixels.shape[1])), _MOST_ENLARGEMENT)


def _closer_scale(pixels: Pixels, quads: Sequence[Quad], scale: float) -> float:
    """The scale at which the thinner of these lines are found whole."""
    if not quads:
        return scale
    thin = float(np.percentile([min(sides(quad)) for quad in quads], 15))
    if thin * scale >= _THINNEST_LINE:
        return scale
    return min(_WANTED_LINE / thin, _scale_for(pixels, _CLOSEST_LOOK_PIXELS))


def _with_overlooked(pixels: Pixels, all_ink: Pixels, strips: list[Strip]) -> list[Strip]:
    """Looks again at any print that lies outside the lines that were read."""
    read = ink.mask_of([strip.quad for strip in strips if _is_read(strip)], all_ink)
    in_rows, lone = ink.letters_in(all_ink & (1 - read))
    for patch in ink.patches_around(in_rows):
        strips = _with_patch(pixels, patch, strips, read)
    if not strips:
        return strips
    found = ink.mask_of([strip.quad for strip in strips], all_ink)
    quads = ink.short_words(lone, _line_height(strips), all_ink)
    quads = [quad for quad in quads if not _lies_in(quad, found)][:_MOST_LONE_NUMBERS]
    # A stray mark reads as some letter or other, but seldom as a certain digit.
    candidates = (Strip.read(pixels, quad) for quad in quads)
    return strips + [each for each in candidates if each.confidence > 0.95 and each.is_number]


def _with_patch(pixels: Pixels, patch: ink.Patch, strips: list[Strip], read: Pixels) -> list[Strip]:
    """Searches the patch at its own scale. `read` masks the lines that need no second reading."""
    part = pixels[patch.top : patch.bottom, patch.left : patch.right]
    scale = min(_WANTED_LETTER / patch.letter_height, _scale_for(part, _CLOSEST_LOOK_PIXELS))
    corner = np.array([patch.left, patch.top], np.float32)
    quads = [quad + corner for quad in models.find_lines(part, scale)]
    new = [_best_reading(pixels, quad) for quad in quads if not _lies_in(quad, read)]
    new = [strip for strip in new if _is_read(strip)]
    replaced = ink.mask_of([strip.quad for strip in new], read)
    return [each for each in strips if _is_read(each) or not _lies_in(each.quad, replaced)] + new


def _lies_in(quad: Quad, mask: Pixels) -> bool:
    x, y = quad.mean(axis=0).astype(int)
    return bool(mask[y, x])


def _direction(all_ink: Pixels, strips: Sequence[Strip]) -> float:
    quads = [strip.quad for strip in strips if abs(angle_of(strip.quad)) < math.pi / 4]
    if not quads:
        return 0
    rough_angle = np.average(list(map(angle_of, quads)), weights=[_length(q) ** 2 for q in quads])
    lines_ink = all_ink & ink.mask_of(quads, all_ink)
    return ink.direction_of(lines_ink, float(rough_angle), _line_height(strips))


def _line_height(strips: Sequence[Strip]) -> float:
    return float(np.median([min(sides(strip.quad)) for strip in strips]))


def _quarter_turns(pixels: Pixels, quads: Sequence[Quad]) -> tuple[int, list[Strip]]:
    """How far most of the text is turned clockwise, and the lines that were read to find out."""
    lying = [quad for quad in quads if not _is_standing(quad)]
    standing = [quad for quad in quads if _is_standing(quad)]
    is_sideways = sum(map(_length, standing)) > sum(map(_length, lying))
    by_length = sorted(standing if is_sideways else lying, key=_length)
    # Lines of middling length say as much as the longest, and are read sooner.
    sample = by_length[len(by_length) // 2 :][:_SAMPLED_LINES]
    first, opposite = (1, 3) if is_sideways else (0, 2)
    strips = [Strip.read(pixels, quad, first) for quad in sample]
    if all(strip.confidence > 0.98 for strip in strips):
        return first, strips
    flipped = [Strip.read(pixels, quad, opposite) for quad in sample]
    if sum(strip.evidence for strip in flipped) > sum(strip.evidence for strip in strips):
        return opposite, flipped
    return first, strips


def _best_reading(pixels: Pixels, quad: Quad, upright: Strip | None = None) -> Strip:
    """A line may run another way than its page, as a stamp or a narrow column's header does."""
    upright = upright or Strip.read(pixels, quad)
    if _is_standing(quad):
        others = [Strip.read(pixels, quad, turns) for turns in (1, 3)]
    elif upright.confidence < _SURE and _length(quad) > 3:
        others = [Strip.read(pixels, quad, 2)]
    else:
        return upright
    best = max(others, key=lambda strip: strip.evidence)
    # A lone digit is taller than it is wide, and reads as some other character in any direction.
    is_better = best.confidence >= _SURE and best.evidence > 1.2 * upright.evidence + 1
    return best if is_better else upright


def _is_standing(quad: Quad) -> bool:
    width, height = sides(quad)
    return height > 1.5 * width


def _length(quad: Quad) -> float:
    """In heights of the line."""
    return max(sides(quad)) / max(min(sides(quad)), 1)


def _is_read(strip: Strip) -> bool:
    # Printed text has about two characters for each height of its line.
    return strip.confidence >= _LEGIBLE and strip.evidence >= _length(strip.quad) / 2


def _is_legible(all_ink: Pixels, strips: Sequence[Strip]) -> bool:
    unread = [strip.quad for strip in strips if not _is_read(strip)]
    whole = sum(_length(strip.quad) for strip in strips)
    if sum(map(_length, unread)) >= max(_MOST_ILLEGIBLE * whole, _LEAST_ILLEGIBLE_LENGTH):
        return False
    # Most of a line in an unknown script is passed over in silence. Even one such line counts, if
    # it is made of letters and is no rule, barcode or signature.
    skipped = [
        strip.quad
        for strip in strips
        if _length(strip.quad) > max(len(strip.letters), _LEAST_ILLEGIBLE_LENGTH / 2)
    ]
    return not (skipped and len(ink.letters_in(all_ink & ink.mask_of(skipped, all_ink))[0]))
