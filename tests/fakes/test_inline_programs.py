"""Answering a stand-in inside the harness's process gives what starting the program does."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simdesk_fakes.shortcuts.shell_lines import split_simple_line

from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.trace.digest import digest
from simdesk.runner.command import CommandHarness
from simdesk.runner.episode import run_phases
from simdesk.runner.inbox import inbox_scenario
from simdesk.runner.launch import HarnessProcess, Launch

PRELUDE = """
import asyncio, json, os, pathlib, sys
from subprocess import *
started = []
sys.addaudithook(lambda event, _: started.append(1) if event in ("subprocess.Popen", "os.system") else None)
async def finish(start):
    process = await start
    return await process.communicate(), process.returncode
"""
REPORT = """
try:
    result = repr(eval(sys.argv[1]))
except Exception as error:
    result = repr((error, getattr(error, "stderr", None)))
print(json.dumps([result, bool(started)]))
"""
ANSWERED = [
    "run(['xdotool', 'mousemove', '5', '6', 'getmouselocation'], capture_output=True, text=True)",
    "run(['xdotool', 'click', '1'], check=True, capture_output=True)",
    "run(['xdotool', 'nonsense'], stdout=PIPE, stderr=STDOUT)",
    "run(['xdotool', 'getdisplaygeometry'], stderr=DEVNULL, timeout=5)",
    "run(['xdotool', 'search', '--name', 'nothing'])",
    "run(['xdotool', 'type', '\\udcff']).returncode",
    "check_output(['scrot', '-'])[:60]",
    "os.mkdir('a') or [check_call(['scrot', pathlib.Path('b.png')], cwd='a') for _ in 'xx'] + sorted(os.listdir('a'))",
    "run(['scrot', 'missing/b.png'], capture_output=True).returncode",
    "run('scrot a.png && convert a.png -resize 9x9! b.png', shell=True), open('b.png', 'rb').read()",
    "run(['xclip', '-sel', 'c'], input='é', encoding='utf-8'), run('xsel -bo', shell=True, input=b'', stdout=PIPE)",
    """run('''DISPLAY=:1 xdotool key a && xdotool type -- 'a $b'"c'd" é''', shell=True)""",
    "os.system('xdotool nonsense && xdotool click 1')",
    "call(['bash', '-c', 'xdotool key ctrl+a'])",
    "asyncio.run(finish(asyncio.create_subprocess_exec('xdotool', 'getmouselocation', stdout=PIPE)))",
    "asyncio.run(finish(asyncio.create_subprocess_shell('xdotool click 1', stdout=PIPE, stderr=PIPE)))",
]
LEFT_TO_A_PROCESS = [
    """run('xdotool type "costs $5"', shell=True)""",
    """run("xdotool type 'it's'", shell=True, capture_output=True).returncode""",
    r"run('xdotool type a\\ b `echo c` ~ *', shell=True)",
    "run('xdotool type a; xdotool type b #c', shell=True)",
    "run('PATH=/nowhere xdotool click 1', shell=True, capture_output=True).returncode",
    "run(['xdotool', 'click', '1'], env={'PATH': '/nowhere'})",
    "run(['xdotool', 'type', 'a\\0b'])",
    "run(['xdotool', 'type', 'a' * 200_000])",
    "run(['xdotool', 'click', '1'], cwd='missing')",
    "run(['xclip', '-sel', 'c'], stdin=DEVNULL)",
    "run(['scrot', '-'], stdout=open('a.png', 'wb')), os.path.getsize('a.png')",
    "Popen(['xdotool', 'click', '1']).wait()",
]
REFUSED_BY_PYTHON = ["run(['xdotool', 'click', 1])", "run(['xdotool', 'key', 'a'], capture_output=True, stdout=PIPE)"]


def evaluate(expression, folder, inline):
    """Returns the expression's value and the run's digest and other output, and whether it started a process."""
    folder.mkdir()
    argv = [sys.executable, "-c", f"import os; os.chdir({str(folder)!r}){PRELUDE}{REPORT}", expression]
    process = HarnessProcess([sys.executable, "-c", ""], False, False, False, "")
    case = Case(scenario=inbox_scenario(), faults=(parse_fault("refused-input@1"), parse_fault("warning@screenshot:1")))
    trace = next(run_phases(case, CommandHarness(argv), Launch(process=process, inline_programs=inline)))
    *printed, report = trace.ending.output.splitlines()
    result, has_started_process = json.loads(report)
    return (result, digest(trace), printed), has_started_process


@pytest.mark.parametrize("expression", [*ANSWERED, *LEFT_TO_A_PROCESS, *REFUSED_BY_PYTHON])
def test_a_call_has_the_same_effect_and_result_either_way(expression, tmp_path):
    inline, has_started_process = evaluate(expression, tmp_path / "work", inline=True)
    (tmp_path / "work").rename(tmp_path / "inline")
    real, _ = evaluate(expression, tmp_path / "work", inline=False)
    assert inline == real
    if expression not in REFUSED_BY_PYTHON:
        assert has_started_process == (expression in LEFT_TO_A_PROCESS)


WORD_PARTS = st.sampled_from([*"ab=é-+:,%@/. \t'\"$`\\;&|<>()*?[]{}~#!\n", "&&", "DISPLAY=:1 ", "'a b'", '"c d"', "''"])


@settings(max_examples=3000)
@given(st.lists(WORD_PARTS, max_size=7).map("".join))
def collect_simple_lines(lines, arguments):
    if split_simple_line(line := f"show {arguments}"):
        lines.add(line)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_line_that_counts_as_simple_is_split_as_the_shell_splits_it(shell):
    collect_simple_lines(lines := set())
    lines = sorted(line.replace("&&", "&& show ") for line in lines)
    commands = [command for line in lines for command in split_simple_line(line)]
    script = """show() { printf '%s\\0' show "$@"; printf '\\1'; }\n""" + "\n".join(lines)
    printed = subprocess.run([shell], input=script, capture_output=True, text=True, check=True).stdout
    assert len(lines) > 200 and [words.split("\0")[:-1] for words in printed.split("\1")[:-1]] == commands
