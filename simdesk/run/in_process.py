"""A harness that is a Python callable."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from unittest import mock

from simdesk.core.driver import Driver, User
from simdesk.core.trace import Ending
from simdesk.run.environment import environment
from simdesk.run.intercept import intercepting
from simdesk.world.limits import EpisodeOver
from simdesk.world.world import World

# Nothing listens here, should a request ever slip past the interception.
_URL = "http://127.0.0.1:9"


@dataclass(frozen=True)
class InProcess:
    agent: Callable[[str, Driver, User], object]
    takes_messages: bool = True
    takes_stops: bool = True

    def __call__(self, world: World) -> Ending:
        with mock.patch.dict(os.environ, environment(os.environ, world, _URL), clear=True), intercepting(world.answer):
            try:
                self.agent(world.case.scenario.task, world.computer, world.user)
            except EpisodeOver:
                pass
            except Exception as error:
                return Ending("crashed", f"it raised {type(error).__name__}", traceback.format_exc())
        return Ending("finished")
