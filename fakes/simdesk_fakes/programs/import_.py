"""A stand-in for ImageMagick's import, on the root window."""

from __future__ import annotations

from simdesk_fakes.client import screenshot, unsupported
from simdesk_fakes.programs.pictures import format_of, magick_arguments, without_prefix, write


def main(words: list[str]) -> None:
    start = words.index("-window") if "-window" in words else 0
    if words[start : start + 2] != ["-window", "root"]:
        raise unsupported("import without -window root")
    names, edits, quality = magick_arguments(words[:start] + words[start + 2 :], "import")
    (name,) = names
    write(without_prefix(name), screenshot(edits, format_of(name, "import"), quality))
