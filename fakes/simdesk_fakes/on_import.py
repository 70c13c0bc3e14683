"""Patches a module when the harness imports it, so that no module has to be imported only to be patched.

A finder on `sys.meta_path` wraps the module's real loader in one that applies the patch after the module has run.
"""

from __future__ import annotations

import importlib.util
import sys
from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    Patch = tuple[object, str, object]
    """A module or class, the name of one of its attributes, and the replacement for that attribute."""
    PatchTable = Mapping[str, Callable[[Any], list[Patch]]]
    """Maps the name of a module to a function that takes the module and returns its patches."""

_patches: dict[str, list[Callable[[Any], None]]] = {}


def on_import(name: str, patch: Callable[[Any], None]) -> None:
    """Calls `patch` with the module `name`: now if the module is already imported, and otherwise after its import."""
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if not _patches:
        sys.meta_path.insert(0, _Finder())
    _patches.setdefault(name, []).append(patch)


def patch_on_import(table: PatchTable) -> None:
    """Applies each module's patches permanently. This is for a harness in its own process."""

    def apply(name: str, module: Any) -> None:
        for patch in table[name](module):
            setattr(*patch)

    for name in table:
        on_import(name, partial(apply, name))


class _Finder:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if self._is_searching or name not in _patches:
            return None
        # `find_spec` below consults this finder again, and the flag stops that recursion.
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec:
            spec.loader = _Loader(spec.loader, _patches[name])
        return spec


class _Loader:
    def __init__(self, real_loader: Any, patches: list[Callable[[Any], None]]) -> None:
        self._real_loader, self._patches = real_loader, patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_loader, name)

    def exec_module(self, module: Any) -> None:
        self._real_loader.exec_module(module)
        for patch in self._patches:
            patch(module)
