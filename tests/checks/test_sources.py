"""A failure names the line of the harness that dispatched the action, sent the request or raised."""

import inspect
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simdesk.checks.judging import all_verdicts
from simdesk.runner.episode import run_case
from simdesk.runner.sim import FunctionHarness
from tests.fuzz.small_command import line_of, write_agent
from tests.mutants.broken import MUTANTS

MISPLACED_CLICKS = {
    "subprocess": "subprocess.run(['xdotool', 'mousemove', '9', '9', 'click', '1'])",
    "shell": "os.system('xdotool mousemove $((4 + 5)) 9 click 1')",
    "pyautogui": "pyautogui.click(9, 9)",
    "pool thread": "ThreadPoolExecutor().submit(pyautogui.click, 9, 9).result()",
    "task": "asyncio.run(asyncio.wait_for(asyncio.to_thread(pyautogui.click, 9, 9), 9))",
    "child Python": "subprocess.run([sys.executable, '-c', 'import pyautogui; pyautogui.click(9, 9)'])",
}
IMPORTS = "import asyncio, pyautogui; from concurrent.futures import ThreadPoolExecutor"
CRASHES = {
    "exception": "raise ValueError('here')",
    "in the standard library": "json.loads('here')",
    "exit": "sys.exit('here')",
    "wrapped": "try:\n        int('here')\n    except ValueError as error:\n        raise RuntimeError from error",
    "reported": "try:\n        int('here')\n    except ValueError:\n        sys.exit(1)",
    "task group": "async def fail(): int('here')\n    async def run():\n"
    "        async with asyncio.TaskGroup() as group: group.create_task(fail())\n    asyncio.run(run())",
}


def crashing(statement):
    """Returns the lines for a harness that runs the statement at its second click."""
    return {"top": f"{IMPORTS}\ndef crash():\n    {statement}\nclicks = []", "before_action": CRASH_AT_SECOND_CLICK}


CRASH_AT_SECOND_CLICK = "coordinate and (clicks.append(1), clicks[1:] and crash())"


@pytest.mark.parametrize("click", MISPLACED_CLICKS.values(), ids=MISPLACED_CLICKS)
def test_an_action_is_traced_to_the_line_that_dispatched_it(cli, click):
    command = write_agent(top=IMPORTS, before_action=f"if coordinate: {click}; sys.exit()")
    verdict = cli("run", "inbox-1", "--json", *command).verdict("action.match")
    assert (verdict["status"], verdict["source"]) == ("fail", line_of(click))


@pytest.mark.parametrize("statement", CRASHES.values(), ids=CRASHES)
def test_a_crash_is_traced_to_the_line_that_raised(cli, statement):
    verdict = cli("run", "inbox-1", "--json", *write_agent(**crashing(statement))).verdict("liveness.exit")
    assert (verdict["status"], verdict["source"]) == ("fail", line_of("'here'"))


def test_without_the_stand_ins_hooks_the_traceback_gives_the_line(cli):
    command = write_agent(top="", before_action="if text: json.loads('here')")
    verdict = cli("run", "inbox-1", "--json", *command[:2], "-S", *command[2:]).verdict("liveness.exit")
    assert verdict["source"] == line_of("'here'")


def test_a_hang_is_traced_to_the_line_that_waits(cli):
    command = write_agent(**crashing("import threading; threading.Event().wait()"))
    verdict = cli("run", "inbox-1", "--json", "--timeout", 1, *command).verdict("liveness.exit")
    assert verdict["evidence"]["source"] == f"{line_of('Event()')} is where it was stuck"


def test_the_frames_of_an_installed_framework_are_skipped_and_named_apart(cli, monkeypatch):
    (folder := Path("site-packages").absolute()).mkdir()
    (folder / "framework.py").write_text("def act():\n    raise ValueError")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    command = write_agent(**crashing("import framework; framework.act()"))
    verdict = cli("run", "inbox-1", "--json", *command).verdict("liveness.exit")
    assert (verdict["source"], verdict["evidence"]["inside"]) == (line_of("framework"), "site-packages/framework.py:2")


def test_a_request_is_traced_through_the_sdk(cli):
    agent = Path(__file__).parents[2] / "docs" / "shell_agent.py"
    outcome = cli("run", "inbox-1", "--fault", "empty-text@2", "--json", "--", sys.executable, agent, "{task}")
    assert outcome.verdict("request.valid")["source"] == line_of("messages.create(", str(agent))


def test_the_source_appears_in_every_report(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    outcome = cli("fuzz", "--examples", 1, "--junit", "junit.xml", *write_agent(**crashing("int('here: 1%,\\n::x')")))
    source = line_of("'here")
    line = source.partition(":")[2]
    log = next(Path("simdesk-out").glob("*.log"))
    assert f"source {source} raised the error" in outcome.out and f"log: {log}" in outcome.out
    assert "ValueError" in log.read_text()
    case = ElementTree.parse("junit.xml").find(".//failure/..")
    assert (case.get("file"), case.get("line")) == ("agent.py", line) and str(log) in case.find("failure").text
    (annotation,) = [text for text in outcome.out.splitlines() if text.lstrip().startswith("::")]
    assert annotation.startswith(f"::error file={Path.cwd().name}/agent.py,line={line},title=simdesk liveness.exit::")
    assert "1%25," in annotation and "%0A" in annotation
    assert cli("view", log.with_suffix(".simtrace"), "--html", "page.html").status == 0
    assert f"{source} raised the error" in Path("page.html").read_text()


def test_under_github_actions_the_json_stays_json(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    outcome = cli("run", "inbox-1", "--json", *write_agent(**crashing("int('here')")))
    assert json.loads(outcome.out) and outcome.err.startswith("::error ")


NOISE = {
    "warning": "import atexit, warnings; atexit.register(warnings.warn, 'noise')",
    "finalizer": "keep = type('', (), {'__del__': lambda self: int('noise')})()",
    "library's warning": "import atexit; atexit.register(print, '\\x1b[92m09:00 - Library:WARNING\\x1b[0m: noise')",
    "logged warning": "import atexit, logging; atexit.register(logging.warning, 'noise')",
}


@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
def test_a_crash_shows_the_last_two_results_and_no_unrelated_warning(cli, noise):
    lines = crashing("sys.exit('out of luck')")
    command = write_agent(**lines | {"top": f"{lines['top']}\n{noise}"})
    evidence = cli("run", "inbox-1", "--json", *command).verdict("liveness.exit")["evidence"]
    assert "noise" in Path("simdesk-out/inbox-1.log").read_text()
    assert (evidence["output"], evidence["result"]) == ("out of luck", "[image]\n[image]")
    assert evidence["asked"].startswith("left click")


def test_a_crash_in_node_quotes_the_end_of_its_stack_trace(cli, require_programs):
    require_programs("node")
    Path("agent.cjs").write_text(
        "const parse = () => null.x;\nfetch(`${process.env.SIMDESK_URL}/desktop/screenshot`).then(() => parse());\n"
        "process.emitWarning('noise');"
    )
    verdict = cli("run", "inbox-1", "--json", "--", "node", "agent.cjs").verdict("liveness.exit")
    assert verdict["source"] == "agent.cjs:1" and verdict["evidence"]["output"].startswith("TypeError")
    stack = verdict["evidence"]["stack"].splitlines()
    assert len(stack) == 2 and stack[0].startswith("at parse (") and "agent.cjs:2:" in stack[1]


def test_crashes_at_one_line_are_one_finding(cli):
    """Every failed request raises in `ask`. The harness's other lines each raise for a reason of their own."""
    runs = json.loads(cli("fuzz", "--examples", 24, "--json", *write_agent()).out)["runs"]
    crashes = [run for run in runs if run["verdicts"][0]["check"] == "liveness.exit"]
    assert len({run["verdicts"][0]["source"] for run in crashes}) == len(crashes) >= 4
    assert len({run["case"] for run in crashes}) == len(crashes)
    (request,) = [run for run in crashes if run["verdicts"][0]["source"] == line_of("urlopen")]
    assert request["seen"] >= 3 and "IncompleteRead" in request["verdicts"][0]["evidence"]["also"]


DISPATCHING_OR_CRASHING = [
    mutant
    for mutant in MUTANTS
    if mutant.bug.check.startswith("action.") or (mutant.bug.check == "liveness.exit" and "crash" in mutant.bug.phrase)
]


def holds_the_bug_or_calls_the_desktop(mutant, source):
    """Whether the line is in a method that the mutant overrides, or in one that calls the driver."""
    path, _, line = source.rpartition(":")
    for owner in mutant.__mro__[:-1]:
        for method in filter(inspect.isfunction, vars(owner).values()):
            lines, first = inspect.getsourcelines(method)
            if Path(inspect.getfile(method)) == Path(path).absolute() and first <= int(line) < first + len(lines):
                return owner is mutant or "driver." in "".join(lines)
    return False


def test_the_source_of_a_mutants_failure_is_in_its_bug_or_where_it_calls_the_desktop():
    missed = []
    for mutant in DISPATCHING_OR_CRASHING:
        verdicts = all_verdicts(run_case(mutant.bug.case(), FunctionHarness(mutant.main)))
        source = next(each.source for each in verdicts if each.check == mutant.bug.check and each.is_fail_or_warn)
        if not holds_the_bug_or_calls_the_desktop(mutant, source):
            missed.append(mutant.__name__)
    # This one gives up in the loop that retries, while its bug is the number of attempts.
    assert missed == ["NeverRetries"] and len(DISPATCHING_OR_CRASHING) >= 20


def test_an_exit_that_passes_a_status_on_is_traced_to_the_logged_error(cli):
    top = "import logging\ndef guarded():\n    try: main()\n    except Exception: logging.exception('no'); return 1"
    command = write_agent(top=top, before_action="if text: json.loads('here')")
    Path("agent.py").write_text(Path("agent.py").read_text().replace("\n    main()", "\n    sys.exit(guarded())"))
    assert cli("run", "inbox-1", "--json", *command).verdict("liveness.exit")["source"] == line_of("'here'")


def test_an_error_that_ends_a_thread_is_quoted_with_its_line(cli):
    command = write_agent(top="import threading", before_action="if text: int('here')")
    in_thread = "\n    threading.Thread(target=main).start()"
    Path("agent.py").write_text(Path("agent.py").read_text().replace("\n    main()", in_thread))
    verdict = cli("run", "inbox-1", "--json", *command).verdict("liveness.goal")
    assert verdict["source"] == line_of("'here'") and verdict["evidence"]["output"].startswith("ValueError")


def test_an_action_from_a_shared_helper_names_the_line_that_called_it(cli):
    top = "def run(line): return subprocess.check_output(line, shell=True)"
    click = "if coordinate: return run('xdotool mousemove 9 9 click 1')"
    command = write_agent(top=top, capture="return run('scrot -')", before_action=click)
    verdict = cli("run", "inbox-1", "--json", *command).verdict("action.match")
    assert verdict["evidence"]["source"] == f"{line_of(top)} dispatched the action, called from {line_of(click)}"
