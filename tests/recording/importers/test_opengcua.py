import json
import shutil
import zipfile
from pathlib import Path

import PIL.Image
import pytest

from simdesk.checks.judging import all_verdicts
from simdesk.core.computer.actions import Click, Finish, Program
from simdesk.core.errors import InputError
from simdesk.core.llm.conversation import images_in, texts_in
from simdesk.core.llm.exchange import Usage
from simdesk.core.trace.events import InputEvent, ScreenshotEvent, UserMessage, UserStop
from simdesk.core.trace.file import load_trace
from simdesk.recording.importers import open_trace, open_traces
from simdesk.runner.cases import case_from_source

SYSTEM = {"role": "system", "content": "Answer in <code>, and look with mu.emit."}
CLICK, IMAGE = "await ui.vision.click(500, 500)", "images/image_ab.webp"
USAGE = {"prompt_tokens": 50, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 40}}


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def step(code, heard="", returncode=0, feedback="Previous execution", answer=""):
    result = {"feedback": feedback, "status": {"returncode": returncode}, "user_response": answer}
    turn = {"user_response": heard, "actual_result": result}
    shown = {"input_screenshot": IMAGE, "output_screenshots": [IMAGE]}
    return {"raw_model_response": f"<code>{code}</code>", "turn": turn, "usage": USAGE} | shown


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run" / "images").mkdir(parents=True)
    PIL.Image.new("RGB", (800, 500), "teal").save(tmp_path / "run" / IMAGE, lossless=True)

    def write(*steps, window=100, **fields):
        turns = []
        for number, each in enumerate(steps):
            parts = [{"type": "text", "text": f"Step {number}"}, {"type": "image_ref", "image": Path(IMAGE).name}]
            turns += [{"role": "user", "content": parts}]
            messages = [SYSTEM, {"role": "user", "content": "Send it"}, *turns[1 - 2 * window :]]
            save(tmp_path / "run" / "steps" / f"step_{number}.json", {"messages": messages})
            turns += [{"role": "assistant", "content": each.get("raw_model_response", "")}]
        config = {"model_name": "qwen3-vl-plus", "llm_protocol": "openai"}
        root = {"task": "Send it", "session_id": "s", "started_at": None, "status": "success", "config": config}
        root["steps"] = [{"step": number} | each for number, each in enumerate(steps)]
        return save(tmp_path / "run" / "traj.json", root | fields).parent

    return write


def alarms(trace):
    return {verdict.check for verdict in all_verdicts(trace) if verdict.is_fail_or_warn}


def test_a_run_is_checked_and_replayed(cli, run):
    trace = open_trace(folder := run(step(CLICK), step("terminate()")))
    assert [exchange.actions for exchange in trace.exchanges] == [[Click((500, 500))], [Finish()]]
    assert [image.size for image in images_in(trace.exchanges[1].request.messages)] == [(800, 500)] * 2
    assert (trace.exchanges[0].reported, len(trace.of(ScreenshotEvent)), alarms(trace)) == (
        Usage(10, 40, 0, 5),
        3,
        set(),
    )
    replayed = load_trace(Path(cli("replay", folder, "--harness", "gui", "--json").run["trace"]))
    for each in (trace, replayed):
        assert [event.action for event in each.of(InputEvent)] == [Click((400, 250))]


def test_only_kept_requests_can_break_the_prefix(run):
    folder = run(*[step(CLICK) | {"usage": None}] * 20, window=8)
    assert alarms(open_trace(folder)) == {"cache.prefix"}
    (folder / "steps" / "step_3.json").unlink()
    shutil.rmtree(folder / "images")
    trace = open_trace(folder)
    assert (len(trace.answered), len(trace.notices), alarms(trace)) == (20, 2, set())


def test_recorded_requests_have_their_retries_and_summaries(run):
    folder = run(step(CLICK), step("terminate()"))
    task = {"role": "user", "content": "Send it"}
    asked = [("action", 0, [SYSTEM, task], CLICK), ("compaction", None, [task], ""), ("action", 1, [SYSTEM, task], "1")]
    for second, (purpose, number, messages, code) in enumerate(asked):
        place, request = folder / "model_requests" / str(9 - second), {"model": "qwen3-vl-plus", "messages": messages}
        record = {"purpose": purpose, "created_at": f"2027-01-01T00:00:0{second}", "metadata": {"step": number}}
        save(place / "request.json", record | {"request": request})
        raw = {"assistant": {"role": "assistant", "content": f"<code>{code}</code>"}}
        save(place / "attempt_0002.json", {"raw": raw, "finish_reason": "stop", "usage": USAGE})
    save(place / "attempt_0001.json", {"http_status": 503, "error": {"type": "HTTPError"}})
    trace = open_trace(folder)
    seen = [(each.aside, each.injected and each.injected.status) for each in trace.exchanges]
    assert seen == [(False, None), (True, None), (False, 503), (False, None)]
    assert ("wire" in trace.lacks, trace.exchanges[0].reported.read) == (False, 40)


def test_what_the_user_and_the_driver_do(run):
    failed = step(CLICK, returncode=1, feedback="MuError: TARGET_OCCLUDED: it is covered\nMore")
    steps = [
        step("ask_user('Who?')", answer="Ada"),
        failed,
        {},
        step(CLICK, heard="Try again"),
        step(CLICK),
        step(CLICK),
    ]
    later = {"user_messages": [{"step": 4, "text": "Quickly"}], "tasks": [{}, {"first_step": 5, "task": "Now file it"}]}
    shutil.rmtree((folder := run(*steps, aborts=[{"step": 2}], **later)) / "steps")
    trace = open_trace(folder)
    said = [(event.text, event.question) for event in trace.of(UserMessage)]
    assert said == [("Ada", "Who?"), ("Try again", None), ("Quickly", None), ("Now file it", None)]
    receipt = trace.of(InputEvent)[0].receipt
    assert (receipt.code, receipt.message, len(trace.of(UserStop))) == ("TARGET_OCCLUDED", "it is covered", 1)
    assert "user.stop" not in alarms(trace)


@pytest.fixture
def released(tmp_path):
    steps = [
        {"task_goal": "Send it", "prediction": "I look.", "action": {"code": "bash('ls')"}, "bash_result": "a.txt"},
        {"prediction": "<code>pyautogui.click(500, 500)</code>", "action": {"code": "pyautogui.click(500, 500)"}},
        {"prediction": None, "action": {"action_type": "finished", "status": "success", "answer": "Sent"}},
    ]
    attempts = {"001_a": {"run_id": "a", "traj": steps, "result": "score: 0.5"}, "002_a": {"run_id": "a", "traj": []}}
    attempts["003_a"] = attempts["001_a"]
    with zipfile.ZipFile(tmp_path / "attempts", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(save(tmp_path / "traj.json", {"_meta": {"fps": 1}} | attempts), "traj.json")
    return tmp_path / "attempts"


@pytest.mark.parametrize("name", ["attempts", "traj.json"])
def test_a_released_attempt(released, name):
    trace = open_trace(released.with_name(f"{name}#001_a"))
    wanted = [[Program("bash('ls')", "opengcua")], [Click((500, 500))], [Finish("Sent")]]
    assert [exchange.actions for exchange in trace.exchanges] == wanted
    assert list(texts_in(trace.exchanges[1].request.messages_since_reply())) == ["a.txt"]
    assert (trace.exchanges[1].space, trace.ending.score, alarms(trace)) == ((1000, 1000), 0.5, set())


def test_an_attempt_is_picked_by_its_name(cli, released):
    assert cli("check", f"{released}#001_a", "--json").run["score"] == 0.5
    assert case_from_source(f"{released}#001_a").scenario.task == "Send it"
    assert "did you mean '001_a'" in cli("replay", f"{released}#01_a", "--harness", "gui").err


def test_every_attempt_with_steps_is_a_run(released):
    assert [source.name for source, _ in open_traces(released)] == ["attempts#001_a", "attempts#003_a"]


def test_an_archive_may_be_too_large_or_cut(released, monkeypatch):
    monkeypatch.setattr("simdesk.recording.importers.opengcua.MAX_LOG_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to"):
        open_trace(released)
    released.write_bytes(released.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be unpacked"):
        open_trace(released)
