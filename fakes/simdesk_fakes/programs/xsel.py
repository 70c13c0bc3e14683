"""A stand-in for xsel: text, on the clipboard selection."""

from __future__ import annotations

import getopt

from simdesk_fakes.client import unsupported
from simdesk_fakes.programs.xclip import transfer


def main(words: list[str]) -> None:
    try:
        options = dict(getopt.gnu_getopt(words, "bio", ["clipboard", "input", "output"])[0])
    except getopt.GetoptError as error:
        raise unsupported(f"xsel with the option {error.opt!r}") from None
    transfer("xsel", "-b" in options or "--clipboard" in options, "-o" in options or "--output" in options, [])
