"""Changes a module once it has been imported, so that a harness pays for none that it does not use."""

from __future__ import annotations

import importlib.util
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_changes: dict[str, Callable[[Any], None]] = {}


def on_import(name: str, change: Callable[[Any], None]) -> None:
    if name in sys.modules:
        change(sys.modules[name])
        return
    if not _changes:
        sys.meta_path.insert(0, _Finder())
    _changes[name] = change


class _Finder:
    def __init__(self) -> None:
        self._busy = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if self._busy or name not in _changes:
            return None
        self._busy = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._busy = False
        if spec:
            spec.loader = _Loader(spec.loader, _changes[name])
        return spec


class _Loader:
    def __init__(self, real: Any, change: Callable[[Any], None]) -> None:
        self._real, self._change = real, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        self._real.exec_module(module)
        self._change(module)
