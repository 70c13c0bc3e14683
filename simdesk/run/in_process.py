"""A harness that is a Python callable."""

import contextlib
import os
import random
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from unittest import mock

from simdesk.core.driver import Driver, User
from simdesk.core.trace import Ending
from simdesk.run.environment import NOWHERE, environment
from simdesk.run.intercept import Unserved, intercepting
from simdesk.world.limits import EpisodeOver
from simdesk.world.world import World


@dataclass(frozen=True)
class InProcess:
    agent: Callable[[str, Driver, User], object]
    takes_messages: bool = True
    takes_stops: bool = True

    def __call__(self, world: World) -> Ending:
        variables = environment(os.environ, world, NOWHERE)
        with mock.patch.dict(os.environ, variables, clear=True), intercepting(world.answer), _virtual_sleeps(world):
            try:
                self.agent(world.case.scenario.task, world.computer, world.user)
            except EpisodeOver:
                pass
            except (Exception, Unserved) as error:
                return Ending("crashed", f"it raised {type(error).__name__}", traceback.format_exc())
        return Ending("finished")


@contextlib.contextmanager
def _virtual_sleeps(world: World) -> Iterator[None]:
    """The SDKs sleep between retries, for a random time. Both are put under the world's control."""
    real_sleep, harness, state = time.sleep, threading.current_thread(), random.getstate()

    def sleep(seconds: float) -> None:
        (world.desktop.wait if threading.current_thread() is harness else real_sleep)(seconds)

    random.seed(0)
    try:
        with mock.patch.object(time, "sleep", sleep):
            yield
    finally:
        random.setstate(state)
