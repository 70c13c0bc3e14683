"""Starts a fork server for a Python harness, and has it run the harness for each case.

The server itself is `simdesk_fakes.shortcuts.fork_server`. It repeats the imports of an observed run, but with a task
and a screen size that no case has. A module that keeps one of those values then spoils the probe's forked run, which
is noticed, and not just the cases that differ from the probe's.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import IO, Any

from simdesk_fakes.shortcuts import fork_server

from simdesk.core.errors import InputError
from simdesk.core.llm.http import HttpResponse
from simdesk.process import cleanup
from simdesk.runner.launch import Launch
from simdesk.runner.output import OutputTail, pipe_into
from simdesk.runner.services import HarnessServices

StartProcess = Callable[..., contextlib.AbstractContextManager["subprocess.Popen[bytes]"]]

_DECOYS = {"SIMDESK_TASK": "This is not the task.", "WIDTH": "1111", "HEIGHT": "777"}


class ForkUnavailable(Exception):
    """The fork server could not be started, or has ended. The message says why."""


class ForkedProcess:
    """A running fork, with the part of `Popen`'s interface that simdesk uses."""

    def __init__(self, replies: IO[bytes], stdin: IO[bytes] | None) -> None:
        self._replies, self.stdin = replies, stdin
        if not (line := replies.readline()):
            raise ForkUnavailable("the fork server has ended")
        self.pid = int(line)
        self.returncode: int | None = None
        self.has_left_processes = True

    def wait(self) -> int:
        # A buffered reader serves one thread at a time, and the server closes the connection after this line.
        if line := self._replies.readline():
            self.returncode, self.has_left_processes = int(line.split()[0]), line.split()[1] != b"0"
        return self.returncode or 0


class ForkServer(contextlib.ExitStack):
    """A server for one harness, which is killed on `close`."""

    def __init__(self, services: HarnessServices, launch: Launch, env: dict[str, str]) -> None:
        """`env` is the environment that the user's command gets."""
        super().__init__()
        assert launch.process
        self._services, self._launch = services, launch
        self.address = str(services.scope.folder / "forks")
        self._observed = _relocated(launch.process.observation, env)

    def serves(self, launch: Launch) -> bool:
        """Whether this server's forks suit a run with these settings."""
        own = self._launch
        can_measure = launch.measured_files in ((), own.measured_files)
        return (launch.process, launch.preload) == (own.process, own.preload) and can_measure

    def start(self, start_process: StartProcess, env: dict[str, str], plan: dict[str, Any], timeout: float) -> None:
        """Starts the server, and waits for its imports. `plan` holds the keys `launch` and `requested_modules`."""
        observed, scope = self._observed, self._services.scope
        plan_file = scope.folder / "fork-plan.json"
        plan_file.write_text(json.dumps(plan | self._import_plan()))
        env = self._with_commands_changes(env) | _DECOYS
        output = OutputTail()
        with socket.create_server(self.address, family=socket.AF_UNIX) as listener:
            self.callback(os.unlink, self.address)
            arguments = ["-m", fork_server.__name__, str(listener.fileno()), str(plan_file)]
            argv = [observed["program"][0], *observed["flags"], *arguments]
            output_fd = self.enter_context(pipe_into(output))
            # The input is a pipe so that `sys.stdin` is not taken to be seekable, as /dev/null is.
            options = {"stdin": subprocess.PIPE, "stdout": output_fd, "stderr": output_fd, "cwd": observed["folder"]}
            server = self.enter_context(start_process(argv, env, pass_fds=[listener.fileno()], **options))
        scope.spared_pids.add(server.pid)
        self.callback(scope.spared_pids.discard, server.pid)
        if not (failure := self._wait_until_ready(min(timeout, self._launch.deadline - time.time()))):
            return
        self.close()
        reason = next(reversed(output.text.strip().splitlines()), failure)
        if server.returncode == fork_server.REQUESTED_MODULE_FAILED:
            raise InputError(reason, "--preload")
        raise ForkUnavailable(reason)

    def _import_plan(self) -> dict[str, Any]:
        observed = self._observed
        skips_own = self._launch.preload == "installed"

        def with_decoy(text: str | None) -> str | None:
            return text and text.replace(observed["task"], _DECOYS["SIMDESK_TASK"])

        steps = []
        for step in observed["steps"]:
            steps.append(step | {"is_safe": step["is_safe"] and not (skips_own and step["is_own"])})
            if "env" in step:
                steps[-1]["env"] = {name: with_decoy(value) for name, value in step["env"].items()}
        program, *arguments = observed["command_line"][-observed["word_count"] :]
        words = [program, *map(with_decoy, arguments)]
        mode = observed["program"][1]
        return {"mode": mode, "words": words, "steps": steps} | {key: observed[key] for key in ("unsafe", "warm_up")}

    def _with_commands_changes(self, env: dict[str, str]) -> dict[str, str]:
        """Returns `env` with the changes that the user's command makes before it starts Python."""
        changed = {**env}
        fork_server.apply_changes(changed, self._observed["env_changes"])
        return changed

    def _wait_until_ready(self, seconds: float) -> str:
        """Returns "" once the server is ready, or else why it is not."""
        # There is no episode yet, so an import that calls simdesk gets an error.
        with (
            self._services.serving(lambda _: HttpResponse(503, b"{}")),
            socket.socket(socket.AF_UNIX) as connection,
            contextlib.suppress(ConnectionError),
        ):
            connection.connect(self.address)
            fork_server.send_job(connection, {}, [])
            if not select.select([connection], [], [], max(0, seconds))[0]:
                return "the imports did not end in time"
            if connection.recv(1):
                return ""
        return "the fork server has ended"

    @contextlib.contextmanager
    def running_fork(
        self, argv: list[str], env: dict[str, str], settings: dict[str, Any], output_fd: int, has_stdin: bool
    ) -> Iterator[ForkedProcess]:
        """Runs the user's command `argv` in a fork, and kills that and all its descendants when the block ends."""
        observed, scope = self._observed, self._services.scope
        # The command names the program too, unless that is a script which the system passes to Python.
        words = [*observed["command_line"][: -len(argv) + 1 or None], *argv[1:]][-observed["word_count"] :]
        env = self._with_commands_changes(env) | {cleanup.OWNER_VARIABLE: str(scope.folder)}
        job = {"words": words, "env": env, "folder": observed["folder"], "launch": settings}
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            read_fd, write_fd = os.pipe() if has_stdin else (os.open(os.devnull, os.O_RDONLY), None)
            stdin = stack.enter_context(os.fdopen(write_fd, "wb", buffering=0)) if write_fd else None
            try:
                connection.connect(self.address)
                fork_server.send_job(connection, job, [read_fd, output_fd, output_fd])
                fork = ForkedProcess(stack.enter_context(connection.makefile("rb")), stdin)
            except ConnectionError:
                raise ForkUnavailable("the fork server has ended") from None
            finally:
                os.close(read_fd)
            try:
                yield fork
            finally:
                if fork.returncode is None:
                    cleanup.send_signal(-fork.pid, signal.SIGKILL)
                    fork.wait()
                if fork.has_left_processes:
                    scope.kill_processes()


def _relocated(observation: str, env: dict[str, str]) -> dict[str, Any]:
    """Decodes an observation, with the address and folder of the run that made it replaced by those in `env`."""
    observed = json.loads(observation)
    for name, value in observed["locations"].items():
        observation = observation.replace(json.dumps(value)[1:-1], json.dumps(env[name])[1:-1])
    return dict(json.loads(observation))
