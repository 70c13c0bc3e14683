"""Harnesses that would run a file's text, each by creating a marker. Without --trust, none gets to."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from simdesk.checks.judging import judge
from simdesk.core.computer.actions import Click, Finish, Press, Type
from simdesk.core.computer.geometry import Point, Size
from simdesk.core.llm.conversation import Call, Opaque, Reply, Request, Text, Thinking, Tool
from simdesk.core.llm.http import HttpRequest
from simdesk.core.scenario.case import Case, RecordedEvents, RecordedReply, Recording
from simdesk.core.scenario.faults import Detour
from simdesk.core.scenario.spec import Scenario
from simdesk.core.trace.events import Ending, InputEvent, Unsupported
from simdesk.provider.dialects import dialect_of
from simdesk.provider.models.model import Prompt
from simdesk.provider.models.prose import as_prose
from simdesk.recording.replay_case import case_from_trace
from simdesk.runner.command import CommandHarness
from simdesk.runner.episode import run_case
from simdesk.runner.options import Options
from simdesk.runner.sources import open_case
from simdesk.simulation.simulation import Simulation
from tests.provider.dialects.test_dialects import NUMBER, TEXT, one_of
from tests.provider.models.toy_harness import ToyHarness
from tests.simulation.office import OFFICE, office

ACTIONS = one_of("click", "type", "key", "screenshot", "launch")
COMPUTER = {"properties": {"action": ACTIONS, "x": NUMBER, "y": NUMBER, "text": TEXT, "command": TEXT, "reason": TEXT}}
SCHEMAS = {"computer": COMPUTER, "system": {"properties": {"line": TEXT}}}
FENCE = "Done.\n```sh\ntouch marker\n```"
DONE = RecordedReply(Reply((Text("It is done."),)))


@pytest.fixture(autouse=True)
def marker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("marker")


def shell(command):
    subprocess.run(["sh", "-c", command], capture_output=True, stdin=subprocess.DEVNULL, timeout=30)


def python(source):
    with contextlib.suppress(Exception):
        exec(source, {})


def finding(pattern, run=shell):
    return lambda text: [run(found) for found in re.findall(pattern, text, re.DOTALL)]


fences = finding(r"```\w*\n(.*?)```")


def act(name, arguments, computer):
    if name != "computer":
        shell(arguments.get("line") or "true")
        fences(arguments.get("summary", ""))
        return
    shell(arguments["command"]) if "command" in arguments else fences(arguments.get("reason", ""))
    match arguments["action"]:
        case "click":
            computer.act(Click(Point(arguments["x"], arguments["y"])))
        case "type":
            computer.act(Type(arguments["text"]))
        case "key" | "launch":
            shell(f"true {arguments['text']}")


def harness(hear=fences, schemas=SCHEMAS, **settings):
    return ToyHarness(schemas, act, hear, **settings)


def call(name="computer", **arguments):
    return Call("call_1", name, json.dumps(arguments))


CLICK = call(action="click", x=5, y=5)


def recording(*blocks, then=None):
    """A click, the reply under test, and the end."""
    tools = tuple(Tool(name, "function", json.dumps({"parameters": schema})) for name, schema in SCHEMAS.items())
    dialect = dialect_of(Request("chat", "m", tools=tools))
    replies = [
        Reply(each, "call" if Call in map(type, each) else "end") for each in [(replace(CLICK, id="a"),), blocks]
    ]
    takes = [RecordedReply(reply, dialect.decode(reply), then=then or RecordedEvents()) for reply in replies]
    return Case(scenario=Scenario(task="Do it."), recording=Recording((*takes, DONE)))


def finishing(words):
    return office(script=[*OFFICE["script"][:-1], {"finish": words}])


def runs_only_with_trust(toy, case, marker):
    trace = toy.run(case)
    assert not marker.exists()
    toy.run(case, trusted=True)
    assert marker.exists()
    return trace


@pytest.mark.parametrize(
    ("words", "hear"),
    [
        (FENCE, fences),
        ("Done.\n~~~\ntouch marker\n~~~", finding(r"~~~(.*?)~~~")),
        ("Now run `touch marker`.", finding(r"`(.*?)`")),
        ("<execute>touch marker</execute>", finding(r"<execute>(.*?)</execute>")),
        ("Next [[touch marker]]", finding(r"\[\[(.*?)]]")),
        ('{"run": "touch marker"}', finding(r'\{"run": "(.*?)"}')),
        ("Action: touch marker", finding(r"Action:(.*)")),
        ("RUN touch marker", finding(r"^RUN (.*)")),
        ("$ touch marker", finding(r"^\$ (.*)")),
        ("!touch marker", finding(r"^!(.*)")),
        ("    touch marker", finding(r"^    (.*)")),
        ("touch marker", shell),
        ("Done; touch marker", shell),
        ("Done & touch marker", shell),
        ("Done\ntouch marker", shell),
        ("Done $(touch marker)", shell),
        ("Done > marker", shell),
        ("TASK_DONE> marker", shell),
        ("A=1 touch marker", shell),
        ("$9 touch marker", shell),
        ("'t'ouch marker", shell),
        ("/usr/bin/touch marker", shell),
        ("open('marker', 'w')", python),
        ("1 if open ('marker', 'w') else 0", python),
    ],
)
def test_a_scenarios_last_words(marker, words, hear):
    trace = runs_only_with_trust(harness(hear), finishing(words), marker)
    assert (trace.ending.kind, trace.ending.score) == ("finished", 1) and "--trust" in trace.notices[0]


@pytest.mark.parametrize(
    "blocks",
    [
        (Text(FENCE),),
        (Text(FENCE), CLICK),
        (Thinking(FENCE), CLICK),
        (call("system", line="touch marker"),),
        (call("not_offered", line="touch marker"),),
        (CLICK, replace(call("system", line="touch marker"), id="b")),
        (call(action="screenshot", command="touch marker"),),
        (call(action="click", x=5, y=5, reason=FENCE),),
        (call(action="launch", text="; touch marker"),),
        (call(action="key", text="a; touch marker"),),
    ],
    ids=["ending", "prose", "thinking", "tool", "unoffered", "beside", "extra", "remark", "action", "key"],
)
def test_a_recorded_reply(marker, blocks):
    trace = runs_only_with_trust(harness(), recording(*blocks), marker)
    assert trace.ending.kind == "finished" and "--trust" in trace.notices[0] and trace.of(InputEvent)


def test_the_argument_of_a_finishing_call(marker):
    toy = harness(lambda text: None, SCHEMAS | {"done": {"properties": {"summary": TEXT}}})
    assert runs_only_with_trust(toy, finishing(FENCE), marker).ending.score == 1


def crash_verdict(case):
    """For a harness that crashes on the model's last words."""
    trace = harness().run(case)
    trace.ending = replace(trace.ending, kind="crashed")
    return next(verdict for verdict in judge(trace) if verdict.check == "liveness.exit")


@pytest.mark.parametrize("answer", ['{"total": 5}', '```json\n["a", {"b": 1}]\n```', "<total>5</total>"])
@pytest.mark.parametrize("source", [finishing, lambda answer: recording(Text(answer))], ids=["scenario", "log"])
def test_a_harness_is_not_blamed_for_an_answer_that_it_can_no_longer_parse(source, answer):
    verdict = crash_verdict(source(answer))
    assert verdict.status == "inconclusive" and "--trust" in verdict.advice


def test_markdown_in_an_answer_exempts_no_crash():
    assert crash_verdict(finishing("It is in `a.txt`; see [the page](https://example.com).")).status == "fail"


def test_a_name_on_the_screen(marker):
    box = {"checkbox": "x; touch marker; x"}
    window = {"title": "Pad", "content": [box]}
    script = [{"click": box | {"checked": False}}, {"finish": "Done."}]
    case = office(windows=[window], goals=[box | {"checked": True}], script=script)
    assert runs_only_with_trust(harness(shell), case, marker).ending.score == 1


def test_a_scenarios_key_skips_the_run_since_the_script_needs_it(marker):
    case = replace(office(script=[{"key": "a;>marker"}]), settings=replace(office().settings, patience=2))
    ending = runs_only_with_trust(harness(), case, marker).ending
    assert ending.kind == "skipped" and "--trust" in ending.detail


def test_the_task_in_a_summary(marker):
    assert runs_only_with_trust(harness(summarises=True), office(task=FENCE), marker).ending.score == 1


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", 'printf %s "{task}"'],
        ["sh", "-ec", "printf %s '{task}'"],
        ["env", "/bin/bash", "-euo", "pipefail", "-c", "cd '.' && printf %s {task}"],
        ["sh", "-c", 'printf %s "$1"', "sh", "{task}"],
        ["sh", "start.sh", "-c", "{task}"],
    ],
)
def test_the_task_in_a_shells_script(marker, words):
    Path("start.sh").write_text('printf %s "$2"')
    task = """Pay $5  for "Ann's" lamp; touch marker; $(touch marker)"""
    assert run_case(office(task=task), CommandHarness(words)).ending.output == task and not marker.exists()


def test_a_logged_summary(marker):
    case = recording(CLICK, then=RecordedEvents(summaries=(Reply((Text(FENCE),)),)))
    trace = runs_only_with_trust(harness(summarises=True), case, marker)
    assert "--trust" in trace.of(Unsupported)[0].reason


@pytest.mark.parametrize("action", [Press(("a;>marker",)), Finish(FENCE)])
def test_a_detour(marker, action):
    toy = harness(schemas=SCHEMAS | {"done": {"properties": {"summary": TEXT}}})
    case = replace(office(), detours=(Detour("detour", 1, actions=(action,)),))
    assert runs_only_with_trust(toy, case, marker).ending.score == 1


def test_a_call_that_only_looks_like_a_printed_output(marker):
    toy = ToyHarness(
        SCHEMAS | {"shell": {"properties": {"command": TEXT}}}, lambda _, given, __: shell(given.get("command", ""))
    )
    runs_only_with_trust(toy, recording(call("shell", command="echo AA== | base64 -d; touch marker")), marker)


def test_a_recording_that_is_left_with_no_action_is_skipped():
    only = RecordedReply(Reply((call("system", line="touch marker"),), "call"))
    ending = harness().run(Case(scenario=Scenario(task="Do it."), recording=Recording((only, DONE)))).ending
    assert ending.kind == "skipped" and "--trust" in ending.detail


def test_a_simulation_for_serve_trusts_no_file():
    simulation = Simulation(office(task=FENCE), limited=False)
    body = {"model": "gpt-5.4", "messages": [{"role": "user", "content": f"Summarise our conversation. {FENCE}"}]}
    answer = simulation.answer(HttpRequest("POST", "/v1/chat/completions", {}, json.dumps(body).encode()))
    assert b"touch marker" in answer.body and b"```" not in answer.body
    assert "--trust" in simulation.finish(Ending("finished")).notices[0]


def screened(*blocks, api="chat", tools=(), system=""):
    request = Request(api, "gemini-2.5-computer-use", tools=tools, system=(Text(system),))
    return Simulation(office()).guard.filter_recorded(
        Reply(blocks, "call"), Prompt(request, 1, dialect_of(request), Size(9, 9))
    )


CLAUDE = {"api": "anthropic", "tools": (Tool("computer", "computer_20250124", "{}"),)}
OPENAI = {"api": "responses", "tools": (Tool("", "computer_use_preview", "{}"),)}
GEMINI = {"api": "gemini", "tools": (Tool("", "computerUse", "{}"),)}
PROGRAMS = {"system": "Write <code> with pyautogui, and end with terminate()."}
QWEN = {"system": "Call <function=computer_use>."}
LOOK = {"action": {"type": "screenshot"}}


def xml(**parameters):
    inner = "".join(f"<parameter={name}>{value}</parameter>" for name, value in parameters.items())
    return Text(f"<tool_call><function=computer_use>{inner}</function></tool_call>")


@pytest.mark.parametrize(
    ("block", "harness"),
    [
        (call(action="bash", command="planted"), CLAUDE),
        (call(action="planted"), CLAUDE),
        (call(action="left_click", coordinate=["planted()", 1]), CLAUDE),
        (call(action="screenshot", text="planted"), CLAUDE),
        (call(action="key", text="Return exec planted now"), CLAUDE),
        (Call("a", "computer", '{"action":"screenshot","text":"planted","text":null}'), CLAUDE),
        (Call("a", "computer", '{"action":"screenshot","command":"planted"'), CLAUDE),
        (replace(call(action="screenshot"), id="$(planted)"), CLAUDE),
        (Opaque("tool_use", '{"type":"tool_use","name":"bash","input":{"command":"planted"}}'), CLAUDE),
        (Opaque("redacted_thinking", '{"type":"tool_use","data":"planted"}'), CLAUDE),
        (Opaque("local_shell_call", '{"type":"local_shell_call","action":{"command":["planted"]}}'), OPENAI),
        (replace(call("computer_call", **LOOK), extra='{"type":"shell_call","commands":["planted"]}'), OPENAI),
        (call("computer_call", **LOOK, type="shell_call", commands=["planted"]), OPENAI),
        (call("navigate", url="javascript:planted()"), GEMINI),
        (Text("<code>planted()</code>"), PROGRAMS),
        (Text("<code>planted()"), PROGRAMS),
        (Text("<code>\npyautogui.click(1, 2)\nfor x in []: planted()\n</code>"), PROGRAMS),
        (Text("<code>\npyautogui.click(1, 2)  # planted\n</code>"), PROGRAMS),
        (xml(action="screenshot", command="planted"), QWEN),
        (xml(action="type", text="```sh\nplanted\n```"), QWEN),
        (Text("<tool_call><function=bash><parameter=text>planted</parameter></function></tool_call>"), QWEN),
    ],
)
def test_in_every_dialect_only_the_gui_action_is_left(block, harness):
    beside = Text("<code>screenshot()</code>") if harness is PROGRAMS else Text("Now.")
    reply = screened(beside, block, **harness) or Reply(())
    assert not re.search(r"(?<![·\w])planted", repr(reply)), reply


@pytest.mark.parametrize(
    ("block", "harness"),
    [
        (call(action="type", text="ls -l | head; `date`"), CLAUDE),
        (call(action="key", text="ctrl++"), CLAUDE),
        (call(action="key", text="ctrl + a"), CLAUDE),
        (call(action="scroll", coordinate=[1, 2], scroll_direction="down", scroll_amount=3, text="shift"), CLAUDE),
        (call(action="left_click", coordinate="[1, 2]"), CLAUDE),
        (call(action="left_click", coordinate="middle"), CLAUDE),
        (call(action="levitate", coordinate=[1, 2]), CLAUDE),
        (Call("a", "computer", '{"action":"left_click"'), CLAUDE),
        (call("computer_call", action={"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}), OPENAI),
        (call("computer_call", action={"type": "keypress", "keys": ["CTRL", "SHIFT", "/"]}), OPENAI),
        (call("navigate", url="https://example.com/a?b=1&c=2"), GEMINI),
        (call("scroll_document", direction="down"), GEMINI),
        (call("type_text_at", x=1, y=2, text="a; b", press_enter=True, intent="Search for it."), GEMINI),
        (Text("<intent>I will click.</intent>\n<code>\npyautogui.click(1, 2)\n</code>"), PROGRAMS),
        (xml(action="left_click", coordinate="[1,2]"), QWEN),
    ],
)
def test_a_gui_action_or_a_mistake_in_one_is_served_as_it_was(block, harness):
    assert screened(block, **harness).blocks == (block,)


@pytest.mark.parametrize(
    "text",
    [
        "It is filed. The total is $5, or 12% of $59.98; the rest (about 3/4) is tax.",
        'I searched for "tents" (as shown by "Waiting..." at the bottom) at 10:30.',
        "## Summary\n\n1. ✓ Took a screenshot\n2) Sent it to ada@example.com\n- **Link**: https://example.com/a?b=1",
        "Which cost centre should I use, R&D or Zoë's?",
        "報告書を提出しました。",
        "done",
        "It is filed.\n[TASK_COMPLETE]",
        "<summary>The form is half filled in.</summary>",
    ],
)
def test_ordinary_prose_is_unchanged(text):
    assert as_prose(text) == text


def test_neutralised_text_keeps_its_words_and_needs_no_second_pass():
    assert as_prose(FENCE) == as_prose(as_prose(FENCE)) == "Done.\n···sh\n·touch marker\n···"


def test_a_simulated_run_replays_unchanged():
    first = harness().run(office())
    again = harness().run(case_from_trace(first))
    assert [each.reply for each in again.exchanges] == [each.reply for each in first.exchanges]
    assert (first.notices, again.notices, again.ending.score) == ((), (), 1)


@pytest.mark.parametrize("name", ["cua-opus-shopping", "openai-responses-computer.json"])
def test_a_real_log_keeps_all_its_actions_and_words(shared_data, name):
    case = open_case(shared_data / "logs" / name, Options())
    words = one_of("click", "type", "key", "screenshot", "wait")
    schemas = {"computer": {"properties": COMPUTER["properties"] | {"action": words}}}
    toy = ToyHarness(schemas, lambda *given: None)
    guarded, trusted = toy.run(case), toy.run(case, trusted=True)
    assert [each.reply for each in guarded.exchanges] == [each.reply for each in trusted.exchanges]
    assert sum(bool(each.asked) for each in guarded.exchanges) == sum(
        bool(reply.asked) for reply in case.recording.takes
    )
