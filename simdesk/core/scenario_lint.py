"""Mistakes in a scenario that its types cannot rule out, such as a name that no widget has."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import Struct

from simdesk.core import keys
from simdesk.core.errors import suggestion
from simdesk.core.faults import Fault
from simdesk.core.match import ANY_NAME, ROLES, Match, Named
from simdesk.core.scenario import Device, Effect, File, Rule, Scenario, Widget, Window
from simdesk.core.yaml_file import Place

VERSION = 1
SIDES = range(200, 8193)

_VERBS = {
    Rule: ("click", "double_click", "right_click", "fill", "scroll", "drag", "type", "key", "wait", "ask", "finish"),
    Effect: ("set", "open", "close", "add", "remove", "move", "copy", "notify", "lock"),
}
_NEEDS_TO = ("move", "copy", "drag")
_CHOOSERS = ("radio", "dropdown", "list", "canvas")
_OPTIONS = {
    "content": ("tabs", "tab", "menu", "scrollarea"),
    "checked": ("checkbox",),
    "items": _CHOOSERS,
    "columns": ("table",),
    "cells": ("table",),
    "rows": ("list", "table", "textarea", "scrollarea", "canvas"),
    "min": ("slider",),
    "max": ("slider",),
    "step": ("slider",),
    "counter": ("textbox", "textarea"),
    "accepts_drops": ("list",),
    "shows": ("label", "textbox", "textarea", "list"),
}
"""The roles that take each option which not all of them do."""
_CHILD_ROLES = {"tabs": "tab", "menu": "item"}
_OWN_NAMES = {
    "window": ("Task bar", "Notification", "Lock screen"),
    "button": ("Close", "Minimise", "Unlock"),
    "label": ("Loading",),
    "textbox": ("Address",),
    "password": ("Password",),
    "menu": ("Context menu",),
}
"""What the desktop itself draws."""

Names = dict[str, set[str]]


def mistakes(scenario: Scenario) -> Iterator[tuple[Place, str]]:
    if scenario.version > VERSION:
        yield ("version",), f"format version {scenario.version} needs a newer simdesk; this one reads {VERSION}"
    parts = list(_walk(scenario, ()))
    known = _names([part for _, part in parts])
    titles = Counter(part.title for _, part in parts if isinstance(part, Window))
    for place, part in parts:
        if isinstance(part, Device):
            yield from (((*place, key), cause) for key, cause in _device_faults(part))
        if isinstance(part, Window) and titles[part.title] > 1:
            yield place, f"two windows are titled {part.title!r}"
        yield from ((place, cause) for cause in _faults(part, known))


def _walk(part: Struct, place: Place) -> Iterator[tuple[Place, Struct]]:
    yield place, part
    for key in part.__struct_fields__:
        value = getattr(part, key)
        if isinstance(value, Struct):
            yield from _walk(value, (*place, key))
        elif isinstance(value, tuple):
            for index, item in enumerate(value):
                if isinstance(item, Struct):
                    yield from _walk(item, (*place, key, index))


def _names(parts: list[Struct]) -> Names:
    """For each role, its names. `ANY_NAME` among them means that more can arise as the scenario runs."""
    known: Names = defaultdict(set, {role: set(names) for role, names in _OWN_NAMES.items()})
    known["file"].add(ANY_NAME)
    for part in parts:
        match part:
            case Window(title=title, app=app):
                for role in ("window", "button", "tab"):
                    known[role].add(title)
                known["item"].update([ANY_NAME] * bool(app))
            case Widget():
                known[part.role].add(part.name)
                known["item"].update(part.items, (row[0] for row in part.cells if row))
                known["item"].update([ANY_NAME] * (part.shows is not None and part.role == "list"))
                known["cell"].update(part.columns)
            case Effect(add=Match() as added):
                known[added.role].add(added.name)
            case Effect(copy=Match(), to=Match(role="list")):
                known["item"].add(ANY_NAME)
            case Effect(notify=str(text)):
                known["label"].add(text)
    return known


def _device_faults(device: Device) -> Iterator[tuple[str, str]]:
    whole = [round(side * device.scale) for side in device.area.size]
    if not all(side in SIDES for side in (*whole, *(side for rect in device.screens for side in rect.size))):
        yield "screen", f"each side of the screen must be {SIDES[0]} to {SIDES[-1]} pixels, after scaling"
    if device.monitors and device.kind != "desktop":
        yield "monitors", f"a {device.kind} has only one screen"


def _faults(part: Struct, known: Names) -> Iterator[str]:
    if isinstance(part, Named):
        yield from _exactly_one(part, (*ROLES, "row") if isinstance(part, Widget) else ROLES)
    if verbs := _VERBS.get(type(part)):
        yield from _exactly_one(part, verbs)
        if any(getattr(part, verb, None) for verb in _NEEDS_TO) != bool(getattr(part, "to", None)):
            yield f"'to' goes with {' or '.join(verb for verb in _NEEDS_TO if verb in verbs)}, and they need it"
    if (chord := getattr(part, "key", getattr(part, "shortcut", None))) is not None and not keys.chord(chord):
        yield "names no key"
    match part:
        case Match():
            yield from _unknown(part.role, part.name, known[part.role])
            if part.within is not None and not any(part.within in names for names in known.values()):
                yield from _unknown("container", part.within, set().union(*known.values()) - {ANY_NAME})
        case Effect(open=str(title)) | Effect(close=str(title)):
            yield from _unknown("window", title, known["window"])
        case Effect(add=Match() as added) if added.role != "item" or not added.within:
            yield "add takes an item and its list: {item: NAME, in: LIST}"
        case Widget():
            yield from _widget_faults(part)
        case Window(size=size) if size and not all(80 <= side <= SIDES[-1] for side in size):
            yield f"each side of a window must be 80 to {SIDES[-1]} pixels"
        case File(name=name) if not is_inside(name):
            yield f"the file name {name!r} must be a relative path without '..'"
        case Fault() if cause := part.mistake():
            yield cause
    if isinstance(part, Named) and part.file is not None and not is_inside(part.file):
        yield f"the file name {part.file!r} must be a relative path without '..'"


def is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        bool(path.parts)
        and str(path) == name
        and not path.is_absolute()
        and ".." not in path.parts
        and "\0" not in name
    )


def _widget_faults(widget: Widget) -> Iterator[str]:
    if widget.role in ("window", "cell", "file"):
        yield f"a {widget.role} is no widget"
    blank = Widget()
    for option, roles in _OPTIONS.items():
        if widget.role not in roles and getattr(widget, option) != getattr(blank, option):
            yield f"{option!r} is for {', '.join(roles)}, not for a {widget.role or 'row'}"
    wanted = _CHILD_ROLES.get(widget.role)
    if wanted and (not widget.content or any(child.role != wanted for child in widget.content)):
        yield f"the content of {widget.role} {widget.name!r} must be one {wanted!r} or more"
    if any(child.role != "item" for child in widget.context_menu):
        yield "a context menu holds only 'item'"
    if widget.min >= widget.max:
        yield "'min' must be less than 'max'"
    if widget.role in _CHOOSERS and widget.value and widget.shows is None:
        yield from _unknown("item", widget.value, set(widget.items))
    if widget.role == "table" and (not widget.columns or any(len(row) != len(widget.columns) for row in widget.cells)):
        yield "a table needs 'columns', and a cell for each of them in every row"


def _unknown(role: str, name: str, known: set[str]) -> Iterator[str]:
    if not known.intersection((name, ANY_NAME)) and name != ANY_NAME:
        yield f"there is no {role} {name!r}{suggestion(name, known)}"


def _exactly_one(part: Struct, options: tuple[str, ...]) -> Iterator[str]:
    given = [key for key in options if getattr(part, key) is not None]
    if not given:
        yield f"needs one of {', '.join(options)}"
    elif len(given) > 1:
        yield f"has both {given[0]!r} and {given[1]!r}; start a new list item with '-' for the second"
