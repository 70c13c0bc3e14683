"""Runs Inspect's computer tool with the model in `argv[1]`. `argv[2]` is "native" or "function", the kind of tool."""

import os
import sys
import tempfile

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import computer
from simdesk_fakes.computers import inspect_sandbox

samples, solver = [Sample(os.environ["SIMDESK_TASK"])], [use_tools(computer()), generate()]
task = inspect_ai.Task(samples, solver=solver, sandbox=inspect_sandbox(), turn_limit=100)
with tempfile.TemporaryDirectory() as logs:
    os.environ["XDG_DATA_HOME"] = logs  # Inspect also keeps traces there.
    (log,) = inspect_ai.eval(task, sys.argv[1], internal_tools=sys.argv[2] == "native", log_dir=logs, display="none")
    if log.status != "success":
        sys.exit(log.error.traceback if log.error else log.status)
    if log.samples[0].limit:
        sys.exit("The agent reached the step limit.")
