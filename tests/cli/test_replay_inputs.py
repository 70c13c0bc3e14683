"""Small logs and cases in the shape of public bug reports get the right verdicts when they are replayed."""

from pathlib import Path

import pytest

from tests.cli.toy import toy

INPUTS = Path(__file__).with_name("inputs")


@pytest.mark.parametrize(("handling", "status"), [("sys.exit('the model refused')", 0), ("sys.exit(0)", 1)])
def test_a_logged_refusal_must_be_named(cli, handling, status):
    assert cli("replay", INPUTS / "bodies-refusal.jsonl", *toy(f"refusal={handling}")).status == status


@pytest.mark.parametrize(("changes", "status", "requests"), [([], 1, 2), (["resumes=yes"], 0, 4)])
def test_a_logged_pause_must_be_continued(cli, changes, status, requests):
    outcome = cli("replay", INPUTS / "bodies-pause.jsonl", "--json", *toy(*changes))
    assert (outcome.status, outcome.run["requests"]) == (status, requests)


@pytest.mark.parametrize(
    ("harness", "problems"),
    [
        ("plain:Plain", {}),
        ("broken.feedback:OneErrorForAll", {"feedback.effect": "fail"}),
        ("broken.action:CarriesOnInABatch", {"action.batch": "warn"}),
    ],
)
def test_each_call_of_a_batch_with_a_refused_one_is_judged(cli, harness, problems):
    run = cli("replay", INPUTS / "case-batch-refused.json", "--json", "--harness", f"tests.mutants.{harness}.main").run
    assert {each["check"]: each["status"] for each in run["verdicts"] if each["status"] in ("fail", "warn")} == problems
