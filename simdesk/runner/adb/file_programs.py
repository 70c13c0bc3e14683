"""Implements the small Unix programs with which a harness handles files and filters output on an Android device."""

import getopt
import re
from functools import partial

from simdesk.core.computer.actions import MAX_ACTION_SECONDS
from simdesk.runner.adb.phone import AndroidProgram, Phone, ProgramError, ProgramOutput, normalised_path

_DEFAULT_LINES = 10


def read_file(phone: Phone, program: str, path: str) -> bytes:
    if (data := phone.files.get(normalised_path(path))) is None:
        raise ProgramError(f"{program}: {path}: No such file or directory")
    return data


def names_in(phone: Phone, folder: str) -> list[str]:
    prefix = normalised_path(folder).rstrip("/") + "/"
    return sorted({path.removeprefix(prefix).partition("/")[0] for path in phone.files if path.startswith(prefix)})


def _operands(arguments: list[str]) -> list[str]:
    return [each for each in arguments if not each.startswith("-")]


def _flags(arguments: list[str]) -> str:
    return "".join(each[1:] for each in arguments if each.startswith("-"))


def _cat(phone: Phone, arguments: list[str], stdin: bytes) -> bytes:
    return b"".join(read_file(phone, "cat", path) for path in _operands(arguments)) if arguments else stdin


def _rm(phone: Phone, arguments: list[str], stdin: bytes) -> None:
    for path in _operands(arguments):
        if "f" not in _flags(arguments):
            read_file(phone, "rm", path)
        phone.files.pop(normalised_path(path), None)


def _ls(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    names = []
    for path in _operands(arguments):
        # Only a name without a suffix is taken for a folder, all of which exist.
        is_file = "." in path.rpartition("/")[2] or normalised_path(path) in phone.files
        names += [path] if is_file and read_file(phone, "ls", path) is not None else names_in(phone, path)
    return "".join(f"{name}\n" for name in names)


def _grep(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput:
    try:
        pairs, operands = getopt.gnu_getopt(arguments, "EFivqce:m:A:")
        options = {name[1]: value for name, value in pairs}
        limit, after = int(options.get("m", "-1")), int(options.get("A", "0"))
        patterns = [value for name, value in pairs if name == "-e"] or [operands.pop(0)]
    except (getopt.GetoptError, ValueError, IndexError):
        raise phone.unsupported(" ".join(["grep", *arguments])) from None
    search = _compiled(patterns, options).search
    lines = _cat(phone, operands, stdin).splitlines(keepends=True)
    found = [index for index, line in enumerate(lines) if bool(search(line)) != ("v" in options)]
    found = found[:limit] if limit >= 0 else found
    shown = sorted({index for first in found for index in range(first, min(first + after + 1, len(lines)))})
    output = b"%d\n" % len(found) if "c" in options else b"".join(lines[index] for index in shown)
    return ProgramOutput(b"" if "q" in options else output, status=0 if found else 1)


def _compiled(patterns: list[str], options: dict[str, str]) -> re.Pattern[bytes]:
    if "F" in options:
        patterns = [*map(re.escape, patterns)]
    elif "E" not in options:
        # A basic expression has the opposite meaning for these characters with and without a backslash.
        patterns = [re.sub(r"\\?[|(){}+?]", lambda found: found[0][1:] or f"\\{found[0]}", each) for each in patterns]
    try:
        return re.compile("|".join(patterns).encode(errors="surrogateescape"), re.IGNORECASE if "i" in options else 0)
    except (re.error, OverflowError, RecursionError) as error:
        raise ProgramError(f"grep: bad regex: {error}", 2) from None


def _first_or_last(phone: Phone, arguments: list[str], stdin: bytes, takes_last: bool) -> bytes:
    if not (found := re.fullmatch(r"(?:-(?:n ?)?([0-9]{1,9}))? ?([^-].*)?", " ".join(arguments))):
        raise phone.unsupported(" ".join(["tail" if takes_last else "head", *arguments]))
    count, lines = int(found[1] or _DEFAULT_LINES), _cat(phone, (found[2] or "").split(), stdin).splitlines(True)
    return b"".join(lines[max(0, len(lines) - count) :] if takes_last else lines[:count])


def _echo(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    return " ".join(arguments[1:]) if arguments[:1] == ["-n"] else " ".join(arguments) + "\n"


def _sleep(phone: Phone, arguments: list[str], stdin: bytes) -> None:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", seconds := "".join(arguments[:1])):
        raise ProgramError(f"sleep: Not a number '{seconds}'")
    phone.driver.wait(min(float(seconds), MAX_ACTION_SECONDS))


PROGRAMS: dict[str, AndroidProgram] = {
    "cat": _cat,
    "echo": _echo,
    "false": lambda *_: ProgramOutput(status=1),
    "grep": _grep,
    "head": partial(_first_or_last, takes_last=False),
    "ls": _ls,
    "rm": _rm,
    "sleep": _sleep,
    "tail": partial(_first_or_last, takes_last=True),
    **dict.fromkeys(("chmod", "mkdir", "true"), lambda *_: None),
}
