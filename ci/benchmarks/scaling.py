"""What ten times the steps cost in `simdesk check`, `simdesk view --html` and `simdesk export`, in processor time."""

import contextlib
import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

from ci.benchmarks.release import RELEASE, released_python
from ci.benchmarks.trace_shapes import SHAPES, shaped_trace
from simdesk.cli import FAILED, PASSED, execute
from simdesk.core.io.files import MEGABYTE
from simdesk.core.trace.file import save_trace

COMMANDS = {"check": [], "view": ["--html"], "export": ["--out"]}
"""Each command, with its option that names an output."""
COMMAND_STEPS = (50, 500)
IN_PROCESS_STEPS = (200, 2000)
WORKERS = 2


def arguments_for(command, trace, output):
    return [command, str(trace), *(f"{option}={output}" for option in COMMANDS[command])]


def time_command(python, command, trace):
    """Runs the real command, outside any checkout so that `python` imports its own simdesk."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [python, "-m", "simdesk", *arguments_for(command, trace, "output")]
        with subprocess.Popen(arguments, cwd=scratch, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (PASSED, FAILED), arguments
    return usage.ru_utime + usage.ru_stime


def time_in_process(command, trace):
    """Returns the seconds, and the bytes of the page or of the exported rows."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        output = Path(scratch, "output")
        gc.collect()
        start = time.process_time()
        status = execute(arguments_for(command, trace, output))
        seconds = time.process_time() - start
        assert status in (PASSED, FAILED), (command, trace)
        written = output / "metadata.jsonl" if output.is_dir() else output
        return seconds, written.stat().st_size if written.exists() else 0


def measure_in_process(warm_up, short, long):
    """Prints each command's figures for each trace. The warm-up pays for the imports, so no figure includes them."""
    figures = {}
    for command in COMMANDS:
        time_in_process(command, warm_up)
        # A shared machine's speed changes within seconds, so the short trace is timed before and after the long one.
        runs = [time_in_process(command, trace) for trace in (short, short, long, short, short)]
        long_run = runs.pop(2)
        figures[command] = [[*map(mean, zip(*runs, strict=True))], long_run]
    print(json.dumps(figures))


def growth(short, long):
    return f"{short:6.2f} {long:6.2f} {long / short:5.1f}x"


def measure_shape(pythons, name):
    """Returns a line of the table for each command."""
    with tempfile.TemporaryDirectory() as scratch:
        traces = {steps: Path(scratch, f"{steps}.simtrace") for steps in (*COMMAND_STEPS, *IN_PROCESS_STEPS)}
        for steps, path in traces.items():
            save_trace(shaped_trace(SHAPES[name], steps), path)
        paths = [traces[steps] for steps in (COMMAND_STEPS[0], *IN_PROCESS_STEPS)]
        in_process = json.loads(subprocess.check_output([sys.executable, "-m", __name__, *paths]))
        lines = []
        for command in COMMANDS:
            seconds, sizes = zip(*in_process[command], strict=True)
            cells = [
                growth(*(time_command(python, command, traces[steps]) for steps in COMMAND_STEPS)) for python in pythons
            ]
            cells.append(growth(*seconds))
            if all(sizes):
                cells.append(growth(*(size / MEGABYTE for size in sizes)))
            lines.append(table_line(name, command, cells))
    return lines


def table_line(shape, command, cells):
    return f"{shape:<25}{command:<7}" + "".join(f"{cell:>24}" for cell in cells)


def main():
    print(table_line("", "", ["the command, s", f"that of {RELEASE}, s", "in process, s", "output, MB"]))
    step_pairs = [COMMAND_STEPS] * 2 + [IN_PROCESS_STEPS] * 2
    print(table_line("steps", "", [f"{short:6} {long:6} {'ratio':>6}" for short, long in step_pairs]))
    with released_python() as released, ThreadPoolExecutor(WORKERS) as pool:
        for lines in pool.map(partial(measure_shape, [sys.executable, released]), SHAPES):
            print(*lines, sep="\n", flush=True)


if __name__ == "__main__":
    measure_in_process(*sys.argv[1:])
