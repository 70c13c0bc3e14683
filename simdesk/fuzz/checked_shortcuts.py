"""Runs a list of cases with the shortcuts that suit the harness, for `simdesk run`.

The first case that the harness gets through is the probe. Each problem is confirmed by a run without shortcuts, the
first time that it shows.
"""

import dataclasses
import math
import time
from collections.abc import Iterable, Iterator, Sequence

from simdesk.checks.judging import all_verdicts
from simdesk.core.scenario.case import Case
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import NOT_TESTED_CHECK, SKIPPED, Verdict
from simdesk.fuzz.case_runner import CaseRunner, run_faithfully
from simdesk.fuzz.executors import in_process_executor
from simdesk.fuzz.probe import Calibrator, sample_of
from simdesk.runner.episode import run_phases
from simdesk.runner.launch import Launch, ProcessReport
from simdesk.runner.options import Options

_MIN_CASES = 4
"""Starting a fork server takes as long as one run, so it saves nothing on fewer cases."""

JudgedRun = tuple[Trace, list[Verdict]]


def run_with_shortcuts(runner: CaseRunner, cases: Sequence[Case], options: Options) -> Iterator[JudgedRun]:
    """Yields each phase of each case, with all its verdicts."""

    def judged(traces: Iterable[Trace]) -> Iterator[JudgedRun]:
        return ((trace, all_verdicts(trace, runner.policy)) for trace in traces)

    may_use_shortcuts = options.command and options.shortcuts and not options.x11 and len(cases) >= _MIN_CASES
    launch = Launch(observe="imports") if may_use_shortcuts else Launch()
    confirmed: set[object] = set()
    for case in cases:
        if launch == Launch():
            yield from judged(run_phases(case, runner.harness))
            continue
        started_at = time.monotonic()
        launch = dataclasses.replace(launch, report=ProcessReport())
        traces = run_faithfully(case, runner.harness, launch)
        seconds, runs = time.monotonic() - started_at, [*judged(traces)]
        # Without a process, the command is no Python program that simdesk could have changed.
        may_be_changed = launch.process or launch.report.process or traces[0].ending.kind == "crashed"
        if may_be_changed and (problems := _problems(runs)) - confirmed and traces[-1].ending.kind != "interrupted":
            runs = [*judged(run_phases(case, runner.harness))]
            if _problems(runs) != problems:
                launch = Launch()
            confirmed |= _problems(runs)
        yield from runs
        if launch.observe and (reference := sample_of(runner, traces, launch.report, seconds)).drives_desktop:
            calibrator = Calibrator(in_process_executor(runner), reference, options, math.inf)
            launch = calibrator.calibrate().launch if launch.report.process else Launch()


def _problems(runs: list[JudgedRun]) -> set[object]:
    """Returns what the runs would make the report complain of."""
    return {
        (verdict.defect, verdict.status)
        for _, verdicts in runs
        for verdict in verdicts
        if verdict.is_fail_or_warn or (verdict.check == NOT_TESTED_CHECK and verdict.cause != SKIPPED)
    }
