"""Stops an in-process harness that hangs, by raising `EpisodeOver` inside it.

Such a harness cannot be killed like a command. So a background thread watches its progress, and sends a signal to the
main thread once it has hung. The signal's handler raises the exception, or fails the futures that the harness's asyncio
tasks await. If the harness keeps catching the exception, a line tracer raises it on every line. Threads that the
harness has left running get `SystemExit`.
"""

import asyncio
import contextlib
import ctypes
import dis
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat, takewhile
from types import FrameType
from typing import Any, Self, TypeVar

from msgspec.structs import replace
from simdesk_fakes.idleness import is_pool_thread, is_simdesk_thread
from simdesk_fakes.real_time import REAL_SLEEP

from simdesk.core.trace.events import Ending
from simdesk.process.signals import exit_despite_threads
from simdesk.runner.hang_detector import HangDetector
from simdesk.runner.virtual_time import running_task
from simdesk.simulation.limits import EpisodeOver
from simdesk.simulation.simulation import Simulation

T = TypeVar("T")

_INTERRUPT_SIGNAL = signal.SIGURG
"""The signal that interrupts the harness. Harnesses use SIGALRM themselves but not SIGURG, which is harmless."""
_CHECKS_PER_TIMEOUT = 10
_MAX_INTERVAL_SECONDS = 1.0
_GENTLE_INTERRUPTS = 2
"""How many interrupts let the harness's `except` and `finally` clauses run. Later ones do not."""
_INTERRUPTS_THROUGH_FUTURES = 6
"""For this many interrupts, an idle event loop's futures are failed. After that, the loop itself is interrupted."""
_MAX_IGNORED_STOPS = 100
"""A harness that has ignored `EpisodeOver` from more calls than this is interrupted too."""
_SECONDS_TO_UNWIND = 0.2
_TEST_RUNNERS = frozenset({"_pytest", "pluggy", "hypothesis", "pytest_asyncio"})
_NON_HARNESS_PACKAGES = _TEST_RUNNERS | sys.stdlib_module_names | {"simdesk", "simdesk_fakes", "anyio"}
_DEBUGGER_MODULES = ("bdb", "pdb", "IPython.terminal.embed")
_PAUSED_IN_PYDEVD = "do_wait_suspend"
"""The function in which the debuggers of PyCharm and VS Code hold a paused thread."""
_abandoned_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
"""The threads that hung harnesses have left running."""


def call_with_watchdog(function: Callable[[], T], simulation: Simulation, timeout: float | None) -> T:
    """Returns `function()`, or raises `EpisodeOver` if it makes no progress for `timeout` seconds."""
    with Watchdog(simulation, timeout):
        try:
            return function()
        except (BaseExceptionGroup, asyncio.CancelledError):
            # A task group wraps `EpisodeOver`, or turns it into a cancellation.
            if ending := simulation.limits.ending:
                simulation.limits.stop(ending)
            raise


def is_episode_over(error: BaseException | None) -> bool:
    """Whether `error` is `EpisodeOver`, or an exception group that contains one."""
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(EpisodeOver) is not None
    return isinstance(error, EpisodeOver)


def exit_despite_hung_threads(status: Callable[[], int]) -> None:
    """Forces an exit with `status()` at shutdown, if a hung harness has left a thread running.

    A thread that is blocked for ever cannot be ended, and Python would wait for it after the main thread has finished.
    """

    def on_shutdown() -> None:
        sys.stdout.flush()
        exit_despite_threads(status())

    if any(thread.is_alive() and not thread.daemon for thread in _abandoned_threads):
        # Unlike `atexit`, this runs before the threads are joined.
        threading._register_atexit(on_shutdown)  # type: ignore[attr-defined]


class Watchdog:
    """A context manager that watches the thread that enters it. A `timeout` of None or 0 switches it off."""

    def __init__(self, simulation: Simulation, timeout: float | None) -> None:
        self._simulation, self._timeout = simulation, timeout
        self._finished = threading.Event()
        self._stack = contextlib.ExitStack()
        self._hang_ending: Ending | None = None
        self._interrupt_count = 0

    def __enter__(self) -> Self:
        if not self._timeout:
            return self
        self._harness_thread = threading.current_thread()
        self._older_threads = set(threading.enumerate())
        self._entering_task = running_task()
        self._older_tasks = _all_tasks() - {self._entering_task}
        if self._harness_thread is threading.main_thread():
            previous_handler = signal.signal(_INTERRUPT_SIGNAL, self._on_signal)
            self._stack.callback(signal.signal, _INTERRUPT_SIGNAL, previous_handler)
        watcher = threading.Thread(target=self._watch, args=[self._timeout], name="simdesk watchdog", daemon=True)
        watcher.start()
        self._stack.callback(watcher.join)
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._stack.close()
        if self._timeout and (self._hang_ending or self._simulation.limits.is_hung_or_runaway):
            _abandoned_threads.update(set(threading.enumerate()) - self._older_threads)
            _end_threads(self._threads_in_harness_code())

    def _threads_in_harness_code(self) -> list[threading.Thread]:
        """Returns the other threads that run harness code. A pool's idle worker is left out, as it may be reused."""
        frames = sys._current_frames()
        return [
            thread
            for thread in set(threading.enumerate()) - {self._harness_thread, threading.current_thread()}
            # A pool's worker may be older than the episode, and still have been given the harness's work.
            if (thread not in self._older_threads or is_pool_thread(thread))
            and not is_simdesk_thread(thread)
            and any(
                _package_name(frame) not in _NON_HARNESS_PACKAGES
                for frame in _stack_frames(frames.get(thread.ident or 0))
            )
        ]

    def _watch(self, timeout: float) -> None:
        """The watchdog thread's loop. It interrupts repeatedly, since the harness's own cleanup may hang too."""
        hang_detector = HangDetector(self._simulation, timeout, "returned")
        limits = self._simulation.limits
        interval = min(timeout / _CHECKS_PER_TIMEOUT, _MAX_INTERVAL_SECONDS)
        stuck_frames: list[FrameType] = []
        while not self._finished.wait(interval):
            frames = sys._current_frames()
            stack = _harness_stack(frames.get(self._harness_thread.ident or 0))
            if any(map(_is_in_debugger, frames.values())):
                hang_detector.restart()
                continue
            ending = hang_detector.advance(interval)
            # Keep only the frames that stay on the stack throughout the silence. They name the same place in every run,
            # wherever in its loop the harness is caught.
            stuck_frames = [
                frame for frame in stack if frame in stuck_frames or hang_detector.silent_seconds <= timeout / 2
            ]
            # If simdesk itself is slow to answer a call, the harness has not hung. `is_overdue` means that the harness
            # has been silent for long, as opposed to polling.
            is_in_simulation = any(_module_name(frame).startswith("simdesk.simulation") for frame in stuck_frames)
            if limits.ending and (self._hang_ending or limits.stop_count > _MAX_IGNORED_STOPS):
                # The episode is over, but the harness has outlived an interrupt or keeps ignoring `EpisodeOver`.
                self._signal_hang(limits.ending)
            elif ending and not (limits.is_overdue and is_in_simulation):
                # Only a silent harness is stuck in a place that can be named.
                location = _format_hang_location(stuck_frames if limits.is_overdue else [])
                self._signal_hang(replace(ending, output=location))

    def _signal_hang(self, ending: Ending) -> None:
        """Ends the episode, unless it has ended already, and signals the harness's thread."""
        self._hang_ending = self._simulation.limits.ending = self._simulation.limits.ending or ending
        # Only the main thread can handle a signal. Any other thread learns of the ending at its next call to simdesk.
        if self._harness_thread is threading.main_thread():
            signal.pthread_kill(self._harness_thread.ident or 0, _INTERRUPT_SIGNAL)
            self._finished.wait(_SECONDS_TO_UNWIND)

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        """The signal handler, which runs in the harness's thread. It ignores a signal that arrives while it runs."""
        if any(caller.f_code is Watchdog._on_signal.__code__ for caller in _stack_frames(frame)):
            return
        if self._hang_ending and not self._finished.is_set():
            self._interrupt(frame, self._hang_ending)

    def _interrupt(self, frame: FrameType | None, ending: Ending) -> None:
        """Stops the harness at `frame`, with more force the more often it is called."""
        tasks = _all_tasks() - self._older_tasks
        # An event loop with no task to run waits in `selectors`.
        is_between_tasks = bool(frame and _module_name(frame) == "selectors" and tasks)
        if not is_between_tasks and _is_in_test_runner(frame):
            return
        self._interrupt_count += 1
        if self._interrupt_count == 1 and is_between_tasks and ending.output:
            # The location found so far shows only the idle loop, so report where the tasks wait instead.
            ending = replace(ending, output=_format_hang_location(_waiting_frames(tasks)))
            self._hang_ending = self._simulation.limits.ending = ending
        if self._interrupt_count > _GENTLE_INTERRUPTS:
            task_frames = [task_frame for task in tasks for task_frame in _task_frames(task)]
            self._raise_at_every_line([*_stack_frames(frame), *task_frames])
        # An exception raised in an idle event loop would end the loop and leave its tasks, such as an async test,
        # suspended. So the futures that the tasks await are failed instead.
        # A task group cancels its parent when a child fails, so the children's futures are failed first.
        futures = _awaited_futures(tasks - {self._entering_task}) or _awaited_futures(tasks)
        should_fail_futures = is_between_tasks and futures and self._interrupt_count <= _INTERRUPTS_THROUGH_FUTURES
        if not should_fail_futures:
            self._simulation.limits.stop(ending)  # This raises `EpisodeOver`.
        for future in futures:
            future.get_loop().call_soon_threadsafe(self._fail_future, future)

    def _fail_future(self, future: "asyncio.Future[Any]") -> None:
        if self._hang_ending and not future.done():
            future.set_exception(self._simulation.limits.error(self._hang_ending))

    def _raise_at_every_line(self, frames: list[FrameType]) -> None:
        """Installs a line tracer that raises `EpisodeOver` in each of the harness's frames.

        A tracer can raise inside `except BaseException:`, which is the only way out of a loop around such a clause.
        """
        # On the first call, arrange to restore the original trace function, such as a coverage tool's.
        if self._interrupt_count == _GENTLE_INTERRUPTS + 1:
            self._stack.callback(sys.settrace, sys.gettrace())
        for frame in frames:
            if _package_name(frame) not in _NON_HARNESS_PACKAGES:
                self._install_tracer(frame)

    def _install_tracer(self, frame: FrameType) -> None:
        if not self._finished.is_set():
            frame.f_trace = tracer = _Tracer(self._on_line)
            tracer.on_removal = partial(self._install_tracer, frame)
            # A frame's own tracer is called only while some global trace function is set.
            sys.settrace(lambda *_: None)

    def _on_line(self, frame: FrameType, event: str, _: object) -> None:
        # Do not raise at the start of a `with` block's exception handling, so that its `__exit__` is still called.
        is_leaving_with = dis.opname[frame.f_code.co_code[frame.f_lasti]] == "PUSH_EXC_INFO"
        if event == "line" and self._hang_ending and not self._finished.is_set() and not is_leaving_with:
            raise self._simulation.limits.error(self._hang_ending)


class _Tracer(partial[None]):
    """A trace function that calls `on_removal` when Python drops it.

    Python removes a tracer that raises, and switches tracing off. `on_removal` can then switch it on again.
    """

    on_removal: Callable[[], None]

    def __del__(self) -> None:
        if not sys.gettrace():
            self.on_removal()


def _end_threads(threads: list[threading.Thread]) -> None:
    """Raises `SystemExit` in each thread, now or as soon as it wakes.

    A thread that kept running after the episode would reach the real desktop.
    """
    if not threads:
        return
    # While such an exception is pending, Python 3.11 hangs any traced thread, until one has been delivered somewhere.
    # So this thread sends itself one too, with no Python code run in between.
    targets = [ctypes.c_ulong(thread.ident or 0) for thread in (*threads, threading.current_thread())]
    with contextlib.suppress(SystemExit):
        list(map(ctypes.pythonapi.PyThreadState_SetAsyncExc, targets, repeat(ctypes.py_object(SystemExit))))
    REAL_SLEEP(_SECONDS_TO_UNWIND)


def _all_tasks() -> set["asyncio.Task[Any]"]:
    with contextlib.suppress(RuntimeError):
        return asyncio.all_tasks()
    return set()


def _awaited_futures(tasks: set["asyncio.Task[Any]"]) -> list["asyncio.Future[Any]"]:
    """Returns the futures that the tasks are waiting for, except those that are tasks themselves."""
    return [future for task in tasks if type(future := getattr(task, "_fut_waiter", None)) is asyncio.Future]


def _waiting_frames(tasks: set["asyncio.Task[Any]"]) -> list[FrameType]:
    """Returns the frames of all the tasks, in the same order in every run.

    A sleeping task is probably a heartbeat. It comes first, because the last frame is reported as the place of the
    hang.
    """

    def sort_key(frames: list[FrameType]) -> tuple[bool, list[tuple[str, int]]]:
        is_asleep = any(frame.f_code.co_name == "pause" and _package_name(frame) == "simdesk_fakes" for frame in frames)
        return not is_asleep, [(frame.f_code.co_filename, frame.f_lineno) for frame in frames]

    stacks = [list(_task_frames(task)) for task in tasks]
    return [frame for frames in sorted(stacks, key=sort_key) for frame in frames]


def _task_frames(task: "asyncio.Task[Any]") -> Iterator[FrameType]:
    """Yields the frames of a suspended task, from the outermost inwards."""
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _stack_frames(frame: FrameType | None) -> list[FrameType]:
    """Returns `frame` and its callers, from the innermost outwards."""
    return [caller for caller, _ in traceback.walk_stack(frame)] if frame else []


def _is_in_test_runner(frame: FrameType | None) -> bool:
    """Whether the test runner's own code is running, as it is between the end of a test and that of its episode."""
    packages = (_package_name(caller) for caller in _stack_frames(frame))
    return next((package for package in packages if package not in sys.stdlib_module_names), "") in _TEST_RUNNERS


def _is_in_debugger(frame: FrameType) -> bool:
    return any(
        _module_name(caller) in _DEBUGGER_MODULES or caller.f_code.co_name == _PAUSED_IN_PYDEVD
        for caller in _stack_frames(frame)
        # With `python -m pdb`, the whole program runs inside these functions, even when it is not paused.
        if caller.f_code.co_name not in ("<module>", "main", "run", "_run", "runcall")
    )


def _harness_stack(frame: FrameType | None) -> list[FrameType]:
    """Returns the frames that run inside `call_with_watchdog` or the pytest test, from the outermost inwards."""

    def is_inside(caller: FrameType) -> bool:
        return caller.f_code is not call_with_watchdog.__code__ and caller.f_code.co_name != "pytest_pyfunc_call"

    return [*takewhile(is_inside, _stack_frames(frame))][::-1]


def _format_hang_location(frames: list[FrameType]) -> str:
    """Formats the frames as a traceback, with a last line that names the function in which the harness is stuck."""
    frames = [frame for frame in frames if _package_name(frame) not in _TEST_RUNNERS]
    harness_frames = [frame for frame in frames if _package_name(frame) not in _NON_HARNESS_PACKAGES]
    lines = traceback.StackSummary.extract((frame, frame.f_lineno) for frame in frames).format()
    if frames:
        innermost = (harness_frames or frames)[-1]
        lines.append(f"stuck in {_module_name(innermost)}.{innermost.f_code.co_qualname}\n")
    return "".join(lines)


def _module_name(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package_name(frame: FrameType) -> str:
    return _module_name(frame).partition(".")[0]
