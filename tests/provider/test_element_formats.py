"""What is proposed for the kinds of prompt and tool that browser and phone agents have, and how those are written."""

import json

import pytest

from simdesk.core.computer.actions import Clear, Click, Press, Type
from simdesk.core.computer.geometry import Point, Rect, Size
from simdesk.core.llm.conversation import Reply, Request, Text, Tool
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.provider.dialects.declared.dialect import declared_dialect, with_targets
from simdesk.provider.dialects.declared.targets import NamedElement, Targets
from simdesk.provider.dialects.dialect import UnsupportedAction
from simdesk.provider.dialects.verbs import CoordinateGrid
from simdesk.provider.inference.proposal import propose


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    return {"name": name, "parameters": schema}


INDEX, TEXT, FLAG = {"type": "integer"}, {"type": "string"}, {"type": "boolean"}
PHONE_TOOLS = "\n".join(
    map(
        json.dumps,
        [
            tool("tap", index=INDEX),
            tool("write", index=INDEX, text=TEXT, clear=FLAG),
            tool("scroll", down=FLAG),
            tool("system_button", button={"type": "string", "enum": ["Back", "Enter"]}),
        ],
    )
)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (
            PHONE_TOOLS,
            {
                "fill": '{"name": "write", "arguments": {"index": {id}, "text": "{text}", "clear": true}}',
                "scroll_up": '{"name": "scroll", "arguments": {"down": false}}',
                "go_back": '{"name": "system_button", "arguments": {"button": "Back"}}',
            },
        ),
        (
            PHONE_TOOLS + '\n<call name="tap">\n<arg name="index">1</arg>\n</call>',
            {"click": '<call name="tap">\n<arg name="index">{id}</arg>\n</call>'},
        ),
        (
            'Use this schema:\n{\n  steps: [\n    {\n      // Click once\n      kind: "poke",\n      x: int,\n'
            '      y: int,\n    } or {\n      kind: "keyboard:type",\n      content: string,\n    } or {\n'
            '      kind: "keyboard:select_all",\n    }\n  ],\n}',
            {"click": '{"kind": "poke", "x": {x}, "y": {y}}', "select_all": '{"kind": "keyboard:select_all"}'},
        ),
        (
            'Give these keys:\n{\n  "done": bool,\n  "steps": array // Each is:\n  [{\n'
            '    "action": str, // One of "CLICK", "INPUT_TEXT" and "WAIT".\n    "id": str, // null if unused\n'
            '    "text": str, // For INPUT_TEXT only\n  }],\n}',
            {"click_and_type": '{"action": "INPUT_TEXT", "id": "{id}", "text": "{text}"}'},
        ),
        (
            '<verb>Tap</verb>\n<args>\n{"bbox": [100, 100, 200, 200]}\n</args>\n\n'
            '<verb>Input</verb>\n<args>\n{"value": "some words"}\n</args>',
            {"click": '<verb>Tap</verb>\n<args>{"bbox": [{left}, {top}, {right}, {bottom}]}</args>'},
        ),
        (
            'def click(x: int, y: int):\n    """Clicks."""\n\n'
            'def type(text: str, overwrite: bool = False):\n    """Types."""\n\nExample:\n\nclick(10, 20)',
            {"type": 'type("{text}")'},
        ),
        ("Write Python code with helium.", {"click": 'click("{label}")', "fill": 'write("{text}", into="{label}")'}),
    ],
)
def test_the_likeliest_calls(prompt, expected):
    proposal = propose(Request("chat", "m", system=(Text(prompt),)))
    assert proposal.drives_computer and {action: proposal.ranked(action)[0].template for action in expected} == expected


def test_a_model_that_aims_by_ids_asks_for_a_listing_and_not_for_a_picture():
    target = {"type": "string", "description": "The element reference in the snapshot"}
    definitions = [
        tool("web_take_screenshot"),
        tool("web_snapshot"),
        tool("web_click", target=target),
        tool("web_type", target=target, text=TEXT),
    ]
    tools = tuple(Tool(each["name"], "function", json.dumps(each)) for each in definitions)
    actions = propose(Request("responses", "m", tools=tools)).best_guess().actions
    assert "web_snapshot" in actions["screenshot"] and '"target": "{id}"' in actions["click"]


def test_each_action_gets_the_call_whose_name_implies_it():
    templates = {
        "click_and_type": "ADD {id} {text}",
        "fill": "SET {id} {text}",
        "press_tab": "TAB",
        "select_all": "ALL",
    }
    field = NamedElement(Rect(0, 0, 9, 9), Point(4, 4), "the Name textbox", "Name", "7")
    dialect = declared_dialect(ReplyFormat(actions=templates), CoordinateGrid())
    dialect = with_targets(dialect, Targets(Size(99, 99), [field]))

    def written(*actions):
        return dialect.write(Reply(dialect.encode(actions, 0), "call")).blocks[0].text

    assert written(Click(field.center), Type("a")) == "ADD 7 a"
    assert written(Click(field.center), Clear(), Type("a")) == "SET 7 a"
    assert (written(Press(("tab",))), written(Press(("ctrl", "a")))) == ("TAB", "ALL")
    with pytest.raises(UnsupportedAction, match="only for certain keys"):
        written(Press(("f5",)))
