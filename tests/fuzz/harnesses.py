"""Defines harnesses for the fuzzer's tests. Every worker and replay imports this module, so it imports little."""

from tests.mutants.broken.action import RepeatsAfterTimeout
from tests.mutants.broken.retry import IgnoresRetryAfter
from tests.mutants.plain import Plain


class ThreeBugs(RepeatsAfterTimeout, IgnoresRetryAfter):
    """Has the bugs of its two base classes, and also crashes on a black screenshot."""

    def capture(self):
        if not (png := self.driver.screenshot()) or len(png) < 10_000:
            raise ValueError("a blank frame")
        return png


class ChangingPrompt(Plain):
    """Is not deterministic: its system prompt differs in every run."""

    runs = 0

    def system(self):
        if not self.steps:
            ChangingPrompt.runs += 1
        return f"Use the computer. Mood {ChangingPrompt.runs}."


class Flaky(Plain):
    """Crashes in its fourth run only, the first after the probe, so the failure cannot be reproduced."""

    runs = 0

    def step(self):
        if not self.steps:
            Flaky.runs += 1
        if Flaky.runs == 4:
            raise ZeroDivisionError("division by zero")
        return super().step()


def print_and_screenshot(sim):
    print("starting")
    sim.computer.screenshot()


def only_screenshot(sim):
    sim.computer.screenshot()
