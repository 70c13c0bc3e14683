"""Defines a fuzzing campaign's statistics, and formats them and the campaign's findings for the terminal."""

from collections import defaultdict
from collections.abc import Iterator

from click import style
from msgspec import Struct, field
from msgspec.structs import replace

from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.core.text import excerpt, plural, terminal_safe
from simdesk.core.trace.verdict import IMPLAUSIBLE_EVIDENCE, LIBRARY_EVIDENCE
from simdesk.report.run_report import RunReport
from simdesk.report.terminal import evidence_lines, verdict_lines


class FaultCounts(Struct):
    """How often one kind of fault was planned in a case, and how often it then fired."""

    planned: int = 0
    fired: int = 0


class BranchCounts(Struct):
    taken: int = 0
    total: int = 0


class PairCounts(Struct):
    """The pairs of values, from two of the covering array's factors, that have and have not met in a step."""

    covered: list[str] = []
    not_covered: list[str] = []
    left_out: list[str] = []
    """The actions and faults that end the harness's run alone, so that their pairs would show nothing more."""


class Handler(Struct):
    """An `except` clause of the harness."""

    source: str
    """Its place, as "PATH:LINE"."""
    clause: str


class CorpusUse(Struct):
    """What a campaign has taken from the earlier ones."""

    path: str | None = None
    retried: int = 0
    """How many known failures were run again."""
    fixed: int = 0
    """How many of those no longer fail."""
    swept_earlier: int = 0
    """How many cases of the sweep were left out, because they had been run."""


class Coverage(Struct):
    """What a campaign has run so far. This is the `campaign` object of the JSON report."""

    seed: int = 0
    cases: int = 0
    requests: int = 0
    seconds: float = 0.0
    ending: str = "finished"
    """Why the campaign ended: `finished`, `time`, `interrupted`, or `idle` if the harness never let the model act."""
    faults: dict[str, FaultCounts] = {}
    """The counts for each kind of fault."""
    out_of_reach: dict[str, str] = {}
    """Maps each kind of fault that was not tried to the reason."""
    exercised: dict[str, int] = {}
    """The numbers of runs in which the harness pruned, compacted and retried."""
    limitations: dict[str, int] = {}
    """Maps each reason why runs could not be judged in full to the number of those runs."""
    nondeterminism: list[str] = []
    """Describes each sign that the harness behaves differently on the same case."""
    planned: int = 0
    """The number of cases that there were to be."""
    not_reached: dict[str, int] = {}
    """For each family of the sweep, the number of its cases that no campaign with this corpus has run."""
    faults_not_reached: list[str] = []
    """The kinds of fault that could reach the harness, and that only such cases have."""
    pairs: PairCounts = field(default_factory=PairCounts)
    workers: int = 1
    shortcuts: list[str] = []
    notes: list[str] = []
    """Why the campaign was slower or measured less than it could have."""
    corpus: CorpusUse = field(default_factory=CorpusUse)
    branches: BranchCounts | None = None
    """The branches of the harness's own code, in the files of which any code ran. None if they were not measured."""
    unreached_handlers: list[Handler] = []


_ENDING_SENTENCES = {
    "time": "The time ran out.",
    "interrupted": "Interrupted.",
    "idle": "No faults were tried, since simdesk could not drive the harness.",
}
_WARNING_EVIDENCE = ("source", LIBRARY_EVIDENCE, IMPLAUSIBLE_EVIDENCE, "also")
_MAX_UNJUDGED_REASONS = 5
_MAX_LISTED_FAULTS = 3
_MAX_LISTED_HANDLERS = 8
_MAX_LISTED_KINDS = 6


def finding_lines(report: RunReport) -> Iterator[str]:
    """Yields the lines for one failure or warning. The report's first verdict is the one that the case was kept for."""
    verdict = report.verdicts[0]
    label = style("FAIL", "red", bold=True) if verdict.status == "fail" else style("warn", "yellow", bold=True)
    yield f"{label}  {_describe_case(report)}"
    if verdict.status != "fail":
        message, case_path = terminal_safe(verdict.message), terminal_safe(report.case or "")
        yield f"      {style(verdict.check + ':', 'yellow')} {message} ({case_path})"
        places = {label: text for label, text in verdict.evidence.items() if label in _WARNING_EVIDENCE}
        yield from evidence_lines(replace(verdict, evidence=places))
        return
    yield from verdict_lines(verdict)
    if report.trace is None:
        yield from (f"      note: {terminal_safe(notice)}" for notice in report.notices)
    if report.log:
        yield f"      {style('log:', bold=True)} {terminal_safe(report.log)}"
    yield f"      {style('replay:', bold=True)} {terminal_safe(report.replay)}"
    yield ""


def not_tested_lines(report: RunReport) -> Iterator[str]:
    """Yields the lines for a case that did not test the harness. The report's first verdict says why."""
    yield f"{style('NOT TESTED', 'magenta', bold=True)}  {_describe_case(report)}"
    yield f"      {terminal_safe(report.verdicts[0].message)}"
    yield from evidence_lines(report.verdicts[0])
    yield f"      {style('replay:', bold=True)} {terminal_safe(report.replay)}"
    yield ""


def _describe_case(report: RunReport) -> str:
    faults = report.faults if len(report.faults) <= _MAX_LISTED_FAULTS else [plural(len(report.faults), "fault")]
    return f"{terminal_safe(report.scenario)} at {report.screen}, {' '.join(faults) or 'no fault'}"


def progress_line(coverage: Coverage, phase: str, failures: int) -> str:
    cases = f"{coverage.cases} of {coverage.planned} cases"
    return f"{phase}: {cases}, {plural(failures, 'failure')}, {coverage.seconds:.0f} s"


def summary_lines(coverage: Coverage, failures: int, warnings: int) -> Iterator[str]:
    """Yields the lines that end a campaign's report: a table of what was run, and the totals."""
    if coverage.ending != "idle":
        rows = list(_coverage_rows(coverage))
        width = max(len(label) for label, _ in rows)
        yield from (f"{style(label.ljust(width), dim=True)}  {terminal_safe(text)}" for label, text in rows)
    totals = f"{plural(failures, 'distinct failure')}, {plural(warnings, 'warning')}, with seed {coverage.seed}."
    yield " ".join(filter(None, [_ENDING_SENTENCES.get(coverage.ending), totals, "Tokens and prices are estimates."]))


def _coverage_rows(coverage: Coverage) -> Iterator[tuple[str, str]]:
    """Yields the label and the text of each row of the summary's table."""
    cases = plural(coverage.planned, "case")
    if coverage.cases < coverage.planned:
        cases = f"{coverage.cases} of {cases}"
    yield "ran", f"{cases}, {plural(coverage.requests, 'request')}, {coverage.seconds:g} s"
    if coverage.shortcuts:
        yield "with", f"{plural(coverage.workers, 'worker')}, and the shortcuts: {', '.join(coverage.shortcuts)}"
    for note in coverage.notes:
        yield "note", note
    yield from _corpus_rows(coverage.corpus)
    if coverage.not_reached:
        families = ", ".join(f"{family} ({count})" for family, count in coverage.not_reached.items())
        yield "not reached", f"{plural(sum(coverage.not_reached.values()), 'fixed case')}: {families}"
    if coverage.faults_not_reached:
        kinds = coverage.faults_not_reached
        more = f" and {len(kinds) - _MAX_LISTED_KINDS} more" if len(kinds) > _MAX_LISTED_KINDS else ""
        yield "not reached", f"the faults {', '.join(kinds[:_MAX_LISTED_KINDS])}{more}"

    fired = sum(counts.fired for counts in coverage.faults.values())
    planned = sum(counts.planned for counts in coverage.faults.values())
    never_fired = [kind for kind, counts in coverage.faults.items() if not counts.fired]
    reachable = plural(len(FAULT_KINDS) - len(coverage.out_of_reach), "kind")
    yield "faults", f"{fired} of {planned} fired, covering {len(coverage.faults) - len(never_fired)} of {reachable}"
    if never_fired:
        yield "never fired", ", ".join(never_fired)
    for reason, kinds in _untried_faults_by_reason(coverage).items():
        yield "not tried", f"{', '.join(kinds)}: {reason}"

    yield from _pair_rows(coverage.pairs)

    for behaviour, count in coverage.exercised.items():
        yield behaviour, f"in {plural(count, 'run')}" if count else "never"
    commonest_first = sorted(coverage.limitations.items(), key=lambda item: -item[1])
    for reason, count in commonest_first[:_MAX_UNJUDGED_REASONS]:
        # Only the first clause of a reason is shown.
        yield "not judged", f"{plural(count, 'run')}: {reason.partition('; ')[0]}"
    for description in coverage.nondeterminism:
        yield "nondeterministic", description
    if coverage.branches:
        yield "branches", f"{coverage.branches.taken} of {coverage.branches.total} taken in the harness's own code"
    handlers = coverage.unreached_handlers
    for handler in handlers[:_MAX_LISTED_HANDLERS]:
        yield "never entered", f"{handler.source} {excerpt(handler.clause)}"
    if len(handlers) > _MAX_LISTED_HANDLERS:
        yield "never entered", f"{len(handlers) - _MAX_LISTED_HANDLERS} more, which --json lists"


def _pair_rows(pairs: PairCounts) -> Iterator[tuple[str, str]]:
    if total := len(pairs.covered) + len(pairs.not_covered):
        factors = "action, screen, reply fault, driver fault, user event and length"
        yield "pairs", f"{len(pairs.covered)} of {total} covered, across {factors}; --json lists them"
    if pairs.left_out:
        yield "not paired", f"{', '.join(pairs.left_out)}: each ends the run alone"


def _corpus_rows(corpus: CorpusUse) -> Iterator[tuple[str, str]]:
    uses = []
    if corpus.retried:
        uses.append(f"{plural(corpus.retried, 'known failure')} retried, {corpus.fixed} fixed")
    if corpus.swept_earlier:
        uses.append(f"{plural(corpus.swept_earlier, 'fixed case')} left out, which this same harness has run")
    if uses:
        yield "corpus", f"{'; '.join(uses)} ({corpus.path})"


def _untried_faults_by_reason(coverage: Coverage) -> dict[str, list[str]]:
    kinds = defaultdict(list)
    for kind, reason in coverage.out_of_reach.items():
        kinds[reason].append(kind)
    return kinds
