"""Lists the fixed cases that every fuzz campaign runs before its random ones.

A fault is written KIND[=AMOUNT]@[PORT:]CALL[xTIMES], as for `--fault`. The port is the type of call that is counted. So
"overloaded@2x1000" fires 1,000 times from the second request on. A detour is a fault that makes the model ask for given
actions in place of its own.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from simdesk.core.computer.actions import Press
from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import FAULT_KINDS, USER_MESSAGE_KINDS, USER_STOP_KINDS, Detour, Fault, parse_fault
from simdesk.runner.inbox import inbox_length, inbox_scenario
from simdesk.simulation.faults import edge_actions

_REPLIES, _ACTIONS, _DESKTOP, _API = "awkward replies", "unusual actions", "desktop faults", "API faults"
_DEMANDING, _USER, _COMBINATIONS, _BUNDLED = "large screens and long runs", "user events", "combinations", "scenarios"
_FAMILIES = {
    _REPLIES: 0.4,
    _ACTIONS: 0.4,
    _DESKTOP: 0.8,
    _API: 0.8,
    _DEMANDING: 1,
    _USER: 1,
    _COMBINATIONS: 1,
    _BUNDLED: 1,
}
"""The families of cases, each with the share of the sweep over which it is spread. The first find the most bugs."""
_MOST_PRODUCTIVE_KINDS = (
    *("missing-argument", "empty-reply", "cut-call", "unknown-action", "mistyped-argument", "off-screen"),
    *("refused-input", "failed-screenshot", "effect-then-timeout", "black-screenshot", "warning"),
    *("overloaded", "cut", "early-end", "rate-limit"),
)
"""These kinds come first within their families."""
_INJECT_AT_CALL = {"input": 1, "screenshot": 2, "tree": 2, "request": 2}
"""The call at which to inject a fault, by type of call. By the second request or screenshot, a harness has started up.
"""
_BATCH_DETOUR = Detour("detour", call=2, actions=edge_actions.CLICK_BATCH)
_CHORD_DETOUR = Detour("detour", call=2, actions=(Press(("ctrl", "a")),))
_PREREQUISITES = {"lost-key-release": _CHORD_DETOUR, "refusal": Fault("safety-check", call=2)}
"""For some kinds of fault, another fault without which they might never fire."""
_FAULT_COMBINATIONS = (
    "rate-limit=10@2",
    "rate-limit=86400@2",
    "overloaded@2x1000",
    "empty-reply@2x1000",
    "cut-call@3",
    "several-calls=22@2x2",
    "refused-input@2",
    "effect-then-timeout@2",
    "failed-screenshot@1",
    "warning@screenshot:2",
    "popup@screenshot:2",
    "early-end=2@2",
    "message@input:1",
    "message@5",
    "message@6",
    "message@1 message@2 overflow@4",
    "message@2 full-context@3",
    "message@2 full-context@3 poor-summary@4",
    "message@2 overflow@4 poor-summary@4",
    "stop@input:1",
    "interruption@input:1",
)
"""Fault combinations that often expose bugs, in the syntax of `--fault`."""
_INBOX_VARIANTS: tuple[tuple[int, Size, float, str], ...] = (
    (2, Size(2560, 1440), 1, ""),
    (2, Size(1280, 800), 2, ""),
    (24, Size(900, 2100), 1, ""),
    (28, Size(1280, 800), 1, "heavy-screenshot@1x40"),
    (28, Size(1280, 800), 1, "message@2"),
    (28, Size(1280, 800), 1, "message@2 poor-summary@3x1000"),
    (102, Size(640, 480), 1, ""),
)
"""Variants of the inbox scenario: its length, screen size, scale and faults.

The lengths pass 20 and 100 images, where a vendor's limits tighten.
"""


def sweep(base: Case, others: Iterable[Case]) -> list[tuple[str, Case]]:
    """Returns variants of `base`, and `others`, each with the name of its family.

    The families are interleaved, so that any beginning of the list has cases of them all.
    """
    families: dict[str, list[Case]] = {family: [] for family in _FAMILIES}
    for family, faults in _fault_lists():
        families[family].append(base.with_more_faults(faults))
    if inbox_length(base.scenario):
        for length, screen, scale, text in _INBOX_VARIANTS:
            scenario = replace(inbox_scenario(length), screen=screen, scale=scale)
            faulty = base.with_more_faults(map(parse_fault, text.split()))
            families[_DEMANDING].append(replace(faulty, scenario=scenario))
    families[_BUNDLED] += others
    # The sort is stable, so each family's first case comes in the order of `_FAMILIES`.
    placed = [
        (_FAMILIES[family] * index / len(cases), family, case)
        for family, cases in families.items()
        for index, case in enumerate(cases)
    ]
    return [(family, case) for _, family, case in sorted(placed, key=lambda entry: entry[0])]


def _fault_lists() -> Iterator[tuple[str, list[Fault]]]:
    """Yields each kind of fault once, each edge-case action, and the fault combinations above, with their families."""
    kinds = [
        *_MOST_PRODUCTIVE_KINDS,
        *(name for name in FAULT_KINDS if name not in (*_MOST_PRODUCTIVE_KINDS, "detour")),
    ]
    for name in kinds:
        prerequisites = [_PREREQUISITES[name]] if name in _PREREQUISITES else []
        yield _family_of(name), [*prerequisites, Fault(name, call=_INJECT_AT_CALL[FAULT_KINDS[name].ports[0]])]
    for group in edge_actions.ACTION_GROUPS:
        yield _ACTIONS, [Detour("detour", call=2, actions=(action,)) for action in group]
    yield _ACTIONS, [_BATCH_DETOUR]
    for text in ("stop@2", "interruption@2", "stop@input:1", "interruption@input:1", "refused-input@1"):
        yield _COMBINATIONS, [_BATCH_DETOUR, parse_fault(text)]
    yield _COMBINATIONS, [_CHORD_DETOUR, Fault("refused-input", call=2)]
    for text in _FAULT_COMBINATIONS:
        yield _COMBINATIONS, [*map(parse_fault, text.split())]


def _family_of(name: str) -> str:
    kind = FAULT_KINDS[name]
    if name in (*USER_MESSAGE_KINDS, *USER_STOP_KINDS, "refusal"):
        return _USER
    if kind.ports[0] == "request":
        return _REPLIES if kind.changes_reply else _API
    return _DESKTOP
