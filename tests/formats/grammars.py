"""Reply formats for `harness.py`. Each has a prompt, and a parser that shares no code with simdesk's.

A parser yields ("click", target), ("type", text), ("key", keys), ("scroll", target, notches down) or ("finish",).
"""

import json
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple
from xml.etree import ElementTree


class Grammar(NamedTuple):
    prompt: str
    parse: Callable
    space: tuple | None = None
    """The extent of the coordinates, if they are not pixels of the picture."""
    aims_by: str = "point"
    options: dict | None = None


def from_fields(fields, target=lambda fields: (float(fields["x"]), float(fields["y"]))):
    match fields["action"]:
        case "click":
            return "click", target(fields)
        case "type":
            return "type", fields["text"]
        case "key":
            return "key", fields["keys"].split("+")
        case "scroll":
            return "scroll", target(fields), int(fields["amount"]) * {"down": 1, "up": -1}[fields["direction"]]
        case "done":
            return ("finish",)
    raise ValueError("no such action")


def json_prompt(target, instructions):
    return f"""You operate a desktop, with one action in each reply. The actions are:
{{"action": "click", {target}}}
{{"action": "type", "text": "hello"}}
{{"action": "key", "keys": "ctrl+s"}}
{{"action": "scroll", {target}, "direction": "down", "amount": 3}}
{{"action": "done"}}
{instructions}"""


def between(opening, closing, reply):
    return re.search(f"{opening}(.*){closing}", reply["content"], re.DOTALL)[1].strip()


def parse_xml(reply):
    element = ElementTree.fromstring(re.search(r"<\w+.*>", reply["content"], re.DOTALL)[0])
    yield from_fields(element.attrib | {"action": element.tag, "text": element.text})


def evaluate(source, **functions):
    """Runs the model's code, in which each function returns one action."""
    actions = []
    names = {name: lambda *a, _f=f, **k: actions.append(_f(*a, **k)) for name, f in functions.items()}
    exec(re.sub(r"(?m)^import .*", "", source), names | {"pyautogui": SimpleNamespace(**names)})
    return [action for action in actions if action]


def parse_boxes(reply):
    def centre(box):
        return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2

    return evaluate(
        between("Action:", "$", reply),
        tap=lambda box: ("click", centre(box)),
        write=lambda content: ("type", content),
        chord=lambda keys: ("key", keys.split()),
        wheel=lambda box, direction: ("scroll", centre(box), {"down": 3, "up": -3}[direction]),
        finished=lambda: ("finish",),
    )


def run_pyautogui(source):
    return evaluate(
        source,
        click=lambda x, y: ("click", (x, y)),
        write=lambda text: ("type", text),
        press=lambda key: ("key", [key]),
        hotkey=lambda *keys: ("key", keys),
        scroll=lambda clicks, x, y: ("scroll", (x, y), -clicks),
        display=lambda image: None,
        screenshot=lambda: None,
    )


def parse_lines(reply):
    verb, _, rest = reply["content"].strip().splitlines()[-1].partition(" ")
    names = {"CLICK": ["x", "y"], "SCROLL": ["x", "y", "direction", "amount"], "KEY": ["keys"]}.get(verb, [])
    yield from_fields(dict(zip(names, rest.split(), strict=False)) | {"action": verb.lower(), "text": rest})


def parse_named(convert):
    def parse(reply):
        return evaluate(
            between("```python", "```", reply),
            click=lambda target: ("click", convert(target)),
            type_text=lambda text: ("type", text),
            press=lambda keys: ("key", keys.split("+")),
            scroll=lambda target, notches: ("scroll", convert(target), notches),
            done=lambda: ("finish",),
        )

    return parse


def named_prompt(parameter, about):
    return f'''You operate a desktop. Reply with exactly one call in a ```python block. {about}

def click({parameter}):
    """Click it."""
def type_text(text: str):
    """Type into the focused field."""
def press(keys: str):
    """Press a key or a chord, such as ctrl+s."""
def scroll({parameter}, notches: int):
    """Scroll over it. Positive is down."""
def done():
    """The task is complete."""
'''


def strict_object(**properties):
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def function(name, description, parameters):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def arguments_of(reply):
    return [json.loads(call["function"]["arguments"]) for call in reply["tool_calls"]]


def parse_nested_tools(reply):
    if not reply.get("tool_calls"):
        yield ("finish",)
    for call, arguments in zip(reply["tool_calls"], arguments_of(reply), strict=True):
        spot = arguments.get("spot", {})
        yield {
            "poke": ("click", (spot.get("across"), spot.get("row"))),
            "utter": ("type", arguments.get("words")),
            "strike": ("key", arguments.get("chord")),
            "spin": ("scroll", (spot.get("across"), spot.get("row")), arguments.get("notches")),
        }[call["function"]["name"]]


def parse_exec_tool(reply):
    if not reply.get("tool_calls"):
        return [("finish",)]
    return [action for arguments in arguments_of(reply) for action in run_pyautogui(arguments["code"])]


TEXT, INTEGER, XY = {"type": "string"}, {"type": "integer"}, '"x": 120, "y": 340'
IN_PIXELS = "Coordinates are pixels of the screenshot."
SPOT = strict_object(across=INTEGER, row=INTEGER)
ACTION_SCHEMAS = [
    strict_object(action={"type": "string", "enum": [name]}, **properties)
    for name, properties in {
        "click": {"x": INTEGER, "y": INTEGER},
        "type": {"text": TEXT},
        "key": {"keys": TEXT},
        "scroll": {"x": INTEGER, "y": INTEGER, "direction": TEXT | {"enum": ["up", "down"]}, "amount": INTEGER},
        "done": {},
    }.items()
]
STEP = strict_object(memory=TEXT, confidence=INTEGER | {"minimum": 1, "maximum": 5}, step={"anyOf": ACTION_SCHEMAS})

GRAMMARS = {
    "json-in-tags": Grammar(
        json_prompt(XY, "Put the action inside <action></action> tags. Coordinates run from 0 to 1000."),
        lambda reply: [from_fields(json.loads(between("<action>", "</action>", reply)))],
        space=(1000, 1000),
    ),
    "json-in-fence": Grammar(
        json_prompt('"x": 0.12, "y": 0.34', "Put it in a ```json block. x and y are fractions of the screen."),
        lambda reply: [from_fields(json.loads(between("```json", "```", reply)))],
        space=(1, 1),
    ),
    "bare-json": Grammar(
        json_prompt(XY, f"Write nothing else. {IN_PIXELS}"), lambda reply: [from_fields(json.loads(reply["content"]))]
    ),
    "xml": Grammar(
        f"""You operate a desktop. Answer with one of these elements. {IN_PIXELS}
<click x="120" y="340"/>
<type>hello</type>
<key keys="ctrl+s"/>
<scroll x="120" y="340" direction="down" amount="3"/>
<done/>""",
        parse_xml,
    ),
    "thought-and-action": Grammar(
        """You operate a desktop. Reply in this format:
Thought: ...
Action: ...

The actions are:
tap(box=[x1, y1, x2, y2])
write(content='')
chord(keys='ctrl c')
wheel(box=[x1, y1, x2, y2], direction='down or up')
finished()

Box coordinates run from 0 to 1000.""",
        parse_boxes,
        space=(1000, 1000),
    ),
    "pyautogui": Grammar(
        f"You operate a desktop. Reply with pyautogui code in a ```python block. {IN_PIXELS} "
        "When the task is complete, reply ```DONE```.",
        lambda reply: (
            [("finish",)] if "DONE" in reply["content"] else run_pyautogui(between("```python", "```", reply))
        ),
    ),
    "lines": Grammar(
        f"""You operate a desktop. End your reply with one command. {IN_PIXELS}
CLICK <x> <y>
TYPE <text>
KEY <keys>          such as ctrl+s
SCROLL <x> <y> <up|down> <notches>
DONE""",
        parse_lines,
    ),
    "structured": Grammar(
        f"You operate a desktop. {IN_PIXELS}",
        lambda reply: [from_fields(json.loads(reply["content"])["step"])],
        options={"response_format": {"type": "json_schema", "json_schema": {"name": "step", "schema": STEP}}},
    ),
    "forced-tool": Grammar(
        f"You operate a desktop. {IN_PIXELS}",
        lambda reply: [from_fields(arguments["step"]) for arguments in arguments_of(reply)],
        options={
            "tools": [function("decide", "Gives the next step.", STEP)],
            "tool_choice": {"type": "function", "function": {"name": "decide"}},
        },
    ),
    "code-in-tool": Grammar(
        f"You operate a desktop. {IN_PIXELS}",
        parse_exec_tool,
        options={"tools": [function("exec_py", "Runs Python that may use pyautogui.", strict_object(code=TEXT))]},
    ),
    "nested-tools": Grammar(
        f"You operate a desktop. {IN_PIXELS}",
        parse_nested_tools,
        options={
            "tools": [
                function("poke", "Clicks there.", strict_object(spot=SPOT)),
                function("utter", "Types the words.", strict_object(words=TEXT)),
                function("strike", "Presses keys together.", strict_object(chord={"type": "array", "items": TEXT})),
                function("spin", "Scrolls there. Positive is down.", strict_object(spot=SPOT, notches=INTEGER)),
            ]
        },
    ),
    "descriptions": Grammar(
        named_prompt("description: str", "Describe each element in words."), parse_named(str), aims_by="description"
    ),
    "visible-text": Grammar(
        named_prompt("label: str", "Name an element by its exact visible text."), parse_named(str), aims_by="label"
    ),
    "listing": Grammar(
        named_prompt("index: int", "You get a list of numbered elements."), parse_named(int), aims_by="id"
    ),
}
