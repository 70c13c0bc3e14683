"""Runs a harness in this process, where it reaches the desktop only through the driver that it is given.

The built-in harnesses run this way. The user's own Python code needs stand-ins and isolation too, and runs through
`simdesk.runner.sim` instead.
"""

import contextlib
import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from unittest import mock

from simdesk.core.computer.driver import Driver, User
from simdesk.core.trace.events import Ending
from simdesk.runner.environment import UNREACHABLE_URL, build_harness_env
from simdesk.runner.intercept import Unserved, intercepting_httpx
from simdesk.runner.launch import Launch
from simdesk.runner.virtual_time import virtual_sleeps
from simdesk.simulation.limits import EpisodeOver
from simdesk.simulation.simulation import Simulation

HARNESS_EXCEPTIONS = (Exception, SystemExit, Unserved, EpisodeOver)
"""The exceptions that end an episode when they are raised out of a harness."""


@dataclass(frozen=True)
class InProcessHarness:
    """A harness that is a function of the task, a driver and the user. Its model requests and sleeps are simulated."""

    agent: Callable[[str, Driver, User], object]
    takes_messages: bool = True
    takes_stops: bool = True

    def __call__(self, simulation: Simulation, launch: Launch | None = None) -> Ending:
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                mock.patch.dict(os.environ, build_harness_env(os.environ, simulation, UNREACHABLE_URL), clear=True)
            )
            stack.enter_context(intercepting_httpx(simulation.answer))
            stack.enter_context(virtual_sleeps(simulation.desktop.wait, simulation))
            try:
                self.agent(simulation.case.scenario.task, simulation.computer, simulation.user)
            except HARNESS_EXCEPTIONS as error:
                return ending_for_exception(error)
        return Ending("finished")


def ending_for_exception(error: BaseException) -> Ending:
    """Returns the ending for a harness that raised `error`. Only `EpisodeOver` and a clean exit are not crashes."""
    if isinstance(error, EpisodeOver) or (isinstance(error, SystemExit) and not error.code):
        return Ending("finished")
    return Ending("crashed", f"it raised {type(error).__name__}", "".join(traceback.format_exception(error)))
