"""Runs the built-in and custom checks on a trace, and applies the user's ignore list and baseline to the verdicts."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from msgspec.structs import replace

from simdesk.checks import CHECKS
from simdesk.checks.baseline import AcceptedFailure, entries_for
from simdesk.checks.custom import CUSTOM_CHECKS
from simdesk.checks.details import consequence_detail, follows_a_fault
from simdesk.checks.log_evidence import run_if_evidence_allows
from simdesk.checks.sources import with_source
from simdesk.checks.steps import steps
from simdesk.checks.tested import not_tested_verdict
from simdesk.core.errors import InputError, suggestion
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import (
    IMPLAUSIBLE_EVIDENCE,
    WORST_FIRST,
    Detail,
    Verdict,
    as_accepted,
    is_failure,
    without_run_details,
)


@dataclass(frozen=True)
class Policy:
    """Says which checks are not run, and which failures are accepted."""

    ignore: tuple[str, ...] = ()
    """The ids of the checks to skip, or patterns such as `cache.*`."""
    accepted: tuple[AcceptedFailure, ...] = ()
    """The baseline's known failures, which only warn."""

    def __post_init__(self) -> None:
        for pattern in self.ignore:
            if not any(_matches(pattern, name) for name in CHECKS | CUSTOM_CHECKS):
                raise InputError(
                    f"there is no check {pattern!r} to ignore{suggestion(pattern, CHECKS | CUSTOM_CHECKS)}"
                )


def _matches(pattern: str, name: str) -> bool:
    """Whether the check `name` fits a wildcard pattern, or belongs to the group that it names, such as `cache`."""
    return fnmatchcase(name, pattern.lower()) or name.startswith(f"{pattern.lower()}.")


DEFAULT_POLICY = Policy()
"""Runs every check, and accepts no failure."""


def judge(trace: Trace, policy: Policy = DEFAULT_POLICY) -> list[Verdict]:
    """Returns the worst verdict of each check."""
    return worst_per_check(all_verdicts(trace, policy))


def worst_per_check(verdicts: list[Verdict]) -> list[Verdict]:
    """Keeps each check's first verdict, which is its worst in the order that `all_verdicts` returns."""
    by_check: dict[str, Verdict] = {}
    for verdict in verdicts:
        by_check.setdefault(verdict.check, verdict)
    return list(by_check.values())


def all_verdicts(trace: Trace, policy: Policy = DEFAULT_POLICY) -> list[Verdict]:
    """Returns every distinct verdict, check by check, with each check's worst first.

    A run that did not test the harness gets one more verdict at the end, which no policy removes.
    """
    if trace.ending.kind == "skipped":
        verdicts = [Verdict("inconclusive", trace.ending.detail, check="liveness.goal")]
    else:
        names = [
            name for name in CHECKS | CUSTOM_CHECKS if not any(_matches(pattern, name) for pattern in policy.ignore)
        ]
        groups = [_run_check(name, trace) for name in names]
        failures = [verdict for group in groups for verdict in group if verdict.status == "fail"]
        verdicts = []
        for group in groups:
            distinct = _deduplicate(_apply_baseline(verdict, failures, trace, policy) for verdict in group)
            verdicts += (with_source(verdict, trace) for verdict in distinct)
    if not_tested := not_tested_verdict(trace, verdicts):
        verdicts.append(not_tested)
    return verdicts


def _run_check(name: str, trace: Trace) -> list[Verdict]:
    verdicts = run_if_evidence_allows(name, CHECKS[name], trace) if name in CHECKS else CUSTOM_CHECKS[name](trace)
    return [_with_plausibility(replace(verdict, check=name, cause=_cause_of(verdict)), trace) for verdict in verdicts]


def _with_plausibility(verdict: Verdict, trace: Trace) -> Verdict:
    """Makes a failure a warning if it is the harness's reaction to a reply that real models are not known to send."""
    if verdict.status != "fail" or not verdict.request:
        return verdict
    all_steps = steps(trace)
    # These checks point at the request that follows the reply.
    latest = verdict.request - 1 if verdict.check.startswith(("request.", "context.")) else verdict.request
    count = bisect_right(all_steps, latest, key=lambda step: step.exchange.number)
    if not count or not (fault := all_steps[count - 1].exchange.implausible):
        return verdict
    message = f"{verdict.message}, at a reply that real models are not known to send"
    evidence = verdict.evidence | {IMPLAUSIBLE_EVIDENCE: fault}
    return replace(verdict, status="warn", message=message, evidence=evidence, cause=verdict.cause)


def _cause_of(verdict: Verdict) -> str:
    """Only failures and warnings have a cause. If a custom check gives none, it is the message without its numbers."""
    return (verdict.cause or without_run_details(verdict.message)) if verdict.is_fail_or_warn else ""


def _apply_baseline(verdict: Verdict, failures: list[Verdict], trace: Trace, policy: Policy) -> Verdict:
    """Completes a failure's detail from the run's `failures`, and makes it a warning if the baseline covers it."""
    if verdict.status != "fail":
        return verdict
    if detail := consequence_detail(verdict, failures, trace):
        verdict = replace(verdict, detail=detail)
    if follows_a_fault(verdict, trace):
        verdict = replace(verdict, detail=replace(verdict.detail or Detail(), after_fault=True))
    return as_accepted(verdict) if any(entry.covers(verdict) for entry in policy.accepted) else verdict


def _deduplicate(verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
    """Yields, worst first, one failure for each defect that a baseline tells apart, and one other verdict per cause."""
    seen_causes: set[str] = set()
    seen_failures: list[AcceptedFailure] = []
    for verdict in sorted(verdicts, key=lambda verdict: WORST_FIRST.index(verdict.status)):
        if is_failure(verdict):
            if not any(entry.covers(verdict) for entry in seen_failures):
                seen_failures += entries_for([verdict])
                yield verdict
        elif verdict.cause not in seen_causes:
            yield verdict
        seen_causes.add(verdict.cause)
