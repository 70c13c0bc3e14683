"""Splits a shell's line into commands, if the line is so simple that every shell must read it in the same way.

Such a line has only literal words, quotes that hold no expansion, variable assignments before a command, and `&&`.
Anything else is left to the real shell, because what a shell makes of `$`, a backslash or an unbalanced quote is often
the very bug that the harness has.
"""

from __future__ import annotations

import re

_PART = r"""[\w@%+=:,./!-]|[^\x00-\x7f]|'[^']*'|"[^"$`\\]*\""""
_TOKEN = re.compile(rf"[ \t]*(?:(&&)|((?:{_PART})+))[ \t]*")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=")
_HARMLESS_VARIABLES = ("DISPLAY", "XAUTHORITY")
"""The variables that may be assigned before a command. They mean nothing to the shell or to the stand-ins."""


def split_simple_line(line: str) -> list[list[str]] | None:
    """Returns the words of each command that `&&` joins, without assignments, or None if the line is not simple."""
    commands: list[list[str]] = [[]]
    position = 0
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return None
        position = token.end()
        if token[1]:
            commands.append([])
        elif not commands[-1] and (assignment := _ASSIGNMENT.match(token[2])):
            if assignment[1] not in _HARMLESS_VARIABLES:
                return None
        else:
            commands[-1].append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", token[2]))
    return commands if all(commands) else None
