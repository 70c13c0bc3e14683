"""Says which scenarios and faults suit a harness, by the *face* through which it reaches the simulation.

A face is a real interface: an X display, a web page or adb. Each can pass on only some of what a driver can.
"""

from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.core.scenario.spec import Scenario
from simdesk.core.trace.events import Face
from simdesk.core.trace.verdict import OTHER_DEVICE
from simdesk.simulation.faults.driver import PERMANENT_FAILURES

_DEVICES = {"": "desktop", "x11": "desktop", "browser": "browser", "adb": "phone"}
_WITH_MESSAGE = (
    "partial-text",
    "refused-input",
    "effect-then-timeout",
    "warning",
    "failed-screenshot",
    *PERMANENT_FAILURES,
)
"""The faults that come with a message from the driver."""
_OF_STAND_INS = ("failed-query", "failed-image-tool")
_OF_A_LOOK = tuple(name for name, kind in FAULT_KINDS.items() if kind.ports[0] in ("screenshot", "tree"))
_UNREACHABLE: dict[Face, dict[str, tuple[str, ...]]] = {
    "x11": {"X cannot pass that on to a harness": (*_WITH_MESSAGE, "changed-scale")},
    "browser": {
        "a web page cannot pass that on to a harness": (*_WITH_MESSAGE, *_OF_STAND_INS, "changed-scale"),
        "the browser takes the screenshots and reads the elements": _OF_A_LOOK,
    },
    "adb": {
        "adb has no such failure": (
            "warning",
            "revoked-permission",
            "changed-scale",
            "lost-key-release",
            *_OF_STAND_INS,
        )
    },
}


def why_unsuited(scenario: Scenario, face: Face) -> str:
    """Returns why a harness does not get this scenario by default, or "" if it does."""
    if (device := _DEVICES[face]) in scenario.suits:
        return ""
    return f"{OTHER_DEVICE} {device}; name a scenario to run it all the same"


def unreachable_faults(face: Face) -> dict[str, str]:
    """Returns the kinds of fault that cannot reach a harness through this face, each with the reason."""
    reasons = {kind: reason for reason, kinds in _UNREACHABLE.get(face, {}).items() for kind in kinds}
    others = {name: kind.face for name, kind in FAULT_KINDS.items() if kind.face not in ("", face)}
    return reasons | {name: f"the harness drives no {_DEVICES[other]}" for name, other in others.items()}
