"""Summarises one run as a `RunReport`, from which the terminal, JSON and JUnit reports are all made."""

from pathlib import Path

from msgspec import Struct

from simdesk.checks.cache_breaks import CacheReport, cache_report
from simdesk.core.computer.actions import Finish
from simdesk.core.llm.exchange import sum_usage
from simdesk.core.trace.digest import digest
from simdesk.core.trace.events import Divergence, Evidence, FaultInjected, Trace, Unsupported
from simdesk.core.trace.verdict import OTHER_DEVICE, SCENARIO_SPECIFIC_CAUSES, SKIPPED, Verdict, find_not_tested
from simdesk.report.real_cache import RealCache, compare_with_real_cache


class RunReport(Struct):
    """One run's figures and verdicts. The fields are those of an entry of `runs` in the JSON report."""

    scenario: str
    ending: str
    score: float | None
    requests: int
    actions: int
    """The number of actions that the model asked for."""
    digest: str
    """A hash of the trace, which is equal for equal runs."""
    case: str | None
    """The path of the saved case, if there is one."""
    trace: str | None
    """The path of the trace, if it is in a file."""
    faults: list[str]
    cache: CacheReport
    verdicts: list[Verdict]
    dollars: float
    diverged: int | None
    """The number of the request at which a replay first differed from its recording."""
    notices: list[str]
    replay: str
    """The command that runs the case again."""
    screen: str
    seen: int = 1
    """The number of a campaign's cases that showed this finding."""
    real_cache: RealCache | None = None
    lacks: tuple[Evidence, ...] = ()
    """The evidence that a log did not keep."""
    tested: bool = True
    """False if the run did not test the harness. The verdict `run.tested` then says why."""
    log: str | None = None
    """The path of the file with the harness's last output, such as its traceback, if the run did not go well."""

    @property
    def is_skipped(self) -> bool:
        """Whether the scenario was skipped, because it needs an interface that the harness lacks."""
        verdict = find_not_tested(self.verdicts)
        return verdict is not None and verdict.cause == SKIPPED and not self.failed

    @property
    def is_for_other_device(self) -> bool:
        verdict = find_not_tested(self.verdicts)
        return verdict is not None and self.is_skipped and verdict.message.startswith(OTHER_DEVICE)

    @property
    def is_untested_in_this_scenario_only(self) -> bool:
        """Whether the run did not test the harness, for a reason that other scenarios need not share."""
        verdict = find_not_tested(self.verdicts)
        return verdict is not None and verdict.cause in SCENARIO_SPECIFIC_CAUSES

    @property
    def failed(self) -> bool:
        return any(verdict.status == "fail" for verdict in self.verdicts)


def build_run_report(
    trace: Trace, verdicts: list[Verdict], case_path: Path | None, trace_path: Path | None, replay_command: str
) -> RunReport:
    answered, scenario = trace.answered, trace.case.scenario
    screen = str(scenario.screen) if scenario.scale == 1 else f"{scenario.screen}@{scenario.scale:g}"
    return RunReport(
        scenario=scenario.name,
        ending=trace.ending.kind,
        score=trace.ending.score,
        requests=len(trace.exchanges),
        actions=sum(1 for exchange in answered for action in exchange.actions if not isinstance(action, Finish)),
        digest=digest(trace),
        case=str(case_path) if case_path else None,
        trace=str(trace_path) if trace_path else None,
        faults=[str(fault) for fault in trace.case.all_faults],
        cache=cache_report(trace),
        verdicts=verdicts,
        dollars=round(sum_usage(answered).dollars, 4),
        diverged=next((event.request for event in trace.of(Divergence)), None),
        notices=_notices(trace),
        replay=replay_command,
        screen=screen,
        real_cache=compare_with_real_cache(trace),
        lacks=trace.lacks,
        tested=not find_not_tested(verdicts),
    )


def _notices(trace: Trace) -> list[str]:
    """Returns the trace's own notices, and one for each unsupported feature, divergence and fault that never fired."""
    notices = [*trace.notices, *(event.reason for event in trace.of(Unsupported))]
    notices += [f"diverged at request {event.request}: {event.reason}" for event in trace.of(Divergence)]
    if trace.events:
        fired = {event.planned_fault for event in trace.of(FaultInjected)}
        notices += [f"{fault} never fired" for fault in trace.case.all_faults if fault not in fired]
    return list(dict.fromkeys(notices))
