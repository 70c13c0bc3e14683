import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simdesk.core.scenario.case import Case, load_case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.scenario.file import load_scenario
from simdesk.core.trace.file import save_trace
from simdesk.runner.inbox import inbox_scenario
from tests.agents.canned_replies import run_scripted
from tests.simulation.test_playback import as_log

REVERSED = "tests.mutants.broken.action:ReversedScroll.main"


@pytest.fixture
def minimized(cli):
    def run(trace, *words):
        save_trace(trace, Path("log.simtrace"))
        outcome = cli("replay", "log.simtrace", "--minimize", "--json", *words)
        return outcome.status, json.loads(outcome.out)["runs"]

    return run


def form(*faults):
    return run_scripted("gui", Case(scenario=load_scenario("expense-form"), faults=tuple(map(parse_fault, faults))))


def test_one_wrong_action_takes_one_step_and_the_case_is_a_test(minimized, monkeypatch):
    status, (run,) = minimized(as_log(form("overloaded@3", "message@4", "refused-input@2")), "--harness", REVERSED)
    recording = load_case(Path(run["case"])).recording
    assert (status, run["verdicts"][0]["check"], len(recording.takes)) == (1, "action.match", 1)
    assert len(recording.images) <= 2 and "cut from 14 steps to 1" in run["notices"][-1]
    Path("regressions").mkdir()
    shutil.copy(run["case"], "regressions")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    for harness, outcome in ((REVERSED, "1 failed"), ("gui", "1 passed")):
        Path("pyproject.toml").write_text(f'[tool.simdesk]\nharness = "{harness}"\n')
        assert outcome in subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True).stdout


def test_a_failure_that_needs_a_history_keeps_just_enough_of_it(minimized):
    _, (run,) = minimized(
        as_log(run_scripted("gui", Case(scenario=inbox_scenario(20)))),
        "--set",
        "keep_images=6",
        "--set",
        "prune_batch=1",
    )
    # Six images are kept, and then the breaks of the prefix must double the cost.
    steps = len(load_case(Path(run["case"])).recording.takes)
    assert (run["verdicts"][0]["check"], run["cache"]["breaks"]) == ("cache.prefix", [*range(8, steps + 1)])
    assert 8 < steps < 16


def test_a_simulated_run_is_cut_down_too(minimized):
    _, (run,) = minimized(form(), "--harness", REVERSED)
    assert len(load_case(Path(run["case"])).recording.takes) == 1


def test_nothing_is_saved_if_nothing_fails(minimized):
    status, (run,) = minimized(as_log(form()))
    assert (status, run["case"], run["notices"]) == (0, None, ["no check fails, so there was nothing to minimise"])


def test_a_crash_that_only_warns_is_cut_down(minimized):
    status, (run,) = minimized(as_log(form("cut-call@4")), "--harness", "tests.mutants.sound:GivesUpAtACutReply.main")
    assert (status, run["notices"][-1]) == (0, "cut from 13 steps to 1; this is a warning, not a failure")
    assert load_case(Path(run["case"])).recording.takes[0].reply.stop == "length"
