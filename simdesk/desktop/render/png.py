"""Pads a screenshot to the size in bytes that one of a real screen can have."""

from simdesk.core.images.png import write_chunk


def pad_png(png: bytes, min_bytes: int) -> bytes:
    """Returns the same image in at least `min_bytes` bytes. The padding is a private chunk, which decoders skip."""
    if min_bytes <= len(png):
        return png
    trailer_length = len(write_chunk(b"IEND", b""))
    return png[:-trailer_length] + write_chunk(b"paDd", bytes(min_bytes - len(png))) + png[-trailer_length:]
