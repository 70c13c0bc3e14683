"""Keeps the results of Pillow's two slowest operations on screenshots, resizing and encoding as PNG, for later cases.

A campaign shows the same few hundred frames again and again, and some harnesses even resize their whole history for
each request. Both operations depend only on the pixels and the arguments, which together are the key of a result.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import zlib
from collections import OrderedDict
from functools import wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from simdesk_fakes.on_import import Patch, PatchTable

_MODES = ("RGB", "RGBA", "L")
"""In these modes, an image is nothing but its pixels."""
_MIN_PIXELS = 100_000
_MAX_PIXELS_IN_MEMORY = 40_000_000
_MAX_FILES, _MAX_FILE_BYTES = 4000, 500_000

_folder = ""
_resized: OrderedDict[str, Any] = OrderedDict()
"""The latest resized images of this process, which are faster to copy than to read."""


def use_folder(folder: str) -> None:
    """Keeps the results in `folder`, or switches the cache off if that is empty."""
    global _folder
    _folder = folder
    _resized.clear()


def _is_plain(value: object) -> bool:
    """Whether the `repr` of a value says all about it."""
    if isinstance(value, dict):
        return _is_plain([*value.items()])
    if isinstance(value, (tuple, list)):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, (int, float, str, bytes))


def _key(image: Any, arguments: object) -> str | None:
    """Returns the key for an operation on an image, or None if its result is not to be kept."""
    if not (_folder and image.mode in _MODES and image.width * image.height >= _MIN_PIXELS and _is_plain(arguments)):
        return None
    # A PNG that has only been opened is known by its file, which saves decoding it.
    is_unread_png = image.format == "PNG" and getattr(image, "tile", None) and type(image.fp) is io.BytesIO
    content = image.fp.getvalue() if is_unread_png and not image.tell() else image.tobytes()
    description = repr((image.mode, image.size, len(content), arguments)).encode()
    # A CRC is fastest for the megabytes of pixels. In a PNG it would cancel out against those of the file's chunks.
    return hashlib.sha1(description + (content if is_unread_png else b"%d" % zlib.crc32(content))).hexdigest()


def _stored(key: str, compute: Callable[[], bytes]) -> bytes:
    path = os.path.join(_folder, key)
    with contextlib.suppress(OSError), open(path, "rb") as stored:
        return stored.read()
    data = compute()
    with contextlib.suppress(OSError):
        os.makedirs(_folder, exist_ok=True)
        if len(data) <= _MAX_FILE_BYTES and len(os.listdir(_folder)) < _MAX_FILES:
            # A process that is killed must not leave a part of a result under its key.
            with open(partial_path := f"{path}.{os.getpid()}.{id(data)}", "wb") as file:
                file.write(data)
            os.replace(partial_path, path)
    return data


def _resize_patches(pillow: Any) -> list[Patch]:
    original, original_thumbnail = pillow.Image.resize, pillow.Image.thumbnail

    @wraps(original)
    def resize(image: Any, size: Any, *args: Any, **kwargs: Any) -> Any:
        if not (key := _key(image, (size, args, kwargs))):
            return original(image, size, *args, **kwargs)

        def compute() -> bytes:
            _resized[key] = original(image, size, *args, **kwargs)
            return zlib.compress(_resized[key].tobytes(), 1)

        if (result := _resized.get(key)) is None:
            data = _stored(key, compute)
            result = _resized.get(key) or pillow.frombytes(image.mode, tuple(size), zlib.decompress(data))
            _resized[key] = result
            # The newest is dropped, since a harness that resizes its whole history starts again from the oldest.
            if len(_resized) * result.width * result.height > _MAX_PIXELS_IN_MEMORY:
                _resized.pop(key, None)
        result = result.copy()
        result.info = image.info.copy()
        return result

    @wraps(original_thumbnail)
    def thumbnail(image: Any, *args: Any, **kwargs: Any) -> Any:
        # `thumbnail` counts on `resize` to load the image, and a kept result does not do that.
        if _folder and image.format == "PNG":
            image.load()
        return original_thumbnail(image, *args, **kwargs)

    return [(pillow.Image, "resize", resize), (pillow.Image, "thumbnail", thumbnail)]


def _png_patches(plugin: Any) -> list[Patch]:
    original = plugin._save

    def save(image: Any, file: Any, name: Any) -> None:
        def compute() -> bytes:
            original(image, encoded := io.BytesIO(), name)
            return encoded.getvalue()

        if key := _key(image, ("PNG", image.encoderinfo, image.info)):
            file.write(_stored(key, compute))
        else:
            original(image, file, name)

    # The handler is in a registry, and stays there. It does nothing of its own while the cache is off.
    plugin.Image.register_save("PNG", save)
    return []


PATCHES: PatchTable = {"PIL.Image": _resize_patches, "PIL.PngImagePlugin": _png_patches}
