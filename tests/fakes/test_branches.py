"""Pausing coverage.py's tracer is safe in a harness with threads."""

import subprocess
import sys

# The hook keeps one thread inside `sys.settrace` while the other pauses its tracer.
SOURCE = """
import coverage, sys, threading, time
from simdesk_fakes.branches import BranchRecorder, untraced

def hook(event, _):
    if event == "sys.settrace" and threading.current_thread() is other and not entered.is_set():
        entered.set()
        time.sleep(0.02)

entered, other = threading.Event(), threading.Thread(target=int)
BranchRecorder(coverage, ["none"]).start()
sys.addaudithook(hook)
other.start()
entered.wait()
assert untraced(sys.gettrace)() is None and sys.gettrace()
"""


def test_the_tracer_is_paused_although_another_thread_is_installing_its_own():
    subprocess.run([sys.executable, "-c", SOURCE], check=True)
