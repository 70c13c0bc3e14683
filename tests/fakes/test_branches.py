"""Pausing coverage.py's tracer loses no line of the harness, and is safe in a harness with threads."""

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
untraced(int)()
assert sys.gettrace()
"""


def test_the_tracer_stays_although_another_thread_is_installing_its_own():
    subprocess.run([sys.executable, "-c", SOURCE], check=True)


def test_the_lines_after_a_paused_call_are_recorded(tmp_path):
    (script := tmp_path / "harness.py").write_text(
        "import coverage\n"
        "from simdesk_fakes.branches import BranchRecorder, untraced\n"
        "def main():\n"
        "    try:\n"
        "        (lambda: untraced(int)('x'))()\n"
        "    except ValueError:\n"
        "        return 1\n"
        "recorder = BranchRecorder(coverage, [__file__])\n"
        "recorder.start()\n"
        "main()\n"
        "assert (6, 7) in recorder.stop()[__file__]\n"
    )
    subprocess.run([sys.executable, script], check=True)
