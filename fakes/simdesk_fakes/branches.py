"""Measures which branches of the harness's own code a run takes, with coverage.py.

The harness's environment need not have coverage.py. It then borrows the copy that is installed with simdesk.
"""

from __future__ import annotations

import importlib
import importlib.util
import select
import sys
import warnings
from functools import wraps
from inspect import iscoroutinefunction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    from simdesk_fakes.on_import import Patch, PatchTable

    T = TypeVar("T")

_MAX_ATTEMPTS = 100


def import_coverage(spare_copy: str) -> Any:
    """Returns the module `coverage`, or None if there is no copy whose compiled tracer suits this Python.

    `spare_copy` is the path of the `__init__.py` of simdesk's copy. The tracer that is written in Python would make a
    campaign several times slower.
    """
    try:
        if not importlib.util.find_spec("coverage"):
            spec: Any = importlib.util.spec_from_file_location("coverage", spare_copy)
            sys.modules["coverage"] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        importlib.import_module("coverage.tracer")
    except Exception:
        sys.modules.pop("coverage", None)
        return None
    return sys.modules["coverage"]


class BranchRecorder:
    """Records the arcs, which are the jumps from one line to the next, in the files that match some patterns."""

    def __init__(self, coverage: Any, patterns: Sequence[str]) -> None:
        self._coverage = coverage.Coverage(data_file=None, branch=True, include=[*patterns], config_file=False)
        self._coverage.set_option("run:disable_warnings", ["no-data-collected", "trace-changed", "already-imported"])
        # The first start takes longer the more modules there are, so it is made before the harness imports any.
        self.start()
        self._coverage.stop()

    def classify_files(self, paths: Iterable[str]) -> None:
        """Has coverage.py decide now whether to measure these files. It would otherwise do so in every fork."""
        code = compile("", "", "exec")
        self.start()
        for path in paths:
            exec(code.replace(co_filename=path), {})
        self.stop()

    def start(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.start()

    def stop(self) -> dict[str, list[tuple[int, int]]]:
        """Stops recording, and returns the arcs by file. An entry into a function or an exit has a negative line."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.stop()
            data = self._coverage.get_data()
            arcs = {path: arcs for path in data.measured_files() if (arcs := data.arcs(path))}
            data.erase()
        return arcs


def untraced(function: Callable[..., T]) -> Callable[..., T]:
    """Wraps a function that runs none of the harness's code, so that the tracer does not slow it down."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> T:
        tracer = sys.gettrace()
        if type(tracer).__name__ != "CTracer":
            return function(*args, **kwargs)
        # The tracer keeps a stack of frames, so it must be removed and put back in the same one. Python 3.11 refuses
        # to do either while another thread's `sys.settrace` is inside an audit hook.
        try:
            sys.settrace(None)
        except RuntimeError:
            return function(*args, **kwargs)
        try:
            return function(*args, **kwargs)
        finally:
            for _ in range(_MAX_ATTEMPTS):
                try:
                    sys.settrace(tracer)
                    break
                except RuntimeError:
                    select.select([], [], [], 0.001)  # `time.sleep` would pass on the virtual clock.

    return call


class _UntracedCoroutine:
    """Runs a coroutine without the tracer, which is put back whenever the coroutine lets other tasks run."""

    def __init__(self, coroutine: Any) -> None:
        self.send, self.throw, self.close = untraced(coroutine.send), untraced(coroutine.throw), coroutine.close

    def __await__(self) -> Any:
        return self

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self.send(None)


def _untraced_async(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    async def call(*args: Any, **kwargs: Any) -> Any:
        return await _UntracedCoroutine(function(*args, **kwargs))

    return call


def _untracing(*paths: str) -> Callable[[Any], list[Patch]]:
    """Returns the entry of `PATCHES` that wraps these functions and methods of a module, as far as it has them."""

    def patches(module: Any) -> list[Patch]:
        found: list[Patch] = []
        for path in paths:
            class_name, _, name = path.rpartition(".")
            owner = getattr(module, class_name, None) if class_name else module
            if function := getattr(owner, name, None):
                found.append((owner, name, (_untraced_async if iscoroutinefunction(function) else untraced)(function)))
        return found

    return patches


_SDK_PATCHES = {
    "_utils._transform": _untracing("transform", "async_transform"),
    "_base_client": _untracing("BaseClient._build_request", "BaseClient._process_response_data"),
}
_TRANSPORT_PATCH = _untracing("HTTPTransport.handle_request", "AsyncHTTPTransport.handle_async_request")
PATCHES: PatchTable = {
    **{f"{sdk}.{module}": patch for sdk in ("anthropic", "openai") for module, patch in _SDK_PATCHES.items()},
    **{f"{client}._transports.default": _TRANSPORT_PATCH for client in ("httpx", "httpx2")},
}
"""The parts of the SDKs in which a harness spends most of its time. They take twice as long under a tracer."""
