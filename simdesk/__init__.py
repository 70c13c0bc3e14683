"""A deterministic simulator for testing the harnesses of computer-use agents."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simdesk.checks.own import check
    from simdesk.checks.steps import Step, steps
    from simdesk.core.driver import DriverError
    from simdesk.core.errors import InputError
    from simdesk.core.trace import Trace
    from simdesk.core.verdict import Verdict
    from simdesk.desktop.apps import App
    from simdesk.desktop.desk import Desk, open_desktop
    from simdesk.run.sim import Sim
    from simdesk.testing.context import check_context

__all__ = [
    "App",
    "Desk",
    "DriverError",
    "InputError",
    "Sim",
    "Step",
    "Trace",
    "Verdict",
    "check",
    "check_context",
    "open_desktop",
    "steps",
]

_HOMES = {
    "App": "desktop.apps",
    "Desk": "desktop.desk",
    "DriverError": "core.driver",
    "InputError": "core.errors",
    "Sim": "run.sim",
    "Step": "checks.steps",
    "Trace": "core.trace",
    "Verdict": "core.verdict",
    "check": "checks.own",
    "check_context": "testing.context",
    "open_desktop": "desktop.desk",
    "steps": "checks.steps",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `simdesk --help` pays for none of them.
    if name not in _HOMES:
        raise AttributeError(f"module 'simdesk' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simdesk.{_HOMES[name]}"), name)
