"""Recognises the computer tools of OpenAI's Responses API, and lists their actions.

The preview tool takes one action in a call. Its successor, `computer`, takes a list of them.

Parameters are listed in a string, separated by spaces. A `!` marks a required one.
"""

from simdesk.provider.apis import responses
from simdesk.provider.apis.fields import Json, load_object
from simdesk.provider.dialects.dialect import DeclaredTools
from simdesk.provider.dialects.json_tools import JsonToolDialect, declared_size
from simdesk.provider.dialects.key_names import openai_key_name
from simdesk.provider.dialects.verbs import ActionContainer, Verb, parse_parameter_list

PREVIEW_TOOL = "computer_use_preview"
PREVIEW_TOOLS = (PREVIEW_TOOL, "computer-preview")
"""The preview tool's type, and the one that it had at first."""
_POINTER_ACTIONS = {
    "click": "x! y! button!",
    "double_click": "x! y!",
    "move": "x! y!",
    "drag": "path!",
    "scroll": "x! y! scroll_x! scroll_y!",
}
_OTHER_ACTIONS = {"keypress": "keys!", "type": "text!", "wait": "", "screenshot": ""}
_TOOLS = {
    PREVIEW_TOOL: (ActionContainer("action", is_list=False), _POINTER_ACTIONS | _OTHER_ACTIONS),
    "computer": (
        ActionContainer("actions", is_list=True),
        {action: f"{names} keys" for action, names in _POINTER_ACTIONS.items()} | _OTHER_ACTIONS,
    ),
}
"""For each tool type, the parameter that holds the actions, and each action's parameter list."""
_SCHEMAS: dict[str, Json] = {
    "keys": {"type": "array"},
    "button": {"enum": ["left", "right", "wheel", "back", "forward"]},
}
NAMES = tuple(_TOOLS)


def find(declared: DeclaredTools, forced: str) -> JsonToolDialect | None:
    """Return the dialect of the request's OpenAI computer tool, with the harness's own finish tools."""
    tools = [
        tool
        for tool in declared.tools
        if tool.kind in (*NAMES, *PREVIEW_TOOLS) or (forced and tool.kind.startswith("computer"))
    ]
    if not tools or declared.api != responses.NAME:
        return None
    name, settings = (
        forced or (PREVIEW_TOOL if tools[0].kind in PREVIEW_TOOLS else tools[0].kind),
        load_object(tools[0].json),
    )
    container, actions = _TOOLS[name]
    verbs = [
        Verb(
            action_name,
            *parse_parameter_list(parameter_list, _SCHEMAS),
            tool=responses.COMPUTER_CALL,
            selector="type",
            container=container,
            spell_key=openai_key_name,
        )
        for action_name, parameter_list in actions.items()
    ]
    display = declared_size(settings.get("display_width"), settings.get("display_height"))
    return JsonToolDialect(name, [*verbs, *declared.finish_verbs], call_prefix="call", display=display)
