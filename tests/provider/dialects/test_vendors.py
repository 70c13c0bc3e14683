import json

import pytest

from simdesk.core.computer.actions import (
    Clear,
    Click,
    Drag,
    Finish,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Unknown,
    Wait,
)
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.llm.conversation import Call, Reply, Text, Tool
from simdesk.provider.dialects.declared.dialect import written
from simdesk.provider.dialects.dialect import UnsupportedAction
from tests.provider.dialects.test_dialects import TOOLS, dialect, heard

HERE, THERE = Point(1, 2), Point(3, 4)
XY, OLD_GEMINI = {"x": 1, "y": 2}, "gemini-3.1-pro-preview"
CLICK = "<tool_call><function=computer_use><parameter=action>left_click</parameter></function></tool_call>"


def said(speaker, *actions):
    calls = speaker.encode(actions, 1)
    return [(call.name, json.loads(call.arguments)) for call in calls]


@pytest.mark.parametrize(
    ("name", "actions", "calls"),
    [
        ("toolset", [Press(("tab",), 3)], [("key", {"text": "Tab", "repeat": 3})]),
        ("toolset", [Screenshot(Rect(1, 2, 3, 4))], [("zoom", {"region": [1, 2, 4, 6]})]),
        (
            "preview",
            [Press(("ctrl", "a")), Click(HERE, "middle")],
            [
                ("computer_call", {"action": {"type": "keypress", "keys": ["CTRL", "A"]}}),
                ("computer_call", {"action": {"type": "click", **XY, "button": "wheel"}}),
            ],
        ),
        (
            "batched",
            [Press(("down",)), Wait()],
            [("computer_call", {"actions": [{"type": "keypress", "keys": ["ARROWDOWN"]}, {"type": "wait"}]})],
        ),
        (
            "gemini",
            [Press(("enter",)), Press(("ctrl", "c"))],
            [("press_key", {"key": "Enter"}), ("hotkey", {"keys": ["Control", "c"]})],
        ),
    ],
)
def test_calls_are_spelled_as_the_vendors_models_spell_them(name, actions, calls):
    assert said(dialect(TOOLS[name]), *actions) == calls


def test_a_toolset_member_names_its_toolset_and_may_be_disabled():
    configs = {"configs": {"left_click_drag": {"enabled": False}, "key": None}}
    speaker = dialect([Tool("", "computer_toolset_20260801", json.dumps(configs))])
    calls = speaker.encode([Drag(HERE, THERE)], 1)
    assert [call.name for call in calls] == ["mouse_move", "left_mouse_down", "mouse_move", "left_mouse_up"]
    assert {call.extra for call in calls} == {'{"toolset_name":"computer"}'}
    assert heard(speaker, Call("id", "left_click", "{}")) == []


@pytest.mark.parametrize(
    ("model", "name"),
    [(OLD_GEMINI, "click_at"), ("gemini-3-flash", "click_at"), ("gemini-3.5-flash", "click"), ("gemini-4", "click")],
)
def test_geminis_vocabulary_follows_the_model(model, name):
    assert said(dialect(TOOLS["gemini"], model), Click(HERE)) == [(name, XY)]


def test_an_excluded_function_is_not_called():
    speaker = dialect([Tool("", "computerUse", '{"excludedPredefinedFunctions": ["hotkey"]}')])
    assert [name for name, _ in said(speaker, Press(("ctrl", "c")))] == ["key_down"] * 2 + ["key_up"] * 2


def test_typing_at_a_point_is_a_click_a_clearing_and_a_text():
    speaker = dialect(TOOLS["gemini"], OLD_GEMINI)
    call = Call("id", "type_text_at", json.dumps(XY | {"text": "a"}))
    assert heard(speaker, call) == [Click(HERE), Clear(), Type("a\n")]
    flags = {"press_enter": False, "clear_before_typing": False}
    assert said(speaker, Click(HERE), Type("a")) == [("type_text_at", XY | {"text": "a"} | flags)]


@pytest.mark.parametrize("action", [Screenshot(), Click(HERE, count=2), Click(HERE, "right"), Type("a")])
def test_old_gemini_does_not_fake_what_it_lacks(action):
    with pytest.raises(UnsupportedAction):
        dialect(TOOLS["gemini"], OLD_GEMINI).encode([action], 1)


def test_a_required_point_is_never_left_blank():
    with pytest.raises(UnsupportedAction, match="requires `x`"):
        dialect(TOOLS["batched"]).encode([Click()], 1)


def test_navigation_is_unknown():
    assert list(map(type, heard(dialect(TOOLS["gemini"]), Call("id", "go_back", "{}")))) == [Unknown]


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (f"I click.\n{CLICK}{CLICK.upper().replace('LEFT_CLICK', 'wait')}", [Click, Wait]),
        (f"I click. {CLICK}", [Click]),
        (f"<think>{CLICK}</think>Done.", []),
        (f"{CLICK}</think>{CLICK}", [Click]),
        (f"<think>{CLICK}", []),
        (CLICK.removesuffix("</tool_call>"), [Unknown]),
    ],
)
def test_qwens_grammar(text, kinds):
    assert list(map(type, heard(dialect([]), Text(text)))) == kinds


@pytest.mark.parametrize(
    ("action", "source"),
    [
        (Scroll(down=2), "scroll\n</parameter>\n<parameter=pixels>\n-200\n"),
        (Scroll(right=2), "hscroll\n</parameter>\n<parameter=pixels>\n200\n"),
        (Type("\n42\n"), "<parameter=text>\n\n42\n\n</parameter>"),
        (Move(HERE), "<parameter=coordinate>\n[1, 2]\n"),
        (Finish(success=False), "terminate\n</parameter>\n<parameter=status>\nfailure\n"),
        (Finish("Which?", asks=True), "call_user"),
    ],
)
def test_qwens_arguments(action, source):
    (block,) = written(Reply(dialect([]).encode([action], 1)), dialect([])).blocks
    assert source in block.text and heard(dialect([]), block) == [action]


def test_qwen_cannot_type_its_own_tags():
    with pytest.raises(UnsupportedAction, match="escape"):
        dialect([]).encode([Type("</parameter>")], 1)
