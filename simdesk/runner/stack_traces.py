"""Reads a call stack from the stack trace that a crashed command has printed.

A Python harness normally reports its stack itself. This serves Node, and a Python that was started without `site`.
"""

import re
from typing import TYPE_CHECKING

from simdesk_fakes import callers

if TYPE_CHECKING:
    from simdesk_fakes.callers import Frame

_PYTHON_FRAME = re.compile(r'^  File "(/[^"]+)", line (\d+)', re.MULTILINE)
_JAVASCRIPT_FRAME = re.compile(
    r"^\s+at (?:[^(\n]*\(|async )?(?:file://)?(/[^\n]+?):(\d+):\d+\)?(?: \{)?$", re.MULTILINE
)
_NOT_THE_HARNESS = re.compile(r"/node_modules/|/lib/python3[\d.]*/|/simdesk_fakes/")


def stack_in_output(output: str) -> "list[Frame]":
    """Returns the innermost frame that lies in the harness's own files, as a call stack, or else an empty stack."""
    # Python prints the innermost frame last, and JavaScript first.
    last_traceback = output.rpartition("Traceback (most recent call last):")[2]
    frames = _PYTHON_FRAME.findall(last_traceback)[::-1] or _JAVASCRIPT_FRAME.findall(output)
    return [(callers.OWN, path, int(line)) for path, line in frames if not _NOT_THE_HARNESS.search(path)][:1]
