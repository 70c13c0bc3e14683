"""`mutants`: the fuzzer finds every planted bug unaided. `sound`: it finds none where there is none."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from simdesk.core.case import Budget
from tests.mutants.broken import MUTANTS

OPERATOR = ["--follow-ups", "stdin", "--stop", "sigint", "--", sys.executable, "-S", "tests/mutants/shell_operator.py"]
SOUND = {
    "gui": ["--examples", "5000"],
    "gui on Chat Completions, streamed": ["--examples", "1000", "--set", "api=chat", "--set", "stream=true"],
    "the shell operator": ["--examples", "300", "--workers", "2", *OPERATOR],
}


def simdesk(command, out, *words):
    done = subprocess.run(
        [sys.executable, "-m", "simdesk", command, "--json", "--out", out, *words], capture_output=True
    )
    assert done.returncode in (0, 1), done.stderr.decode()
    return json.loads(done.stdout)


def hunt(mutant):
    """The finding of the mutant's bug, if any, all the failures, and how many of those replay."""
    bug, harness = mutant.bug, ["--harness", f"{mutant.__module__}:{mutant.__name__}.main"]
    with tempfile.TemporaryDirectory() as out:
        report = simdesk("fuzz", out, *harness)
        runs, replayed = report["runs"], 0
        for run in runs:
            verdicts = simdesk("replay", out, run["case"], *harness)["runs"][0]["verdicts"]
            replayed += (run["verdicts"][0]["check"], "fail") in [(each["check"], each["status"]) for each in verdicts]
    found = next((run for run in runs + report["warnings"] if is_the_bug(run["verdicts"][0], bug)), None)
    others = sorted({run["verdicts"][0]["check"] for run in runs} - {bug.trips})
    how = f"{found['scenario']} {' '.join(found['faults'][:3])}" if found else "MISSED"
    print(f"{mutant.__name__:28} {bug.trips:21} {how:60} {replayed}/{len(runs)} replay  {' '.join(others)}", flush=True)
    return found, runs, replayed


def is_the_bug(verdict, bug):
    words = f"{verdict['message']} {verdict['cause']}"
    return (verdict["check"], verdict["status"]) == (bug.trips, bug.status) and bug.says in words


def mutants(names):
    chosen = [each for each in MUTANTS if each.bug.budget == Budget() and (each.__name__ in names or not names)]
    with ThreadPoolExecutor(2) as pool:
        found, failures, replayed = zip(*pool.map(hunt, chosen), strict=True)
    faults = [len(run["faults"]) for runs in failures for run in runs]
    hits, small = sum(map(bool, found)), sum(count <= 2 for count in faults)
    print(f"{hits} of {len(chosen)} bugs found")
    print(f"of {len(faults)} failures, {small} have at most 2 faults, and {sum(replayed)} replay")
    return hits == len(chosen) and small >= 0.9 * len(faults) and sum(replayed) == len(faults)


def sound():
    failures = 0
    for name, words in SOUND.items():
        report = simdesk("fuzz", "simdesk-out/campaigns", *words)
        ran, failures = report["campaign"], failures + len(report["runs"])
        print(f"{name}: {len(report['runs'])} failures in {ran['cases']} cases, {ran['requests']} requests")
        for run in report["runs"] + report["warnings"]:
            print("   ", run["verdicts"][0]["status"], run["verdicts"][0]["message"], run["case"], flush=True)
    return not failures


if __name__ == "__main__":
    given = sys.argv[1:] or ["mutants", "sound"]
    names = set(given) - {"mutants", "sound"}
    held = [mutants(names) if "mutants" in given or names else True, sound() if "sound" in given else True]
    sys.exit(not all(held))
