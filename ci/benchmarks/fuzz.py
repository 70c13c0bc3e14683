"""A default `simdesk fuzz` on five harnesses, beside the last release. $SIMDESK_BENCH_HARNESSES may name some."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ci.benchmarks.release import RELEASE, ROOT, released_python

THIRD_PARTY = Path(os.environ.get("SIMDESK_THIRD_PARTY", ROOT / ".tox"))
RECIPES = ROOT / "docs" / "recipes"
HARNESSES = {
    "built-in": [],
    "shell": ["--", sys.executable, ROOT / "docs" / "shell_agent.py", "{task}"],
    "node": ["--", "node", RECIPES / "node_agent.cjs"],
    "agents-sdk": ["--", THIRD_PARTY / "agents" / "bin" / "python", RECIPES / "agents_sdk.py"],
    "cua-agent": ["--", THIRD_PARTY / "cua" / "bin" / "python", RECIPES / "cua_launcher.py"],
}
ENV = os.environ | {"NODE_PATH": str(THIRD_PARTY / "node" / "node_modules")}
MAX_SECONDS = 900
"""A campaign is interrupted after this long. Its figures are then those of the cases that it has run."""


def chosen_harnesses():
    return {name: HARNESSES[name] for name in os.environ.get("SIMDESK_BENCH_HARNESSES", "").split() or HARNESSES}


def time_campaign(python, name, label):
    """Runs a campaign in an empty folder, prints its figures, and returns its cases a second."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [python, "-m", "simdesk", "fuzz", "--json", *HARNESSES[name]]
        with subprocess.Popen(command, cwd=folder, env=ENV, stdout=subprocess.PIPE) as process:
            try:
                output, _ = process.communicate(timeout=MAX_SECONDS)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                output, _ = process.communicate()
        seconds = time.perf_counter() - start
    report = json.loads(output)
    cases, requests, ending = (report["campaign"][key] for key in ("cases", "requests", "ending"))
    work = f"{cases:3} cases of {requests / cases:4.1f} requests, {len(report['runs']):2} failures"
    print(f"{name:11}{label:8} {seconds:6.1f} s  {work}, {cases / seconds:6.3f} cases a second, {ending}", flush=True)
    return cases / seconds


def main():
    with released_python() as released:
        for name in chosen_harnesses():
            rate = time_campaign(sys.executable, name, "now")
            print(f"{name:11}{rate / time_campaign(released, name, RELEASE):.1f} times the cases a second", flush=True)
