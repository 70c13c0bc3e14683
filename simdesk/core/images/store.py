"""Stores the bytes of every image in an episode once, and identifies which frame each image shows.

Requests and trace events refer to an image only by its key, which is a hash of its bytes. This module also defines
`FrameView`, the record of what was visible in a frame.
"""

import base64
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import PIL.Image
import xxhash
from msgspec import Struct
from msgspec.structs import replace

from simdesk.core.computer.driver import Node
from simdesk.core.computer.geometry import Point, Size
from simdesk.core.images import decoding, mark
from simdesk.core.images.cache import SizedCache
from simdesk.core.llm.conversation import Image


class LazyBytes(MutableMapping[str, bytes]):
    """A mapping to bytes in which a value can be loaded on demand, such as an image in a trace file."""

    def __init__(self, initial: Mapping[str, bytes] | None = None) -> None:
        self._items: dict[str, bytes | Callable[[], bytes]] = dict(initial or {})

    def set_lazy(self, key: str, load: Callable[[], bytes]) -> None:
        """Makes every read of `key` call `load`.

        The result is never cached, so iterating over all values needs only enough memory for one.
        """
        self._items[key] = load

    def __getitem__(self, key: str) -> bytes:
        item = self._items[key]
        return item() if callable(item) else item

    def __setitem__(self, key: str, data: bytes) -> None:
        self._items[key] = data

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the loaded bytes, since a loader may depend on an open file."""
        return LazyBytes, (dict(self),)


class ImageIdentity(Struct, frozen=True):
    """Identifies what an image shows, independently of its file format."""

    pixels: str
    """A hash of the decoded pixels."""
    mark: str | None = None
    """The frame mark, which only simdesk's own screenshots have."""

    @property
    def frame_id(self) -> str:
        """An id that is equal for two images of the same screen.

        Screenshots with a frame mark match at any size. Other images match only if their pixels are equal.
        """
        return self.mark or self.pixels


_recent_identities: SizedCache[ImageIdentity | None] = SizedCache(2_000_000, size_of=lambda identity: 0)
"""The identities of recent images of any episode, by a hash of their bytes."""
_recent_blocks: SizedCache[Image] = SizedCache(2_000_000, size_of=lambda block: 0)
"""The blocks that refer to recent images of any episode, by their keys."""
_recent_base64: SizedCache[tuple[Image, bytes]] = SizedCache(16_000_000, size_of=lambda decoded: len(decoded[1]))
"""The blocks and bytes of recent images of any episode, by a hash of their base64 text."""


def _describe(data: bytes) -> Image:
    """Returns the block that refers to an image. Data that is not an image gets the size 0x0."""
    key = xxhash.xxh3_128_hexdigest(data)
    return _recent_blocks.get_or_compute(key, lambda: _read_header(key, data))


def _read_header(key: str, data: bytes) -> Image:
    if not (header := decoding.open_header(data)):
        return Image(key, Size(0, 0), length=len(data))
    real_type = PIL.Image.MIME.get(header.format or "", "")
    return Image(key, Size(*header.size), media_type=real_type, real_type=real_type, length=len(data))


def _decode_base64(text: str) -> tuple[Image, bytes]:
    data = base64.b64decode(text, validate=True)
    return _describe(data), data


def _identify(data: bytes) -> ImageIdentity | None:
    if not (image := decoding.decode_rgb(data)):
        return None
    bands = (decoding.crop_band(image, index) for index in decoding.bands_between(0, image.height))
    pixels = decoding.pixel_hash([decoding.hash_band(decoding.scanlines(band)) for band in bands])
    return ImageIdentity(pixels, mark.read(image))


class ImageStore:
    """Holds the bytes of images by key, and caches the identity of each so that it is decoded only once."""

    def __init__(self) -> None:
        self.data = LazyBytes()
        self.identities: dict[str, ImageIdentity] = {}
        self._by_base64: dict[int, Image] = {}
        """The images that `add_base64` has stored, by a hash of their base64 text."""

    def add(self, data: bytes) -> Image:
        """Stores an image, and returns the block that refers to it. Data that is not an image gets the size 0x0."""
        image = _describe(data)
        self.data[image.key] = data
        return image

    def add_base64(self, text: str, media_type: str) -> Image:
        """Stores a base64 image from a request. Raises `ValueError` unless `text` is standard base64."""
        # A harness sends the same images again with every request, so the base64 of each is decoded only once.
        fingerprint = xxhash.xxh3_128_intdigest(text.encode())
        if fingerprint not in self._by_base64:
            image, data = _recent_base64.get_or_compute(fingerprint, lambda: _decode_base64(text))
            self._by_base64[fingerprint], self.data[image.key] = image, data
        return replace(self._by_base64[fingerprint], media_type=media_type)

    def identify(self, image: Image) -> ImageIdentity | None:
        """Returns the identity of an image block, or None if its bytes are missing or are not an image."""
        return self.identity_of(image.key)

    def identity_of(self, key: str) -> ImageIdentity | None:
        """Returns the identity of the image with this key, or None if it cannot be decoded."""
        if key not in self.identities:
            data = self.data.get(key, b"")
            # A key from a trace file may be wrong, so the bytes are hashed again.
            identity = _recent_identities.get_or_compute(xxhash.xxh3_128_digest(data), lambda: _identify(data))
            if not identity:
                return None
            self.identities[key] = identity
        return self.identities[key]

    def decode_image(self, key: str) -> PIL.Image.Image | None:
        """Decodes an image to RGB, without caching the result. Returns None if it cannot be decoded."""
        return decoding.decode_rgb(self.data.get(key, b""))


PASSWORD_MASK = "•"
"""The character that is shown in place of each character of a password."""


class FrameView(Struct, frozen=True):
    """The widgets that were visible in one frame. The scripted model looks a view up by the frame mark."""

    mark: str
    size: Size
    """The size of the screenshot, in pixels."""
    nodes: tuple[Node, ...]
    """The nodes that can be seen. The bounds of each are an uncovered part of it, in the screenshot's pixels."""
    time: float = 0.0
    """The virtual time at which the frame was last captured."""
    pointer: Point | None = None
    """The pointer's position when the frame was last captured, in the screenshot's pixels."""
    scrolled_away: tuple[Node, ...] = ()
    """The nodes of a web page that a browser would scroll into view. A listing may have them, and no picture does."""
    face: str = ""
    """The real interface that shows the frame, if any. A real model's prompt says if it drives a browser or a phone."""
