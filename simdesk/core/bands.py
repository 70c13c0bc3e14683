"""A picture as bands of rows: the unit in which frames are compressed and their pixels are hashed."""

import xxhash
from PIL import Image

ROWS = 8


def bands_between(top: int, bottom: int) -> range:
    return range(top // ROWS, -(-bottom // ROWS))


def band(picture: Image.Image, index: int) -> Image.Image:
    return picture.crop((0, index * ROWS, picture.width, min((index + 1) * ROWS, picture.height)))


def scanlines(rows: Image.Image) -> bytes:
    """As an unfiltered PNG holds them."""
    # A stride one byte too long pads each row with the zero that says "no filter" for the next.
    return b"\0" + rows.tobytes("raw", "RGB", 3 * rows.width + 1)[:-1]


def hash_of(lines: bytes) -> bytes:
    return xxhash.xxh3_64_digest(lines)


def pixel_hash(band_hashes: list[bytes]) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(band_hashes))
