"""Substitutes placeholders such as `{url}` and `{task}` in a harness's command line."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")


def fill_placeholders(argv: Sequence[str], urls: Mapping[str, str], task: str) -> list[str]:
    """Returns `argv` with the placeholders replaced. `urls` has the value of each one but `{task}`, by its name.

    In the script of `sh -c SCRIPT`, `{task}` becomes a reference to $SIMDESK_TASK. If the task's text were inserted
    there, the shell could run parts of it as commands.
    """
    filled = (_PLACEHOLDER.sub(lambda found: urls.get(found[1], found[0]), argument) for argument in argv)
    return [
        _with_task_variable(argument) if _is_shell_script(argv, index) else argument.replace("{task}", task)
        for index, argument in enumerate(filled)
    ]


def _is_shell_script(argv: Sequence[str], index: int) -> bool:
    """Whether `argv[index]` is a shell's inline script, as in `sh -c SCRIPT` but not in `sh start.sh -c TEXT`."""
    if not index or not _SCRIPT_OPTION.fullmatch(argv[index - 1]):
        return False
    # Skip the options to find the program. "pipefail" is the value of the option in `bash -o pipefail -c SCRIPT`.
    operands = [argument for argument in argv[:index] if not argument.startswith("-") and argument != "pipefail"]
    return bool(operands) and PurePath(operands[-1]).name in _SHELLS


def _with_task_variable(script: str) -> str:
    """Replaces `{task}` with "$SIMDESK_TASK", closing and reopening any quote that is open at that point."""

    def variable_reference(placeholder: re.Match[str]) -> str:
        quote = _open_quote(script[: placeholder.start()])
        return f'{quote}"$SIMDESK_TASK"{quote}'

    return re.sub(r"\{task\}", variable_reference, script)


def _open_quote(start_of_script: str) -> str:
    """Returns the quote character that is still open at the end of the text, or "" if none is."""
    # `shlex.split` raises for an unclosed quote, so the ending that it accepts is the quote that was open.
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            shlex.split(start_of_script + quote)
            return quote
    return ""
