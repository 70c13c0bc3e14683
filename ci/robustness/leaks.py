"""The `leaks` campaign: checks that a long `simdesk fuzz` process does not leak memory or other resources.

The process is sampled whenever it prints its progress. Its resource usage must stop growing once its caches are warm.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import linear_regression
from typing import NamedTuple

import psutil

from ci.robustness.workspace import OPERATOR, SIMDESK

SHORT_SCENARIO = """
task: Tick the box.
screen: [320, 240]
windows: [{title: Box, at: [10, 10], size: [200, 120], content: [{checkbox: Tick}]}]
goals: [{checkbox: Tick, checked: true}]
script: [{click: {checkbox: Tick, checked: false}}, {finish: Done.}]
"""
WARM_UP_FRACTION = 0.25
"""Samples from this first part of the campaign are ignored."""
MAX_BYTES_PER_CASE = 500
NOISE_BYTES = 5_000_000


class ResourceUsage(NamedTuple):
    memory: int
    descriptors: int
    threads: int
    children: int
    temporary_files: int


def minimum_usage(samples):
    """Returns the minimum of each resource separately."""
    return ResourceUsage(*map(min, zip(*samples, strict=True)))


def measure_usage(process, temporary_folder):
    """Returns the minimum of many samples, because a case that is running holds extra resources."""
    samples = []
    for _ in range(40):
        sample = ResourceUsage(
            descriptors=process.num_fds(),
            threads=process.num_threads(),
            children=len(process.children()),
            temporary_files=len([*temporary_folder.iterdir()]),
            memory=process.memory_info().rss,
        )
        samples.append(sample)
        time.sleep(0.05)
    return minimum_usage(samples)


def monitor_campaign(cases, harness):
    """Runs `simdesk fuzz`, and returns its resource usage by the number of finished cases."""
    usage_by_count = {}
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as temporary:
        Path(home, "short.yaml").write_text(SHORT_SCENARIO)
        argv = [*SIMDESK, "fuzz", "short.yaml", "--json", "--workers", "1", "--examples", str(cases), *harness]
        env = os.environ | {"TMPDIR": temporary}
        with (
            Path(home, "report").open("w") as report,
            psutil.Popen(argv, cwd=home, env=env, stdout=report, stderr=subprocess.PIPE) as process,
        ):
            for line in process.stderr:
                progress = re.match(rb"exploring: ([\d,]+) of", line)
                if not progress:
                    continue
                usage = measure_usage(process, Path(temporary))
                if usage.memory:  # A process that has just ended reports no memory.
                    count = int(progress[1].replace(b",", b""))
                    usage_by_count[count] = usage
                    print(count, *usage, file=sys.stderr, flush=True)
        assert json.loads(Path(home, "report").read_text())["campaign"]["cases"] == cases
    return usage_by_count


def has_no_leak(name, cases, harness):
    """Compares the first half of the samples after the warm-up with the second half."""
    warm = {
        count: usage
        for count, usage in monitor_campaign(cases, harness).items()
        if WARM_UP_FRACTION <= count / cases < 0.99
    }
    counts, samples = list(warm), list(warm.values())
    slope = linear_regression(counts, [usage.memory for usage in samples]).slope
    print(f"{name}, from case {min(counts):,} to {max(counts):,} of {cases:,}: {slope:+,.0f} bytes a case")
    print(f"    {samples[0]}\n    {samples[-1]}", flush=True)
    half = len(samples) // 2
    early, late = minimum_usage(samples[:half]), minimum_usage(samples[half:])
    memory_growth, *other_growth = (after - before for before, after in zip(early, late, strict=True))
    return memory_growth <= NOISE_BYTES + MAX_BYTES_PER_CASE * cases / 2 and max(other_growth) <= 0


def check_leaks():
    return all([has_no_leak("gui", 20_000, []), has_no_leak("a command", 500, OPERATOR)])
