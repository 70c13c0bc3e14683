"""Builds a covering array: rows in which every value of each factor meets every value of each other factor.

A row is one step of a case. It has an action, and may have a fault in its reply, a fault at the desktop and a user's
event. Its screen and its length are those of the whole case, so rows that share them are packed together.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.faults import Fault, parse_fault
from simdesk.fuzz.case_runner import CaseResult
from simdesk.fuzz.interface import FIRST_CALL, Interface, Item, detour
from simdesk.fuzz.survey import ACTIONS, CLICK, LARGE_SCREEN, Survey, action_item, offered_actions

ACTION, SCREEN, REPLY, DRIVER, USER, LENGTH = FACTORS = (
    *("action", "screen", "reply fault", "driver fault", "user event", "length"),
)
NONE, USUAL, SHORT, LONG = "none", "usual", "short", "long"
SCREENS: dict[str, tuple[Size, float]] = {
    "large": (LARGE_SCREEN, 1),
    "scaled": (Size(1280, 800), 2),
    "tall": (Size(900, 2100), 1),
}
"""The size and the scale of each screen but the usual one."""
LONG_INBOX, FIRST_LONG_CALL = 24, 16
"""The rows of a long case come after many steps, and many more follow."""
_ANSWER = "question"
_FAULTS = {
    REPLY: "cut-call@1 empty-reply@1 cut-reasoning@1 empty-text@1 several-calls@1 unknown-action@1 quoted-call@1 "
    "stop-reason@1 cut@1 stream-error@1 overloaded@2",
    DRIVER: "refused-input@1 effect-then-timeout@1 warning@input:1 failed-screenshot@1 black-screenshot@1 popup@1",
    USER: f"message@1 {_ANSWER}@1 interruption@1 stop@1",
}
_VALUES = {factor: {fault.kind: fault for fault in map(parse_fault, text.split())} for factor, text in _FAULTS.items()}
"""For the factors that are faults, the fault for each value. Its call counts from the row's request."""

Value = tuple[str, str]
"""A factor, and one of its values."""
Pair = tuple[Value, Value]


def pair_name(pair: Pair) -> str:
    return " with ".join(f"{factor}: {value}" for factor, value in pair)


class Row(NamedTuple):
    values: dict[str, str]

    @property
    def faults(self) -> dict[str, Fault]:
        return {
            factor: of_factor[value] for factor, of_factor in _VALUES.items() if (value := self.values[factor]) != NONE
        }

    @property
    def item(self) -> Item:
        """A question takes a reply of its own, so it follows the action."""
        name, faults = self.values[ACTION], self.faults.values()
        item = action_item(name, [fault for fault in faults if fault.kind != _ANSWER])
        return item + [detour(*ACTIONS[name], faults=[fault]) for fault in faults if fault.kind == _ANSWER]

    def covered_pairs(self, results: Sequence[CaseResult]) -> Iterator[Pair]:
        """Yields the pairs of this row whose faults have fired in the runs of its case."""
        own = [each for each in self.item if each.actions == ACTIONS[self.values[ACTION]]]
        runs = [run for result in results for run in result.detours if replace(run.detour, call=FIRST_CALL) in own]
        fired = {kind for run in runs for kind in run.fired_kinds}
        is_long_enough = any(run.request >= FIRST_LONG_CALL for run in runs)
        reached = [
            (factor, value)
            for factor, value in self.values.items()
            if (factor not in self.faults or value in fired) and (value != LONG or is_long_enough)
        ]
        return (pair for pair in combinations(reached, 2) if runs and _is_counted(pair))


def _is_counted(pair: Pair) -> bool:
    return all(value != NONE for _, value in pair)


class CoveringArray:
    def __init__(
        self, interface: Interface, survey: Survey, out_of_reach: Container[str], varies_case: bool, varies_screen: bool
    ) -> None:
        """`varies_case` says that the scenario's length may be changed, and `varies_screen` that its screen may."""
        self._survey, self._endings = survey, set(survey.endings)
        # The cheapest value of each factor comes first.
        self._values = {
            ACTION: [name for name in offered_actions(interface) if name not in survey.endings],
            SCREEN: [USUAL, *(SCREENS if varies_screen else ())],
            **{
                factor: [NONE]
                + [
                    kind
                    for kind, fault in of_factor.items()
                    if kind not in out_of_reach and interface.offers(detour(*ACTIONS[CLICK], faults=[fault]))
                ]
                for factor, of_factor in _VALUES.items()
            },
            LENGTH: [SHORT, *([LONG] if varies_case else [])],
        }
        values = [[(factor, value) for value in self._values[factor]] for factor in FACTORS]
        all_pairs = (pair for first, second in combinations(values, 2) for pair in product(first, second))
        self.pairs = [
            pair for pair in all_pairs if self._values[ACTION] and _is_counted(pair) and self._is_possible(pair)
        ]
        used = {value for pair in self.pairs for value in pair}
        self.left_out = sorted(self._endings & {*ACTIONS, *_VALUES[REPLY], *_VALUES[DRIVER]}) if used else []
        """The values that end the harness's run alone. Such a fault is paired only with the user's events."""

    def _is_possible(self, pair: Pair) -> bool:
        values = dict(pair)
        if not self._endings.isdisjoint(values.get(factor) for factor in (REPLY, DRIVER)):
            return USER in values
        if values.get(USER) == "stop" and values.keys() & {REPLY, DRIVER}:
            # The user stops the agent before it could meet the other fault.
            return REPLY in values
        if (kind := values.get(DRIVER, NONE)) != NONE and ACTION in values:
            # A fault needs a call to strike. Without a survey, the harness is taken to make one.
            calls = self._survey.calls.get(values[ACTION])
            return calls is None or bool(calls.get(_VALUES[DRIVER][kind].effective_port))
        return True

    def rows(self) -> list[Row]:
        """Chooses rows greedily. Among values that cover equally many new pairs it takes the cheapest."""
        uncovered, possible = dict.fromkeys(self.pairs), set(self.pairs)
        rows = []
        while uncovered:
            seed = next(iter(uncovered))
            chosen = dict(seed)
            ends_run = not self._endings.isdisjoint(chosen.get(factor) for factor in (REPLY, DRIVER))
            for factor in (factor for factor in FACTORS if factor not in chosen):
                candidates = self._values[factor][:1] if ends_run else self._values[factor]
                options = {value: [*_pairs_with(chosen, (factor, value))] for value in candidates}
                allowed = [value for value, pairs in options.items() if ends_run or possible.issuperset(pairs)]
                chosen[factor] = max(
                    allowed or candidates, key=lambda value: sum(pair in uncovered for pair in options[value])
                )
            rows.append(Row({factor: chosen[factor] for factor in FACTORS}))
            for pair in combinations(rows[-1].values.items(), 2):
                uncovered.pop(pair, None)
        return rows


def _pairs_with(chosen: dict[str, str], value: Value) -> Iterator[Pair]:
    """Yields the pairs that `value` makes with the chosen values, each in the order of the factors."""
    for other in chosen.items():
        pair = (other, value) if FACTORS.index(other[0]) < FACTORS.index(value[0]) else (value, other)
        if _is_counted(pair):
            yield pair
