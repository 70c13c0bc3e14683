"""Confirms a campaign's candidates, each with a run in a fresh process that takes no shortcut and runs alone.

A finding is therefore what `simdesk replay` will show. Most of such a run is the import of Python modules. So where
copies of the harness are known not to disturb each other, the next process imports while the one before still runs, and
waits for it to end before it does anything else (see `simdesk_fakes.shortcuts.exclusive`).
"""

import contextlib
import dataclasses
import time
from collections import deque
from collections.abc import Iterator
from functools import partial

from simdesk.core.scenario.case import Case
from simdesk.fuzz.candidates import Candidate
from simdesk.fuzz.case_runner import Finding, OutOfTime, finding_for, findings_in
from simdesk.fuzz.executors import JobExecutor, PendingJob
from simdesk.fuzz.shrink import STEP_LIMIT_CHECKS
from simdesk.fuzz.time_budget import TimeBudget
from simdesk.process.scope import ProcessScope
from simdesk.runner.launch import HarnessProcess, Launch

_MAX_STARTED_TOGETHER = 4
"""A process that waits for its turn is silent, and with too many before it would count as hung."""


class Confirmer:
    """Settles candidates. It remembers its runs, since one may show several of them."""

    def __init__(self, executor: JobExecutor, budget: TimeBudget) -> None:
        self._executor, self._budget = executor, budget
        self._launch = Launch(deadline=budget.deadline)
        self._runs: list[tuple[Case, list[Finding]]] = []

    def confirm_together(
        self, candidates: list[Candidate], process: HarnessProcess, workers: int
    ) -> Iterator[Candidate]:
        """Confirms with processes that start together, and yields each candidate that is confirmed in this way."""
        waiting = deque(filter(_can_be_confirmed, candidates))
        started: deque[tuple[Case, PendingJob]] = deque()
        with ProcessScope() as scope:
            (lock_file := scope.folder / "lock").touch()
            launch = dataclasses.replace(self._launch, process=process, lock_file=str(lock_file))
            while waiting or started:
                while waiting and len(started) < min(workers, _MAX_STARTED_TOGETHER):
                    candidate = waiting.popleft()
                    is_needed = not candidate.finding and all(candidate.case != case for case, _ in started)
                    if is_needed and self._has_time():
                        job = partial(findings_in, case=candidate.case)
                        started.append((candidate.case, self._executor.submit(job, launch)))
                if not started:
                    break
                case, pending = started.popleft()
                with contextlib.suppress(OutOfTime):
                    yield from _confirmed_by(case, pending.result(), candidates)

    def confirm_with_shortcuts(self, warnings: list[Candidate], launch: Launch) -> Iterator[Candidate]:
        """Runs each warning's case alone with this launch, and yields the warnings that recur."""
        for warning in warnings:
            if not warning.is_settled and self._has_time():
                pending = self._executor.submit(partial(findings_in, case=warning.case), launch)
                with contextlib.suppress(OutOfTime):
                    yield from _confirmed_by(warning.case, pending.result(), warnings)

    def confirm(self, candidate: Candidate, others: list[Candidate]) -> Iterator[Candidate]:
        """Settles a candidate unless the time runs out, and yields it and any of `others` that its runs confirm."""
        if not _can_be_confirmed(candidate):
            return
        # If the shrunk case needed a shortcut to fail, the case that it came from may still fail without.
        for example in filter(None, (candidate.shrunk, candidate.example)):
            candidate.shrunk = example
            try:
                yield from _confirmed_by(example.case, self._run_once(example.case), others)
            except OutOfTime:
                return
            if candidate.finding:
                return
        candidate.is_settled = candidate.did_not_recur = True

    def _has_time(self) -> bool:
        return time.time() + self._budget.fresh_run_seconds / 2 < self._budget.deadline

    def _run_once(self, case: Case) -> list[Finding]:
        for earlier_case, findings in self._runs:
            if earlier_case == case:
                return findings
        if not self._has_time():
            raise OutOfTime
        self._runs.append((case, self._executor.run_fresh(partial(findings_in, case=case), self._launch)))
        return self._runs[-1][1]


def _can_be_confirmed(candidate: Candidate) -> bool:
    """False if there was no time to shrink a failure, and so none to rule out the harness's step limit as its cause."""
    verdict = candidate.verdict
    return bool(candidate.shrunk) or verdict.status != "fail" or verdict.check not in STEP_LIMIT_CHECKS


def _confirmed_by(case: Case, findings: list[Finding], candidates: list[Candidate]) -> Iterator[Candidate]:
    """Gives each candidate with this case its finding, if the case's fresh run has one for it, and yields those."""
    for candidate in candidates:
        if not candidate.is_settled and _can_be_confirmed(candidate) and candidate.case == case:
            candidate.finding = finding_for(findings, candidate.verdict)
            if candidate.finding:
                candidate.is_settled = True
                yield candidate
