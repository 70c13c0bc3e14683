"""A typed password is masked alike in the replies, the history and the input, so `check` and `replay` still work."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from simdesk.core.computer.actions import Click, KeyDown, KeyUp, Press, Type
from simdesk.core.computer.driver import APPLIED, Node, Operate, Tree
from simdesk.core.computer.geometry import Rect
from simdesk.core.llm.http import HttpRequest
from simdesk.core.trace.events import ClipboardEvent, Ending, InputEvent, TreeEvent
from simdesk.core.trace.file import load_trace, save_trace
from simdesk.recording.recorder.proxy import ProxiedExchange
from simdesk.recording.recorder.recorder import Recorder
from simdesk.recording.recorder.text_redactor import TextRedactor
from simdesk.recording.trace_builder import TraceBuilder
from tests.processes import eventually
from tests.recording.recorder.recording import MESSAGE, image_block, png
from tests.recording.recorder.test_proxy import START

PASSWORD = "Qz7!wj9K"
TASK = f"Log in with the password {PASSWORD} and stop."
TOOL = {"type": "computer_20250124", "name": "computer", "display_width_px": 400, "display_height_px": 300}
HEADERS = {"anthropic-version": "2023-06-01", "anthropic-beta": "computer-use-2025-01-24"}
KEYS = ["shift+q", "z", "7", "exclam", "w", "j", "9", "K"]


class Run:
    """Plays the harness, the vendor and the recorder hooks for a recorder."""

    def __init__(self, path, task):
        self.recorder, self.path = Recorder(path, "", TextRedactor(), ()), path
        self.messages = [{"role": "user", "content": [{"type": "text", "text": task}, self.look()]}]

    def look(self):
        self.report("/screenshot", {}, picture := png((400, 300), (len(getattr(self, "messages", "")), 0, 0)))
        return image_block(picture)

    def report(self, path, fields, data=b""):
        self.recorder.handle_hook_report(HttpRequest("POST", path, {}, msgspec.json.encode(fields) + b"\n" + data))

    def exchange(self, response):
        body = {"model": "claude-sonnet-4-5", "max_tokens": 999, "tools": [TOOL], "messages": self.messages}
        proxied = ProxiedExchange(HttpRequest("POST", "/v1/messages", HEADERS, json.dumps(body).encode()), status=200)
        proxied.body += response
        proxied.finished.set()
        self.recorder.handle_proxy_update(proxied)

    def step(self, arguments, *done, says="", streamed=False):
        call = {"type": "tool_use", "id": f"toolu_{len(self.messages):03d}", "name": "computer", "input": arguments}
        content = [{"type": "text", "text": says}, call] if says else [call]
        whole = json.dumps(MESSAGE | {"content": content, "stop_reason": "tool_use"}).encode()
        self.exchange(stream_of(call) if streamed else whole)
        for action in done:
            if isinstance(action, ClipboardEvent):
                self.report("/clipboard", {}, action.text.encode())
            else:
                actions = [{"action": action, "pointer": [1, 1]}]
                self.report("/input", {"actions": actions, "receipt": APPLIED, "screen": [400, 300], "gap": ""})
        echo = {"type": "text", "text": f"Sent {arguments.get('text', 'a click')}"}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": [echo, self.look()]}
        self.messages += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]

    def click(self, says=""):
        self.step({"action": "left_click", "coordinate": [50, 60]}, Click((50, 60)), says=says)

    def type(self, text, *done, **options):
        self.step({"action": "type", "text": text}, *(done or [Type(text)]), **options)

    def finish(self):
        self.exchange(json.dumps(MESSAGE | {"content": [{"type": "text", "text": "Done."}]}).encode())
        self.recorder.close(Ending("finished"))
        return load_trace(self.path)


def stream_of(call):
    events = [{"type": "content_block_start", "index": 0, "content_block": call | {"input": {}}}]
    for piece in re.findall("..?", json.dumps(call["input"])):
        delta = {"type": "input_json_delta", "partial_json": piece}
        events.append({"type": "content_block_delta", "index": 0, "delta": delta})
    events.append({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})
    return START + "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def held_keys():
    for character in PASSWORD:
        key = {"!": "1"}.get(character, character.lower())
        stroke = [KeyDown((key,)), KeyUp((key,))]
        yield from stroke if key == character else [KeyDown(("shift",)), *stroke, KeyUp(("shift",))]


def key_by_key(run):
    for name in KEYS:
        run.step({"action": "key", "text": name}, Press(tuple(name.split("+"))))


WAYS = {
    "whole": lambda run: run.type(PASSWORD),
    "streamed": lambda run: run.type(PASSWORD, streamed=True),
    "in chunks": lambda run: run.type(PASSWORD, *map(Type, re.findall("...?", PASSWORD))),
    "by presses": lambda run: run.type(PASSWORD, *(Press((each,)) for each in PASSWORD)),
    "by held keys": lambda run: run.type(PASSWORD, *held_keys()),
    "pasted": lambda run: run.type(
        PASSWORD, ClipboardEvent(0, PASSWORD), Press(("ctrl", "v")), ClipboardEvent(0, "the user's own")
    ),
    "asked in pieces": lambda run: [run.type(piece) for piece in (PASSWORD[:3], PASSWORD[3:5], PASSWORD[5:] + "\n")],
    "asked key by key": key_by_key,
}


def typed_in(path):
    """Every text and key in the file that could be a part of the password."""
    text = re.sub(r'"data":"[^"]*"', "", path.read_text()).replace("\\", "")
    return {
        piece
        for piece in re.findall(r'(?:"text": ?"(?:Sent )?|"keys":\[(?:"shift",)?")([^"]+)"', text)
        if piece in (*KEYS, "q", "k", "1") or piece.removesuffix("n") in PASSWORD or PASSWORD[:3] in piece
    }


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_in_the_task", [True, False])
def test_a_password_is_masked_however_it_is_typed(cli, tmp_path, way, is_in_the_task):
    run = Run(tmp_path / "run.simtrace", TASK if is_in_the_task else "Log in.")
    run.type("bob")
    run.click("" if is_in_the_task else "The name is in. I will click the password field.")
    WAYS[way](run)
    run.click()
    run.type("lamp")
    trace = run.finish()
    assert not typed_in(run.path) and "user's own" not in run.path.read_text()
    texts = [event.action.text for event in trace.of(InputEvent) if isinstance(event.action, Type)]
    assert (texts[0], texts[-1], trace.notices) == ("bob", "lamp", ())
    checked = cli("check", run.path, "--json")
    assert (checked.status, checked.verdict("action.match")["status"]) == (0, "pass")
    replayed = cli("replay", run.path, "--json")
    assert (replayed.status, replayed.verdict("action.match")["status"]) == (0, "pass")
    assert way == "pasted" or "diverged" not in cli("replay", run.path).out


@pytest.mark.parametrize("typed", ["Qz7wj9K", "Qz7!w", "qz7!wj9k", "Qz7\\!wj9K", "z7!wj9K", PASSWORD * 2, "Qz7!wj9KK"])
def test_a_mistyped_password_is_masked_and_still_fails_the_check(cli, tmp_path, typed):
    run = Run(tmp_path / "run.simtrace", TASK)
    run.type(PASSWORD, Type(typed))
    run.finish()
    assert not re.search("z7|wj9", re.sub(r'"data":"[^"]*"', "", run.path.read_text()))
    assert cli("check", run.path, "--json").verdict("action.match")["status"] == "fail"


def test_a_common_word_is_masked_only_as_the_password(cli, tmp_path):
    run = Run(tmp_path / "run.simtrace", "Open the latest test. The password is test.")
    run.type("test", *map(Type, "test"))
    run.click()
    run.type("a test")
    trace = run.finish()
    assert trace.case.scenario.task == "Open the latest test. The password is [password-1]."
    assert [each.text for exchange in trace.exchanges for each in exchange.actions if isinstance(each, Type)] == [
        "[password-1]",
        "a test",
    ]
    assert cli("check", run.path, "--json").verdict("action.match")["status"] == "pass"


@pytest.mark.parametrize("password", ["correct horse battery staple", "amazing"])
def test_a_password_that_reads_like_prose_is_known_once_it_is_typed(tmp_path, password):
    run = Run(tmp_path / "run.simtrace", f"The password is {password} remember that.")
    run.type(password)
    assert run.finish().case.scenario.task == "The password is [password-1] remember that."
    assert password not in run.path.read_text()


def test_a_password_that_the_model_leaves_unfinished_is_masked(tmp_path):
    run = Run(tmp_path / "run.simtrace", TASK)
    for name in KEYS[:5]:
        run.step({"action": "key", "text": name}, Press(tuple(name.split("+"))))
    assert len(run.finish().answered) == 6 and not typed_in(run.path)


@pytest.mark.parametrize("harness", ["--set=api=chat", "--harness=opengcua", "--harness=qwen-cua"])
def test_single_keys_are_masked_in_other_dialects(cli, tmp_path, monkeypatch, harness):
    run = Run(tmp_path / "run.simtrace", "Log in.")
    key_by_key(run)
    run.finish()
    replay = Path(cli("replay", run.path, harness, "--json").run["trace"])
    monkeypatch.setenv("LOGIN_PASSWORD", PASSWORD)
    assert cli("redact", replay, "--out", "shared.simtrace").status == 0
    keys = re.compile(r"""["'][z7!wj]\\?["']""")
    assert keys.search(replay.read_text()) and not keys.search(Path("shared.simtrace").read_text())
    replayed = cli("replay", "shared.simtrace", harness)
    assert replayed.status == 0 and "diverged" not in replayed.out, replayed.out


def test_no_part_of_a_password_is_written_while_it_is_being_typed(tmp_path):
    run = Run(tmp_path / "run.simtrace", TASK)
    run.click()
    for piece in (PASSWORD[:3], PASSWORD[3:5], PASSWORD[5:]):
        run.type(piece)
        events = len(run.messages) // 2 * 3 + 1
        eventually(lambda events=events: run.recorder.event_count == events)
        assert not typed_in(run.path)
    assert len(run.finish().answered) == 5


def test_a_password_that_is_recognised_late_is_taken_out_of_earlier_lines_at_once(tmp_path):
    run = Run(tmp_path / "run.simtrace", f"Get in by {PASSWORD} please.")
    run.click()
    eventually(lambda: PASSWORD in run.path.read_text())
    run.type(PASSWORD, says="Now I type the password.")
    run.click()
    eventually(lambda: PASSWORD not in run.path.read_text())
    trace = run.finish()
    assert (trace.case.scenario.task, len(trace.answered)) == ("Get in by [password-1] please.", 4)
    assert len(trace.images.data) == 4 and [*tmp_path.iterdir()] == [run.path]


def test_long_typing_does_not_keep_the_recording_off_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("simdesk.recording.recorder.recorder._MAX_HELD_EVENTS", 60)
    run = Run(tmp_path / "run.simtrace", TASK)
    for _ in range(15):
        run.step({"action": "key", "text": "a"}, Press(("a",)))
    key_by_key(run)
    eventually(lambda: load_trace(run.path).answered)
    assert len(run.finish().answered) == 24 and not typed_in(run.path)


def test_redact_masks_the_password_of_a_simulated_run(cli, tmp_path):
    trace = cli("run", "locked-screen", "--json").run["trace"]
    assert cli("redact", trace, "--out", "shared.simtrace").status == 0
    assert "Tr0ub4dor" not in (tmp_path / "shared.simtrace").read_text()
    assert cli("check", "shared.simtrace").status == 0


@pytest.mark.parametrize(
    "actions",
    [
        [Click((5, 5)), Type("bob\totter\n")],
        [Click((5, 5)), Type("bob"), Click((5, 25)), Type("ott"), Type("er")],
        [Operate("1", "set_value", "bob"), Operate("2", "set_value", "otter")],
    ],
)
def test_redact_masks_what_a_tree_shows_to_be_a_password_field(cli, tmp_path, actions):
    builder = TraceBuilder("log")
    fields = [Node("1", "textbox", "A", Rect(0, 0, 99, 20)), Node("2", "password", "B", Rect(0, 20, 99, 20))]
    builder.trace.events += [TreeEvent(0, Tree(fields)), *(InputEvent(0, action) for action in actions)]
    save_trace(builder.finish("Log in."), tmp_path / "run.simtrace")
    assert cli("redact", "run.simtrace", "--out", "shared.simtrace").status == 0
    text = (tmp_path / "shared.simtrace").read_text()
    assert "bob" in text and "[password-1]" in text and "ott" not in text


def test_redact_masks_pieces_in_the_case_of_a_replay(cli, tmp_path):
    run = Run(tmp_path / "run.simtrace", "Log in.")
    WAYS["asked in pieces"](run)
    run.finish()
    replay = Path(cli("replay", run.path, "--json").run["trace"])
    assert cli("redact", replay, "--redact", PASSWORD, "--out", "shared.simtrace").status == 0
    assert typed_in(replay) and not typed_in(tmp_path / "shared.simtrace")
