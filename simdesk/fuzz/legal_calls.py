"""Lists calls that a harness's tools allow: each action with the boundary values of its arguments, and every key.

Points are in thousandths of the screen. A value that a tool does not allow is clamped to its schema, or left out.
"""

import string
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Locate,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Wait,
    points_of,
)
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.scenario.faults import CALL_FORMATS, KEY_SPELLINGS, Fault
from simdesk.fuzz.interface import Interface, Item, detour
from simdesk.provider.dialects.verbs import ACTION_TEMPLATES, TYPE_TEXT_AT, Verb
from simdesk.simulation.faults.arguments import unused_parameters
from simdesk.simulation.faults.edge_actions import ACTION_GROUPS, CLICK_BATCH, MIXED_BATCH, POINT_A, POINT_B

_ORIGIN, _FAR_CORNER, _LEFT_EDGE, _TOP_EDGE = Point(0, 0), Point(1000, 1000), Point(0, 900), Point(900, 0)
_CLICKS = [Click(POINT_A, button) for button in ("left", "right", "middle", "back", "forward")]
_CLICKS += [Click(POINT_B, count=2), Click(POINT_B, count=3)]

ORDINARY_ACTIONS: list[Action] = [
    *_CLICKS,
    Click(),
    *(replace(click, at=None) for click in _CLICKS[1:]),
    Move(POINT_B),
    Drag(POINT_A, POINT_B),
    Drag(None, POINT_A),
    Scroll(POINT_A, down=-5),
    Scroll(POINT_B, right=-5),
    Scroll(down=-5),
    Scroll(right=-5),
    Type("Plain text 42"),
    Press(("ctrl", "a")),
    Press(("shift",), seconds=6),
    Press(("left",), repeat=3),
    Wait(6),
    Screenshot(Rect(20, 30, 300, 200)),
    Screenshot(),
    Locate(),
    ButtonDown(POINT_A),
    ButtonDown(),
    ButtonUp(POINT_B),
    ButtonUp(),
    KeyDown(("shift",)),
    KeyUp(("shift",)),
    *(replace(click, holding=("ctrl",)) for click in _CLICKS),
    Drag(POINT_B, POINT_A, ("shift",)),
    Scroll(POINT_A, down=2, holding=("ctrl",)),
]
"""Every verb is asked for each of these that it can express. For each type, those with fewer arguments come first."""

_AT_EDGES: list[Action] = [
    *(replace(click, at=point) for click in _CLICKS for point in (_LEFT_EDGE, _TOP_EDGE)),
    *(Click(point) for point in (_ORIGIN, _FAR_CORNER)),
    *(Move(point) for point in (_ORIGIN, _FAR_CORNER, _LEFT_EDGE, _TOP_EDGE)),
    Drag(_LEFT_EDGE, _TOP_EDGE),
    Drag(_FAR_CORNER, _ORIGIN),
    Scroll(_LEFT_EDGE, down=1),
    Scroll(_TOP_EDGE, right=1),
    *(Screenshot(region) for region in (Rect(0, 0, 500, 500), Rect(0, 0, 999, 999), Rect(30, 60, 500, 60))),
]
_WITH_BOUNDARY_VALUES: list[Action] = [
    *(Click(POINT_B, holding=keys) for keys in (("shift",), ("ctrl", "alt"), ("meta",))),
    *(Scroll(POINT_B, down=notches) for notches in (-1, 25, -25)),
    Scroll(POINT_A, right=25),
    Scroll(down=4),
    Scroll(right=4),
    *(Wait(seconds) for seconds in (0, 0.5, 60)),
    Press(("a",), seconds=0.5),
    Press(("ctrl", "shift"), seconds=2),
    Press(("tab",), repeat=20),
    *map(Type, ("", "x", "007", "null", "a\tb", "ends in \\", 'three """ quotes"', string.punctuation)),
]

_NAMED_KEYS = "enter tab escape backspace delete insert home end pageup pagedown up down left right printscreen"
KEYS = (*_NAMED_KEYS.split(), " ", *(f"f{number}" for number in range(1, 13)), *string.punctuation, "z", "0")
_CHORD_MODIFIERS = (("ctrl",), ("alt",), ("ctrl", "alt"))
_OTHER_CHORDS = [("ctrl",), ("alt",), ("shift",), ("meta",), ("meta", "d"), ("shift", "tab"), ("ctrl", "shift", "z")]
_RESPELT_CHORDS = [("ctrl", ","), ("ctrl", "/"), ("enter",), ("pagedown",), ("alt", "left"), ("escape",), ("meta", "e")]
_PARTNERS: dict[type[Action], Action] = {ButtonDown: ButtonUp(), KeyDown: KeyUp(("shift",))}
"""What follows an action that leaves something held down."""
_CHUNK_LENGTHS = (1, 7, 3, 10_000)
_MAX_TEXT_LENGTH = 400
"""A harness may type key by key, and many more calls than this would count as a runaway."""


def as_item(action: Action, via: str = "", faults: Sequence[Fault] = ()) -> Item:
    """Returns the detour for an action, with those that must come before or after it."""
    own = detour(action, via=via, faults=faults)
    match action:
        case Locate():
            return [detour(Move(POINT_A)), own]
        case ButtonUp():
            return [detour(ButtonDown()), own]
        case KeyUp(keys):
            return [detour(KeyDown(keys)), own]
    return [own, detour(partner)] if (partner := _PARTNERS.get(type(action))) else [own]


def depends_on_screen(item: Item) -> bool:
    """Whether the item has a point, which a harness may have to scale, and holds no key."""
    actions = [action for each in item for action in each.actions]
    return any(map(points_of, actions)) and not any(getattr(action, "holding", ()) for action in actions)


def actions_of(verb: Verb, interface: Interface, actions: Sequence[Action]) -> list[Action]:
    """Returns those of the actions that this verb expresses in one call."""
    of_type = (action for action in actions if type(action) is type(ACTION_TEMPLATES.get(verb.name)))
    expressed = [action for action in of_type if interface.takes_in_one_call(detour(action, via=verb.path))]
    # A model that can say where a drag starts always does.
    takes_start = any(isinstance(action, Drag) and action.at for action in expressed)
    return [action for action in expressed if not (takes_start and isinstance(action, Drag) and not action.at)]


def ordinary_calls(interface: Interface) -> list[Item]:
    """Returns each verb's ordinary actions. A dialect without verbs gets all that it can express."""
    if not interface.verbs:
        return [as_item(action) for action in ORDINARY_ACTIONS if interface.offers(detour(action))]
    return [
        as_item(action, verb.path)
        for verb in interface.verbs
        for action in actions_of(verb, interface, ORDINARY_ACTIONS)
    ]


def boundary_calls(interface: Interface) -> list[Item]:
    """Returns the actions with boundary values, the batches, and the calls that use a tool's other arguments."""
    unusual = [action for group in ACTION_GROUPS for action in group if not isinstance(action, Press)]
    actions = [*unusual, *_AT_EDGES, *_WITH_BOUNDARY_VALUES, *_at_declared_limits(interface)]
    items = [as_item(action) for action in dict.fromkeys(actions) if action not in ORDINARY_ACTIONS]
    items += [
        [detour(*CLICK_BATCH)],
        [detour(*MIXED_BATCH)],
        [detour(Click(POINT_A), Click(POINT_A, "right"), Wait(2))],
    ]
    batch_tools = dict.fromkeys(verb.path.rsplit("/", 2)[0] + "/" for verb in interface.verbs if verb.container)
    items += [[detour(*MIXED_BATCH, via=path)] for path in batch_tools]
    if any(verb.name == TYPE_TEXT_AT for verb in interface.verbs):
        items += [[detour(Click(POINT_A), Type(text))] for text in ('Zoë\'s "café" $x', "a line\n")]
    for name, chunk_length in zip(CALL_FORMATS, _CHUNK_LENGTHS, strict=False):
        reformatting = Fault("reformatted-call", 1, amount=chunk_length, variant=name)
        items.append([detour(Type('Zoë/東京 "quoted"'), faults=[reformatting])])
    items.append([detour(Drag(POINT_A, POINT_B), faults=[Fault("reformatted-call", 1, variant="long-path")])])
    items += _with_optional_arguments(interface)
    return [item for item in items if all(map(interface.offers, item))]


def _at_declared_limits(interface: Interface) -> Iterator[Action]:
    """Yields the longest wait, scroll and text that the schemas allow, where they set a limit within reason."""
    for verb in interface.verbs:
        template = ACTION_TEMPLATES.get(verb.name)
        limits = [schema.get("maximum") for schema in verb.parameters.values()]
        if isinstance(template, Wait) and any(limits):
            yield Wait(300)
        elif isinstance(template, Scroll) and any(limits):
            yield Scroll(POINT_A, down=100)
        elif isinstance(template, Type) and isinstance(length := verb.parameters.get("text", {}).get("maxLength"), int):
            yield Type("w" * min(length, _MAX_TEXT_LENGTH))


def _with_optional_arguments(interface: Interface) -> Iterator[Item]:
    seen = set()
    for verb in interface.verbs:
        for name in unused_parameters(verb):
            for action in actions_of(verb, interface, ORDINARY_ACTIONS)[:1] if (verb.tool, name) not in seen else ():
                seen.add((verb.tool, name))
                faults = (Fault("optional-argument", 1, variant=f"{name}:{end}") for end in ("low", "high"))
                yield from (as_item(action, verb.path, [fault]) for fault in faults if not fault.mistake())


def key_calls(interface: Interface) -> list[Item]:
    """Returns every key alone and in a chord, and some in the spellings of other models."""
    chords = [(key,) for key in KEYS] + _OTHER_CHORDS
    chords += [(*_CHORD_MODIFIERS[index % len(_CHORD_MODIFIERS)], key) for index, key in enumerate(KEYS)]
    items = [[detour(Press(chord))] for chord in chords]
    # The second press puts the lock back.
    items.append([detour(Press(("capslock",)))] * 2)
    for spelling in KEY_SPELLINGS:
        respelling = [Fault("key-spelling", 1, variant=spelling)]
        items += [[detour(Press(chord), faults=respelling)] for chord in _RESPELT_CHORDS]
    return [item for item in items if all(map(interface.offers, item))]
