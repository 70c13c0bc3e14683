"""Runs the cases of a default campaign on each mutant of a sample, and prints the share that gets a new verdict.

A verdict is new if it is a warning with a new cause, or a failure that a baseline of the original does not accept. To
save time, a mutant gets only the cases in which the original runs the mutated line, and only until one has noticed it.

$SIMDESK_MUTATION_PARTS names the parts to sample, such as "0 3". $SIMDESK_MUTATION_ONLY is a regular expression that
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
from simdesk.fuzz.case_runner import CaseRunner, explore_case
from simdesk.fuzz.executors import in_process_executor
from simdesk.fuzz.time_budget import TimeBudget
from simdesk.runner.from_options import open_harness, open_policy
from simdesk.runner.options import Options

NOTICED, SURVIVED, SAME, NOT_RUN = "noticed", "SURVIVED", "same", "not run"
REQUIRED_SHARE = 0.9
_HANG_SECONDS = 8


class Outcome(NamedTuple):
    """What became of one case of the campaign."""

    case: object
    results: list
    behaviour: list
    """What the harness sent, did and returned."""

    def arcs_in(self, path, lines):
        arcs = (arc for result in self.results for arc in result.arcs.get(str(path), ()))
        return frozenset(arc for arc in arcs if abs(arc[1]) in lines)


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

    def outcome_of(self, case):
        self.behaviour.clear()
        return Outcome(case, explore_case(self, case), [*self.behaviour])


class Original:
    """The default campaign on an unmutated harness, with the lines that each case has run."""

    def __init__(self, runner, options, paths, folder):
        self.outcomes = []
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
        self.outcomes.insert(0, self._runner.outcome_of(campaign.first_case))
        results = [result for outcome in self.outcomes for result in outcome.results]
        self._accepted = entries_for(each for result in results for each in result.verdicts if each.status == "fail")
        self._known = {verdict.defect for result in results for verdict in result.problems}

    def _explore(self, runner, case):
        self.outcomes.append(runner.outcome_of(case))
        # A default campaign does not measure these files, so it must not be guided by them.
        return [result._replace(arcs={}) for result in self.outcomes[-1].results]

    def _new_verdict(self, outcome):
        for result in outcome.results:
            for verdict in result.verdicts:
                if verdict.status == "fail" and not any(entry.covers(verdict) for entry in self._accepted):
                    return verdict
            for verdict in result.problems:
                if verdict.defect not in self._known:
                    return verdict
        return None

    def judge(self, mutant):
        """Runs the cases on the mutant, which must be in place. Returns its status and a remark."""
        covering = [outcome for outcome in self.outcomes if outcome.arcs_in(mutant.path, mutant.statement_lines)]
        if not covering:
            return NOT_RUN, ""
        covering.sort(key=lambda outcome: sum(result.requests for result in outcome.results))
        distinct = _distinct_cases(covering, mutant)
        difference = ""
        for index, original in enumerate([*distinct, *(each for each in covering if each not in distinct)]):
            if index == len(distinct) and not difference:
                break
            outcome = self._runner.outcome_of(original.case)
            if verdict := self._new_verdict(outcome):
                return NOTICED, f"{verdict.status} {verdict.check}: {verdict.cause}"
            if outcome.behaviour != original.behaviour and not difference:
                case = original.case
                difference = f"{case.scenario.name} at {case.scenario.screen} {' '.join(map(str, case.all_faults[:3]))}"
        return (SURVIVED, difference) if difference else (SAME, "")


def _distinct_cases(outcomes, mutant):
    """Returns the cases that each add a jump within the function, a screen or a kind of ending.

    A mutant that behaves like the original in these is set aside.
    """
    seen, chosen = set(), []
    for outcome in outcomes:
        scenario = outcome.case.scenario
        features = {*outcome.arcs_in(mutant.path, mutant.function_lines), (scenario.screen, scenario.scale)}
        features |= {result.ending for result in outcome.results}
        if features - seen:
            chosen.append(outcome)
        seen |= features
    return chosen


def measure(subject):
    """Prints a line for each of the subject's mutants, and returns how many have each status."""
    parts = [*map(int, os.environ.get("SIMDESK_MUTATION_PARTS", "1 2").split())]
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
                mutant_file.write_bytes(mutant.compiled_function())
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
