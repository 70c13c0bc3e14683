"""Declares Qwen's format, in which the system prompt defines a tool, and the reply's text calls it in XML."""

import re

from simdesk.core.computer.geometry import THOUSANDTHS
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.provider.dialects.declared.dialect import DeclaredDialect, declared_dialect
from simdesk.provider.dialects.dialect import DeclaredTools
from simdesk.provider.dialects.json_tools import declared_size
from simdesk.provider.dialects.verbs import CoordinateGrid

NAMES = ("qwen",)

_FUNCTION_NAME = "computer_use"
_POINTER_ACTIONS = "left_click right_click middle_click double_click triple_click left_mouse_down left_mouse_up"
_SLOTS_BY_ACTION = (
    dict.fromkeys(("key", "key_down", "key_up"), "keys:list:plain")
    | dict.fromkeys(("mouse_move", "left_click_drag"), "coordinate duration:optional")
    | dict.fromkeys(_POINTER_ACTIONS.split(), "coordinate:optional")
    | {"scroll": "pixels:up", "hscroll": "pixels:right", "type": "text:raw", "wait": "time:optional", "screenshot": ""}
    | {"terminate": "status:success|failure:optional", "call_user": "text:raw"}
)


def _template(action: str) -> str:
    values = {"action": action} | {slot.partition(":")[0]: f"{{{slot}}}" for slot in _SLOTS_BY_ACTION[action].split()}
    parameters = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values.items())
    return f"<tool_call>\n<function={_FUNCTION_NAME}>\n{parameters}</function>\n</tool_call>"


def find(declared: DeclaredTools, forced: str) -> DeclaredDialect | None:
    """Return Qwen's dialect, with the actions and coordinates that the system prompt declares, or None."""
    if not forced and not ("<function=" in declared.system.lower() and _FUNCTION_NAME in declared.system):
        return None
    # Some harnesses list only a part of the actions, and some ask for pixels in place of thousandths.
    prompt_words = set(re.findall(r"\w+", declared.system))
    lists_actions = {"left_click", "type", "key"} <= prompt_words
    actions = [name for name in _SLOTS_BY_ACTION if name in prompt_words or not lists_actions]
    resolution = re.search(r"screen's resolution is (\d{1,5}) ?x ?(\d{1,5})", declared.system)
    size = (resolution and declared_size(int(resolution[1]), int(resolution[2]))) or THOUSANDTHS
    declaration = ReplyFormat("{thought}\n{calls}", {name: _template(name) for name in actions}, separator="\n")
    return declared_dialect(declaration, CoordinateGrid(size), NAMES[0], call_prefix="xml")
