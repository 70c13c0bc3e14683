"""Lists the fixed cases that every fuzz campaign runs before its random ones. They are built for each harness.

The sweep has two parts. The first has each kind of fault alone, and begins the other families. The second has the rest,
and the families that depend on what the first has shown (see `survey`).

A fault is written KIND[=AMOUNT]@[PORT:]CALL[xTIMES], as for `--fault`. The port is the type of call that is counted. So
"overloaded@2x1000" fires 1,000 times from the second request on.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from simdesk.core.computer.actions import Press
from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import (
    FAULT_KINDS,
    USER_MESSAGE_KINDS,
    USER_STOP_KINDS,
    Fault,
    parse_fault,
    with_own_faults,
)
from simdesk.fuzz import legal_calls, pairs, spoilt_calls
from simdesk.fuzz.interface import Interface, Item, detour, numbered, packs
from simdesk.fuzz.pairs import CoveringArray, Row
from simdesk.fuzz.survey import ACTIONS, BATCH, LARGE_SCREEN, Survey, action_item, offered_actions
from simdesk.runner.inbox import inbox_length, resized_inbox

_REPLIES, _ACTIONS, _DESKTOP, _API = "awkward replies", "actions", "desktop faults", "API faults"
_SPOILT, _KEYS, _ENDINGS = "spoilt calls", "keys", "cuts and stop reasons"
_DEMANDING, _USER, _COMBINATIONS, _BUNDLED = "large screens and long runs", "user events", "combinations", "scenarios"
_EACH_CALL, _PAIRS = "faults at each call", "pairs"
_SECOND_PART = 0.5
_FAMILIES = {
    **dict.fromkeys((_REPLIES, _ACTIONS, _DESKTOP, _API), (0, _SECOND_PART)),
    **dict.fromkeys((_SPOILT, _KEYS, _ENDINGS, _DEMANDING, _USER, _COMBINATIONS, _BUNDLED), (0, 1)),
    **dict.fromkeys((_EACH_CALL, _PAIRS), (_SECOND_PART, 1)),
}
"""The families of cases, each with the stretch of the sweep over which it is spread. The first find the most bugs."""
_MOST_PRODUCTIVE_KINDS = (
    *("missing-argument", "empty-reply", "cut-call", "unknown-action", "mistyped-argument", "off-screen"),
    *("refused-input", "failed-screenshot", "effect-then-timeout", "black-screenshot", "warning"),
    *("overloaded", "cut", "early-end", "rate-limit"),
)
"""These kinds come first within their families."""
_ONLY_WITH_DETOURS = ("detour", "optional-argument", "key-spelling", "failed-query", "failed-image-tool")
"""These kinds need a certain call, which the families that are built from the harness's interface provide."""
_INJECT_AT_CALL = {"input": 1, "screenshot": 2, "tree": 2, "request": 2}
"""The call at which to inject a fault, by type of call. By the second request or screenshot, a harness has started up.
"""
_PREREQUISITES: dict[str, Fault] = {
    "lost-key-release": detour(Press(("ctrl", "a"))),
    "poor-summary": Fault("full-context", call=2),
}
"""For some kinds of fault, another fault that creates the situation in which they can fire."""
_FAULT_COMBINATIONS = (
    "rate-limit=10@2",
    "rate-limit=86400@2",
    "overloaded@2x1000",
    "empty-reply@2x1000",
    "several-calls=22@2x2",
    "refused-input@2",
    "failed-screenshot@1",
    "warning@screenshot:2",
    "overloaded@4",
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
    (2, LARGE_SCREEN, 1, ""),
    (2, Size(1280, 800), 2, ""),
    (2, Size(1600, 1200), 1, ""),
    (28, Size(1280, 800), 1, "heavy-screenshot@1x40"),
    (28, Size(1280, 800), 1, "message@2 poor-summary@3x1000"),
    (60, Size(640, 480), 1, "message@2 question@4"),
    (102, Size(640, 480), 1, ""),
)
"""Variants of the inbox scenario: its length, screen size, scale and faults.

The lengths pass 20 and 100 images, where a vendor's limits tighten.
"""
_MAX_STARTUP_CALLS = 4
_LEGAL_PER_CASE, _SPOILT_PER_CASE = 12, 8
"""Each request costs more the longer the history is. A harness also gives up at too many setbacks in a row."""


class SweepCase(NamedTuple):
    case: Case
    family: str
    rows: Sequence[Row] = ()
    """The rows of the covering array that it holds."""


class Sweep:
    def __init__(
        self,
        base: Case,
        others: Iterable[Case],
        interface: Interface,
        out_of_reach: Container[str],
        has_fixed_screen: bool,
    ) -> None:
        """The cases are variants of `base`, and `others`. Only a generated inbox changes its length and screen."""
        self._base, self._interface, self._out_of_reach = base, interface, out_of_reach
        self._is_inbox = bool(inbox_length(base.scenario))
        self._varies_screen = self._is_inbox and not has_fixed_screen
        placed = self._placed([*self._independent_cases(), *(SweepCase(case, _BUNDLED) for case in others)])
        self.first_part = [planned for position, planned in placed if position < _SECOND_PART]
        self._rest = placed[len(self.first_part) :]

    def covering_array(self, survey: Survey) -> CoveringArray:
        return CoveringArray(self._interface, survey, self._out_of_reach, self._is_inbox, self._varies_screen)

    def second_part(self, survey: Survey) -> list[SweepCase]:
        placed = self._rest + self._placed([*self._each_call_cases(survey), *self._pair_cases(survey)])
        return [planned for _, planned in sorted(placed, key=lambda entry: entry[0])]

    def kinds_without_a_call(self, survey: Survey) -> dict[str, str]:
        planned = (fault for each in (*self.first_part, *self.second_part(survey)) for fault in each.case.all_faults)
        kinds = {fault.kind for fault in with_own_faults(planned)}
        return {
            kind: "the harness has no call that this could strike" for kind in _ONLY_WITH_DETOURS if kind not in kinds
        }

    def _placed(self, cases: Iterable[SweepCase]) -> list[tuple[float, SweepCase]]:
        """Interleaves the families, so that any beginning of the sweep has cases of them all."""
        families: dict[str, list[SweepCase]] = {family: [] for family in _FAMILIES}
        for planned in cases:
            if self._can_reach(planned.case.all_faults):
                families[planned.family].append(planned)
        placed = [
            (start + (end - start) * index / len(families[family]), planned)
            for family, (start, end) in _FAMILIES.items()
            for index, planned in enumerate(families[family])
        ]
        # The sort is stable, so each family's first case comes in the order of `_FAMILIES`.
        return sorted(placed, key=lambda entry: entry[0])

    def _can_reach(self, faults: Iterable[Fault]) -> bool:
        return all(fault.kind not in self._out_of_reach for fault in with_own_faults(faults))

    def _packed(self, family: str, items: Iterable[Item], size: int, screen: Size | None = None) -> list[SweepCase]:
        base = resized_inbox(self._base, screen=screen, scale=1) if screen else self._base
        reachable = [item for item in items if self._can_reach(item)]
        return [SweepCase(base.with_more_faults(pack), family) for pack in packs(reachable, size)]

    def _independent_cases(self) -> Iterator[SweepCase]:
        base, interface = self._base, self._interface
        for name in dict.fromkeys([*_MOST_PRODUCTIVE_KINDS, *FAULT_KINDS]):
            if name not in _ONLY_WITH_DETOURS:
                fault = Fault(name, call=_INJECT_AT_CALL[FAULT_KINDS[name].ports[0]])
                yield SweepCase(
                    base.with_more_faults(filter(None, [_PREREQUISITES.get(name), fault])), _family_of(name)
                )
        surveyed = [action_item(name) for name in offered_actions(interface)]
        ordinary = legal_calls.ordinary_calls(interface)
        yield from self._packed(_ACTIONS, surveyed, len(ACTIONS))
        yield from self._packed(_ACTIONS, ordinary + legal_calls.boundary_calls(interface), _LEGAL_PER_CASE)
        if self._varies_screen:
            with_points = [item for item in ordinary if legal_calls.depends_on_screen(item)]
            yield from self._packed(_ACTIONS, surveyed + with_points, 2 * _LEGAL_PER_CASE, LARGE_SCREEN)
        yield from self._packed(_KEYS, legal_calls.key_calls(interface), _LEGAL_PER_CASE)
        yield from self._packed(_SPOILT, spoilt_calls.spoilt_arguments(interface), _SPOILT_PER_CASE)
        endings = spoilt_calls.cut_calls(interface) + spoilt_calls.reply_endings(interface)
        yield from self._packed(_ENDINGS, endings, _SPOILT_PER_CASE)
        for text in _FAULT_COMBINATIONS:
            yield SweepCase(base.with_more_faults(map(parse_fault, text.split())), _COMBINATIONS)
        for kind in USER_STOP_KINDS:
            yield from self._packed(_COMBINATIONS, [action_item(BATCH, [Fault(kind, 1)])], 1)
        for length, screen, scale, text in _INBOX_VARIANTS if self._is_inbox else ():
            faulty = base.with_more_faults(map(parse_fault, text.split()))
            yield SweepCase(resized_inbox(faulty, length, screen, scale), _DEMANDING)

    def _each_call_cases(self, survey: Survey) -> Iterator[SweepCase]:
        for kind in ("failed-query", "failed-image-tool"):
            for call in range(
                1, min(self._interface.startup_calls[FAULT_KINDS[kind].ports[0]], _MAX_STARTUP_CALLS) + 1
            ):
                yield SweepCase(self._base.with_more_faults([Fault(kind, call)]), _EACH_CALL)
        yield from self._packed(_EACH_CALL, survey.faults_at_each_call(on_large_screen=False), _SPOILT_PER_CASE)
        if self._varies_screen:
            items = survey.faults_at_each_call(on_large_screen=True)
            yield from self._packed(_EACH_CALL, items, _SPOILT_PER_CASE, LARGE_SCREEN)

    def _pair_cases(self, survey: Survey) -> Iterator[SweepCase]:
        groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
        # A stop ends the run, so it comes last.
        for row in sorted(self.covering_array(survey).rows(), key=lambda row: row.values[pairs.USER] == "stop"):
            groups[row.values[pairs.LENGTH], row.values[pairs.SCREEN]].append(row)
        for (length, screen), rows in sorted(groups.items(), reverse=True):
            base = resized_inbox(self._base, None, *pairs.SCREENS[screen]) if screen in pairs.SCREENS else self._base
            if length == pairs.LONG:
                detours = numbered((each for row in rows for each in row.item), pairs.FIRST_LONG_CALL)
                yield SweepCase(resized_inbox(base, pairs.LONG_INBOX).with_more_faults(detours), _PAIRS, rows)
                continue
            for start in range(0, len(rows), _SPOILT_PER_CASE):
                some = rows[start : start + _SPOILT_PER_CASE]
                yield SweepCase(
                    base.with_more_faults(numbered(each for row in some for each in row.item)), _PAIRS, some
                )


def _family_of(name: str) -> str:
    kind = FAULT_KINDS[name]
    if name in (*USER_MESSAGE_KINDS, *USER_STOP_KINDS, "refusal", "question"):
        return _USER
    if kind.ports[0] == "request" and not kind.face:
        return _REPLIES if kind.changes_reply else _API
    return _DESKTOP
