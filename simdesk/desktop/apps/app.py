from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from simdesk.core.driver import Node
from simdesk.core.errors import InputError, suggestion
from simdesk.core.scenario import Effect
from simdesk.core.snapshot import Origin
from simdesk.desktop.window import Window

if TYPE_CHECKING:
    from simdesk.desktop.desktop import Desktop

APPS: dict[str, type["App"]] = {}


class App:
    """The behaviour of the windows that have `app: NAME`. Defining a subclass with a `name` makes it known.

    An instance lasts for one event. What must last longer goes into `memory`, as JSON data, so that it is
    part of every snapshot.
    """

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            APPS[cls.name] = cls

    def __init__(self, desktop: "Desktop", window: Window, origin: Origin) -> None:
        self.memory, self.files = window.memory, desktop.files
        self._desktop, self._window, self._origin = desktop, window, origin

    def on_click(self, node: Node) -> None: ...

    def on_double_click(self, node: Node) -> None: ...

    def on_change(self, node: Node) -> None: ...

    def on_enter(self, node: Node) -> None: ...

    def find(self, role: str, name: str) -> Node:
        """A widget of its own window."""
        peers = {spot.node.name: spot.node for spot in reversed(self._window.drawing.spots) if spot.node.role == role}
        if name not in peers:
            raise InputError(f"{self._window.plan.title} has no {role} {name!r}{suggestion(name, peers)}")
        return peers[name]

    def set(self, role: str, name: str, **state: Any) -> None:
        self.do(set={role: name, "in": self._window.plan.title, **state})

    def do(self, **effect: Any) -> None:
        """Any effect, written as in a scenario: `self.do(notify="Saved")`."""
        self._desktop.fire([msgspec.convert(effect, Effect)], self._origin)
