"""Resizing an image in bands, some of them reused, gives the pixels of resizing it at once."""

import io
import random

import pytest
from PIL import Image

from simdesk.agents import resizing
from simdesk.core.computer.geometry import Size


def assert_resized_exactly(image, size, is_vertical_first=False):
    resized = Image.open(io.BytesIO(resizing.resize_to_png(image, Size(*size))))
    # Versions of Pillow differ in the order of the two passes, so the first is made here.
    halfway = (image.width, size[1]) if is_vertical_first else (size[0], image.height)
    image = image.resize(halfway, Image.Resampling.HAMMING)
    assert resized.tobytes() == image.convert("RGB").resize(size, Image.Resampling.HAMMING).tobytes()


@pytest.mark.parametrize(
    ("source", "size", "is_vertical_first"),
    [
        ((320, 200), (160, 100), False),
        ((480, 300), (320, 200), False),
        ((342, 192), (320, 180), False),
        ((90, 420), (55, 256), True),
        ((54, 270), (55, 272), False),
        ((100, 100), (100, 100), False),
        ((9, 101), (3, 7), True),
    ],
)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_noise_is_resized_exactly(source, size, is_vertical_first, mode):
    noise = random.Random(0).randbytes(3 * source[0] * source[1])
    assert_resized_exactly(Image.frombytes(mode, source, noise), size, is_vertical_first)


def test_a_change_in_any_row_shows():
    for row in range(150):
        image = Image.new("RGB", (150, 150))
        image.putpixel((30, row), (255, 255, 255))
        assert_resized_exactly(image, (100, 100))


def test_only_the_changed_band_is_resized_again(monkeypatch):
    image, calls, resize = Image.new("RGB", (640, 640), "teal"), [], Image.Image.resize
    resizing._recent_bands.clear()
    resizing.resize_to_png(image, Size(320, 320))
    monkeypatch.setattr(Image.Image, "resize", lambda *arguments: calls.append(arguments) or resize(*arguments))
    image.putpixel((100, 100), (1, 2, 3))
    resizing.resize_to_png(image, Size(320, 320))
    assert len(calls) == 2  # One band takes two passes.
