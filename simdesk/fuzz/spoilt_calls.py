"""Lists the ways to spoil a reply to one harness: in each argument of each call, and at each place where it can end."""

from collections import defaultdict
from collections.abc import Iterator

from simdesk.core.computer.actions import Action, ButtonDown, Click, KeyDown, Type
from simdesk.core.llm.endings import STOP_REASONS, STREAM_ERRORS, is_transient
from simdesk.core.scenario.faults import ALL_ARGUMENTS, CUT_POSITIONS, WRONG_VALUES, Detour, Fault
from simdesk.fuzz.interface import Interface, Item, detour
from simdesk.fuzz.legal_calls import ORDINARY_ACTIONS, actions_of
from simdesk.provider.apis.fields import Json
from simdesk.provider.dialects.verbs import Verb
from simdesk.simulation.faults.call_source import rewrite_arguments, target_index
from simdesk.simulation.faults.edge_actions import CLICK_BATCH, POINT_A, POINT_B
from simdesk.simulation.faults.plausibility import is_plausible

_SPOILABLE_ACTIONS = [action for action in ORDINARY_ACTIONS if not isinstance(action, ButtonDown | KeyDown)]
"""Nothing would release a key or a button that a spoilt call has pressed."""
_VALUES_FOR_VENDOR_BUILT_CALLS = ("null", "word")
"""A vendor that builds the calls itself sends no malformed one, so few are tried."""
_CLICK, _TYPING = Click(POINT_A), Type("Keep this whole sentence")


def _fault(kind: str, variant: str = "", amount: int | None = None) -> Fault:
    return Fault(kind, 1, amount=amount, variant=variant)


def spoilt_arguments(interface: Interface) -> list[Item]:
    """Returns calls with an argument missing, wrong or added. Those that real models send come first."""
    spoilt = [detour(_CLICK, faults=[_fault("off-screen", side)]) for side in ("negative", "right", "below")]
    uses: dict[tuple[object, str], list[tuple[Verb, Action]]] = defaultdict(list)
    for verb in interface.verbs:
        for owner, name, action in _arguments_of(verb, interface):
            uses[owner, name].append((verb, action))
    is_vendor_built = not is_plausible(_fault("missing-argument"), interface.prompt)
    for (owner, name), users in uses.items():
        faults = [_fault("missing-argument", name)] * (len(users) if isinstance(owner, tuple) else 1)
        values = _VALUES_FOR_VENDOR_BUILT_CALLS if is_vendor_built else WRONG_VALUES
        faults += [_fault("mistyped-argument", f"{name}:{value}") for value in values]
        # Verbs for one type of action mostly share their code, so the wrong values are dealt out among them.
        for index, fault in enumerate(faults):
            verb, action = users[index % len(users)]
            spoilt.append(detour(action, via=verb.path, faults=[fault]))
    for verb in {verb.tool: verb for verb in reversed(interface.verbs)}.values():
        for action in actions_of(verb, interface, _SPOILABLE_ACTIONS)[:1]:
            faults = [_fault("missing-argument", ALL_ARGUMENTS), _fault("extra-argument")]
            spoilt += [detour(action, via=verb.path, faults=[fault]) for fault in faults]
    for position in (1, 2, len(CLICK_BATCH)):
        spoilt.append(detour(*CLICK_BATCH, faults=[_fault("unknown-action", amount=position)]))
    spoilt.append(detour(*CLICK_BATCH, faults=[_fault("mistyped-argument", amount=2)]))
    usable = [each for each in spoilt if not each.mistake() and interface.offers(each)]
    return [[each] for each in sorted(usable, key=lambda each: not is_plausible(each.faults[0], interface.prompt))]


def _arguments_of(verb: Verb, interface: Interface) -> Iterator[tuple[object, str, Action]]:
    """Yields each argument that the verb is ever given, with its simplest action that has it, and with its owner.

    The owner is the tool for an argument that names or holds the action, and otherwise the type of the action.
    """
    seen: set[str] = set()
    shared_names = (verb.selector, verb.container.name if verb.container else "")
    for action in actions_of(verb, interface, _SPOILABLE_ACTIONS):
        for name in _argument_names(detour(action, via=verb.path), interface):
            if name not in seen:
                seen.add(name)
                yield verb.tool if name in shared_names else (type(action), bool(verb.container)), name, action


def _argument_names(planned: Detour, interface: Interface) -> list[str]:
    names: list[str] = []

    def collect(arguments: Json, action: Json, verb: Verb) -> None:
        names.extend(name for name, value in (arguments | action).items() if value is not None)

    if reply := interface.reply_for(planned):
        rewrite_arguments(reply, interface.prompt, target_index(reply, interface.prompt), collect)
    return names


def cut_calls(interface: Interface) -> list[Item]:
    """Returns replies that end at each kind of position, in their only call or in a later one, however written."""
    formats = [[], [_fault("reformatted-call", "spaced", amount=1)], [_fault("reformatted-call", "reversed", amount=5)]]
    cuts = []
    for kind in ("cut-call", "early-end"):
        for index, position in enumerate((*CUT_POSITIONS, "")):
            last = _TYPING if position == "string" else Click(POINT_B, "right")
            for offset, actions in enumerate([(last,), (_CLICK, last)]):
                cut = _fault(kind, position)
                reformatted = detour(*actions, faults=[*formats[(index + offset) % len(formats)], cut])
                cuts.append(reformatted if interface.offers(reformatted) else detour(*actions, faults=[cut]))
    return [[each] for each in cuts if interface.offers(each)]


def reply_endings(interface: Interface) -> list[Item]:
    """Returns replies with each stop reason of the harness's API, and streams with each of its types of error."""
    api = interface.prompt.request.api
    faults = [_fault("stop-reason", name) for name in STOP_REASONS[api]]
    faults.append(_fault("stop-reason", amount=0))
    for name, status in STREAM_ERRORS[api].items():
        faults.append(_fault("stream-error" if is_transient(status) else "final-stream-error", name))
    return [[each] for fault in faults if interface.offers(each := detour(_CLICK, faults=[fault]))]
