import PIL.Image
import pytest

from goodform.engine.images import decode_image
from goodform.errors import ImageError
from tests.support.images import huge_png, noise, saved

WHITE = 255, 255, 255


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_turned_photo_comes_upright(kind):
    upright = PIL.Image.new("RGB", (60, 100), "white")
    upright.paste("black", (0, 0, 60, 30))
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.Orientation] = 6
    image = decode_image(saved(upright.rotate(90, expand=True), kind, exif=exif))
    assert image.size == (60, 100)
    assert image.getpixel((30, 10))[0] < 20
    assert image.getpixel((30, 90))[0] > 235


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGBA", "PNG", {}),
        ("RGBA", "WEBP", {"lossless": True}),
        ("LA", "PNG", {}),
        ("P", "GIF", {"transparency": 0}),
        ("RGB", "PNG", {"transparency": (0, 0, 0)}),
    ],
)
def test_transparent_black_is_white(mode, kind, options):
    image = decode_image(saved(PIL.Image.new(mode, (40, 40)), kind, **options))
    assert (image.mode, image.getpixel((5, 5))) == ("RGB", WHITE)


def test_faulty_exif_data_is_passed_over():
    assert decode_image(saved(noise(), exif=b"Exif\0\0nonsense")).size == noise().size


def test_sixteen_bit_grey_keeps_its_shade():
    image = decode_image(saved(PIL.Image.new("I;16", (40, 40), 0x4000)))
    assert image.getpixel((5, 5)) == (64, 64, 64)


@pytest.mark.parametrize(
    ("size", "shown"),
    [((5000, 2500), (2048, 1024)), ((300, 200), (300, 200)), ((4096, 2), (2048, 64))],
)
def test_sizes(size, shown):
    assert decode_image(saved(PIL.Image.new("CMYK", size), "JPEG")).size == shown


def test_too_many_pixels_are_refused_from_the_header_alone():
    with pytest.raises(ImageError, match="over the limit of 64 million pixels"):
        decode_image(huge_png()[:100])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_half_a_file_is_refused(kind):
    data = saved(noise(), kind)
    with pytest.raises(ImageError, match="damaged"):
        decode_image(data[: len(data) // 2])


@pytest.mark.parametrize("data", [b"", saved(noise(), "TIFF")], ids=["empty", "TIFF"])
def test_other_formats_are_refused(data):
    with pytest.raises(ImageError, match="not a PNG, JPEG, WebP or GIF"):
        decode_image(data)
