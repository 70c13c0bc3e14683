import pytest

from simdesk.checks import CHECKS, judge
from simdesk.core.case import Case
from simdesk.core.scenario_file import load_scenario
from simdesk.run.episode import run_case
from tests.mutants.broken import MUTANTS
from tests.mutants.sound import SOUND, Compacts, HalfSizeJpeg, Sound, StepLimit


def verdicts_on(harness):
    trace = run_case(Case(scenario=load_scenario(harness.scenario)), harness())
    return trace, {verdict.check: verdict for verdict in judge(trace)}


@pytest.mark.parametrize("mutant", MUTANTS)
def test_a_broken_harness_trips_its_check(mutant):
    verdict = verdicts_on(mutant)[1][mutant.trips]
    assert verdict.status == getattr(mutant, "status", "fail")
    assert mutant.says in verdict.message


def test_every_check_has_a_mutant():
    assert {mutant.trips for mutant in MUTANTS} == set(CHECKS)


def test_the_plain_harness_passes_every_check():
    assert {verdict.status for verdict in verdicts_on(Sound)[1].values()} == {"pass"}


@pytest.mark.parametrize("harness", SOUND)
def test_a_sound_harness_raises_no_alarm(harness):
    assert [verdict for verdict in verdicts_on(harness)[1].values() if verdict.status == "fail"] == []


def test_the_scripted_model_reads_a_frame_of_640_pixels_at_jpeg_quality_60():
    trace, verdicts = verdicts_on(HalfSizeJpeg)
    assert (trace.exchanges[-1].space, trace.ending.score) == ((640, 400), 1)
    assert {verdict.status for verdict in verdicts.values()} == {"pass"}


def test_a_step_limit_is_only_a_warning():
    assert verdicts_on(StepLimit)[1]["liveness.goal"].status == "warn"


def test_a_summariser_is_another_conversation():
    trace, _ = verdicts_on(Compacts)
    assert [exchange.number for exchange in trace.exchanges if exchange.aside] == [5, 9, 13]
    assert [exchange.number for exchange in trace.exchanges if exchange.breaks_prefix] == [6, 10, 14]
    assert trace.ending.score == 1
