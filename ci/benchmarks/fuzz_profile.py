"""Where a default `simdesk fuzz` spends its time, by py-spy's samples of the threads that hold a Python's GIL."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ci.benchmarks.fuzz import ENV, chosen_harnesses

PY_SPY = Path(sys.executable).with_name("py-spy")
HARNESS, STAND_INS, SIMDESK = "the harness and its libraries", "simdesk in the harness's process", "simdesk"


def owner_of(stack):
    """`stack` lists a sample's processes and then its frames, each with the outermost first."""
    frames = [entry for entry in stack if not entry.startswith(("process ", "thread "))]
    for frame in reversed(frames):
        if "/simdesk/agents/" in frame or "/simdesk/context/" in frame:
            return HARNESS
        if "/simdesk/" in frame:
            return SIMDESK
        if "/simdesk_fakes/" in frame or "/coverage/" in frame:
            # The fork server and the import observer also run the imports of the harness.
            return (
                HARNESS if any("<frozen importlib" in inner for inner in frames[frames.index(frame) :]) else STAND_INS
            )
        if "/docs/" in frame:
            return HARNESS
    process = [entry for entry in stack if entry.startswith("process ")][-1]
    return SIMDESK if " -m simdesk " in process or "simdesk.process" in process else HARNESS


def main():
    for name, arguments in chosen_harnesses().items():
        if name == "node":
            continue
        with tempfile.TemporaryDirectory() as folder:
            options = ["--subprocesses", "--nonblocking", "--gil", "--full-filenames", "--rate=25", "--format=raw"]
            campaign = [sys.executable, "-m", "simdesk", "fuzz", *arguments]
            record = [PY_SPY, "record", *options, "--output=samples", "--", *campaign]
            subprocess.run(record, cwd=folder, env=ENV, capture_output=True)
            samples = Counter()
            for line in Path(folder, "samples").read_text().splitlines():
                stack, _, count = line.rpartition(" ")
                samples[owner_of(stack.split(";"))] += int(count)
        shares = (f"{owner} {samples[owner] / samples.total():.0%}" for owner in (HARNESS, STAND_INS, SIMDESK))
        print(f"{name:11}{', '.join(shares)}", flush=True)
