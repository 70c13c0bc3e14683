"""A stand-in for ImageMagick's convert: resizing and cropping one picture."""

from __future__ import annotations

import sys

from simdesk_fakes.client import edited, unsupported
from simdesk_fakes.programs.pictures import format_of, magick_arguments, without_prefix, write


def main(words: list[str]) -> None:
    names, edits, quality = magick_arguments(words, "convert")
    if len(names) != 2:
        raise unsupported("convert with other than one picture in and one out")
    source, target = map(without_prefix, names)
    with open(sys.stdin.fileno() if source == "-" else source, "rb") as file:
        picture = file.read()
    write(target, edited(picture, edits, format_of(names[1], "convert"), quality))
