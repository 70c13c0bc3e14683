"""How free a request leaves the model to call its tools."""

from typing import Literal

from simdesk.core.conversation import Request

Choice = Literal["free", "forbidden", "forced"]

_CHOICES: dict[str, Choice] = {
    "none": "forbidden",
    "required": "forced",
    "any": "forced",
    "tool": "forced",
    "function": "forced",
}


def tool_choice(request: Request) -> Choice:
    match request.options:
        case {"toolConfig": {"functionCallingConfig": {"mode": mode}}}:
            return _CHOICES.get(str(mode).lower(), "free")
    given = request.options.get("tool_choice")
    return _CHOICES.get(str(given.get("type") if isinstance(given, dict) else given), "free")


def allows_several_calls(request: Request) -> bool:
    match request.options:
        case {"parallel_tool_calls": False} | {"tool_choice": {"disable_parallel_tool_use": True}}:
            return False
    return True
