"""Runs the harness for `simdesk record`, with the user's own environment, display and terminal.

Only two things differ from a normal run. The base URL variables point to the recording proxy, and the recorder hooks,
which log calls to the real desktop tools, come first on `PATH` and `PYTHONPATH`.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import SplitResult

import simdesk_fakes
from simdesk_fakes.recorders.programs import CLIPBOARD_PROGRAMS, SCREENSHOT_PROGRAMS

from simdesk.core.errors import InputError
from simdesk.core.llm.http import no_proxy_env
from simdesk.core.trace.events import Ending
from simdesk.process.http_server import accepting_connections, serving_socket
from simdesk.process.placeholders import fill_placeholders
from simdesk.process.scope import ProcessScope
from simdesk.process.signals import termination_signals
from simdesk.recording.recorder.masked_input import watching_masked_input
from simdesk.recording.recorder.proxy import relay_request
from simdesk.recording.recorder.recorder import Recorder
from simdesk.recording.recorder.upstream import base_url_paths

_FAKES_PACKAGE = Path(simdesk_fakes.__file__).parent
_HOOK_LAUNCHER = (
    "import sys; sys.path.append(sys.argv[1]); from simdesk_fakes.recorders.programs import main; main(*sys.argv[2:])"
)
_POLL_SECONDS = 0.15
_SIGNAL_STATUS_OFFSET = 128
"""A shell reports a process that a signal ended with this number plus the signal's."""


def record(command: Sequence[str], upstream: SplitResult, task: str, recorder: Recorder) -> int:
    """Runs and records `command`, closes the recorder, and returns the exit status as a shell would report it."""
    ending = Ending("crashed", "it could not be started")
    try:
        with (
            ProcessScope(for_sockets=True) as scope,
            serving_socket(recorder.handle_hook_report, scope.folder / "hook") as hook_address,
            accepting_connections(partial(relay_request, upstream, recorder.handle_proxy_update)) as proxy_url,
            watching_masked_input(os.environ, recorder.note_masked_input),
        ):
            env = os.environ | _install_hooks(scope.folder, hook_address)
            env |= {name: proxy_url + path for name, path in base_url_paths(upstream, os.environ).items()}
            if task:
                env["SIMDESK_TASK"] = task
            env |= no_proxy_env(os.environ)
            status, signalled = _run_harness(
                fill_placeholders(command, {"url": proxy_url + upstream.path}, task), env, scope
            )
            ending = _ending(status, signalled)
    finally:
        recorder.close(ending)
    # `Popen` gives the negated number of the signal that ended a process.
    return status if status >= 0 else _SIGNAL_STATUS_OFFSET - status


def _install_hooks(folder: Path, hook_address: str) -> dict[str, str]:
    """Installs the recorder hooks in `folder`, and returns the environment variables that activate them.

    `simdesk_fakes` is copied, so that the harness cannot import the packages that are installed beside it.
    """
    modules, programs = folder / "python", folder / "bin"
    shutil.copytree(_FAKES_PACKAGE, modules / _FAKES_PACKAGE.name)
    shutil.copy(_FAKES_PACKAGE / "overlay" / "sitecustomize.py", modules)
    programs.mkdir()
    for name in ("xdotool", *SCREENSHOT_PROGRAMS, *CLIPBOARD_PROGRAMS):
        # A program that is not installed gets no wrapper, since a harness may choose among the programs that it finds.
        if real_program := shutil.which(name):
            # `-I -S` keep the harness's Python variables and every site package out of the wrapper's interpreter.
            launch = shlex.join(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    "-c",
                    _HOOK_LAUNCHER,
                    str(modules),
                    name,
                    str(Path(real_program).absolute()),
                ]
            )
            # Python may set LC_CTYPE as it starts, so the harness's own value is passed for the hook to restore.
            line = f'SIMDESK_RECORDER={shlex.quote(hook_address)} exec {launch} "$LC_CTYPE" "$@"'
            (programs / name).write_text(f"#!/bin/sh\n{line}\n")
            (programs / name).chmod(0o755)
    return {
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(modules), os.getenv("PYTHONPATH")])),
        "SIMDESK_RECORDER": hook_address,
    }


def _run_harness(command: list[str], env: dict[str, str], scope: ProcessScope) -> tuple[int, bool]:
    """Runs the harness to its end. Returns its return code, and whether simdesk received a signal meanwhile.

    Ctrl-C goes to the whole process group, so it must not be forwarded, but a signal sent to simdesk alone must be. An
    idle sentinel process in the same group tells them apart: it dies only if the whole group got the signal.
    """
    received: list[int] = []
    with contextlib.ExitStack() as stack:

        def start_sentinel() -> subprocess.Popen[bytes]:
            return stack.enter_context(subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))

        for signal_number in termination_signals():
            previous_handler = signal.signal(signal_number, lambda signal_number, _: received.append(signal_number))
            stack.callback(signal.signal, signal_number, previous_handler)
        process = _start_process(command, env)
        # If simdesk is killed, only the harness is ended. Programs that it opened on the desktop belong to the user.
        scope.register_for_cleanup(process.pid)
        sentinel = start_sentinel()
        handled = 0
        while not _wait_briefly(process):
            for received_signal in received[handled:]:
                handled += 1
                # If the sentinel has died, the harness got the signal too, and the next signal needs a new sentinel.
                if _wait_briefly(sentinel):
                    sentinel = start_sentinel()
                else:
                    process.send_signal(received_signal)
    return process.returncode, bool(received)


def _start_process(command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None


def _wait_briefly(process: subprocess.Popen[bytes]) -> bool:
    """Waits for one polling interval, and returns whether the process has exited."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_POLL_SECONDS)
    return process.returncode is not None


def _ending(status: int, signalled: bool) -> Ending:
    # A process that SIGINT ended has the first status, and a shell that ran such a process has the second.
    if signalled or status in (-signal.SIGINT, _SIGNAL_STATUS_OFFSET + signal.SIGINT):
        return Ending("interrupted")
    if status:
        return Ending("crashed", f"it exited with status {status}" if status > 0 else f"signal {-status} ended it")
    return Ending("finished")
