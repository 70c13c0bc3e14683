"""Runs a case against a harness and applies the checks to its trace. Every job of a fuzz campaign uses this."""

import dataclasses
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from simdesk.checks.cache_breaks import cache_report
from simdesk.checks.judging import Policy, all_verdicts, worst_per_check
from simdesk.checks.unsupported import any_unsupported
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import Detour, Fault
from simdesk.core.trace.events import EndingKind, FaultInjected, Trace
from simdesk.core.trace.verdict import NOT_TESTED_CHECK, Defect, Status, Verdict, find_not_tested, is_failure
from simdesk.fuzz.detour_runs import DetourRun, detour_runs, fault_at_end
from simdesk.fuzz.interface import numbered
from simdesk.fuzz.root_causes import is_same_problem
from simdesk.runner.episode import Harness, run_phases
from simdesk.runner.inbox import inbox_length, resized_inbox
from simdesk.runner.launch import Arcs, Launch, ProcessReport

_CONSEQUENCE_CHECKS = ("liveness.goal", "liveness.exit")
"""The checks that often fail only as a consequence of another failure."""
_LONGEST_FIXED_INBOX, _MAX_INBOX = 100, 200


class OutOfTime(Exception):
    """A run was not started, or was cut off, because its deadline had passed."""


class CaseResult(NamedTuple):
    """What a campaign keeps of a run. The whole trace would be too large to send between processes."""

    case: Case
    problems: list[Verdict]
    """The distinct failures and warnings, without those that are a consequence of another."""
    requests: int
    fired: set[Fault]
    exercised: set[str]
    """Which of "pruning", "compaction" and "retries" the harness did."""
    unsupported_reason: str | None
    """Why the run was skipped, or what it needed that simdesk does not support."""
    verdicts: list[Verdict]
    """Every failure, including consequences and accepted ones, and any "not tested" verdict."""
    ending: EndingKind
    arcs: Arcs
    detours: list[DetourRun]
    ended_at: Fault | None
    """The fault after which the harness took no further reply, if there is one."""

    @property
    def has_failure(self) -> bool:
        return any(map(is_failure, self.verdicts))


class Finding(NamedTuple):
    """A failure or warning that has been reproduced, with the trace that shows it."""

    verdict: Verdict
    trace: Trace
    verdicts: list[Verdict]
    """The verdicts of every check on that trace, starting with `verdict`."""


@dataclass(frozen=True)
class CaseRunner:
    """A harness, the way to start it, and the policy by which its runs are judged."""

    harness: Harness
    policy: Policy
    launch: Launch = field(default_factory=Launch)

    def with_launch(self, launch: Launch) -> "CaseRunner":
        return dataclasses.replace(self, launch=launch)

    def run(self, case: Case, report: ProcessReport | None = None) -> list[Trace]:
        """Runs the case, and returns one trace for each of its phases. Fills `report` if that is given."""
        if time.time() >= self.launch.deadline:
            raise OutOfTime
        traces = run_faithfully(case, self.harness, dataclasses.replace(self.launch, report=report or ProcessReport()))
        for trace in traces:
            if trace.ending.kind == "interrupted":
                raise KeyboardInterrupt
            if trace.ending.kind == "cut":
                raise OutOfTime
        return traces

    def problems(self, trace: Trace) -> list[Verdict]:
        """Returns the trace's distinct failures and warnings, without those that are a consequence of another."""
        return _distinct_problems(all_verdicts(trace, self.policy), trace)

    def result_of(self, trace: Trace, report: ProcessReport) -> CaseResult:
        """Judges a trace, and returns what a campaign keeps of it."""
        reason = trace.ending.detail if trace.ending.kind == "skipped" else any_unsupported(trace)
        verdicts = all_verdicts(trace, self.policy)
        kept = [verdict for verdict in verdicts if is_failure(verdict) or verdict.check == NOT_TESTED_CHECK]
        problems = _distinct_problems(verdicts, trace)
        return CaseResult(
            trace.case,
            problems,
            len(trace.exchanges),
            fired_faults(trace),
            _exercised_behaviours(trace),
            reason,
            kept,
            trace.ending.kind,
            report.arcs,
            detour_runs(trace),
            fault_at_end(trace),
        )


def run_faithfully(case: Case, harness: Harness, launch: Launch) -> list[Trace]:
    """Runs a case's phases, and again with real stand-in processes if answering in process may have hidden a race."""
    traces = []
    for trace in run_phases(case, harness, launch):
        traces.append(trace)
        if trace.ending.kind in ("interrupted", "cut"):
            return traces
    if launch.inline_programs and launch.report.has_overlapping_programs:
        return run_faithfully(case, harness, dataclasses.replace(launch, inline_programs=False))
    return traces


def _distinct_problems(verdicts: list[Verdict], trace: Trace) -> list[Verdict]:
    """Returns one failure or warning for each defect and status, without those that are a consequence of another."""
    first_by_defect: dict[tuple[Defect, Status], Verdict] = {}
    for verdict in verdicts:
        if verdict.is_fail_or_warn:
            first_by_defect.setdefault((verdict.defect, verdict.status), verdict)
    distinct = list(first_by_defect.values())
    return [verdict for verdict in distinct if not _is_consequence(verdict, distinct, trace)]


def findings_in(runner: CaseRunner, case: Case) -> list[Finding]:
    """Runs a case, and returns a finding for each of its problems, and for not testing the harness if it does not."""
    trace = runner.run(case)[0]
    verdicts = all_verdicts(trace, runner.policy)
    problems = [*_distinct_problems(verdicts, trace), *filter(None, [find_not_tested(verdicts)])]
    return [
        Finding(
            problem, trace, [problem, *(other for other in worst_per_check(verdicts) if other.check != problem.check)]
        )
        for problem in problems
    ]


def finding_for(findings: list[Finding], wanted: Verdict) -> Finding | None:
    return next((finding for finding in findings if is_same_problem(finding.verdict, wanted)), None)


def fired_faults(trace: Trace) -> set[Fault]:
    """Returns the planned faults that were injected during the run."""
    return {event.planned_fault for event in trace.of(FaultInjected)}


def explore_case(runner: CaseRunner, case: Case) -> list[CaseResult]:
    """Runs and judges a case, and then the variants that are needed to get all that it was meant to show.

    - If a run ends before all its detours have fired, another run takes the rest.
    - If a run ends at a detour after others, that detour runs alone, since the others may excuse the ending.
    - If a long run shows that the harness prunes seldom, a longer one goes past that several times.
    """
    results: list[CaseResult] = []
    pending = deque([case])
    while pending:
        traces = runner.run(pending.popleft(), report := ProcessReport())
        result, *later_phases = (runner.result_of(trace, report) for trace in traces)
        is_first = not results
        results += [result, *later_phases]
        if is_first and (length := _length_to_prune_again(traces[0])):
            pending.append(resized_inbox(case, length))
        if not case.faults:
            pending += _further_cases(result, left_task_undone=traces[0].ending.score != 1)
    return results


def _further_cases(result: CaseResult, left_task_undone: bool) -> Iterator[Case]:
    case, last = result.case, result.ended_at
    is_judged = any(verdict.check.startswith("liveness.") for verdict in result.verdicts)
    if isinstance(last, Detour) and len(result.detours) > 1 and not is_judged and not _has_stop(last):
        yield case.with_faults(numbered([last]))
    unfired = [detour for detour in case.detours if detour not in result.fired]
    # If none has fired, another run would be the same.
    if unfired and result.detours and left_task_undone:
        yield case.with_faults(numbered(unfired))


def _has_stop(detour: Detour) -> bool:
    return any(fault.kind == "stop" for fault in detour.faults)


def _length_to_prune_again(trace: Trace) -> int | None:
    """Returns the length of an inbox in which the harness prunes three times, if it has done so once or twice."""
    breaks, length = cache_report(trace).breaks, inbox_length(trace.case.scenario) or 0
    if trace.case.all_faults or length < _LONGEST_FIXED_INBOX or trace.ending.score != 1 or not 0 < len(breaks) < 3:
        return None
    period = breaks[1] - breaks[0] if len(breaks) > 1 else breaks[0]
    return min(breaks[0] + 2 * period + 2, _MAX_INBOX)


def _is_consequence(verdict: Verdict, verdicts: list[Verdict], trace: Trace) -> bool:
    """Whether the verdict only says that the run did not succeed, and another check has found the reason."""
    if verdict.check not in _CONSEQUENCE_CHECKS:
        return False
    if trace.ending.kind == "crashed":
        # A crash is a finding of its own, unless it directly follows a request that the provider rejected.
        last_was_rejected = any(exchange.rejection for exchange in trace.exchanges[-1:])
        return last_was_rejected and _has_root_cause(verdicts)
    # A hang is always a finding of its own.
    return trace.ending.kind != "hung" and _has_root_cause(verdicts)


def _has_root_cause(verdicts: list[Verdict]) -> bool:
    """Whether any check failed that could explain an unsuccessful run. A cache check cannot."""
    others = (verdict for verdict in verdicts if verdict.check not in _CONSEQUENCE_CHECKS)
    return any(verdict.status == "fail" and not verdict.check.startswith("cache.") for verdict in others)


def _exercised_behaviours(trace: Trace) -> set[str]:
    """Returns which of "pruning", "compaction" and "retries" happened in the run.

    The harness's own changes to the history show as causes of cache breaks, and the vendor's as an exchange's `edits`.
    """
    causes = {cache_break.cause for cache_break in cache_report(trace).details}
    exchanges = trace.exchanges
    edits = {edit.kind for exchange in exchanges for edit in exchange.edits}
    evidence = {
        "pruning": causes & {"image pruning", "dropped turns"} or edits & {"tool_uses", "truncation"},
        "compaction": "compaction" in causes | edits,
        # A failed request that is not the last one was followed by another.
        "retries": any(exchange.failed for exchange in exchanges[:-1]),
    }
    return {name for name, seen in evidence.items() if seen}
