"""Input, then a screenshot at once, through Playwright: its cost beside a static page, and its results under load."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from ci.benchmarks import browser_rounds
from ci.benchmarks.x11 import every_core_busy
from simdesk import open_desktop
from simdesk.core.computer.actions import Type
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.file import load_scenario
from simdesk.core.trace.events import InputEvent
from simdesk.runner.command import CommandHarness
from simdesk.simulation.simulation import Simulation

SCENARIO = "web-form"
TIMED_ROUNDS, CHECKED_ROUNDS = 100, 1000
ROUNDS_IN_A_RUN = 200
"""A run that sends no request for ten minutes is ended."""


def play(count, *options):
    """Returns the plan, the seconds and the frame of each round on each page, and the texts that have arrived."""
    x, y = open_desktop(SCENARIO).find("textbox", "Recipient").center
    plan = [(x + 20 * (number % 2), y, f"{number} Aé€_") for number in range(count)]
    simulation = Simulation(Case(scenario=load_scenario(SCENARIO)), limited=False)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rounds.json")
        file.write_text(json.dumps(plan))
        ending = CommandHarness([sys.executable, browser_rounds.__file__, str(file), *options])(simulation)
        assert ending.kind == "finished", ending
        rounds = json.loads(file.read_text())
    typed = [event.action.text for event in simulation.trace.of(InputEvent) if isinstance(event.action, Type)]
    return plan, rounds, typed


def mistakes(count):
    """How many frames, and how many texts, differ from those of the same input in-process."""
    plan, rounds, typed = play(count)
    desk, wrong_frames = open_desktop(SCENARIO), 0
    for (x, y, text), [(_, frame)] in zip(plan, rounds, strict=True):
        desk.click(x, y)
        desk.key("ctrl+a")
        desk.type(text)
        if frame != browser_rounds.digest(desk.screenshot()):
            wrong_frames += 1
    return wrong_frames, len({text for *_, text in plan} - set(typed))


def main():
    _, rounds, _ = play(TIMED_ROUNDS, "compare")
    simulated, static = (statistics.median(seconds for seconds, _ in page) for page in zip(*rounds, strict=True))
    print(
        f"a round: {1000 * simulated:.0f} ms, on a static page {1000 * static:.0f} ms, {simulated / static:.2f} times"
    )
    with every_core_busy():
        counts = [mistakes(ROUNDS_IN_A_RUN) for _ in range(CHECKED_ROUNDS // ROUNDS_IN_A_RUN)]
    frames, texts = map(sum, zip(*counts, strict=True))
    print(f"{frames} wrong frames and {texts} wrong texts in {CHECKED_ROUNDS} rounds")
