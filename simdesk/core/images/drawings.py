"""Finds what a harness has drawn on a screenshot in colours that the frame does not have.

Numbered boxes follow the borders of widgets, a pixel or two off. If they were not left out, a match would follow them.
"""

from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter

_MIN_CHROMA = 28
"""A pixel has a hue if its brightest and darkest channels differ by this much."""
_HAS_HUE = [0] * _MIN_CHROMA + [255] * (256 - _MIN_CHROMA)
_HUE_TOLERANCE = 8
"""Out of 256. Resampling and JPEG compression change a hue by less."""
_IS_ZERO = [255] + [0] * 255


class MaskedPicture(NamedTuple):
    """A grey picture, and how far each of its pixels can be trusted to come from the frame."""

    grey: Image.Image
    clear: Image.Image | None = None
    """0 at a drawing and 255 elsewhere. It is None if no drawing is known."""

    def resized(self, size: tuple[int, int], resample: Image.Resampling = Image.Resampling.BICUBIC) -> "MaskedPicture":
        if size == self.grey.size:
            return self
        clear = self.clear and self.clear.resize(size, Image.Resampling.BOX)
        return MaskedPicture(self.grey.resize(size, resample), clear)

    def transposed(self) -> "MaskedPicture":
        method = Image.Transpose.TRANSPOSE
        return MaskedPicture(self.grey.transpose(method), self.clear and self.clear.transpose(method))

    def cropped(self, box: tuple[int, int, int, int]) -> "MaskedPicture":
        return MaskedPicture(self.grey.crop(box), self.clear and self.clear.crop(box))

    def without_drawings(self, values: Image.Image) -> Image.Image:
        """Fades an image of the picture's size to 0 at the drawings."""
        return ImageChops.multiply(values, self.clear) if self.clear else values


def hues(image: Image.Image) -> Image.Image:
    """Returns the hue of each pixel of an RGB image from 1 to 255, or 0 if it is nearly grey, at half the size."""
    image = image.reduce(2)
    red, green, blue = image.split()
    brightest = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    chroma = ImageChops.subtract(brightest, ImageChops.darker(ImageChops.darker(red, green), blue))
    hue = image.convert("HSV").getchannel("H").point(lambda hue: max(1, hue))
    return ImageChops.darker(hue, chroma.point(_HAS_HUE))


def mask_drawings(grey: Image.Image, picture_hues: Image.Image, frame_hues: Image.Image) -> MaskedPicture:
    """Masks the pixels whose hue is not in the frame, and their neighbours."""
    present = [hue for hue, count in enumerate(frame_hues.histogram()) if hue and count]
    near = {(hue + shift) % 256 for hue in present for shift in range(-_HUE_TOLERANCE, _HUE_TOLERANCE + 1)}
    drawn = picture_hues.point([0 if not hue or hue in near else 255 for hue in range(256)])
    if not drawn.getbbox():
        return MaskedPicture(grey)
    clear = drawn.filter(ImageFilter.BoxBlur(1)).point(_IS_ZERO)
    return MaskedPicture(grey, clear.resize(grey.size, Image.Resampling.NEAREST))
