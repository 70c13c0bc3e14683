"""Assembles a PNG from bands of pixel rows, so that a new frame compresses only the bands that changed.

Each band is deflated on its own and ends with a full flush, so the bands join into one valid stream.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from isal import isal_zlib

from simdesk.core.computer.geometry import Size

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_LAST_DEFLATE_BLOCK = b"\x03\x00"
"""An empty block that is marked as the end of the deflate stream."""
_ADLER_BASE = 65521
_LEVEL = 3
"""At levels 1 and 2, ISA-L's bytes depend on the compressor's address in memory. Level 0 gives far larger files."""
_RAW_DEFLATE = -15
"""The value of `wbits` for a stream without zlib's header and checksum, which `assemble` adds."""
_BIT_DEPTH, _RGB_COLOR_TYPE = 8, 2


class Band(NamedTuple):
    """A compressed band as an IDAT chunk, with the Adler-32 checksum and the length of its uncompressed bytes."""

    chunk: bytes
    adler: int
    length: int


EMPTY_BAND = Band(chunk=b"", adler=1, length=0)
"""A placeholder for a band that has not been compressed yet. The Adler-32 checksum of no bytes is 1."""


class PngEncoder:
    """Compresses bands of scanlines."""

    def __init__(self) -> None:
        self._deflater = isal_zlib.compressobj(_LEVEL, wbits=_RAW_DEFLATE)
        self._last_scanlines, self._last_band = b"", EMPTY_BAND

    def compress_band(self, scanlines: bytes) -> Band:
        # In a plain part of the screen a band equals the previous one, whose result can be reused.
        if scanlines != self._last_scanlines:
            data = self._deflater.compress(scanlines) + self._deflater.flush(isal_zlib.Z_FULL_FLUSH)
            self._last_scanlines = scanlines
            self._last_band = Band(_write_chunk(b"IDAT", data), isal_zlib.adler32(scanlines), len(scanlines))
        return self._last_band


def assemble(size: Size, bands: Sequence[Band]) -> bytes:
    """Joins the bands, from top to bottom, into an RGB PNG."""
    # Combine the bands' Adler-32 checksums into the checksum of the whole stream. A checksum's low half is 1 plus
    # the sum of the bytes. Its high half adds up the low half after each byte, so the sum of the earlier bands
    # (`low - 1`) enters it once for each byte of this band.
    low, high = 1, 0
    for _, adler, length in bands:
        high += (adler >> 16) + length * (low - 1)
        low += (adler & 0xFFFF) - 1
    checksum = struct.pack(">HH", high % _ADLER_BASE, low % _ADLER_BASE)
    return b"".join(
        [
            _SIGNATURE,
            # The zeros select the standard compression, the standard filters, and no interlacing.
            _write_chunk(b"IHDR", struct.pack(">IIBBBBB", *size, _BIT_DEPTH, _RGB_COLOR_TYPE, 0, 0, 0)),
            _write_chunk(b"IDAT", _ZLIB_HEADER),
            *[band.chunk for band in bands],
            _write_chunk(b"IDAT", _LAST_DEFLATE_BLOCK + checksum),
            _write_chunk(b"IEND", b""),
        ]
    )


def _write_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", isal_zlib.crc32(chunk_type + data))


def pad_png(png: bytes, min_bytes: int) -> bytes:
    """Returns the same image in at least `min_bytes` bytes. The padding is a private chunk, which decoders skip."""
    if min_bytes <= len(png):
        return png
    trailer_length = len(_write_chunk(b"IEND", b""))
    return png[:-trailer_length] + _write_chunk(b"paDd", bytes(min_bytes - len(png))) + png[-trailer_length:]
