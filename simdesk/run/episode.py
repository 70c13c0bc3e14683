"""Case + harness -> Trace."""

from collections.abc import Callable

from simdesk.core.case import Case
from simdesk.core.trace import Ending, Trace
from simdesk.world.world import World

Harness = Callable[[World], Ending]


def run_case(case: Case, harness: Harness) -> Trace:
    world = World(case)
    try:
        return world.finish(harness(world))
    except KeyboardInterrupt:
        return world.finish(Ending("interrupted"))
