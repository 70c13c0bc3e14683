"""A format that the user declares, writes as a function or points to in a log, and `simdesk init`."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.formats.grammars import GRAMMARS
from tests.formats.test_detection import HARNESS, command, failures, run_form

LINES = """[tool.simdesk.format]
coordinates = "pixels"
[tool.simdesk.format.actions]
click = "CLICK {x} {y}"
type = "TYPE {text}"
key = "KEY {keys}"
scroll = "SCROLL {x} {y} {direction} {amount}"
finish = "DONE"
"""
WRITER = """from simdesk.actions import Click, Finish, Press, Scroll, Type

def write(action):
    match action:
        case Click(at, "left", 1) if at:
            return f"CLICK {at.x} {at.y}"
        case Type(text) if text.isprintable():
            return f"TYPE {text.strip()}" if text == text.strip() else None
        case Press(keys, 1):
            return "KEY " + "+".join(keys)
        case Scroll(at, 0, down) if at:
            return f"SCROLL {at.x} {at.y} {'down' if down > 0 else 'up'} {abs(down)}"
        case Finish():
            return "DONE"
"""


@pytest.fixture
def no_trials(monkeypatch):
    monkeypatch.setattr("simdesk.runner.format_trials.run_trials", None)


@pytest.fixture
def log_of_lines(cli):
    """A log of the harness with line commands, as a list of chat messages."""
    messages = [{"role": "system", "content": GRAMMARS["lines"].prompt}, {"role": "user", "content": "Buy some tea."}]
    for reply in ("CLICK 100 200", "TYPE green tea", "KEY enter", "SCROLL 5 6 down 2", "DONE"):
        messages += [{"role": "assistant", "content": f"Let me see.\n{reply}"}, {"role": "user", "content": "Done."}]
    Path("log.json").write_text(json.dumps({"model": "gpt-4o", "messages": messages[:-1]}))
    return "log.json"


@pytest.mark.parametrize("settings", [LINES, '[tool.simdesk.format]\nfunction = "lines_writer:write"\n'])
def test_a_declared_format_needs_no_trials_and_still_finds_bugs(cli, no_trials, settings):
    Path("pyproject.toml").write_text(settings)
    Path("lines_writer.py").write_text(WRITER)
    assert run_form(cli, "lines").run["score"] == 1
    assert "wrong place" in failures(run_form(cli, "lines", "unscaled"))["action.match"]


def test_all_the_mistakes_of_a_declaration_are_reported_at_once(cli):
    Path("pyproject.toml").write_text(
        LINES.replace("click =", "clik =").replace("{text}", "{txet}").replace("pix", "p")
    )
    outcome = run_form(cli, "lines")
    assert outcome.status == 2 and all(word in outcome.err for word in ("'pels'", "actions.clik", "{txet}"))


def test_a_log_teaches_what_the_prompt_leaves_out(cli, log_of_lines):
    arguments = ["lines", "terse"]
    assert run_form(cli, *arguments).status == 4
    Path("pyproject.toml").write_text(f'[tool.simdesk.format]\nlog = "{log_of_lines}"\n')
    assert run_form(cli, *arguments).run["score"] == 1


def test_the_actions_of_a_log_are_read_in_the_format_of_its_prompt(cli, log_of_lines):
    shown = cli("view", log_of_lines, "--html", "page.html")
    page = Path("page.html").read_text()
    assert shown.status == 0 and "click (100, 200)" in page and "press enter" in page


def test_a_case_cannot_make_a_harness_run_its_own_text(cli):
    file = Path(run_form(cli, "pyautogui", "reversed").run["case"])
    case = json.loads(file.read_text())
    case["settings"]["format"]["actions"]["click"] = "open('planted', 'w'); pyautogui.click({x}, {y})"
    file.write_text(json.dumps(case))
    assert cli("replay", file, *command("pyautogui")).status == 0 and not Path("planted").exists()


def test_a_campaign_finds_nothing_false_in_a_text_format(cli):
    outcome = cli("fuzz", "--examples", 12, "--json", "--ignore", "liveness.exit", *command("json-in-tags"))
    report = json.loads(outcome.out)
    failed = {run["verdicts"][0]["check"] for run in report["runs"] if run["verdicts"][0]["status"] == "fail"}
    assert report["campaign"]["cases"] == 12 and not failed & {"action.match", "context.frame"}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_init_adds_its_table_and_disturbs_nothing(cli, newline):
    original = '# Ours.\n[project]\nname   = "agent"  # Aligned.\n\n[tool.ruff]\nline-length = 99\n'.replace(
        "\n", newline
    )
    Path("pyproject.toml").write_bytes(original.encode())
    outcome = cli("init", "--no-pytest", "--workflow", *command("descriptions"))
    written = Path("pyproject.toml").read_bytes().decode()
    assert outcome.status == 0 and "grounder (gpt-4o-mini" in outcome.out and written.startswith(original)
    assert tomllib.loads(written)["tool"]["simdesk"]["format"]["actions"]["click"] == 'click("{target}")'
    assert Path(".github/workflows/simdesk.yml").exists() and not Path("tests").exists()


def test_the_test_that_init_writes_passes(cli):
    assert cli("init", "--pytest", *command("xml")).status == 0
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "form"], capture_output=True, text=True)
    assert "1 passed" in ran.stdout, ran.stdout


def test_init_shows_why_it_failed_and_gives_a_declaration_to_edit(cli):
    outcome = cli("init", "--", sys.executable, HARNESS, "lines", "misleading")
    assert outcome.status == 4 and not Path("pyproject.toml").exists()
    for part in ("The prompt:", "simdesk replied:", "The harness gave no input", "no such action"):
        assert part in outcome.out
    assert "click" in tomllib.loads(outcome.out[outcome.out.index("[tool.") :])["tool"]["simdesk"]["format"]["actions"]
