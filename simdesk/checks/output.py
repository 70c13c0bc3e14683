"""Reads the last output of a harness, to find its error and its stack trace among what else it has printed."""

import re

from simdesk.core.trace.events import Trace

EXCEPTION = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception)\w*)\b", re.MULTILINE)
"""Captures the name of an exception at the start of a line."""

_RUNTIME_WARNINGS = re.compile(
    r"""^(?:
        # A warning of Python's, and the line of source that follows it.
        \S.*:\d+:\ \w*Warning:\ .*(?:\n\ \ \S.*)?
      | \w*Warning:\ Enable\ tracemalloc.*
        # An exception in a finalizer or an abandoned task, up to the line that ends its traceback.
      | (?:Exception\ ignored\ .*|Task\ exception\ was\ never\ retrieved\n.*)\n(?:(?:Traceback|\ ).*\n)*.*
        # What asyncio and aiohttp say of objects that are left at the exit.
      | (?:Unclosed\ (?:client\ session|connector|connection)|Task\ was\ destroyed\ but).*(?:\n\w+:\ [<\[].*)*
        # Node's warnings, and the version that it prints after a crash.
      | \(node:\d+\)\ .*Warning.* | \(Use\ `node\ --trace-.* | Node\.js\ v\d.*
    )$""",
    re.MULTILINE | re.VERBOSE,
)
"""Matches what the language's runtime prints whether or not the harness has failed."""
_LOGGED_WARNING = re.compile(r"(?:\S+\s+){0,4}(?:\S*[^\w\s]|\x1b\[[\d;]*m)?(WARN(ING)?|[Ww]arning:)")
_FOREIGN_FRAME = re.compile(r"\s+at \S.*|\s+from \S+:\d+.*|\s+\S+\.go:\d+.*|\s+\d+: \S+::\S+.*|#\d+ \S+\(\d+\): .*")
"""Matches a frame in the stack traces of JavaScript, Java, C#, Ruby, Go, Rust and PHP."""
_RUNTIME_FRAME = re.compile(r"[( ]node:\w|<anonymous>\)?$|/runtime/\w+\.(go|s):")
_MAX_LINE_CHARACTERS = 300
_MAX_QUOTED_FRAMES = 6


def own_output(trace: Trace) -> str:
    """Returns the harness's last output, without the warnings of its language's runtime."""
    return _RUNTIME_WARNINGS.sub("", trace.ending.output)


def output_lines(trace: Trace) -> list[str]:
    return [line.strip()[:_MAX_LINE_CHARACTERS] for line in own_output(trace).splitlines() if line.strip()]


def last_error(trace: Trace) -> str:
    """Returns the last exception in the harness's output, or else the output's last line."""
    lines = output_lines(trace)
    return next((line for line in reversed(lines) if EXCEPTION.match(line)), lines[-1] if lines else "")


def error_to_quote(trace: Trace) -> str:
    """Returns `last_error`, unless that is a logged warning, and the harness has printed something else too."""
    if not _LOGGED_WARNING.match(error := last_error(trace)) or EXCEPTION.match(error):
        return error
    return last_words(trace) or error


def last_words(trace: Trace) -> str:
    """Returns the last line of the harness's output that is not a logged warning, or "" if there is none."""
    return next((line for line in reversed(output_lines(trace)) if not _LOGGED_WARNING.match(line)), "")


def has_crashed_thread(output: str) -> bool:
    """Whether Python has reported an exception that ended a thread, which leaves the exit status 0."""
    return bool(re.search(r"^Exception in thread .*:\nTraceback", output, re.MULTILINE))


def foreign_stack_trace(trace: Trace) -> list[str]:
    """Returns the last frames of a stack trace from another language than Python, preferring the harness's own."""
    frames = [line for line in own_output(trace).splitlines() if _FOREIGN_FRAME.fullmatch(line)]
    frames = [line for line in frames if not _RUNTIME_FRAME.search(line)] or frames
    return [
        line.strip().removesuffix(" {")[:_MAX_LINE_CHARACTERS]
        for line in [*dict.fromkeys(frames)][-_MAX_QUOTED_FRAMES:]
    ]
