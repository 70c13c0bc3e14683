"""Harnesses for campaigns. Workers and replays import this, so it imports little."""

from tests.mutants.broken.action import RepeatsAfterTimeout
from tests.mutants.broken.retry import IgnoresRetryAfter
from tests.mutants.plain import Plain


class ThreeBugs(RepeatsAfterTimeout, IgnoresRetryAfter):
    def capture(self):
        if not (png := self.driver.screenshot()) or len(png) < 10_000:
            raise ValueError("a blank frame")
        return png


class Moody(Plain):
    runs = 0

    def system(self):
        Moody.runs += not self.steps
        return f"Use the computer. Mood {Moody.runs}."


class Flaky(Plain):
    runs = 0

    def step(self):
        Flaky.runs += not self.steps
        return 1 / (Flaky.runs != 3) and super().step()


def glance(sim):
    print("starting")
    sim.computer.screenshot()


def stare(sim):
    sim.computer.screenshot()
