"""A deterministic simulator for testing the harnesses of computer-use agents."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simdesk.core.driver import DriverError
    from simdesk.core.errors import InputError
    from simdesk.desktop.apps import App
    from simdesk.desktop.desk import Desk, open_desktop

__all__ = ["App", "Desk", "DriverError", "InputError", "open_desktop"]

_HOMES = {
    "App": "desktop.apps",
    "Desk": "desktop.desk",
    "DriverError": "core.driver",
    "InputError": "core.errors",
    "open_desktop": "desktop.desk",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `simdesk --help` pays for none of them.
    if name not in _HOMES:
        raise AttributeError(f"module 'simdesk' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simdesk.{_HOMES[name]}"), name)
