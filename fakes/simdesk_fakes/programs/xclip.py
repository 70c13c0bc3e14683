"""A stand-in for xclip: text, on the clipboard selection."""

from __future__ import annotations

import sys

from simdesk_fakes.client import clipboard, unsupported


def main(words: list[str]) -> None:
    selection, reads, sources = "primary", False, []
    rest = iter(words)
    for word in rest:
        # Any start of an option's name will do, as in "-sel c".
        if len(word) > 2 and "-selection".startswith(word):
            selection = next(rest, "")
        elif word in ("-o", "-out"):
            reads = True
        elif not word.startswith("-"):
            sources.append(word)
        elif word not in ("-i", "-in", "-quiet", "-silent"):
            raise unsupported(f"xclip {word}")
    transfer("xclip", selection.startswith("c"), reads, sources)


def transfer(program: str, on_clipboard: bool, reads: bool, sources: list[str]) -> None:
    if not on_clipboard:
        raise unsupported(f"{program} on any selection but the clipboard")
    if reads:
        sys.stdout.buffer.write(clipboard().encode())
        return
    with open(sources[0] if sources else sys.stdin.fileno(), "rb") as file:
        clipboard(file.read().decode())
