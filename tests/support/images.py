"""Image files for a model to see."""

import base64
import io
import random

from PIL import Image

from tests.documents.readers.files import pdf


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def noise(seed=0, size=(200, 150)):
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))


def picture(seed=0, size=(200, 150)):
    return saved(noise(seed, size))


def huge_png():
    """A few kilobytes that would decode to 81 million pixels."""
    return saved(Image.new("1", (9000, 9000)))


def in_base64(data):
    return base64.b64encode(data).decode()


def data_url(data):
    return f"data:image/png;base64,{in_base64(data)}"


def ticket_pdf(colour, pages=1):
    """Its text is the same whatever the colour of the square below it."""

    def draw(canvas):
        canvas.drawString(50, 700, "Hours: 12")
        canvas.setFillColor(colour)
        canvas.rect(50, 100, 500, 500, fill=True)

    return pdf(*[draw] * pages)
