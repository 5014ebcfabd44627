"""Opens image files with Pillow. Import it only in a parser's child process."""

import io
from pathlib import Path

import pi_heif
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from goodform.documents.ocr.lines import ImageText
from goodform.documents.readers import limits, picture_limits
from goodform.documents.readers.limits import UnreadableError
from goodform.wording import counted

pi_heif.register_heif_opener()
# Our own limit is checked from the header, and says more than Pillow's.
Image.MAX_IMAGE_PIXELS = None

# Pillow knows many more, and for some of them runs other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "GIF", "BMP")
_SIDEWAYS = (5, 6, 7, 8)
_ORIENTATION_TAG = 0x0112
_LIGHT = 200

ImageFile = bytes | Path


def page_sizes(file: ImageFile) -> list[tuple[float, float]]:
    """In pixels, as a person sees each page. It decodes none of them."""
    with _open(file) as image:
        sizes = []
        for index in range(_page_count(image)):
            image.seek(index)
            width, height = _square_size(image)
            picture_limits.check_pixels(width, height)
            is_sideways = Image.Image.getexif(image).get(_ORIENTATION_TAG) in _SIDEWAYS
            # Pillow has already turned the size of a TIFF.
            is_sideways = is_sideways and image.format != "TIFF"
            sizes.append((float(height), float(width)) if is_sideways else (width, height))
    return sizes


def may_hold_text(pictures: tuple[bytes, ...]) -> list[bool]:
    """False for each that is too small. One that can't be opened may hold anything."""
    answers = []
    for picture in pictures:
        try:
            with _open(picture) as image:
                answers.append(picture_limits.has_pixels_for_text(*image.size))
        except (UnreadableError, OSError, ValueError):
            answers.append(True)
    return answers


def recognise(file: ImageFile, index: int) -> ImageText:
    from goodform.documents.ocr import recognition

    return recognition.recognise(_page(file, index))


def render(file: ImageFile, number: int, longest_edge: int) -> Image.Image:
    page = _page(file, number - 1)
    page.thumbnail((longest_edge, longest_edge))
    return page


def _open(file: ImageFile) -> Image.Image:
    try:
        return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS)
    except UnidentifiedImageError:
        reason = "it is damaged, or not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP image"
        raise UnreadableError("corrupt_file", reason) from None


def _page_count(image: Image.Image) -> int:
    """The further frames of other formats are animations, or a camera's maps of depth."""
    count: int = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    if count > limits.PAGES:
        reason = f"it has {count:,} pages, and the limit is {limits.PAGES:,}"
        raise UnreadableError("too_large", reason)
    return count


def _square_size(image: Image.Image) -> tuple[int, int]:
    """A fax has half as many pixels down an inch as across it."""
    across, down = image.info.get("dpi", (1, 1)) if image.format == "TIFF" else (1, 1)
    is_fax = 1.5 * down < across < 2.5 * down
    return image.width, round(image.height * across / down) if is_fax else image.height


def _page(file: ImageFile, index: int) -> Image.Image:
    """In RGB, as a person sees it, and no larger than OCR has use for."""
    with _open(file) as image:
        if index < 0 or (index and index >= _page_count(image)):
            raise UnreadableError("no_such_page", f"it has {counted(_page_count(image), 'page')}")
        if image.format == "TIFF":
            image.seek(index)
        width, height = _square_size(image)
        picture_limits.check_pixels(width, height)
        scale = min(picture_limits.largest_scale(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        image.draft("RGB", size)
        page = _on_background(_in_eight_bits(image)).resize(size, reducing_gap=2)
        page.info["exif"] = image.getexif().tobytes()
    return ImageOps.exif_transpose(page)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper greys to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    deep = image.convert("F")
    brightest = deep.getextrema()[1]
    assert isinstance(brightest, float)
    return deep.point(lambda value: value * (255 / (brightest or 1))).convert("L")


def _on_background(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    opacity = layer.getchannel("A")
    ink = ImageStat.Stat(layer.convert("L"), opacity)
    # White letters on nothing were meant for a dark page.
    is_light_ink = ink.count[0] and ink.extrema[0][0] > _LIGHT
    page = Image.new("RGB", image.size, "black" if is_light_ink else "white")
    page.paste(layer, mask=opacity)
    return page
