"""Generates the `inbox-N` scenarios, in which the model files N messages with one click each.

They give the fuzzer and other callers an episode of any length, whose script can recover from every fault.
"""

import re

import msgspec
from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.spec import Scenario

DEFAULT_INBOX_LENGTH = 2
_PREFIX = "inbox-"
_NAMED_FOLDER = {"textbox": "Folder", "value": "Read mail"}
_UNREAD_ITEM = {"item": "*", "in": "Unread"}


def inbox_scenario(length: int = DEFAULT_INBOX_LENGTH) -> Scenario:
    """Builds the scenario: fill a text box, and click one point `length` times, changing the screen each time."""
    file_selected = {"move": _UNREAD_ITEM | {"selected": True}, "to": {"list": "Filed"}}
    items = [f"Message {number}" for number in range(1, length + 1)]
    lists = [{"list": "Unread", "rows": 8, "items": items, "on_change": [file_selected]}, {"list": "Filed", "rows": 8}]
    window = {"title": "Inbox", "at": [60, 60], "size": [520, 380], "content": [{"textbox": "Folder"}, {"row": lists}]}
    fields = {
        "name": f"{_PREFIX}{length}",
        "task": "Name the folder Read mail, and file every unread message with a click.",
        "windows": [window],
        "goals": [_NAMED_FOLDER, _UNREAD_ITEM | {"absent": True}],
        "script": [{"fill": _NAMED_FOLDER}, {"click": _UNREAD_ITEM}, {"finish": "Everything is filed."}],
    }
    return msgspec.convert(fields, Scenario)


def inbox_from_name(name: str) -> Scenario | None:
    """Returns the scenario for a name from `inbox-1` to `inbox-999`, or None for any other name."""
    match = re.fullmatch(rf"{_PREFIX}([1-9][0-9]{{0,2}})", name.lower())
    return inbox_scenario(int(match[1])) if match else None


def inbox_length(scenario: Scenario) -> int | None:
    """Returns the number of messages in a generated inbox scenario, or None for any other scenario."""
    generated = inbox_from_name(scenario.name)
    # The name alone is not enough, since the user's own scenario may have such a name.
    return int(generated.name.removeprefix(_PREFIX)) if generated and generated.windows == scenario.windows else None


def resized_inbox(
    case: Case, length: int | None = None, screen: Size | None = None, scale: float | None = None
) -> Case:
    """Returns a case of an inbox scenario with another length, screen size or scale. None keeps what it has."""
    old = case.scenario
    scenario = inbox_scenario(length) if length else old
    return replace(case, scenario=replace(scenario, screen=screen or old.screen, scale=float(scale or old.scale)))
