"""Stands in for the programs that write images: scrot, gnome-screenshot, and ImageMagick's import and convert."""

from __future__ import annotations

import os.path

from simdesk_fakes.client import DesktopError, crop_edit
from simdesk_fakes.programs import ProgramBackend

_FORMATS = {"": "png", "png": "png", "png24": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp", "bmp": "bmp"}
"""Maps a file's extension or format prefix to the image format. A file with neither is a PNG."""
_SCROT_OPTIONS = (
    "opzmq:d:D:F:a:",
    ["overwrite", "pointer", "silent", "multidisp", "quality=", "delay=", "display=", "file=", "autoselect="],
)
"""The short and the long options, as `getopt` takes them: a `:` or `=` follows an option that takes a value."""
_GNOME_SCREENSHOT_OPTIONS = ("pf:d:", ["include-pointer", "file=", "delay=", "display="])
_SCROT_DEFAULT_QUALITY, _MAGICK_DEFAULT_QUALITY = 75, 92
_MAGICK_IGNORED_OPTIONS = {
    **dict.fromkeys(("+repage", "-strip", "-silent", "-quiet", "-screen"), 0),
    **dict.fromkeys(("-display", "-filter", "-define", "-pause"), 1),
}
"""Maps each ignored option to the number of values that it takes."""
_MAGICK_EDITS = {"-crop": "crop", "-resize": "resize", "-scale": "resize", "-thumbnail": "resize", "-sample": "resize"}


def scrot(argv: list[str], backend: ProgramBackend) -> None:
    """Captures the whole screen, or a rectangle of it."""
    options, file_names = _parse_gnu_arguments(argv, *_SCROT_OPTIONS, "scrot", backend)
    name = options.get("-F") or options.get("--file") or next(iter(file_names), "screenshot_scrot.png")
    if "%" in name or "$" in name:
        raise backend.unsupported("scrot with a specifier in the file's name")
    # Without --overwrite, the real scrot keeps an existing file and adds a number to the new file's name.
    stem, suffix = os.path.splitext(name)
    count = 0
    while name != "/dev/stdout" and not {"-o", "--overwrite"} & set(options) and backend.exists(name):
        name = f"{stem}_{count:03d}{suffix}"
        count += 1
    if delay := options.get("-d") or options.get("--delay"):
        backend.act("wait", seconds=float(delay))
    region = options.get("-a") or options.get("--autoselect")
    if region and region.count(",") != 3:
        raise DesktopError("the option --autoselect takes x,y,w,h")
    edits = [crop_edit(*map(int, region.split(",")))] if region else []
    quality = int(options.get("-q") or options.get("--quality") or _SCROT_DEFAULT_QUALITY)
    picture = backend.screenshot(edits, _format_of(os.path.basename(name), "scrot", backend), quality)
    backend.write_picture(name, picture)


def gnome_screenshot(argv: list[str], backend: ProgramBackend) -> None:
    """Captures the whole screen to a file."""
    options, _ = _parse_gnu_arguments(argv, *_GNOME_SCREENSHOT_OPTIONS, "gnome-screenshot", backend)
    if not (name := options.get("-f") or options.get("--file")):
        raise backend.unsupported("gnome-screenshot without -f")
    if delay := options.get("-d") or options.get("--delay"):
        backend.act("wait", seconds=float(delay))
    backend.write_picture(name, backend.screenshot([], _format_of(name, "gnome-screenshot", backend)))


def magick_import(argv: list[str], backend: ProgramBackend) -> None:
    """Captures the root window."""
    start = argv.index("-window") if "-window" in argv else 0
    if argv[start : start + 2] != ["-window", "root"]:
        raise backend.unsupported("import without -window root")
    file_names, edits, quality = _parse_magick_arguments(argv[:start] + argv[start + 2 :], "import", backend)
    (name,) = file_names
    picture = backend.screenshot(edits, _format_of(name, "import", backend), quality)
    backend.write_picture(_without_format_prefix(name), picture)


def magick_convert(argv: list[str], backend: ProgramBackend) -> None:
    """Resizes and crops one picture."""
    file_names, edits, quality = _parse_magick_arguments(argv, "convert", backend)
    if len(file_names) != 2:
        raise backend.unsupported("convert with other than one picture in and one out")
    source, target = map(_without_format_prefix, file_names)
    picture = backend.read_bytes(source)
    format = _format_of(file_names[1], "convert", backend)
    backend.write_picture(target, backend.edit_picture(picture, edits, format, quality))


def _parse_gnu_arguments(
    argv: list[str], short_options: str, long_options: list[str], program: str, backend: ProgramBackend
) -> tuple[dict[str, str], list[str]]:
    """Returns the options and the file names."""
    import getopt  # Imported here because ImageMagick's programs do not need it.

    try:
        options, file_names = getopt.gnu_getopt(argv, short_options, long_options)
    except getopt.GetoptError as error:
        raise backend.unsupported(f"{program} with the option {error.opt!r}") from None
    return dict(options), file_names


def _parse_magick_arguments(argv: list[str], program: str, backend: ProgramBackend) -> tuple[list[str], list[str], int]:
    """Returns the file names, the edits and the quality."""
    file_names, edits, quality = [], [], _MAGICK_DEFAULT_QUALITY
    rest = iter(argv)
    for argument in rest:
        if argument in _MAGICK_EDITS:
            edits.append(f"{_MAGICK_EDITS[argument]}:{next(rest, '')}")
        elif argument == "-quality":
            quality = int(next(rest, ""))
        elif argument in _MAGICK_IGNORED_OPTIONS:
            for _ in range(_MAGICK_IGNORED_OPTIONS[argument]):
                next(rest, "")
        elif argument[:1] in "+-" and argument != "-":
            raise backend.unsupported(f"{program} {argument}")
        else:
            file_names.append(argument)
    return file_names, edits, quality


def _format_of(name: str, program: str, backend: ProgramBackend) -> str:
    """Returns the image format of an output file, from its extension or from a prefix as in `png:-`.

    The colon in a name such as `09:30.png` does not mark a prefix.
    """
    prefix, colon, _ = name.partition(":")
    is_prefix = colon and prefix.isalnum() and (prefix.lower() in _FORMATS or "." not in name)
    format_name = (prefix if is_prefix else os.path.splitext(name)[1][1:]).lower()
    if format_name not in _FORMATS:
        raise backend.unsupported(f"{program} writing {format_name} files")
    return _FORMATS[format_name]


def _without_format_prefix(name: str) -> str:
    """Turns `png:-` into `-`."""
    prefix, colon, rest = name.partition(":")
    return rest if colon and prefix.lower() in _FORMATS else name
