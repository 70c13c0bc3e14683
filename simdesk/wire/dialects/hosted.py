"""The computer tools that vendors define, which a request names by type alone."""

from collections.abc import Sequence

from simdesk.core.conversation import Tool
from simdesk.core.geometry import Size
from simdesk.wire.dialects.toolbox import Toolbox
from simdesk.wire.dialects.verbs import Verb
from simdesk.wire.fields import load_object

_CLICKS = ("left_click", "right_click", "middle_click", "double_click")
_ANTHROPIC_2024 = dict.fromkeys(_CLICKS, "") | {
    "key": "text",
    "type": "text",
    "mouse_move": "coordinate",
    "left_click_drag": "coordinate",
    "screenshot": "",
    "cursor_position": "",
}
_ANTHROPIC_2025 = (
    _ANTHROPIC_2024
    | dict.fromkeys((*_CLICKS, "triple_click"), "coordinate text")
    | {
        "left_click_drag": "start_coordinate coordinate",
        "left_mouse_down": "",
        "left_mouse_up": "",
        "scroll": "coordinate scroll_direction scroll_amount text",
        "hold_key": "text duration",
        "wait": "duration",
    }
)
VOCABULARIES = {
    "computer_20241022": _ANTHROPIC_2024,
    "computer_20250124": _ANTHROPIC_2025,
    "computer_20251124": _ANTHROPIC_2025,
}
"""Each action of each tool type, with its parameters."""


def hosted_dialect(tool: Tool, extras: Sequence[Verb]) -> Toolbox | None:
    """`extras` are what the harness offers beside the vendor's tool."""
    if not (vocabulary := VOCABULARIES.get(tool.kind)):
        return None
    settings = load_object(tool.json)
    # LiteLLM moves a hosted tool's settings to where a function's parameters would be.
    if isinstance(function := settings.get("function"), dict) and isinstance(function.get("parameters"), dict):
        settings = function["parameters"]
    if settings.get("enable_zoom"):
        vocabulary = vocabulary | {"zoom": "region"}
    verbs = [
        Verb(word, {name: {} for name in names.split()}, tool.name, "action") for word, names in vocabulary.items()
    ]
    width, height = settings.get("display_width_px"), settings.get("display_height_px")
    display = Size(width, height) if isinstance(width, int) and isinstance(height, int) else None
    return Toolbox(tool.kind, [*verbs, *extras], "toolu", display if display and min(display) > 0 else None)
