"""Works out which line of the harness makes each call to simdesk, so that a report can name that line.

The result is a *call stack*, reduced to the frames that matter: the innermost frame of each installed package, and then
the two innermost frames of the user's own files. The standard library, simdesk and well-known libraries are left out.

A task, a pool thread or a child process has no frame of the code that started it. So the patches here pass the
starter's call stack on to it.
"""

from __future__ import annotations

import _thread
import os
import sys

from simdesk_fakes import mentions_stand_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from types import FrameType, TracebackType
    from typing import Any

    from simdesk_fakes.on_import import Patch, PatchTable

    Frame = tuple[str, str, int]
    """The name of an installed package, or `OWN` or `CALLER`; the path of a file; and a line number."""

HEADER = "simdesk-caller"
"""The HTTP header that carries an encoded call stack."""
VARIABLE = "SIMDESK_CALLER"
"""The environment variable that holds the encoded call stack with which a child process was started."""
OWN = ""
"""Stands in place of a package's name for a file that is not installed, such as the user's script."""
CALLER = "."
"""Stands in that place for the second frame of the user's own, which tells the uses of a shared helper apart."""

_LIBRARIES = frozenset(
    """_pytest absl aiohttp anthropic anyio asyncclick backoff click cyclopts fastapi fire gevent google gradio httpcore
    httpcore2 httpx httpx2 hydra hypothesis litellm nest_asyncio openai opentelemetry PIL pluggy pydantic pytest_asyncio
    requests respx rich_click simdesk simdesk_fakes starlette streamlit tenacity textual trio typer tyro urllib3 uvicorn
    uvloop wrapt""".split()  # noqa: SIM905
)
"""Packages that are on the stacks of many harnesses, and are never the harness itself."""
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_STAND_INS = os.path.dirname(__file__) + os.sep
_EVENT_LOOP_FILE = os.path.join(_STANDARD_LIBRARY, "asyncio", "events.py")
_MAX_FRAMES = 6

_owners: dict[str, str | None] = {}
"""Caches the result of `owner_of` by path."""
_pool_thread = _thread._local()
"""Its attribute `starter` is the call stack that submitted the thread's current job."""


def installed_package(path: str) -> str | None:
    """Returns the name of the installed package that holds a file, or None if the file is not installed."""
    _, separator, inside = path.rpartition(f"-packages{os.sep}")
    return inside.partition(os.sep)[0].removesuffix(".py") if separator else None


def owner_of(path: str, module: str = "") -> str | None:
    """Returns the name of the installed package that holds a file, or `OWN`, or None if it is no part of a harness."""
    if package := installed_package(path):
        return None if package in _LIBRARIES else package
    is_console_script = os.path.basename(os.path.dirname(path)) == "bin" and not path.endswith(".py")
    # simdesk itself may run from a checkout, and is then recognised by the module's name.
    is_simdesk = path.startswith(_STAND_INS) or module.startswith("simdesk.")
    return None if path.startswith(("<", _STANDARD_LIBRARY)) or is_simdesk or is_console_script else OWN


def _reduced(frames: Iterable[tuple[FrameType, int]]) -> list[Frame]:
    """Reduces frames, from the innermost outwards, to a call stack. Each comes with its line, or 0 for the current."""
    stack: list[Frame] = []
    for frame, line in frames:
        path = frame.f_code.co_filename
        if path == _EVENT_LOOP_FILE:
            # The frames beyond only run the event loop, and have nothing to do with this task.
            break
        if path not in _owners:
            _owners[path] = owner_of(path, str(frame.f_globals.get("__name__")))
        owner = _owners[path]
        if stack and stack[-1][0] == OWN:
            if owner == OWN:
                stack.append((CALLER, os.path.abspath(path), line or frame.f_lineno or 0))
            break
        if owner is not None and all(owner != known for known, _, _ in stack):
            stack.append((owner, os.path.abspath(path), line or frame.f_lineno or 0))
    return stack


def _joined(inner: list[Frame], outer: Iterable[Frame]) -> list[Frame]:
    """Continues a call stack that has no frame of the user's own with the stack of the code that started it."""
    owners = [owner for owner, _, _ in inner]
    if OWN in owners:
        return inner
    return [*inner[:_MAX_FRAMES], *(frame for frame in outer if frame[0] not in owners)][: _MAX_FRAMES * 2]


def _outward_frames(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    while frame:
        # Working out a frame's line is slow, and few of them are needed.
        yield frame, 0
        frame = frame.f_back


def current_stack() -> list[Frame]:
    """Returns the call stack of the running code."""
    stack = _reduced(_outward_frames(sys._getframe(1)))
    if stack and stack[-1][0] in (OWN, CALLER):
        return stack
    starter = getattr(_current_task(), "_simdesk_starter", None) or getattr(_pool_thread, "starter", None)
    return _joined(stack, starter or decode(os.environ.get(VARIABLE, "")))


def _current_task() -> object:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return None


def _raising_stack(error: BaseException) -> list[Frame]:
    """Returns the call stack from the place that raised `error` to the place that caught it."""
    frames = []
    traceback: TracebackType | None = error.__traceback__
    while traceback:
        frames.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    return _reduced(reversed(frames))


def exception_stack(error: BaseException, depth: int = 0) -> list[Frame]:
    """Returns the call stack that raised `error`, or that raised the original error if `error` only wraps one."""
    grouped = getattr(error, "exceptions", None)
    wrapped = grouped[0] if isinstance(grouped, tuple) and grouped else error.__cause__
    is_wrapper = isinstance(wrapped, BaseException) and depth < _MAX_FRAMES
    return _joined(exception_stack(wrapped, depth + 1) if wrapped and is_wrapper else [], _raising_stack(error))


def exit_stack(status: object, caller: FrameType) -> list[Frame]:
    """Returns the call stack that is the reason for a `sys.exit(status)` in `caller`, or an empty one."""
    if handled := sys.exc_info()[1]:
        return _joined(exception_stack(handled), current_stack())
    # `sys.exit(main())` only passes on what was decided elsewhere.
    code = caller.f_code
    is_passed_on = isinstance(status, int) and (code.co_name == "<module>" or status not in code.co_consts)
    return [] if is_passed_on else current_stack()


def encode(stack: Iterable[Frame]) -> str:
    """Returns a call stack as hexadecimal digits, which are safe in a header, a variable and a shell's line."""
    return os.fsencode("\0".join(str(field) for frame in stack for field in frame)).hex()


def decode(text: str) -> list[Frame]:
    """Reverses `encode`. Any other text gives an empty stack."""
    try:
        fields = os.fsdecode(bytes.fromhex(text)).split("\0")
        return [(fields[index], fields[index + 1], int(fields[index + 2])) for index in range(0, len(fields), 3)]
    except (ValueError, IndexError):
        return []


def _task_patch(base_events: Any) -> list[Patch]:
    from contextlib import suppress

    original = base_events.BaseEventLoop.create_task

    def create_task(loop: Any, *args: Any, **kwargs: Any) -> Any:
        task = original(loop, *args, **kwargs)
        # A task factory may return an object that takes no attributes.
        with suppress(AttributeError):
            task._simdesk_starter = current_stack()
        return task

    return [(base_events.BaseEventLoop, "create_task", create_task)]


def _thread_pool_patch(thread: Any) -> list[Patch]:
    original = thread.ThreadPoolExecutor.submit

    def submit(pool: Any, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
        starter = current_stack()

        def run_job() -> object:
            _pool_thread.starter = starter
            return function(*args, **kwargs)

        return original(pool, run_job)

    return [(thread.ThreadPoolExecutor, "submit", submit)]


def _subprocess_patch(subprocess: Any) -> list[Patch]:
    from functools import wraps

    original = subprocess.Popen.__init__

    @wraps(original)
    def start_process(process: Any, *args: Any, **kwargs: Any) -> None:
        # A shell that reads commands from a pipe makes calls for other lines than the one that started it.
        is_session = kwargs.get("stdin") == subprocess.PIPE and not mentions_stand_in(args)
        # With more positional arguments, one of them might be the environment.
        if len(args) <= 1 and not is_session:
            env = os.environ if kwargs.get("env") is None else kwargs["env"]
            kwargs["env"] = {**env, VARIABLE: encode(current_stack())}
        original(process, *args, **kwargs)

    return [(subprocess.Popen, "__init__", start_process)]


PATCHES: PatchTable = {
    "asyncio.base_events": _task_patch,
    "concurrent.futures.thread": _thread_pool_patch,
    "subprocess": _subprocess_patch,
}


def patch_os_system() -> None:
    """Makes `os.system` pass its call stack on, permanently."""
    original = os.system

    def system(command: Any) -> int:
        return original(f"export {VARIABLE}={encode(current_stack())}; {os.fsdecode(command)}")

    os.system = system
