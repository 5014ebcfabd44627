"""Turns an image file into the pixels that a model is shown."""

import contextlib
import io

from PIL import Image, ImageOps, UnidentifiedImageError

from goodform.errors import ImageError, one_line

MAX_PIXELS = 64_000_000
LONGEST_EDGE = 2048
"""A larger image is scaled down to this."""

# Pillow knows dozens more, whose decoders have had far less scrutiny.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
# Some models refuse a longer strip, and others round its short side down to nothing.
_MOST_ASPECT_RATIO = 32
_SHORTEST_EDGE = 32


def decode_image(data: bytes, name: str = "the image") -> Image.Image:
    """Upright, in RGB, and on white where it was transparent. This blocks, so use a thread."""
    too_large = ImageError(f"{name} is over the limit of {MAX_PIXELS // 10**6} million pixels")
    try:
        # This reads only the header.
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        return _padded(_scaled_and_upright(image))
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise ImageError(f"{name} is damaged, or is not a PNG, JPEG, WebP or GIF file") from None
    except Exception as cause:
        # Pillow's decoders raise errors of many kinds.
        raise ImageError(f"{name} is damaged: {one_line(cause)}") from None


def _scaled_and_upright(image: Image.Image) -> Image.Image:
    # A JPEG decodes several times faster at a fraction of its size.
    image.draft(None, (LONGEST_EDGE, LONGEST_EDGE))
    image.load()
    # Cameras write faulty EXIF data, which is no reason to refuse their pictures.
    with contextlib.suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    image = _in_rgb(image)
    image.thumbnail((LONGEST_EDGE, LONGEST_EDGE), Image.Resampling.LANCZOS)
    return image


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # `convert` would clip 16-bit greys, which leaves a white page.
        return image.convert("I").point(lambda grey: grey / 256).convert("L").convert("RGB")
    if not image.has_transparency_data:
        return image.convert("RGB")
    # What lies under transparent pixels is most often black, like the text on top of them.
    with_alpha = image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(with_alpha, mask=with_alpha)
    return page


def _padded(image: Image.Image) -> Image.Image:
    """A thin strip or a speck gets a white margin, to a shape that any model takes."""
    least = max(_SHORTEST_EDGE, max(image.size) // _MOST_ASPECT_RATIO)
    if min(image.size) >= least:
        return image
    page = Image.new("RGB", (max(image.width, least), max(image.height, least)), "white")
    page.paste(image)
    return page
