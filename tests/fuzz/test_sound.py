"""A few drawn cases for every commit. `ci/campaigns sound` runs thousands."""

import sys

import pytest
from hypothesis import given, settings

from simdesk import strategies
from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.runner.built_in import built_in_harness
from simdesk.runner.episode import run_case
from tests.conftest import ROOT
from tests.simulation.office import failures


@pytest.mark.parametrize("chosen", [{}, {"api": "chat", "stream": True}])
@settings(max_examples=25)
@given(case=strategies.cases("expense-form", "covered-button", kinds=FAULT_KINDS))
def test_no_case_fails_the_built_in_harness(chosen, case):
    assert failures(run_case(case, built_in_harness("gui", chosen))) == []


def test_the_shell_operator_is_sound(cli):
    faults = [word for fault in ("refused-input@2", "overloaded@3", "interruption@5") for word in ("--fault", fault)]
    command = [sys.executable, "-S", ROOT / "tests/mutants/shell_operator.py"]
    outcome = cli("run", "expense-form", *faults, "--json", "--follow-ups", "stdin", "--stop", "sigint", "--", *command)
    assert (outcome.status, outcome.run["score"], outcome.run["notices"]) == (0, 1, [])


def test_a_placeholder_for_a_failed_first_screenshot_does_not_end_the_test(cli):
    command = [sys.executable, "-S", ROOT / "tests/mutants/shell_operator.py"]
    outcome = cli(
        "run", "inbox-1", "--fault", "failed-screenshot@1x2", "--follow-ups", "stdin", "--json", "--", *command
    )
    assert (outcome.status, outcome.run["score"]) == (0, 1)


@pytest.mark.parametrize("style", ["async_framework", "stateless_prompt", "streaming_batches"])
def test_a_sound_harness_in_another_style_does_not_fail(cli, third_party_python, style):
    python = third_party_python("pydantic-ai") if style == "async_framework" else sys.executable
    outcome = cli("fuzz", "--examples", 12, "--workers", 1, "--", python, ROOT / f"tests/styles/{style}.py", "{task}")
    assert outcome.status == 0, outcome.out
