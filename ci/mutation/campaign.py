"""Runs the cases of a default campaign on each mutant of a sample, and prints the share that gets a new verdict.

A verdict is new if it is a warning with a new cause, or a failure that a baseline of the original does not accept. To
save time, a mutant gets only the runs in which the original reaches the mutated line, the most varied first:

- It is set aside if it behaves like the original in runs that take every jump near that line, on every screen.
- It survives if it behaves differently, and has no new verdict after `_MAX_REQUESTS`.

$SIMDESK_MUTATION_PARTS names the parts to sample, such as "0 4". $SIMDESK_MUTATION_ONLY is a regular expression that
a mutant's name must contain.
"""

import dataclasses
import os
import re
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ci.mutation.mutants import sample
from ci.mutation.subjects import LAUNCHERS, SUBJECTS
from simdesk.checks.baseline import entries_for
from simdesk.core.trace.digest import digest
from simdesk.fuzz.campaign import Campaign
from simdesk.fuzz.case_runner import CaseResult, CaseRunner, explore_case
from simdesk.fuzz.executors import in_process_executor
from simdesk.fuzz.time_budget import TimeBudget
from simdesk.runner.from_options import open_harness, open_policy
from simdesk.runner.launch import ProcessReport
from simdesk.runner.options import Options

NOTICED, SURVIVED, SAME, NOT_RUN = "noticed", "SURVIVED", "same", "not run"
REQUIRED_SHARE = 0.9
_HANG_SECONDS = 8
_MAX_REQUESTS = 400
_NEAR_LINES = 12


class Run(NamedTuple):
    result: CaseResult
    behaviour: tuple
    """What the harness sent, did and returned."""

    def arcs_in(self, path, lines):
        return {arc for arc in self.result.arcs.get(str(path), ()) if abs(arc[1]) in lines}

    def path_features(self, mutant):
        near = range(mutant.line - _NEAR_LINES, mutant.line + _NEAR_LINES)
        scenario = self.result.case.scenario
        return {*self.arcs_in(mutant.path, near), (scenario.screen, scenario.scale), self.result.ending}

    def case_features(self):
        features = {(fault.kind, fault.port) for fault in self.result.fired} | self.result.exercised
        for fault in self.result.fired:
            features |= {type(action) for action in getattr(fault, "actions", ())}
            features |= {own.kind for own in getattr(fault, "faults", ())}
        return features | {self.result.case.scenario.name}


@dataclasses.dataclass(frozen=True)
class ObservingRunner(CaseRunner):
    """Notes the behaviour in each run."""

    behaviour: list = dataclasses.field(default_factory=list)

    def run(self, case, report=None):
        traces = super().run(case, report)
        for trace in traces:
            settings = {ascii((exchange.request.options, exchange.request.headers)) for exchange in trace.exchanges}
            returned = re.findall(r"^returned:.*", trace.ending.output, re.MULTILINE)
            self.behaviour.append((digest(trace), settings, trace.ending.detail, returned))
        return traces

    def explore(self, case):
        self.behaviour.clear()
        return [*map(Run, explore_case(self, case), self.behaviour)]

    def run_once(self, case):
        self.behaviour.clear()
        return Run(self.result_of(self.run(case)[0], ProcessReport()), self.behaviour[0])


class Original:
    """The default campaign on an unmutated harness, with the lines that each case has run."""

    def __init__(self, runner, options, paths, folder):
        self._runs = []
        executor = in_process_executor(runner)

        def submit(job, launch):
            if job.func is not explore_case:
                return executor.submit(job, launch)
            self._runner = runner.with_launch(dataclasses.replace(launch, measured_files=()))
            measuring = runner.with_launch(dataclasses.replace(launch, measured_files=tuple(map(str, paths))))
            return executor.submit(lambda _: self._explore(measuring, job.keywords["case"]), launch)

        campaign = Campaign([], options, executor._replace(submit=submit), folder, TimeBudget(None))
        for _ in campaign.run():
            if campaign.phase not in ("probing", "exploring"):
                break
        results = [run.result for run in (self._runner.run_once(campaign.first_case), *self._runs)]
        self._accepted = entries_for(each for result in results for each in result.verdicts if each.status == "fail")
        self._known = {verdict.defect for result in results for verdict in result.problems}

    def _explore(self, runner, case):
        self._runs += (runs := runner.explore(case))
        # A default campaign does not measure these files, so it must not be guided by them.
        return [run.result._replace(arcs={}) for run in runs]

    def _new_verdict(self, result):
        for verdict in result.verdicts:
            if verdict.status == "fail" and not any(entry.covers(verdict) for entry in self._accepted):
                return verdict
        return next((verdict for verdict in result.problems if verdict.defect not in self._known), None)

    def judge(self, mutant):
        """Runs the cases on the mutant, which must be in place. Returns its status and a remark."""
        covering = [run for run in self._runs if run.arcs_in(mutant.path, mutant.statement_lines)]
        if not covering:
            return NOT_RUN, ""
        first = _cover(covering, lambda run: run.path_features(mutant))
        others = [run for run in covering if not any(run is each for each in first)]
        varied = _cover(others, Run.case_features)
        rest = [run for run in others if not any(run is each for each in varied)]
        difference, requests = "", 0
        for index, original in enumerate([*first, *varied, *rest]):
            if index >= len(first) and (not difference or requests > _MAX_REQUESTS):
                break
            run = self._runner.run_once(case := original.result.case)
            requests += run.result.requests
            if verdict := self._new_verdict(run.result):
                return NOTICED, f"{verdict.status} {verdict.check}: {verdict.cause}"
            if run.behaviour != original.behaviour and not difference:
                difference = f"{case.scenario.name} at {case.scenario.screen} {' '.join(map(str, case.all_faults[:3]))}"
        return (SURVIVED, difference) if difference else (SAME, "")


def _cover(runs, features_of):
    """Returns runs that together have every feature. Each is the one with the most new features for its length."""
    features, chosen = [features_of(run) for run in runs], []
    while any(features):
        best = max(range(len(runs)), key=lambda index: len(features[index]) / (runs[index].result.requests + 5))
        chosen.append(runs[best])
        features = [each - features[best] for each in features]
    return chosen


def measure(subject):
    """Prints a line for each of the subject's mutants, and returns how many have each status."""
    parts = [*map(int, os.environ.get("SIMDESK_MUTATION_PARTS", "1 2 5 6").split())]
    only = os.environ.get("SIMDESK_MUTATION_ONLY", "")
    mutants = [mutant for mutant in sample(subject, parts) if re.search(only, f"{subject.launcher} {mutant}")]
    counts = Counter()
    if not mutants:
        return counts
    with tempfile.TemporaryDirectory() as folder:
        (mutant_file := Path(folder, "mutant")).touch()
        command = [subject.python, LAUNCHERS / "run_mutant.py", subject.launcher, mutant_file]
        options = Options.from_settings({"command": [*map(str, command)], "workers": 1, "timeout": _HANG_SECONDS})
        with open_policy(options) as policy, open_harness(options) as harness:
            paths = [*map(subject.path_of, subject.functions)]
            original = Original(ObservingRunner(harness, policy), options, paths, Path(folder))
            for mutant in mutants:
                try:
                    mutant_file.write_bytes(mutant.compiled_function())
                except SyntaxError:
                    continue
                status, remark = original.judge(mutant)
                counts[status] += 1
                line = mutant.source().splitlines()[mutant.line - 1].strip()
                print(f"{status:8} | {subject.launcher} {mutant} | {line} | {remark}", flush=True)
    return counts


def check_mutation():
    """Passes if 90% of the mutants that change a harness's behaviour get a new failure or warning."""
    with ProcessPoolExecutor(len(SUBJECTS)) as pool:
        counts = dict(zip((subject.launcher for subject in SUBJECTS), pool.map(measure, SUBJECTS), strict=True))
    counts["all"] = total = sum(counts.values(), Counter())
    for name, count in counts.items():
        set_aside = f"{count[SAME]} behave the same, and {count[NOT_RUN]} are in lines that no case runs"
        print(f"{name}: {count[NOTICED]} of {count[NOTICED] + count[SURVIVED]} noticed; {set_aside}")
    return total[NOTICED] >= REQUIRED_SHARE * (total[NOTICED] + total[SURVIVED]) > 0
