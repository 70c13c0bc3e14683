"""Keeps what the first part of the sweep shows of a harness, from which the second part is built.

That is how many calls of each kind the harness makes for an action, and which actions and faults end its run.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from simdesk.core.computer.actions import Action, Click, Drag, Locate, Move, Press, Screenshot, Scroll, Type, Wait
from simdesk.core.computer.geometry import Rect, Size
from simdesk.core.scenario.faults import Detour, Fault, FaultPort
from simdesk.fuzz.case_runner import CaseResult
from simdesk.fuzz.interface import Interface, Item, detour
from simdesk.fuzz.legal_calls import as_item
from simdesk.simulation.faults.edge_actions import CLICK_BATCH, POINT_A, POINT_B

CLICK, BATCH = "click", "batch"
ACTIONS: dict[str, tuple[Action, ...]] = {
    CLICK: (Click(POINT_B),),
    "double click": (Click(POINT_A, count=2),),
    "ctrl+click": (Click(POINT_B, holding=("ctrl",)),),
    "move": (Move(POINT_B),),
    "drag": (Drag(POINT_B, POINT_A),),
    "scroll": (Scroll(POINT_B, down=3),),
    "type": (Type("Some text"),),
    "chord": (Press(("ctrl", "end")),),
    "key hold": (Press(("alt",), seconds=2),),
    "wait": (Wait(2),),
    "screenshot": (Screenshot(),),
    "zoom": (Screenshot(Rect(40, 50, 300, 250)),),
    "pointer query": (Locate(),),
    BATCH: CLICK_BATCH,
}
"""The actions that are combined with faults, by name."""
_ACTION_NAMES = {actions: name for name, actions in ACTIONS.items()}
LARGE_SCREEN = Size(2560, 1440)
"""A harness may make more calls on this screen, to shrink its screenshots."""

_FAULTS_BY_PORT: dict[FaultPort, tuple[str, ...]] = {
    "input": ("refused-input",),
    "screenshot": ("failed-screenshot",),
    "query": ("failed-query", "warning"),
    "image": ("failed-image-tool", "warning"),
}
_FURTHER_FAULTS_IN_A_BATCH = ("effect-then-timeout", "interruption", "stop")
_MAX_POSITIONS = 8
"""Of a longer series of calls, such as one for each character, only the first and the last ones get a fault."""


def action_item(name: str, faults: Iterable[Fault] = ()) -> Item:
    actions = ACTIONS[name]
    return [detour(*actions, faults=faults)] if name == BATCH else as_item(actions[0], faults=[*faults])


def offered_actions(interface: Interface) -> list[str]:
    return [name for name in ACTIONS if all(map(interface.offers, action_item(name)))]


class Survey(Struct, forbid_unknown_fields=True):
    endings: list[str] = []
    """The names of the actions, and the kinds of fault, each of which alone has ended a run."""
    calls: dict[str, dict[FaultPort, int]] = {}
    """For each action, the calls to each port that the harness makes for it."""
    calls_on_large_screen: dict[str, dict[FaultPort, int]] = {}

    def learn(self, result: CaseResult) -> None:
        calls = self.calls_on_large_screen if result.case.scenario.screen == LARGE_SCREEN else self.calls
        for run in result.detours:
            if (name := _surveyed_name(run.detour)) and run.detour != result.ended_at:
                calls.setdefault(name, run.calls)
        # After several steps, a harness that ends without a crash may have reached its step limit.
        is_certain = len(result.fired) == 1 or (result.ending == "crashed" and not result.case.faults)
        if isinstance(fault := result.ended_at, Detour):
            if is_certain and result.has_failure and (name := _surveyed_name(fault)):
                self.endings.append(name)
        elif fault and is_certain and (fault.times, fault.amount, fault.variant) == (1, None, ""):
            self.endings.append(fault.kind)

    def faults_at_each_call(self, on_large_screen: bool) -> Iterator[Item]:
        """Yields each action with a fault at each call that it makes. The large screen gets only its further calls."""
        for name, calls in (self.calls_on_large_screen if on_large_screen else self.calls).items():
            for port, kinds in _FAULTS_BY_PORT.items():
                if on_large_screen and calls.get(port, 0) <= self.calls.get(name, {}).get(port, 0):
                    continue
                for kind in kinds + (_FURTHER_FAULTS_IN_A_BATCH if (name, port) == (BATCH, "input") else ()):
                    if kind not in self.endings or name in (CLICK, BATCH):
                        positions = _positions(calls.get(port, 0))
                        yield from (action_item(name, [Fault(kind, position, port)]) for position in positions)


def _surveyed_name(planned: Detour) -> str | None:
    return None if planned.faults or planned.via else _ACTION_NAMES.get(planned.actions)


def _positions(count: int) -> list[int]:
    positions = [*range(1, count + 1)]
    return (
        positions if count <= _MAX_POSITIONS else positions[: _MAX_POSITIONS // 2] + positions[-_MAX_POSITIONS // 2 :]
    )
