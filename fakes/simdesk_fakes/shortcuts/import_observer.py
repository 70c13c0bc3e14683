"""Learns, during one run of a harness, which modules the fork server may import ahead of each case.

A module is *unsafe* to import ahead if its import depends on the case, or leaves something behind that a fork would
lack or share. So is any module that imports an unsafe one. The import of an unsafe module:

- reads the task or the screen's size, from the environment or from `sys.argv`
- connects a socket, listens on a port, runs a stand-in or changes the current folder
- leaves a thread running, or a file, pipe or socket open for writing
- needs an entry that the user's code has put into `sys.modules`, such as a mock in place of a heavy package

The user's own modules are held to more rules than installed ones, for which these things are routine and harmless. They
must not copy the whole environment, change a file, read one that the run changes, or read a clock that keeps running.

simdesk also compares a forked run with this one, and so notices most of what these rules miss.
"""

from __future__ import annotations

import _thread
import builtins
import fcntl
import importlib._bootstrap
import importlib.util
import os
import sys
import time
from functools import partial

from simdesk_fakes import callers, exit_report, mentions_stand_in
from simdesk_fakes.shortcuts import warm_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_SCREEN_VARIABLES = ("WIDTH", "HEIGHT")
_FILE_CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_ABSENT = object()


class ImportObserver:
    """Watches every import of this process, and adds what it has learnt to the exit report."""

    def __init__(self, program: list[str], command_line: list[str], word_count: int) -> None:
        self._invocation = {"program": program, "command_line": command_line, "word_count": word_count}
        self._task = os.environ.get("SIMDESK_TASK") or "\0"
        self._startup_env, self._startup_folder = dict(os.environ), os.getcwd()
        self._thread = _thread._local()
        self._steps: list[dict[str, Any]] = []
        """An entry for each module, in the order of their imports."""
        self._loaded: set[str] = set()
        self._context: dict[str, Any] = {}
        """The latest `env`, `path` and `folder` that a step has listed."""
        self._has_new_env = False
        self._importers: dict[str, set[str]] = {}
        """Maps a module to the modules whose import needs it."""
        self._unsafe: dict[str, str] = {}
        """Maps each module that is unsafe by its own doing to the reason."""
        self._own: dict[str, str] = {}
        """Maps each of the user's own modules to its file."""
        self._readers: dict[str, set[str]] = {}
        """Maps a path to the user's own modules whose import read it."""
        self._written: set[str] = set()
        self._known_modules = sys.modules.copy()
        """`sys.modules` as the latest import of an installed module has left it."""
        self._listed_names: dict[str, str] = {}
        """The names from the latest iteration over the environment, to tell its reads from those by name."""
        self._call_count = 0
        """How many connections this process has made to simdesk."""
        self._simdesk_port = os.environ.get("SIMDESK_URL", "").rpartition(":")[2]
        self._is_active = True

    def install(self) -> None:
        bootstrap: Any = importlib._bootstrap
        # Python calls this function to run a module's code. Without it nothing is learnt, and so nothing is forked.
        if not hasattr(bootstrap, "_load_unlocked"):
            return
        bootstrap._load_unlocked = partial(self._load_module, bootstrap._load_unlocked)
        bootstrap._gcd_import = partial(self._import_by_name, bootstrap._gcd_import)
        builtins.__import__ = partial(self._import_statement, builtins.__import__)
        self._watch_case_inputs()
        for clock in ("monotonic", "perf_counter"):
            setattr(time, clock, partial(self._read_clock, getattr(time, clock)))
        sys.addaudithook(self._on_event)
        warm_up.observe(lambda: bool(self._importing))
        exit_report.SECTIONS["imports"] = self._report

    @property
    def _importing(self) -> list[str]:
        """The modules that the current thread is importing, with the innermost last."""
        return vars(self._thread).setdefault("importing", [])  # type: ignore[no-any-return]

    def _mark_unsafe(self, reason: str, only_own: bool = False) -> None:
        """Marks the innermost module that is being imported. Those that import it follow in the report."""
        for name in self._importing[-1:]:
            if name in self._own or not only_own:
                self._unsafe.setdefault(name, reason)

    def _note_dependency(self, name: str) -> None:
        for importer in self._importing[-1:]:
            self._importers.setdefault(name, set()).add(importer)

    def _load_module(self, load: Callable[[Any], Any], spec: Any) -> Any:
        if not self._is_active:
            return load(spec)
        name = spec.name
        if spec.has_location and callers.owner_of(spec.origin, name) == callers.OWN:
            self._own[name] = spec.origin
        self._steps.append({"name": name, **self._changed_context()})
        self._loaded.add(name)
        self._note_dependency(name)
        self._importers.setdefault(name.rpartition(".")[0], set()).add(name)
        thread_count, free_descriptor = _thread._count(), _lowest_free_descriptor()
        is_from_own_code = all(importer in self._own for importer in self._importing[-1:])
        if is_from_own_code:
            self._mark_placed_modules()
        self._importing.append(name)
        try:
            return load(spec)
        finally:
            if name in self._own:
                self._mark_placed_modules()
            elif is_from_own_code:
                self._known_modules = sys.modules.copy()
            if _thread._count() > thread_count:
                self._mark_unsafe("starts a thread")
            if _is_open_for_writing(free_descriptor):
                self._mark_unsafe("keeps a file open")
            self._importing.pop()

    def _mark_placed_modules(self) -> None:
        """Marks the entries of `sys.modules` that no import has made. The fork server would look for real modules."""
        for name, module in sys.modules.copy().items():
            if self._known_modules.get(name, _ABSENT) is not module and name not in self._loaded:
                self._unsafe.setdefault(name, "is put into sys.modules")

    def _changed_context(self) -> dict[str, Any]:
        """Returns those of the environment, `sys.path` and current folder that differ from the previous step's."""
        context: dict[str, Any] = {"path": [*map(str, sys.path)], "folder": os.getcwd()}
        if self._has_new_env:
            self._has_new_env = False
            data = os.environ._data  # type: ignore[attr-defined]  # `os.environ` itself is being watched.
            env = {os.fsdecode(name): os.fsdecode(value) for name, value in data.copy().items()}
            context["env"] = changes_between(self._startup_env, env)
        changed = {key: value for key, value in context.items() if self._context.get(key) != value}
        self._context.update(changed)
        return changed

    def _import_by_name(self, original: Callable[..., Any], name: str, package: Any = None, level: int = 0) -> Any:
        module = original(name, package, level)
        self._note_dependency(importlib.util.resolve_name("." * level + name, package))
        return module

    def _import_statement(
        self,
        original: Callable[..., Any],
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> Any:
        module = original(name, globals, locals, fromlist, level)
        if self._importing:
            full_name = getattr(module, "__name__", name) if level else name
            for dependency in (full_name, *(f"{full_name}.{item}" for item in fromlist or ())):
                if dependency in sys.modules:
                    self._note_dependency(dependency)
        return module

    def _watch_case_inputs(self) -> None:
        """Patches `os.environ` and `sys.argv`, to notice reads of the task and of the screen's size."""
        environ: Any = type(os.environ)
        real_get, real_iterate = environ.__getitem__, environ.__iter__
        observer = self

        def get(env: Any, name: Any) -> Any:
            value = real_get(env, name)
            if env is os.environ and self._importing and (name in _SCREEN_VARIABLES or self._task in value):
                self._mark_unsafe(f"reads ${name}", only_own=name is self._listed_names.get(name))
            return value

        def iterate(env: Any) -> Iterator[Any]:
            for name in real_iterate(env):
                self._listed_names[name] = name
                yield name

        class Arguments(list):  # type: ignore[type-arg]
            def __getitem__(self, index: Any) -> Any:
                return observer._note_arguments(super().__getitem__(index))

            def __iter__(self) -> Iterator[Any]:
                return map(observer._note_arguments, super().__iter__())

            def __reduce__(self) -> tuple[Any, ...]:
                return list, ([*self],)

        environ.__getitem__, environ.__iter__ = get, iterate
        sys.argv = Arguments(sys.argv)

    def _note_arguments(self, value: Any) -> Any:
        if any(self._task in str(argument) for argument in (value if isinstance(value, list) else [value])):
            self._mark_unsafe("reads the task from the command line")
        return value

    def _read_clock(self, read: Callable[[], float]) -> float:
        self._mark_unsafe("reads a clock", only_own=True)
        return read()

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event in _FILE_CHANGES:
            self._on_file_event(arguments[0], is_change=event != "open" or bool(arguments[2] & _WRITE_FLAGS))
        elif event in ("os.putenv", "os.unsetenv"):
            self._has_new_env = True
        elif event == "socket.connect":
            if isinstance(arguments[1], tuple) and str(arguments[1][1]) == self._simdesk_port:
                self._call_count += 1
            self._mark_unsafe("opens a connection")
        elif event == "socket.bind" and isinstance(arguments[1], tuple) and arguments[1][1]:
            self._mark_unsafe("listens on a port")
        elif event == "os.chdir":
            self._mark_unsafe("changes the current folder")
        elif event in ("subprocess.Popen", "os.system") and mentions_stand_in(arguments[:2]):
            self._mark_unsafe("uses the desktop")

    def _on_file_event(self, name: Any, is_change: bool) -> None:
        if not isinstance(name, (str, os.PathLike)) or "__pycache__" in (path := os.path.abspath(name)):
            return
        if is_change:
            self._written.add(path)
            self._mark_unsafe("changes a file", only_own=True)
        else:
            self._readers.setdefault(path, set()).update(name for name in self._importing[-1:] if name in self._own)

    def _with_importers(self, names: set[str]) -> set[str]:
        """Returns the modules, and all those that import them directly or indirectly."""
        found, unvisited = set(names), [*names]
        while unvisited:
            importers = self._importers.get(unvisited.pop(), set()) - found
            found |= importers
            unvisited += importers
        return found

    def _report(self) -> dict[str, Any] | None:
        """Returns the fields of simdesk's `ObservedProcess`, or None if this process cannot be the harness."""
        self._is_active = False
        if not self._call_count:
            return None
        for path in self._written:
            self._unsafe.update(dict.fromkeys(self._readers.get(path, ()), "reads a file that the run changes"))
        unsafe, own = self._with_importers({*self._unsafe}), self._with_importers({*self._own})
        subprocess: Any = importlib.import_module("subprocess")
        return {
            "pid": os.getpid(),
            **self._invocation,
            "call_count": self._call_count,
            "flags": subprocess._args_from_interpreter_flags(),
            "env": self._startup_env,
            "folder": self._startup_folder,
            "steps": [
                {**step, "is_safe": name in sys.modules and name not in unsafe, "is_own": name in own}
                for step in self._steps
                for name in [step["name"]]
            ],
            "unsafe": sorted(unsafe),
            "own_files": sorted(self._own.values()),
            "warm_up": warm_up.observed(),
        }


def changes_between(before: dict[str, str], after: dict[str, str]) -> dict[str, str | None]:
    """Returns the variables that differ between two environments, with their later values, or None if removed."""
    return {name: after.get(name) for name in sorted({*before, *after}) if before.get(name) != after.get(name)}


def _lowest_free_descriptor() -> int:
    """Returns the number that the next file to be opened will get."""
    descriptor = os.open(os.devnull, os.O_RDONLY)
    os.close(descriptor)
    return descriptor


def _is_open_for_writing(descriptor: int) -> bool:
    try:
        is_writable = bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & _WRITE_FLAGS)
        return is_writable and os.readlink(f"/proc/self/fd/{descriptor}") != os.devnull
    except OSError:
        return False
