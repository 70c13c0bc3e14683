"""One declaration writes a reply and reads it back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simdesk.core.computer.actions import Click, Finish, Press, Scroll, Type, Unknown
from simdesk.core.computer.geometry import Point
from simdesk.core.llm.conversation import Reply, Request, Text
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.provider.dialects import format_dialect
from simdesk.provider.dialects.declared.dialect import written
from simdesk.provider.dialects.dialect import UnsupportedAction

FORMATS = {
    "json": ReplyFormat(
        "```json\n{calls}\n```", {"click": '{"do": "tap", "at": [{x}, {y}]}', "type": '{"do": "say", "s": "{text}"}'}
    ),
    "python": ReplyFormat("Thought: {thought}\nAction: {calls}", {"click": "tap({x}, y={y})", "type": "say('{text}')"}),
    "xml": ReplyFormat(actions={"click": '<tap x="{x}" y="{y}"/>', "type": "<say>{text:xml}</say>"}),
    "line": ReplyFormat(actions={"click": "TAP {x},{y}", "type": "SAY {text}"}, separator="\n"),
}


def dialect_of(declaration):
    return format_dialect(declaration, Request("chat", "m"))


def write(declaration, *actions):
    dialect = dialect_of(declaration)
    (block,) = written(Reply(dialect.encode(actions, 1)), dialect).blocks
    return block.text


def read(declaration, text):
    return [action for asked in dialect_of(declaration).decode(Reply((Text(text),))) for action in asked.actions]


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=40)
@given(st.text("ab \n\"'\\<>&{}`()é", min_size=1, max_size=8))
def test_text_is_read_back_as_it_was_or_is_refused(name, text):
    try:
        reply = write(FORMATS[name], Type(text))
    except UnsupportedAction:
        assert name == "line" or "`" in text or text != text.strip()
    else:
        assert read(FORMATS[name], reply) == [Type(text)]


@pytest.mark.parametrize(
    ("template", "action", "text"),
    [
        ("{x} {y:up}", Click(Point(100, 200)), "100 800"),
        ("{x:centred} {y:centred:up}", Click(Point(100, 200)), "-400 300"),
        ("[{top}, {left}, {bottom}, {right}]", Click(Point(100, 200)), "[192, 92, 208, 108]"),
        ("wheel {amount:up}", Scroll(down=2), "wheel -2"),
        ("wheel {amount:down:pixels}", Scroll(down=2), "wheel 200"),
        ("hit {keys:space:x11}", Press(("ctrl", "enter")), "hit ctrl Return"),
        ('["hit", {keys:arguments}]', Press(("ctrl", "a")), '["hit", "ctrl", "a"]'),
        ("say {text:shell}", Type("it's"), "say 'it'\"'\"'s'"),
        ("over: {answer}", Finish("Yes."), "over: Yes."),
    ],
)
def test_the_options_of_a_slot(template, action, text):
    name = {Click: "click", Scroll: "scroll", Press: "key", Type: "type", Finish: "finish"}[type(action)]
    declaration = ReplyFormat(actions={name: template}, coordinates="thousandths")
    assert write(declaration, action) == text and read(declaration, text) == [action]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("json", 'Here:\n```\n{ "at":[1,2], "do":"tap" }```'),
        ("python", "Thought: tap(8, y=9) was wrong.\nAction:  tap(1,y = 2)"),
        ("xml", "Next <tap y='2' x='1'></tap>"),
        ("line", "<think>TAP 8,9</think>\ntap 1, 2\r\n"),
    ],
)
def test_a_real_models_spacing_and_order_are_read(name, text):
    assert read(FORMATS[name], text) == [Click(Point(1, 2))]


@pytest.mark.parametrize(
    ("name", "text"),
    [("json", '```json\n{"do": "tap", "at": [1,'), ("python", "Action: tap(1)"), ("xml", '<tap x="1" y="a"/>')],
)
def test_a_broken_call_is_unknown(name, text):
    assert [*map(type, read(FORMATS[name], text))] == [Unknown]


def test_several_calls_need_a_separator():
    actions = Click(Point(1, 2)), Type("a")
    assert write(FORMATS["line"], *actions) == "TAP 1,2\nSAY a"
    with pytest.raises(UnsupportedAction, match="several calls"):
        write(FORMATS["xml"], *actions)


def test_templates_that_differ_only_in_the_type_of_a_value_are_told_apart():
    declaration = ReplyFormat(actions={"type": '{"keyboard": ["{text}"]}', "key": '{"keyboard": [{keys:list}]}'})
    for action in (Type("ctrl"), Press(("ctrl", "a"))):
        assert read(declaration, write(declaration, action)) == [action]
