"""Runs the browser and phone harnesses of this folder through the command line."""

import json
import sys
from pathlib import Path


def command(device, *arguments):
    return ["--", sys.executable, Path(__file__).with_name(f"{device}_harness.py"), *arguments]


def results(outcome):
    """Returns the score and the failed checks of each scenario that was tested."""
    return {
        run["scenario"]: (run["score"], {each["check"] for each in run["verdicts"] if each["status"] == "fail"})
        for run in json.loads(outcome.out)["runs"]
        if run["ending"] != "skipped"
    }
