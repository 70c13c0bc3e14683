"""Two defects with one cause have different details, so a baseline that accepts one does not hide the other."""

import pytest

from simdesk.checks.baseline import entries_for
from simdesk.checks.judging import all_verdicts
from simdesk.core.computer.actions import Press
from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.fuzz.interface import detour
from simdesk.runner.episode import run_case
from simdesk.runner.inbox import inbox_scenario, resized_inbox
from tests.mutants.plain import Plain

INBOX = Case(scenario=inbox_scenario(2))


def failures_of(check, case, harness):
    found = [each for each in all_verdicts(run_case(case, harness)) if (each.check, each.status) == (check, "fail")]
    assert found
    return found


def is_accepted(known, found):
    assert {verdict.cause for verdict in known} == {verdict.cause for verdict in found}
    return all(any(entry.covers(verdict) for entry in entries_for(known)) for verdict in found)


class LosesAResult(Plain):
    def results(self, calls):
        return super().results(calls) if self.steps != 1 else [{"type": "text", "text": "Next"}]


def test_a_failure_after_a_fault_does_not_hide_that_of_a_plain_run():
    plain = failures_of("request.valid", INBOX, LosesAResult())
    after_fault = failures_of("request.valid", INBOX.with_faults([parse_fault("warning@screenshot:1")]), LosesAResult())
    assert (is_accepted(plain, after_fault), is_accepted(after_fault, plain)) == (True, False)
    assert entries_for(after_fault + plain) == entries_for(plain)


class DropsKeys(Plain):
    def act(self, action):
        if not isinstance(action, Press):
            super().act(action)


@pytest.mark.parametrize(("key", "is_same"), [("]", True), ("a", False), ("enter", False)])
def test_a_dropped_key_hides_only_those_of_its_class(key, is_same):
    known, found = (
        failures_of("action.match", INBOX.with_more_faults([detour(Press((each,)))]), DropsKeys())
        for each in ("'", key)
    )
    assert is_accepted(known, found) == is_same


def retelling(factor):
    class Retells(Plain):
        def remember(self, content, results, user_messages):
            for arguments in (block["input"] for block in content if "coordinate" in block.get("input", ())):
                arguments["coordinate"] = [factor * value for value in arguments["coordinate"]]
            super().remember(content, results, user_messages)

    return Retells()


def test_a_history_in_the_screens_coordinates_hides_no_other_misplacement():
    large, larger = (resized_inbox(INBOX, screen=Size(1280 * factor, 800 * factor)) for factor in (2, 3))
    known = failures_of("context.history", large, retelling(2))
    assert is_accepted(known, failures_of("context.history", larger, retelling(3)))
    assert not is_accepted(known, failures_of("context.history", large, retelling(3)))
