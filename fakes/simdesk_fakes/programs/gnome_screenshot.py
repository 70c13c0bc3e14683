"""A stand-in for gnome-screenshot: the whole screen, to a file."""

from __future__ import annotations

import getopt

from simdesk_fakes.client import act, screenshot, unsupported
from simdesk_fakes.programs.pictures import format_of, write


def main(words: list[str]) -> None:
    try:
        options = dict(getopt.gnu_getopt(words, "pf:d:", ["include-pointer", "file=", "delay=", "display="])[0])
    except getopt.GetoptError as error:
        raise unsupported(f"gnome-screenshot with the option {error.opt!r}") from None
    if not (name := options.get("-f") or options.get("--file")):
        raise unsupported("gnome-screenshot without -f")
    if delay := options.get("-d") or options.get("--delay"):
        act("wait", seconds=float(delay))
    write(name, screenshot(format=format_of(name, "gnome-screenshot")))
