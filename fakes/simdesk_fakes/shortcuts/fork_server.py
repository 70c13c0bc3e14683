"""Imports a harness's modules once, and then runs the harness in a fork of this process for each case.

simdesk starts `python -m simdesk_fakes.shortcuts.fork_server DESCRIPTOR PLAN` with the harness's own Python. DESCRIPTOR
is a listening socket, and PLAN is a JSON file with what `import_observer` has learnt.

A client sends its three standard streams and one line of JSON, the *job*. It gets back a line with the fork's process
id, and later one with the exit status and whether the fork has left processes behind. The client is simdesk itself, or
`run_in_fork` if the user's command starts Python through another program, such as `uv run`.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import json
import os
import signal
import socket
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, NoReturn

REQUESTED_MODULE_FAILED = 2
"""The server's exit status if it cannot import a module that the user has asked for with --preload."""
_PR_SET_CHILD_SUBREAPER = 36
_UNHANDLED_EXCEPTION_STATUS = 1


def send_job(connection: socket.socket, job: Mapping[str, Any], streams: Sequence[int]) -> None:
    """Asks the server for a fork. A job has `words`, `env`, `folder` and `launch`; an empty one only gets a reply."""
    # Descriptors can only be sent along with data, hence the one byte.
    socket.send_fds(connection, [b"\0"], streams)
    connection.sendall(json.dumps(job).encode() + b"\n")


def run_in_fork(launch: dict[str, Any], words: list[str]) -> NoReturn:
    """Has the server run this process's program, passes signals on to it, and ends in the same way as it does."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(launch["fork_server"])
        send_job(
            connection, {"words": words, "env": {**os.environ}, "folder": os.getcwd(), "launch": launch}, [0, 1, 2]
        )
        pid = int(replies.readline())
        for forwarded in (signal.SIGINT, signal.SIGTERM):
            signal.signal(forwarded, lambda number, _: _signal_group(pid, number))
        _exit_with(int(replies.readline().split()[0]))


def _exit_with(status: int) -> NoReturn:
    """Ends this process at once. A negative status is the number of the signal to end it with."""
    if status < 0:
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status & 0xFF)


def _signal_group(group: int, signal_number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal_number)


def apply_changes(env: Any, changes: Mapping[str, str | None]) -> None:
    """Sets variables in `env`, and removes those whose value is None."""
    for name, value in changes.items():
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value


class _UnsafeImportGuard:
    """A finder that ends the server if it would import an unsafe module after all."""

    def __init__(self, unsafe: Sequence[str]) -> None:
        self._unsafe = set(unsafe)

    def find_spec(self, name: str, *_: object) -> None:
        # A module may look for another without importing it.
        if name in self._unsafe and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            print(f"{name} cannot be imported ahead", file=sys.stderr)
            os._exit(1)


class _Server:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._env_changes: dict[str, str | None] = {}
        """What the imported modules have changed in the environment. Each fork gets these changes too."""

    def prepare(self) -> None:
        """Does everything that the forks have in common."""
        import ctypes
        import gc
        import pkgutil  # noqa: F401 - `runpy` would import it in each fork.
        import runpy  # noqa: F401
        import threading

        from simdesk_fakes.shortcuts import run_setup, warm_up

        # Orphans of a fork then become this process's children, which tells cheaply whether there are any.
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)))
        # Collections during the imports would free nothing, and take a fifth of the time.
        gc.disable()
        self._recorder = run_setup.prepare_process(self._plan["launch"])
        self._set_program(self._plan["words"])
        self._import_modules()
        for name in self._plan["requested_modules"]:
            try:
                importlib.import_module(name)
            except Exception as error:
                print(f"{type(error).__name__}: {error}", file=sys.stderr)
                os._exit(REQUESTED_MODULE_FAILED)
        warm_up.perform(self._plan["warm_up"])
        warm_up.keep_freed_memory()
        if self._recorder:
            self._recorder.classify_files(_files_with_functions())
        if threading.active_count() > 1 or _has_children():
            sys.exit("an import leaves a thread or a process running")
        # A collection in a fork would otherwise write to every page that the fork shares with this process.
        gc.freeze()
        gc.enable()

    def _set_program(self, words: list[str]) -> None:
        """Sets `sys.argv` and the first entry of `sys.path`, as Python does for such a program."""
        mode = self._plan["mode"]
        sys.argv[:] = [mode or words[0], *words[1:]]
        if not getattr(sys.flags, "safe_path", False):
            first_entries = {"": os.path.dirname(os.path.realpath(words[0])), "-m": os.getcwd(), "-c": ""}
            sys.path[0] = first_entries[mode]

    def _import_modules(self) -> None:
        """Imports the safe modules, each with the environment, `sys.path` and folder that it had in the observed run.

        The harness's own code will make those changes again in each fork, so only the modules' changes are kept.
        """
        from simdesk_fakes.shortcuts.import_observer import changes_between

        guard: Any = _UnsafeImportGuard(self._plan["unsafe"])
        sys.meta_path.insert(0, guard)
        startup_env, startup_folder, kept_path = {**os.environ}, os.getcwd(), [*sys.path]
        context: dict[str, Any] = {"env": {}, "path": kept_path, "folder": startup_folder}
        for step in self._plan["steps"]:
            context.update(step)
            if not step["is_safe"] or step["name"] in sys.modules:
                continue
            env = {**startup_env}
            apply_changes(env, context["env"])
            apply_changes(os.environ, changes_between({**os.environ}, env))
            sys.path[:] = context["path"]
            os.chdir(context["folder"])
            importlib.import_module(step["name"])
            self._env_changes.update(changes_between(env, {**os.environ}))
            for index, entry in enumerate(sys.path):
                if entry not in context["path"] and entry not in kept_path:
                    kept_path.insert(index, entry)
        sys.path[:] = kept_path
        os.chdir(startup_folder)
        sys.meta_path.remove(guard)

    def serve(self, listener: socket.socket) -> NoReturn:
        """Forks for each client, one at a time. simdesk kills this process when it is done with it."""
        # Python seeds `random` anew in a fork, which would make the runs differ.
        random = importlib.import_module("random")
        random_state = random.getstate()
        while True:
            with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                streams = socket.recv_fds(connection, bufsize=1, maxfds=3)[1]
                with connection.makefile("rb") as requests:
                    job = json.loads(requests.readline() or "{}")
                pid = os.fork() if job else None
                if pid == 0:
                    os.setsid()
                    os.write(connection.fileno(), b"%d\n" % os.getpid())
                    listener.close()
                    connection.close()
                    random.setstate(random_state)
                    self._run_job(job, streams)
                for descriptor in streams:
                    os.close(descriptor)
                os.write(connection.fileno(), b"%d %d\n" % _wait_for(pid) if pid else b"ready\n")

    def _run_job(self, job: dict[str, Any], streams: list[int]) -> NoReturn:
        """In the fork, takes over the client's streams and environment, and runs the program as Python would."""
        from simdesk_fakes.shortcuts import run_setup
        from simdesk_fakes.shortcuts.import_observer import changes_between

        status = _UNHANDLED_EXCEPTION_STATUS
        try:
            for standard_descriptor, descriptor in enumerate(streams):
                os.dup2(descriptor, standard_descriptor)
                os.close(descriptor)
            apply_changes(job["env"], self._env_changes)
            apply_changes(os.environ, changes_between({**os.environ}, job["env"]))
            os.chdir(job["folder"])
            sys.argv[1:] = job["words"][1:]
            run_setup.start_run(job["launch"], self._recorder)
            status = _run_program(self._plan["mode"], job["words"][0])
            _shut_down()
        finally:
            _exit_with(status)


def _files_with_functions() -> set[str]:
    """Returns the files of all functions. Half of an SDK's files only define types, and run nothing in a fork."""
    import gc

    return {each.__code__.co_filename for each in gc.get_objects() if type(each) is type(_files_with_functions)}


def _wait_for(pid: int) -> tuple[int, bool]:
    """Waits for the fork, and kills its process group. Returns its exit status, and whether any process is left."""
    while (exited := os.wait())[0] != pid:
        pass
    _signal_group(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(exited[1]), _has_children()


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _run_program(mode: str, program: str) -> int:
    """Runs a script, a module or code as the main program, and returns the status that Python would exit with."""
    import runpy

    main: Any = type(sys)("__main__")
    main.__builtins__ = sys.modules["builtins"]
    # The server's own module must stay referenced, since its functions are running.
    sys.modules[f"{__package__}.running_server"], sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        if mode == "-m":
            runpy._run_module_as_main(program)  # type: ignore[attr-defined]
        elif mode == "-c":
            exec(compile(program, "<string>", "exec", dont_inherit=True), vars(main))
        else:
            main.__file__ = os.path.abspath(program)
            with open(program, "rb") as file:
                code = compile(file.read(), main.__file__, "exec", dont_inherit=True)
            exec(code, vars(main))
    except SystemExit as exit:
        if exit.code is None or isinstance(exit.code, int):
            return (exit.code or 0) & 0xFF
        print(exit.code, file=sys.stderr)
    except BaseException as error:
        # The first frame of the traceback is this function's.
        sys.last_value = error.with_traceback(error.__traceback__.tb_next)  # type: ignore[union-attr]
        sys.excepthook(type(error), error, error.__traceback__)
        if isinstance(error, KeyboardInterrupt):
            return -signal.SIGINT
    else:
        return 0
    return _UNHANDLED_EXCEPTION_STATUS


def _shut_down() -> None:
    """Does the parts of Python's exit that can be seen from outside. The rest would take longer than a short case."""
    import gc
    import io
    import threading

    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    # Python would now destroy all objects, which closes the files that are still open and removes temporary ones.
    temporary_file = getattr(sys.modules.get("tempfile"), "_TemporaryFileWrapper", io.BufferedWriter)
    file_types = (temporary_file, io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    open_files = [instance for instance in gc.get_objects() if type(instance) in file_types]
    for file in (sys.stdout, sys.stderr, *open_files):
        with contextlib.suppress(Exception):
            file.flush()
            if type(file) is temporary_file:
                file.close()


def main(descriptor: str, plan_path: str) -> NoReturn:
    with open(plan_path, "rb") as file:
        server = _Server(json.load(file))
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    server.prepare()
    server.serve(listener)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BaseException as failure:
        # A normal exit would wait for the threads that an import has left.
        print(failure if isinstance(failure, SystemExit) else f"{type(failure).__name__}: {failure}", file=sys.stderr)
        os._exit(1)
