"""Runs harnesses that use adb, with no configuration. A sound one passes, and each planted bug fails."""

import pytest

from simdesk.core.scenario.file import bundled
from tests.faces.runs import command, results


@pytest.mark.parametrize("aims_by", ["pixels", "ids"])
def test_a_sound_harness_gets_the_phone_scenarios_and_passes_them(cli, aims_by):
    outcome = cli("run", "--json", *command("phone", aims_by))
    assert results(outcome) == {name: (1, set()) for name in bundled() if name.startswith("phone-")}
    assert outcome.status == 0


@pytest.mark.parametrize(
    ("aims_by", "bug", "scenario", "check"),
    [
        ("pixels", "unquoted", "phone-form", "action.match"),
        ("pixels", "reversed", "phone-form", "action.match"),
        ("pixels", "old-size", "phone-rotation", "action.match"),
        ("ids", "reversed", "phone-form", "action.match"),
        ("ids", "off-by-one", "phone-form", "action.match"),
        ("ids", "old-dump", "phone-busy-screen", "context.frame"),
    ],
)
def test_a_planted_bug_fails(cli, aims_by, bug, scenario, check):
    outcome = cli("run", scenario, "--json", *command("phone", aims_by, bug))
    assert outcome.status == 1 and check in results(outcome)[scenario][1]


def test_a_harness_may_empty_a_field_before_it_types(cli):
    outcome = cli("run", "phone-form", "--json", *command("phone", "pixels", "empties-first"))
    assert (results(outcome), outcome.status) == ({"phone-form": (1, set())}, 0)


def test_a_comparison_measures_the_run_that_follows_the_trials(cli):
    rows = [cli("compare", "phone-form", *command("phone", "pixels")).out.splitlines() for _ in range(2)]
    first, second = ([line for line in lines if "1.00" in line] for lines in rows)
    assert first and first == second


def test_init_recognises_a_phone(cli, tmp_path):
    outcome = cli("init", "--pytest", "--no-workflow", *command("phone", "ids"))
    assert outcome.status == 0 and "computer     adb" in outcome.out and "1.00 on phone-form" in outcome.out
    assert 'source="phone-form"' in (tmp_path / "tests" / "test_simdesk.py").read_text()
