"""Input, then a screenshot at once, through real tools while every core is busy."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from ci.benchmarks import x11_rounds
from simdesk import open_desktop
from simdesk.core.computer.actions import Type
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.file import load_scenario
from simdesk.core.trace.events import InputEvent
from simdesk.runner.command import CommandHarness
from simdesk.simulation.simulation import Simulation

ROUNDS = 1000
TEXTS = {"xdotool": "Aé名ß€😀ж_", "pyautogui": 'Az(!"~_ >'}


def mistakes(tool, rounds):
    """How many frames, and how many texts, differ from those of the same input in-process."""
    desk = open_desktop("busy-desktop")
    x, y = desk.find("textbox", "Note").center
    plan = [(x + number % 2, y, f"{number}{TEXTS[tool]}") for number in range(rounds)]
    simulation = Simulation(Case(scenario=load_scenario("busy-desktop")), limited=False)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rounds.json")
        file.write_text(json.dumps(plan))
        ending = CommandHarness([sys.executable, x11_rounds.__file__, tool, str(file)], x11=True)(simulation)
        assert ending.kind == "finished", ending
        frames = json.loads(file.read_text())
    typed = [event.action.text for event in simulation.trace.of(InputEvent) if isinstance(event.action, Type)]
    wrong_frames = 0
    for (x, y, text), frame in zip(plan, frames, strict=True):
        desk.click(x, y)
        desk.key("ctrl+a")
        desk.type(text)
        if frame != x11_rounds.digest(Image.open(io.BytesIO(desk.screenshot()))):
            wrong_frames += 1
    return wrong_frames, len({text for *_, text in plan} - set(typed))


@contextlib.contextmanager
def every_core_busy():
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def main():
    with every_core_busy():
        for tool in TEXTS:
            start = time.perf_counter()
            frames, texts = mistakes(tool, ROUNDS)
            seconds = time.perf_counter() - start
            print(f"{tool}: {frames} wrong frames and {texts} wrong texts in {ROUNDS} rounds, {seconds:.0f} s")
