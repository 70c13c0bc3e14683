"""The `mutants` and `sound` campaigns, which measure the fuzzer's misses and its false alarms.

`simdesk fuzz` must find the planted bug of every mutant without hints, and must find no failure in a sound harness.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci.mutation.subjects import THIRD_PARTY
from simdesk.core.scenario.case import Budget
from tests.mutants.broken import MUTANTS

OPERATOR = ["--follow-ups", "stdin", "--stop", "sigint", "--", sys.executable, "-S", "tests/mutants/shell_operator.py"]
STYLES = {
    "async_framework": ["--", str(THIRD_PARTY / "pydantic-ai/bin/python")],
    "stateless_prompt": ["--follow-ups", "stdin", "--stop", "sigint", "--", sys.executable],
    "streaming_batches": ["--", sys.executable],
}
SOUND_HARNESSES = {
    **{name: ["--examples", "300", *start, f"tests/styles/{name}.py", "{task}"] for name, start in STYLES.items()},
    "the shell operator": ["--examples", "300", *OPERATOR],
    "gui": ["--examples", "15000"],
    "gui on Chat Completions, streamed": ["--examples", "1000", "--set", "api=chat", "--set", "stream=true"],
    **{name: ["--examples", "2000", "--harness", name] for name in ("qwen-cua", "opengcua", "opengcua-device")},
}
"""The arguments to `simdesk fuzz` for each sound harness."""
SOUND_OUT = Path("simdesk-out/campaigns")
CAMPAIGN_SIZES = (["--examples", "24"], [])
"""To save time, the beginning of a default campaign is tried before the whole of it."""


def run_simdesk(command, out, *arguments):
    """Runs a simdesk command, and returns its JSON report."""
    argv = [sys.executable, "-m", "simdesk", command, "--json", "--out", out, *arguments]
    finished = subprocess.run(argv, capture_output=True, text=True)
    assert finished.returncode in (0, 1, 4), f"{argv} exited with {finished.returncode}: {finished.stderr}"
    return json.loads(finished.stdout)


def fuzz_mutant(mutant):
    """Returns the finding of the mutant's bug or None, all the confirmed failures, and how many of those replay."""
    bug = mutant.bug
    harness = ["--harness", f"{mutant.__module__}:{mutant.__name__}.main"]
    with tempfile.TemporaryDirectory() as scratch:
        for attempt, arguments in enumerate(CAMPAIGN_SIZES):
            out = f"{scratch}/{attempt}"
            report = run_simdesk("fuzz", out, *harness, *arguments)
            if finding := finding_of(bug, report):
                break
        failures, replayed = report["runs"], 0
        for run in failures:
            verdicts = run_simdesk("replay", out, run["case"], *harness)["runs"][0]["verdicts"]
            if verdict_key(run["verdicts"][0]) in map(verdict_key, verdicts):
                replayed += 1
    other_checks = " ".join(sorted({run["verdicts"][0]["check"] for run in failures} - {bug.check}))
    trigger = f"{finding['scenario']} {' '.join(finding['faults'][:3])}" if finding else "MISSED"
    replays = f"{report['campaign']['cases']:3} cases, {replayed}/{len(failures)} replay"
    print(f"{mutant.__name__:28} {bug.check:21} {trigger:60} {replays}  {other_checks}", flush=True)
    return finding, failures, replayed


def finding_of(bug, report):
    if bug.status == "inconclusive":
        return next((run for run in report["not_tested"] if bug.phrase in run["verdicts"][0]["message"]), None)
    return next((run for run in report["runs"] + report["warnings"] if reports_bug(run["verdicts"][0], bug)), None)


def verdict_key(verdict):
    return verdict["check"], verdict["status"], verdict["cause"]


def reports_bug(verdict, bug):
    is_expected_result = verdict["check"] == bug.check and verdict["status"] == bug.status
    return is_expected_result and bug.phrase in f"{verdict['message']} {verdict['cause']}"


def check_mutants(names=()):
    """Passes if every bug is found, every failure replays, and 90% of the failures shrink to at most two faults."""
    # The fuzzer runs with default settings, so it cannot find a bug that only a `--budget` defines.
    mutants = [mutant for mutant in MUTANTS if mutant.bug.budget == Budget()]
    if names:
        mutants = [mutant for mutant in mutants if mutant.__name__ in names]
    with ThreadPoolExecutor(2) as pool:
        findings, failures_by_mutant, replay_counts = zip(*pool.map(fuzz_mutant, mutants), strict=True)
    failures = [run for runs in failures_by_mutant for run in runs]
    found = sum(1 for finding in findings if finding)
    small = sum(1 for run in failures if len(run["faults"]) <= 2)
    replayed = sum(replay_counts)
    print(f"{found} of {len(mutants)} bugs found")
    print(f"of {len(failures)} failures, {small} have at most 2 faults, and {replayed} replay")
    return found == len(mutants) and small >= 0.9 * len(failures) and replayed == len(failures)


def check_sound_harnesses():
    """Passes if no run of a sound harness fails or is left untested."""
    false_alarms = 0
    for name, arguments in SOUND_HARNESSES.items():
        shutil.rmtree(SOUND_OUT / "corpus", ignore_errors=True)
        report = run_simdesk("fuzz", SOUND_OUT, *arguments)
        coverage = report["campaign"]
        false_alarms += len(report["runs"]) + len(report["not_tested"])
        print(f"{name}: {len(report['runs'])} failures in {coverage['cases']} cases, {coverage['requests']} requests")
        for run in report["runs"] + report["warnings"] + report["not_tested"]:
            print("   ", run["verdicts"][0]["status"], run["verdicts"][0]["message"], run["case"], flush=True)
    return not false_alarms
