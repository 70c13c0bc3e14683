"""Collects the failures and warnings that a campaign's cases show, with one candidate for each root cause.

A candidate becomes a finding once a fresh process has shown it too.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from simdesk.checks.baseline import AcceptedFailure, entries_for
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import with_own_faults
from simdesk.core.trace.verdict import NOT_TESTED_CHECK, Defect, Verdict, find_not_tested
from simdesk.fuzz.case_runner import CaseResult, Finding
from simdesk.fuzz.corpus import CaseVariant
from simdesk.fuzz.root_causes import root_cause
from simdesk.fuzz.shrink import Example


@dataclass(eq=False)
class Candidate:
    """One distinct failure or warning, from when it is first seen until it is confirmed as a finding."""

    example: Example
    """The best case to start shrinking from."""
    cases: dict[CaseVariant, Case] = field(default_factory=dict)
    """All the different cases that showed it."""
    first_examples: dict[Defect, Example] = field(default_factory=dict)
    """The first example of each defect that has this root cause."""
    shrunk: Example | None = None
    finding: Finding | None = None
    is_settled: bool = False
    """Whether confirming it has been tried to the end. If so and there is no finding, it is not reported as one."""
    did_not_recur: bool = False
    """Whether it has no finding because a fresh process did not show it."""

    @property
    def verdict(self) -> Verdict:
        return (self.finding or self.shrunk or self.example).verdict

    @property
    def case(self) -> Case:
        """The smallest case that is known to show it."""
        return self.finding.trace.case if self.finding else (self.shrunk or self.example).case

    @property
    def cases_to_retry(self) -> list[Case]:
        """A case for each of its defects, since a change to the harness may mend only some of them."""
        others = (example.case for defect, example in self.first_examples.items() if defect != self.verdict.defect)
        return [self.case, *others]


class Candidates:
    def __init__(self, is_accepting: bool) -> None:
        """`is_accepting` says that the failures will be added to the baseline."""
        self._is_accepting = is_accepting
        self._by_root_cause: dict[Hashable, Candidate] = {}
        self._failures: list[Verdict] = []
        """One verdict for each failure that a baseline would tell apart."""
        self._baseline_entries: list[AcceptedFailure] = []
        """The entries that would accept those. A verdict that one of them covers is not a new failure."""

    def __iter__(self) -> Iterator[Candidate]:
        """Iterates in the order first seen. A reason why a run did not test the harness is a candidate too."""
        return iter([*self._by_root_cause.values()])

    def add(self, result: CaseResult, reports_untested: bool) -> Iterator[Candidate]:
        """Records a run's verdicts, and yields each candidate that is new, or has become a failure."""
        problems = [*result.problems]
        # A run's failure is reported in place of its "not tested" verdict, unless the failures are to be accepted.
        has_failure = not self._is_accepting and any(verdict.status == "fail" for verdict in result.verdicts)
        for verdict in result.verdicts:
            if verdict.check == NOT_TESTED_CHECK:
                if reports_untested and not has_failure:
                    problems.append(verdict)
            elif not any(entry.covers(verdict) for entry in self._baseline_entries):
                self._failures.append(verdict)
                self._baseline_entries += entries_for([verdict])
        for verdict in problems:
            is_new = root_cause(verdict) not in self._by_root_cause
            example = Example.of(result, verdict)
            candidate = self._by_root_cause.setdefault(root_cause(verdict), Candidate(example))
            candidate.cases[CaseVariant.of(result.case)] = result.case
            if candidate.is_settled:
                continue
            has_become_failure = verdict.status == "fail" and candidate.verdict.status != "fail"
            candidate.first_examples.setdefault(verdict.defect, example)
            candidate.example = min(candidate.example, example, key=_rank)
            if is_new or has_become_failure:
                yield candidate

    def add_idle(self, result: CaseResult) -> None:
        """Records why the harness could not be driven at all, which is reported even beside a failure."""
        if verdict := find_not_tested(result.verdicts):
            self._by_root_cause[root_cause(verdict)] = Candidate(Example.of(result, verdict), is_settled=True)

    def remove(self, candidate: Candidate) -> None:
        self._by_root_cause = {key: other for key, other in self._by_root_cause.items() if other is not candidate}
        self._failures = [verdict for verdict in self._failures if verdict.defect not in candidate.first_examples]
        self._baseline_entries = entries_for(self._failures)

    def confirmed_failures(self) -> list[Verdict]:
        """Returns the failures, without those that did not reproduce.

        A failure that is only a consequence of another is never a candidate, and is kept.
        """
        confirmed = {defect for candidate in self if candidate.finding for defect in candidate.first_examples}
        seen = {defect for candidate in self for defect in candidate.first_examples}
        return [verdict for verdict in self._failures if verdict.defect in confirmed or verdict.defect not in seen]


def _rank(example: Example) -> tuple[bool, int, int]:
    """The lowest is the best: a failure before a warning, then few faults, and then a short run."""
    # A pack shrinks to its last detour.
    faults = [*example.case.faults, *example.last_detours[-1:]] if example.last_detours else example.case.all_faults
    return example.verdict.status != "fail", len(with_own_faults(faults)), example.requests
