"""Shrinks a failing case to the faults and the length that the failure needs.

Hypothesis shrinks only what it has generated, and needs hundreds of runs to do so. One run of a command harness may
take seconds, so this module works on the case itself and stops after a few dozen runs.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Case, CaseSettings
from simdesk.core.scenario.faults import Detour, Fault
from simdesk.core.trace.verdict import Verdict
from simdesk.fuzz.case_runner import CaseResult, CaseRunner, OutOfTime
from simdesk.fuzz.interface import numbered
from simdesk.fuzz.root_causes import is_same_problem
from simdesk.runner.inbox import DEFAULT_INBOX_LENGTH, inbox_length, inbox_scenario, resized_inbox
from simdesk.runner.launch import ProcessReport

_MAX_RUNS, _MAX_REQUESTS = 30, 300
"""The budget for shrinking one failure. A long case is slow to run, so it gets fewer tries."""
_EARLY_CALL = 2
"""The number of the call to which shrinking tries to move a later fault."""
_MIN_SAVED_STEPS = 20
STEP_LIMIT_CHECKS = ("liveness.goal", "liveness.finish")
"""The checks that also fail when a harness merely reaches its own step limit."""


class Example(NamedTuple):
    """A case that has shown a problem."""

    case: Case
    verdict: Verdict
    fired: set[Fault]
    requests: int
    last_detours: tuple[Detour, ...] = ()
    """The last two detours that had fired when the problem showed."""

    @classmethod
    def of(cls, result: CaseResult, verdict: Verdict) -> "Example":
        # The checks of a request point at the one that follows the reply.
        is_about_request = verdict.check.startswith(("request.", "context.")) and verdict.check != "context.image"
        latest = (verdict.request or result.requests) - 1 if is_about_request else verdict.request or result.requests
        earlier = [run.detour for run in result.detours if run.request <= latest]
        return cls(result.case, verdict, result.fired, result.requests, tuple(earlier[-2:]))

    def with_last_detours(self) -> Iterator[Case]:
        """Yields the case with only the last detour, and then with the last two, if it has more than those."""
        for count in range(1, min(len(self.last_detours) + 1, len(self.case.detours))):
            yield self.case.with_faults([*self.case.faults, *numbered(self.last_detours[-count:])])


def shrink(runner: CaseRunner, example: Example, screen: Size | None = None) -> Example | None:
    """Returns the smallest case found that fails in the same way, or the smallest so far at the runner's deadline.

    Returns None if the failure only comes from the harness's own step limit. `screen` is the default screen size, to
    which shrinking tries to return.
    """
    request_counts = {msgspec.json.encode(example.case): example.requests}
    with contextlib.suppress(OutOfTime):
        while smaller := _first_that_fails(runner, example, screen or inbox_scenario().screen, request_counts):
            example = smaller
    if example.verdict.check in STEP_LIMIT_CHECKS and example.fired:
        # If the harness gives up just as early without any fault, the cause is its step limit.
        control = runner.run(example.case.with_faults(()))[0]
        if control.ending.unmet and len(control.exchanges) <= example.requests:
            return None
    return example


def _first_that_fails(
    runner: CaseRunner, best: Example, screen: Size, request_counts: dict[bytes, int]
) -> Example | None:
    """Returns the first smaller case that still fails, or None if there is none within the budget.

    `request_counts` maps each case that has been run, as JSON, to an estimate of its number of requests.
    """
    for case in _smaller_cases(best, screen):
        if len(request_counts) >= _MAX_RUNS or sum(request_counts.values()) >= _MAX_REQUESTS:
            break
        if (key := msgspec.json.encode(case)) not in request_counts:
            request_counts[key] = best.requests
            result = runner.result_of(runner.run(case)[0], ProcessReport())
            for verdict in result.problems:
                if is_same_problem(verdict, best.verdict):
                    return Example.of(result, verdict)
    return None


def _smaller_cases(best: Example, screen: Size) -> Iterator[Case]:
    """Yields simpler variants of the example's case, with the largest reductions first."""
    case, injected = best.case, best.fired
    faults = [*case.faults, *case.detours]
    yield from best.with_last_detours()
    # Try no faults at all, then only those that fired, then the other subsets.
    for fewer in ([], [fault for fault in faults if fault in injected], *_subsets(faults)):
        if len(fewer) < len(faults):
            yield case.with_faults(fewer)
    if length := inbox_length(case.scenario):
        is_long = length != DEFAULT_INBOX_LENGTH
        has_small_screen = max(case.scenario.screen) <= max(screen) and case.scenario.scale == 1
        # Try the default screen, unless that would make a long case far slower.
        if not (is_long and has_small_screen):
            yield resized_inbox(case, screen=screen, scale=1)
        # An inbox scenario takes a few more requests than its length, so this length reaches the failing request.
        just_long_enough = (best.verdict.request or length) + 1
        for shorter in (DEFAULT_INBOX_LENGTH, just_long_enough, length // 2):
            if DEFAULT_INBOX_LENGTH <= shorter < length:
                yield resized_inbox(case, shorter)
    for index, fault in enumerate(faults):
        for simpler in _simpler_faults(fault):
            yield case.with_faults([*faults[:index], simpler, *faults[index + 1 :]])
    # Finally, try the default time for a reply.
    yield replace(case, settings=replace(case.settings, model_seconds=CaseSettings().model_seconds))


def cut_after_verdict(example: Example) -> Example | None:
    """Returns the example with only its last detour, or with an inbox that ends soon after its verdict's request."""
    if case := next(example.with_last_detours(), None):
        is_long = (inbox_length(case.scenario) or 0) > DEFAULT_INBOX_LENGTH
        return example._replace(case=resized_inbox(case, DEFAULT_INBOX_LENGTH) if is_long else case)
    length, request = inbox_length(example.case.scenario), example.verdict.request
    if not (length and request) or length < request + _MIN_SAVED_STEPS:
        return None
    return example._replace(case=resized_inbox(example.case, max(request + 1, DEFAULT_INBOX_LENGTH)))


def _subsets(faults: list[Fault]) -> Iterator[list[Fault]]:
    """Yields each half of the faults, and then every list that leaves out one fault."""
    middle = len(faults) // 2
    yield from (faults[:middle], faults[middle:])
    yield from (faults[:index] + faults[index + 1 :] for index in range(len(faults)))


def _simpler_faults(fault: Fault) -> Iterator[Fault]:
    """Yields simpler forms of a fault: with an action or a fault fewer, once, with its defaults, or early."""
    if isinstance(fault, Detour):
        own = fault.faults
        yield from (replace(fault, faults=own[:index] + own[index + 1 :]) for index in range(len(own)))
    if isinstance(fault, Detour) and len(actions := fault.actions) > 1:
        yield from (replace(fault, actions=actions[:index] + actions[index + 1 :]) for index in range(len(actions)))
    yield from (replace(fault, times=1), replace(fault, amount=None), replace(fault, call=min(fault.call, _EARLY_CALL)))
