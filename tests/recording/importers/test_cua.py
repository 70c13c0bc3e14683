import json
import shutil
from pathlib import Path

import pytest

from simdesk.core.computer.actions import Click, Press, Type, Wait
from simdesk.core.trace.events import InputEvent, ScreenshotEvent
from simdesk.core.trace.file import load_trace
from simdesk.recording.importers import open_trace


@pytest.fixture
def log(shared_data, tmp_path):
    folder = shutil.copytree(
        shared_data / "logs" / "cua-opus-shopping", tmp_path / "log", copy_function=shutil.copyfile
    )
    for path in (folder, *folder.glob("turn_*")):
        path.chmod(0o755)
    return folder


def test_the_real_log_breaks_its_prefix(cli, log):
    outcome = cli("check", log, "--json")
    assert (outcome.status, outcome.run["cache"]["breaks"]) == (0, [4, 5, 6, 7, 8])
    # It sets no markers, so the breaks cost nothing yet.
    assert [each["check"] for each in outcome.run["verdicts"] if each["status"] == "warn"] == ["cache.markers"]
    assert 'call computer {"action": "screenshot"}' in cli("check", log, "--cache").out


@pytest.mark.parametrize("api", ["anthropic", "chat"])
def test_it_replays_through_gui_on_its_own_screenshots(cli, log, api):
    outcome = cli("replay", log, "--harness", "gui", "--set", f"api={api}", "--json")
    assert (outcome.status, outcome.run["requests"], outcome.run["cache"]["breaks"]) == (0, 8, [])
    trace = load_trace(Path(outcome.run["trace"]))
    assert [event.action for event in trace.events if isinstance(event, InputEvent)] == [
        Click((401, 161)),
        Press(("ctrl", "a")),
        Type("tents under 100"),
        Press(("enter",)),
        Wait(2),
        Wait(2),
    ]
    shown = [trace.images.data[event.image.key] for event in trace.events if isinstance(event, ScreenshotEvent)]
    assert shown == [path.read_bytes() for path in sorted(log.glob("*/*screenshot_after.png"))]


def test_its_case_needs_the_log_no_more(cli, log):
    first = cli("replay", log, "--json").run
    shutil.rmtree(log)
    assert cli("replay", first["case"], "--json").run["digest"] == first["digest"]
    assert cli("replay", first["trace"], "--json").run["digest"] == first["digest"]


def test_missing_screenshots_cost_only_the_action_check(cli, log):
    for path in log.glob("*/*.png"):
        path.unlink()
    outcome = cli("check", log, "--json")
    assert (outcome.run["cache"]["breaks"], outcome.verdict("action.match")["status"]) == (
        [4, 5, 6, 7, 8],
        "inconclusive",
    )
    assert cli("replay", log).status == 0


def test_a_run_may_end_on_an_unanswered_call(cli, log):
    for name in ("turn_013", "turn_014"):
        shutil.rmtree(log / name)
    assert open_trace(log).ending.kind == "cut"
    outcome = cli("replay", log, "--json")
    assert (outcome.status, outcome.run["ending"]) == (0, "exhausted")


def test_a_misplaced_click_is_detected(cli, log):
    path = log / "turn_003" / "0009_computer_call_result.json"
    document = json.loads(path.read_text())
    document["item"]["action"]["x"] = 200
    path.write_text(json.dumps(document))
    assert cli("check", log, "--json").verdict("action.match")["evidence"]["done"] == "left click at (200, 161)"


def test_a_broken_file_is_named(cli, log):
    (log / "turn_004" / "0011_api_start.json").write_text('{\n"kwargs": oops}')
    outcome = cli("check", log)
    assert outcome.status == 2
    assert "0011_api_start.json:2: broken JSON" in outcome.err
