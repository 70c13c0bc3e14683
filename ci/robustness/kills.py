"""The `kills` campaign: sends signals to each simdesk command at random moments.

The command must end. Every file that it leaves must be complete, and it must leave no process or temporary file.
"""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter

from ci.robustness.workspace import OPERATOR, ROOT, Workspace, broken_files

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGHUP)
KEY = "sk-ant-api03-not-a-real-key-0123456789abcdefghij"
LINGERING_HARNESS = ["--", "sh", "-c", 'setsid sleep 600 & "$@" || sleep 600', "sh", *OPERATOR[1:]]
"""Starts a helper in a new session, and keeps running after an error, like a harness that retries for ever."""
FAILING_RUN = ["--set", "prune_batch=1", "--set", "keep_images=2", "inbox-8"]
"""Arguments with which the built-in harness fails `cache.prefix`."""
_RECORDED_HARNESS = """
import json, os, signal, time, urllib.request
signal.signal(signal.SIGINT, signal.SIG_DFL)
key = os.environ["ANTHROPIC_API_KEY"]
body = {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": [{"role": "user", "content": key}]}
headers = {"x-api-key": key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
for _ in range(100):
    try:
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
        time.sleep(0.02)
    except OSError:
        time.sleep(600)
"""
"""A harness for `simdesk record`. It sends its API key in every request, and the key must never reach a file."""
_SECONDS_TO_END = 60
_CTRL_C_BEFORE_MAIN = re.compile(r"(?!.*, in main\n).*(runpy|site).*KeyboardInterrupt\s*", re.DOTALL)


def commands(traces, upstream):
    """Returns the commands to test, by name. `traces` is a folder of traces, and `upstream` a fake provider's URL."""
    recorded_harness = [sys.executable, "-S", "-c", _RECORDED_HARNESS]
    return {
        "run": ["run", "expense-form", "covered-button", "inbox-5"],
        "command": ["run", "inbox-2", "inbox-3", *LINGERING_HARNESS],
        "forks": ["run", "inbox-1", "inbox-2", "inbox-3", "inbox-4", "--", sys.executable, OPERATOR[-1]],
        "x11": ["run", "inbox-1", "inbox-2", "--x11", *LINGERING_HARNESS],
        "fuzz": ["fuzz", *FAILING_RUN, "--examples", "10", "--workers", "1"],
        "workers": ["fuzz", *FAILING_RUN, "--examples", "20", "--workers", "2"],
        "command workers": ["fuzz", "inbox-1", "--examples", "4", "--workers", "2", *LINGERING_HARNESS],
        "sandbox": ["run", "expense-form", "covered-button", "--harness", "opengcua"],
        "record": ["record", "--upstream", upstream, "--task", "File it", "--", *recorded_harness],
        "capture": ["oracle", "capture", "--moves", "3", "--", "/usr/bin/python3", ROOT / "tests/oracle/form.py"],
        "export": ["export", traces],
        "page": ["view", traces / "inbox-30.simtrace", "--html", "simdesk-out/page.html"],
    }


def run_trial(argv, signal_number=None, delay=None, to_group=False):
    """Runs a command, and sends the signal if the command is still running after `delay` seconds.

    Returns how many seconds the command ran, whether the signal was sent, and a list of problems.
    """
    is_recording = argv[0] == "record"
    problems = []
    with Workspace() as workspace:
        workspace.env["ANTHROPIC_API_KEY"] = KEY
        if is_recording:
            workspace.env["ANTHROPIC_BASE_URL"] = argv[argv.index("--upstream") + 1]
        started = time.monotonic()
        process = workspace.start(*argv)
        is_signalled = not _ends_within(delay, process)
        if is_signalled:
            send_signal = os.killpg if to_group else os.kill
            send_signal(process.pid, signal_number)
            if not _ends_within(_SECONDS_TO_END, process):
                problems.append("the command kept running")
                process.kill()
                process.wait()
        seconds = time.monotonic() - started
        problems += workspace.collect_leftovers()

        stderr = process.read_stderr()
        allowed_statuses = (0, 1, 130, 128 + signal_number, -signal_number) if is_signalled else (0, 1)
        if process.returncode not in allowed_statuses:
            problems.append(f"status {process.returncode}: {stderr[-300:]}")
        # Until simdesk's `main` runs, Python itself reports Ctrl-C with a traceback.
        if "Traceback" in stderr and not _CTRL_C_BEFORE_MAIN.fullmatch(stderr):
            problems.append(f"traceback {stderr[-1500:]}")
        problems += _file_problems(workspace, process.read_stdout(), is_recording)
        return seconds, is_signalled, problems


def _file_problems(workspace, stdout, is_recording):
    """Yields a line for each file that is broken, was reported but not saved, holds the API key, or is partial."""
    yield from broken_files(workspace.out, allow_unfinished_traces=is_recording)
    for name in re.findall(r"simdesk replay (simdesk-out/\S+)", stdout):
        if not (workspace.home / name).exists():
            yield f"missing {name}"
    for folder in (workspace.home, workspace.temporary):
        for path in folder.rglob("*"):
            if path.is_file() and KEY.encode() in path.read_bytes():
                yield f"key in {path.name}"
    for path in workspace.out.rglob(".*"):
        yield f"partial file {path.name}"


def _ends_within(seconds, process):
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def check_kills(names=(), rounds=12, seed=0):
    totals = Counter()
    with Workspace() as workspace:
        workspace.start("run", "inbox-30", "inbox-20", "expense-form").wait()
        server = workspace.start("serve", "--json")
        workspace.callback(server.wait)
        workspace.callback(server.terminate)
        while not server.read_stdout():
            time.sleep(0.1)
        upstream = json.loads(server.read_stdout())["url"]
        for name, argv in commands(workspace.out, upstream).items():
            if name in names or not names:
                totals += _signal_repeatedly(name, argv, rounds, random.Random(f"{seed} {name}"))
    print(f"{totals['signalled']} signals found simdesk running, and {totals['with_problems']} runs had a problem")
    return not totals["with_problems"]


def _signal_repeatedly(name, argv, rounds, rng):
    """Times one undisturbed run of a command, and then signals `rounds` more runs at random points within that time."""
    counts = Counter()
    full_seconds, _, problems = run_trial(argv)
    if problems:
        counts["with_problems"] += 1
    print(f"{name}: {full_seconds:.1f} s undisturbed", *problems, sep="\n    ", flush=True)
    for index in range(rounds):
        signal_number = SIGNALS[index % len(SIGNALS)]
        delay = rng.uniform(0.05, 1) * full_seconds
        to_group = rng.random() < 0.5
        seconds, is_signalled, problems = run_trial(argv, signal_number, delay, to_group)
        if is_signalled:
            counts["signalled"] += 1
        else:
            full_seconds = seconds
        if problems:
            counts["with_problems"] += 1
            recipient = " to the group" if to_group else ""
            print(f"    {signal_number.name}{recipient} at {delay:.2f} s: {'; '.join(problems)}", flush=True)
    return counts
