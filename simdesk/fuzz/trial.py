"""Running cases and judging them, which is all that a worker does."""

from dataclasses import dataclass
from typing import NamedTuple

from simdesk.checks.excuses import limitation
from simdesk.checks.judging import Policy, findings
from simdesk.core.breaks import cache_report
from simdesk.core.case import Case
from simdesk.core.faults import Fault
from simdesk.core.trace import Mishap, Trace
from simdesk.core.verdict import Verdict
from simdesk.run.episode import Harness, run_phases

_CONSEQUENCES = ("liveness.goal", "liveness.exit")


class Outcome(NamedTuple):
    """What a campaign keeps of a run. A trace would be too heavy to send between processes."""

    case: Case
    amiss: list[Verdict]
    requests: int
    fired: set[Fault]
    exercised: set[str]
    limitation: str | None


@dataclass(frozen=True)
class Bench:
    harness: Harness
    policy: Policy

    def traces(self, case: Case) -> list[Trace]:
        """One for each phase."""
        traces = list(run_phases(case, self.harness))
        if traces[-1].ending.kind == "interrupted":
            raise KeyboardInterrupt
        return traces

    def amiss(self, trace: Trace) -> list[Verdict]:
        found = [verdict for verdict in findings(trace, self.policy) if verdict.amiss]
        return [verdict for verdict in found if not _is_consequence(verdict, found, trace)]

    def outcome(self, trace: Trace) -> Outcome:
        reason = trace.ending.detail if trace.ending.kind == "skipped" else limitation(trace)
        return Outcome(trace.case, self.amiss(trace), len(trace.exchanges), fired(trace), _exercised(trace), reason)


def fired(trace: Trace) -> set[Fault]:
    return {event.planned for event in trace.of(Mishap)}


def explore(bench: Bench, case: Case) -> list[Outcome]:
    """If a run ends before all its detours are taken, another takes the rest."""
    traces = bench.traces(case)
    outcomes = list(map(bench.outcome, traces))
    rest = [detour for detour in case.detours if detour not in outcomes[0].fired]
    if not case.faults and 0 < len(rest) < len(case.detours) and traces[0].ending.score != 1:
        outcomes += explore(bench, case.with_faults(rest))
    return outcomes


def _is_consequence(verdict: Verdict, found: list[Verdict], trace: Trace) -> bool:
    """A run that goes nowhere is no finding of its own when another check has the reason."""
    if verdict.check not in _CONSEQUENCES:
        return False
    if trace.ending.kind == "crashed":
        return any(exchange.rejection for exchange in trace.exchanges[-1:]) and _has_reason(found)
    return trace.ending.kind != "hung" and _has_reason(found)


def _has_reason(found: list[Verdict]) -> bool:
    others = (verdict for verdict in found if verdict.check not in _CONSEQUENCES)
    return any(verdict.status == "fail" and not verdict.check.startswith("cache.") for verdict in others)


def _exercised(trace: Trace) -> set[str]:
    causes, exchanges = {found.cause for found in cache_report(trace).details}, trace.exchanges
    edits = {edit.kind for exchange in exchanges for edit in exchange.edits}
    signs = {
        "pruning": causes & {"image pruning", "dropped turns"} or edits & {"tool_uses", "truncation"},
        "compaction": "compaction" in causes | edits,
        "retries": any(exchange.failed for exchange in exchanges[:-1]),
    }
    return {name for name, seen in signs.items() if seen}
