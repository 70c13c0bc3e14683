"""A stand-in for scrot: the whole screen, as a PNG or a JPEG."""

from __future__ import annotations

import getopt
import os.path
import sys

from simdesk_fakes.client import Unsupported, act, call

_SHORT = "opzmq:d:D:F:"
_LONG = ["overwrite", "pointer", "silent", "multidisp", "quality=", "delay=", "display=", "file="]
_JPEG = "screenshot?format=jpeg&quality={}"
_ROUTES = {"": "screenshot", ".png": "screenshot", ".jpg": _JPEG, ".jpeg": _JPEG}


def main(words: list[str]) -> None:
    try:
        pairs, names = getopt.gnu_getopt(words, _SHORT, _LONG)
    except getopt.GetoptError as error:
        raise Unsupported(f"the option {error.opt!r}") from None
    options = dict(pairs)
    name = options.get("-F") or options.get("--file") or next(iter(names), "screenshot_scrot.png")
    stem, suffix = os.path.splitext(name)
    if suffix.lower() not in _ROUTES:
        raise Unsupported(f"{suffix} files")
    if delay := options.get("-d") or options.get("--delay"):
        act("wait", seconds=float(delay))
    quality = int(options.get("-q") or options.get("--quality") or 75)
    image = call(_ROUTES[suffix.lower()].format(min(max(quality, 1), 100)))
    if name in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(image)
        return
    # Without --overwrite the real one leaves an existing file alone and numbers the new one.
    count = 0
    while os.path.exists(name) and not {"-o", "--overwrite"} & set(options):
        name, count = f"{stem}_{count:03d}{suffix}", count + 1
    with open(name, "wb") as file:
        file.write(image)
