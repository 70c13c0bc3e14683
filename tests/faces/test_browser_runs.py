"""Runs Playwright harnesses in a real Chromium. A sound one passes, and each planted bug fails."""

import json

import pytest

from simdesk.core.scenario.file import bundled
from tests.faces.runs import command, results

FORMATS = {
    "ids": """click = "CLICK {id}"\nfill = 'FILL {id} "{text}"'\nwait = "WAIT"\nfinish = "DONE" """,
    "pixels": """click = "CLICK {x} {y}"\ntype = 'TYPE "{text}"'\nhotkey = "PRESS {keys}"\nfinish = "DONE"
scroll = "SCROLL {x} {y} {direction}" """,
}


@pytest.fixture
def run(cli, tmp_path, require_programs):
    """Declares the format, since trials in a browser take long."""
    require_programs("chromium")

    def run(scenarios, aims_by, *arguments):
        (tmp_path / "pyproject.toml").write_text(f"[tool.simdesk.format.actions]\n{FORMATS[aims_by]}")
        return cli("run", *scenarios, "--json", *command("browser", aims_by, *arguments))

    return run


def test_a_sound_harness_gets_the_web_scenarios_and_passes_them(run):
    outcome = run([], "ids", "{cdp}")
    assert results(outcome) == {name: (1, set()) for name in bundled() if name.startswith("web-")}
    assert outcome.status == 0


def test_a_browser_of_the_harness_may_have_any_viewport_and_gives_one_digest(run):
    outcome = run(["web-iframe", "web-iframe"], "pixels", "own")
    first, second = json.loads(outcome.out)["runs"]
    assert (results(outcome), first["digest"]) == ({"web-iframe": (1, set())}, second["digest"])


@pytest.mark.parametrize(
    ("arguments", "check", "words"),
    [
        (["ids", "{cdp}", "off-by-one"], "action.match", "which was the Recipient textbox"),
        (["ids", "{cdp}", "stale"], "context.frame", "out-of-date listing"),
        (["pixels", "own", "ignores-ratio"], "action.match", "wrong place"),
    ],
)
def test_a_planted_bug_fails(run, arguments, check, words):
    outcome = run(["web-form"], *arguments)
    assert outcome.verdict(check)["status"] == "fail" and words in json.dumps(outcome.verdict(check))


def test_a_missing_browser_gets_the_command_that_installs_it(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = cli("run", "web-form", *command("browser", "ids", "{cdp}"))
    assert outcome.status == 3 and "apt-get install chromium" in outcome.err
