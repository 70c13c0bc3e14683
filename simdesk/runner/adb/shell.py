"""Parses and runs a command line as Android's shell does.

adb joins its arguments with spaces, and the device parses them again. So quotes, `$`, `;`, `&`, `#` and brackets in a
text have their meaning, unless the harness has escaped them for this second shell.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from simdesk.runner.adb import file_programs, input_program, screen_programs, system_programs
from simdesk.runner.adb.phone import AndroidProgram, Phone, ProgramError, ProgramOutput, normalised_path

_NAME = "/system/bin/sh"
_EXPANSION = r"\$\((?P<call>[^()]*)\)|`(?P<old_call>[^`]*)`|\$\{(?P<braced>\w+)\}|\$(?P<name>[A-Za-z_]\w*|[\d?$#@*!-])"
_WORD_PART = re.compile(
    rf"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>.?)|{_EXPANSION}"""
    r"""|(?P<plain>[^ \t\n'"\\$`;&|<>()]+|\$)""",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf"""\\(?P<escaped>["\\$`\n])|{_EXPANSION}""")
_OPERATOR = re.compile(r"&&|\|\||[12]?>&[12]|&>|[12]?>>?|[;&|<()\n]")
_BLANK = re.compile(r"[ \t]*(?:#[^\n]*)?")
_SEPARATORS = (";", "&", "\n", "&&", "||")
_NOT_FOUND_STATUS = 127
_MAX_DEPTH = 8
_VARIABLES = {"0": _NAME, "$": "4242", "#": "0", "HOME": "/", "USER": "shell", "EXTERNAL_STORAGE": "/sdcard"}
_ROOT_FOLDERS = ("data", "dev", "etc", "sdcard", "storage", "system")
_PROGRAMS: dict[str, AndroidProgram] = {
    **input_program.PROGRAMS,
    **screen_programs.PROGRAMS,
    **system_programs.PROGRAMS,
    **file_programs.PROGRAMS,
}
_OTHER_REAL_PROGRAM = re.compile(
    r"app_process(32|64)?|awk|base64|cut|df|getevent|ifconfig|ip|kill|logcat|md5sum|pidof|ps|reboot|screenrecord|sed"
    r"|sendevent|service|setprop|sort|stat|su|svc|top|tr|uname|wc|xargs|[A-Z_]+=.*"
    r"|\[\[?|basename|cd|command|cp|dirname|du|env|export|find|gzip|id|killall|ln|mktemp|mv|nohup|pgrep|pkill|printf|pwd"
    r"|seq|sync|tar|tee|test|timeout|touch|toybox|uniq|uptime|usleep|which|whoami"
)
"""Android has these. Any other name is not found, as when a part of a text is taken for a command."""

_Word = list[re.Match[str]]


class _ShellExit(Exception):
    pass


class ShellOutput(NamedTuple):
    stdout: bytes
    stderr: bytes
    status: int


def run_shell(phone: Phone, line: str, has_one_stream: bool = False) -> ShellOutput:
    """With `has_one_stream`, errors go to the standard output, in the order in which they occur."""
    shell = _Shell(phone, depth=0)
    stdout = shell.run(line, has_one_stream)
    if has_one_stream:
        return ShellOutput(stdout + shell.stderr, b"", shell.status)
    return ShellOutput(stdout, bytes(shell.stderr), shell.status)


def _encoded(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def _tokens(line: str) -> Iterator[str | _Word]:
    """Yields operators as text, and words as their parts."""
    position = 0
    while (blank := _BLANK.match(line, position)) and (position := blank.end()) < len(line):
        if operator := _OPERATOR.match(line, position):
            position = operator.end()
            yield operator[0]
            continue
        word = []
        while part := _WORD_PART.match(line, position):
            word.append(part)
            position = part.end()
        if line[position : position + 1] in ("'", '"', "`"):
            raise ProgramError(f"{_NAME}: no closing quote")
        yield word


def _pipelines(line: str) -> list[tuple[str, list[list[str | _Word]]]]:
    """Returns the commands of each pipeline, with the separator before it. Any syntax error is raised first."""
    pipelines: list[tuple[str, list[list[str | _Word]]]] = [(";", [[]])]
    for token in [*_tokens(line), None]:
        separator, commands = pipelines[-1]
        last = commands[-1][-1] if commands[-1] else None
        is_unfinished = isinstance(last, str) and ">&" not in last
        lacks_command = not last and (len(commands) > 1 or separator in ("&&", "||") or token not in ("\n", None))
        ends_command = token is None or token == "|" or token in _SEPARATORS
        if token in ("(", ")") or (is_unfinished and not isinstance(token, list)) or (ends_command and lacks_command):
            raise ProgramError(f"{_NAME}: syntax error: unexpected {repr(token) if token else 'EOF'}")
        if token == "|":
            commands.append([])
        elif isinstance(token, str) and ends_command:
            pipelines.append((token, [[]]))
        elif token:
            commands[-1].append(token)
    return pipelines


class _Shell:
    def __init__(self, phone: Phone, depth: int) -> None:
        self._phone, self._depth = phone, depth
        self.stderr, self.status = bytearray(), 0

    def run(self, line: str, has_one_stream: bool = False) -> bytes:
        """Returns the standard output."""
        stdout = b""
        try:
            if self._depth > _MAX_DEPTH or re.match(r"\s*(\(|\{ |(for|if|while|case) )", line):
                raise self._phone.unsupported("the shell's compound commands", lost_action="input" in line)
            for separator, commands in _pipelines(line):
                if commands[0] and (separator, bool(self.status)) not in (("&&", True), ("||", False)):
                    piped = b""
                    for command in commands:
                        piped = self._run_command(command, piped)
                    stdout += piped
                    if has_one_stream:
                        stdout, self.stderr = stdout + self.stderr, bytearray()
        except _ShellExit:
            pass
        except ProgramError as error:
            self.stderr += _encoded(f"{error}\n")
            self.status = error.status
        return stdout

    def _run_command(self, tokens: Sequence[str | _Word], stdin: bytes) -> bytes:
        argv, redirections = [], []
        remaining = iter(tokens)
        for token in remaining:
            if isinstance(token, list):
                argv += self._fields(token)
            else:
                target = None if ">&" in token else next(remaining)
                redirections.append((token, "".join(self._fields(target)) if isinstance(target, list) else ""))
        try:
            for path in (path for operator, path in redirections if operator == "<"):
                stdin = file_programs.read_file(self._phone, _NAME, path)
            for path in (path for operator, path in redirections if ">" in operator and path):
                if normalised_path(path).count("/") == 1:
                    raise ProgramError(f"{_NAME}: can't create {path}: Read-only file system")
            output = self._run_program(argv, stdin)
        except ProgramError as error:
            output = ProgramOutput("", f"{error}\n", error.status)
        self.status = output.status
        return self._redirected(_encoded(output.stdout), _encoded(output.stderr), redirections)

    def _run_program(self, argv: list[str], stdin: bytes) -> ProgramOutput:
        name = argv[0].removeprefix("/system/bin/") if argv else "true"
        if name == "sh" and argv[1:2] == ["-c"]:
            return ProgramOutput(self._run_inner("".join(argv[2:3])), "", self.status)
        if name == "exit":
            self.status = int(argv[1][-9:]) % 256 if argv[1:] and argv[1].isdecimal() else self.status
            raise _ShellExit
        if _OTHER_REAL_PROGRAM.fullmatch(name):
            raise self._phone.unsupported(f"the program {name}", lost_action="app_process" in " ".join(argv))
        if name not in _PROGRAMS:
            raise ProgramError(f"{_NAME}: {name}: inaccessible or not found", _NOT_FOUND_STATUS)
        output = _PROGRAMS[name](self._phone, argv[1:], stdin)
        return output if isinstance(output, ProgramOutput) else ProgramOutput(output or "")

    def _run_inner(self, line: str) -> bytes:
        inner = _Shell(self._phone, self._depth + 1)
        stdout = inner.run(line)
        self.stderr += inner.stderr
        self.status = inner.status
        return stdout

    def _redirected(self, stdout: bytes, stderr: bytes, redirections: list[tuple[str, str]]) -> bytes:
        """Sends both outputs where the redirections say, and returns what stays on the standard output."""
        targets = {"1": "stdout", "2": "stderr"}
        for operator, path in redirections:
            stream = "2" if operator[0] == "2" else "1"
            if ">&" in operator:
                targets[stream] = targets[operator[-1]]
            elif ">" in operator:
                targets |= dict.fromkeys("12" if operator == "&>" else stream, normalised_path(path))
                if ">>" not in operator:
                    self._phone.files.pop(normalised_path(path), None)
        kept = b""
        for data, target in zip((stdout, stderr), targets.values(), strict=True):
            if target in ("stdout", "/dev/stdout", "/dev/tty"):
                kept += data
            elif target == "stderr":
                self.stderr += data
            elif target != "/dev/null":
                self._phone.store(target, self._phone.files.get(target, b"") + data)
        return kept

    def _fields(self, word: _Word) -> list[str]:
        """Expands a word. Outside quotes, the result of an expansion is split, and a pattern lists the files."""
        fields, is_quoted = [""], False
        for part in word:
            if part.lastgroup == "double":
                fields[-1] += _IN_DOUBLE_QUOTES.sub(self._value, part["double"])
            elif part.lastgroup in ("single", "escaped", "plain"):
                fields[-1] += self._value(part)
            else:
                first, *others = re.split(r"\s+", self._value(part))
                fields[-1:] = [fields[-1] + first, *others]
            is_quoted |= part.lastgroup in ("single", "double", "escaped")
        if is_quoted:
            return fields
        return [name for field in fields if field for name in self._matching_names(field)]

    def _value(self, part: re.Match[str]) -> str:
        text = part[part.lastgroup or 0]
        if part.lastgroup in ("call", "old_call"):
            return self._run_inner(text).decode(errors="surrogateescape").rstrip("\n")
        if part.lastgroup in ("name", "braced"):
            return str(self.status) if text == "?" else _VARIABLES.get(text, "")
        return "" if (part.lastgroup, text) == ("escaped", "\n") else text

    def _matching_names(self, pattern: str) -> list[str]:
        if pattern == "~":
            return [_VARIABLES["HOME"]]
        names = sorted(self._phone.files) if pattern.startswith("/") else _ROOT_FOLDERS
        return [name for name in names if fnmatchcase(name, pattern)] or [pattern]
