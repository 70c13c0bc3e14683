"""Describes what a harness offers its model, as the probe's run shows it, and tells which detours it can be given.

A *detour* is a fault that makes the model ask for given actions. An *item* is a list of detours that belong together,
such as a move and then a question about the pointer. A *pack* is the detours of several items, for one case.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from simdesk.core.computer.actions import Action
from simdesk.core.llm.conversation import Reply, images_in
from simdesk.core.scenario.faults import Detour, Fault
from simdesk.core.trace.events import Trace
from simdesk.provider.dialects import dialect_in_trace
from simdesk.provider.dialects.declared.dialect import DeclaredDialect, with_targets, written
from simdesk.provider.dialects.declared.targets import NamedElement, Targets
from simdesk.provider.dialects.json_tools import verbs_of
from simdesk.provider.models.model import Prompt
from simdesk.simulation.faults.call_source import call_indexes
from simdesk.simulation.faults.http import CONNECTION_FAULTS, can_break_connection
from simdesk.simulation.faults.replies import REPLY_FAULTS, apply_reply_fault

Item = list[Detour]
FIRST_CALL = 2
"""The request at which a pack begins. By then a harness has started up, and has sent a screenshot."""


def detour(*actions: Action, via: str = "", faults: Iterable[Fault] = ()) -> Detour:
    return Detour("detour", FIRST_CALL, actions=actions, via=via, faults=tuple(faults))


def numbered(detours: Iterable[Detour], start: int = FIRST_CALL) -> list[Detour]:
    """Gives the detours consecutive requests, which also keeps equal ones apart."""
    return [replace(each, call=call) for call, each in enumerate(detours, start)]


def packs(items: Sequence[Item], size: int) -> list[list[Detour]]:
    """Divides the items among packs of up to `size` items."""
    groups = (items[start : start + size] for start in range(0, len(items), size))
    return [numbered(each for item in group for each in item) for group in groups]


class Interface:
    def __init__(self, trace: Trace) -> None:
        """`trace` is a run of the harness."""
        driving = [exchange for exchange in trace.answered if exchange.dialect and not exchange.aside]
        seeing = (each for each in driving if each.targets or images_in(each.request.messages))
        exchange = next(seeing, trace.exchanges[0])
        dialect = dialect_in_trace(trace.case.settings, exchange)
        if isinstance(dialect, DeclaredDialect) and exchange.space:
            named = (
                NamedElement(each.bounds, each.bounds.center, each.element.description, each.name, each.name)
                for each in exchange.targets
                if each.bounds and each.element
            )
            dialect = with_targets(dialect, Targets(exchange.space, [*named]))
        self.prompt = Prompt(exchange.request, exchange.number, dialect, exchange.space)
        self.verbs = verbs_of(self.prompt.dialect)
        self.startup_calls = trace.calls_by_request.get(0, Counter())
        """The calls to each port that the harness makes before its first request."""

    def reply_for(self, planned: Detour) -> Reply | None:
        """Returns the reply that the model would give, or None if the detour or one of its own faults cannot apply."""
        reply = REPLY_FAULTS["detour"](Reply(()), self.prompt, planned)
        for fault in planned.faults:
            if reply and fault.kind in REPLY_FAULTS:
                reply = apply_reply_fault(reply, self.prompt, fault)
            elif (
                reply
                and fault.kind in CONNECTION_FAULTS
                and not can_break_connection(fault, written(reply, self.prompt.dialect), self.prompt)
            ):
                return None
        return reply

    def offers(self, planned: Detour) -> bool:
        return self.reply_for(planned) is not None

    def takes_in_one_call(self, planned: Detour) -> bool:
        reply = self.reply_for(planned)
        return reply is not None and len(call_indexes(reply, self.prompt)) == 1
