"""Changes screenshots in the ways that harnesses do, and keeps track of what each result spans."""

import io
import random
from typing import NamedTuple

from PIL import Image, ImageDraw

from simdesk.core.computer.geometry import Rect, Size
from simdesk.core.images import mark


class Edited(NamedTuple):
    """A picture, and its left, top, right and bottom edges in the frame's pixels."""

    image: Image.Image
    edges: tuple[float, float, float, float]

    @classmethod
    def of(cls, png):
        image = Image.open(io.BytesIO(png)).convert("RGB")
        return cls(image, (0, 0, *image.size))

    @property
    def span(self):
        left, top, right, bottom = map(round, self.edges)
        return Rect(left, top, right - left, bottom - top)

    def reframed(self, x, y, width, height, colour="black"):
        """Crops to this rectangle, and pads where it extends past the picture."""
        image = Image.new("RGB", (width, height), colour)
        image.paste(self.image, (-x, -y))
        left, top, right, bottom = self.edges
        across, down = (right - left) / self.image.width, (bottom - top) / self.image.height
        return Edited(
            image, (left + x * across, top + y * down, left + (x + width) * across, top + (y + height) * down)
        )

    def resized(self, scale, y_scale=None, resample=Image.Resampling.LANCZOS):
        size = round(self.image.width * scale), round(self.image.height * (y_scale or scale))
        return self._replace(image=self.image.resize(size, resample))

    def drawn(self, draw):
        image = self.image.copy()
        draw(ImageDraw.Draw(image), *image.size)
        return self._replace(image=image)

    def encode(self, quality=None):
        """Returns a PNG, or a JPEG of this quality."""
        options = {"format": "JPEG", "quality": quality} if quality else {"format": "PNG", "compress_level": 1}
        self.image.save(file := io.BytesIO(), **options)
        return file.getvalue()


def to_multiple(picture, multiple, colour="black", before=0.0):
    """`before` is the share of the padding that goes on the left and at the top."""
    width, height = picture.image.size
    across, down = -width % multiple, -height % multiple
    return picture.reframed(-int(across * before), -int(down * before), width + across, height + down, colour)


def letterboxed(picture, colour="black", before=0.5):
    (width, height), side = picture.image.size, max(picture.image.size)
    return picture.reframed(int((width - side) * before), int((height - side) * before), side, side, colour)


def without_panel(picture):
    return picture.reframed(0, 0, picture.image.width, picture.image.height - 44)


def cropped(picture, left, top, right, bottom):
    """The edges are fractions of the picture."""
    width, height = picture.image.size
    return picture.reframed(*map(round, (left * width, top * height, (right - left) * width, (bottom - top) * height)))


def without_mark(picture, colour="black"):
    x, y, width, height = mark.area(Size(*picture.image.size))
    return picture.drawn(lambda pen, *_: pen.rectangle((x, y, x + width, y + height), colour))


def with_boxes(picture, boxes=None):
    """Draws numbered boxes, by default at seeded places."""

    def draw(pen, width, height):
        rng = random.Random(1)
        scattered = [Rect(rng.randrange(width), rng.randrange(height), rng.randrange(40, 200), 28) for _ in range(25)]
        for number, box in enumerate(boxes or scattered):
            colour = ("red", "blue", "green", "magenta")[number % 4]
            pen.rectangle((box.x, box.y, box.right, box.bottom), outline=colour, width=2)
            pen.rectangle((box.x, box.y - 12, box.x + 16, box.y), colour)
            pen.text((box.x + 2, box.y - 12), str(number), "white")

    return picture.drawn(draw)


def with_cursor(picture, x, y):
    return picture.drawn(lambda pen, *_: pen.polygon([(x, y), (x, y + 20), (x + 13, y + 14)], "white", "black"))


def with_caption(picture, above=True):
    width, height = picture.image.size
    picture = picture.reframed(0, -30 if above else 0, width, height + 30, "navy")
    return picture.drawn(lambda pen, *_: pen.text((8, 8 if above else height + 8), "Step 3: the current screen"))


def with_grid(picture, spacing=100):
    def draw(pen, width, height):
        for at in range(0, max(width, height), spacing):
            pen.line((at, 0, at, height), "red")
            pen.line((0, at, width, at), "red")
            pen.text((at + 2, 2), str(at), "red")

    return picture.drawn(draw)


def with_rulers(picture):
    def draw(pen, width, height):
        for at in range(0, max(width, height), 50):
            pen.line((40 + at, 16, 40 + at, 23), "black")
            pen.line((32, 24 + at, 39, 24 + at), "black")
            pen.text((40 + at, 2), str(at), "black")
            pen.text((2, 24 + at), str(at), "black")

    width, height = picture.image.size
    return picture.reframed(-40, -24, width + 40, height + 24, "white").drawn(draw)


EDITS = {
    "multiple of 28": lambda picture: to_multiple(picture, 28),
    "multiple of 32, centred": lambda picture: to_multiple(picture, 32, "white", 0.5),
    "letterbox": lambda picture: letterboxed(picture, (114, 114, 114)),
    "resized, then letterbox": lambda picture: letterboxed(picture.resized(0.83), "white", 0),
    "window": lambda picture: cropped(picture, 0.03, 0.05, 0.62, 0.7),
    "close-up": lambda picture: cropped(picture, 0.06, 0.25, 0.36, 0.5).resized(2.5),
    "boxes": lambda picture: with_boxes(without_mark(picture)),
    "cursor": lambda picture: with_cursor(without_panel(picture), 300, 260),
    "caption above": with_caption,
    "caption below": lambda picture: with_caption(picture, above=False),
    "grid": lambda picture: with_grid(without_panel(picture), 50),
    "rulers": lambda picture: with_rulers(with_grid(picture)),
}
