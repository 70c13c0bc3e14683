"""Reads one accessible object of a real program over AT-SPI, and converts it to a node of simdesk's tree."""

from enum import IntFlag
from functools import cached_property

from simdesk.core.computer.driver import TEXT_FIELD_ROLES, Node
from simdesk.core.computer.geometry import Rect
from simdesk.core.images.store import PASSWORD_MASK
from simdesk.desktop.x11.atspi.client import ObjectGoneError, RemoteObject
from simdesk.desktop.x11.atspi.interfaces import INTERFACE_PREFIX
from simdesk.desktop.x11.atspi.roles import simdesk_role

SELECTION_ROLES = ("dropdown", "list", "table", "tabs")
MAX_CHILDREN = 500
_MAX_CHARACTERS = 20_000
_LABELLED_BY_RELATION = 2
_SCREEN_COORDINATES = 0
_MAX_COORDINATE = 2**15


class State(IntFlag):
    """The bits of AT-SPI's state set that simdesk reads."""

    ACTIVE = 1 << 1
    CHECKED = 1 << 4
    DEFUNCT = 1 << 6
    EDITABLE = 1 << 7
    FOCUSABLE = 1 << 11
    FOCUSED = 1 << 12
    ICONIFIED = 1 << 15
    MODAL = 1 << 16
    MULTI_LINE = 1 << 17
    PRESSED = 1 << 20
    SELECTED = 1 << 23
    SENSITIVE = 1 << 24
    SHOWING = 1 << 25
    VERTICAL = 1 << 29


class AtspiElement:
    """An accessible object. Its properties are cached, so an instance is good for only one tree read or one action."""

    def __init__(self, remote: RemoteObject, is_window: bool = False) -> None:
        self.remote, self.is_window = remote, is_window

    @cached_property
    def states(self) -> State:
        # The state set is two 32-bit words, and all the bits of `State` are in the first.
        states = State(self.remote.call("Accessible", "GetState")[0])
        if State.DEFUNCT in states:
            raise ObjectGoneError
        return states

    @cached_property
    def interfaces(self) -> set[str]:
        return {name.removeprefix(INTERFACE_PREFIX) for name in self.remote.call("Accessible", "GetInterfaces")}

    @cached_property
    def role(self) -> str:
        if self.is_window:
            return "window"
        role = simdesk_role(self.remote.call("Accessible", "GetRole")) or self.remote.call("Accessible", "GetRoleName")
        # AT-SPI's role "text" covers fields of one line too.
        return "textbox" if role == "textarea" and State.MULTI_LINE not in self.states else role

    @cached_property
    def name(self) -> str:
        return str(self.remote.get("Accessible", "Name"))

    @cached_property
    def bounds(self) -> Rect:
        """The bounds on the screen. They are empty if the object has no position, which GTK gives as the lowest int."""
        if "Component" in self.interfaces:
            bounds = Rect(*self.remote.call("Component", "GetExtents", "u", _SCREEN_COORDINATES))
            has_position = min(bounds.x, bounds.y) > -_MAX_COORDINATE
            if has_position and bounds.width > 0 and bounds.height > 0:
                return bounds
        return Rect(0, 0, 0, 0)

    @cached_property
    def text_length(self) -> int:
        return int(self.remote.get("Text", "CharacterCount")) if "Text" in self.interfaces else 0

    @cached_property
    def child_count(self) -> int:
        return int(self.remote.get("Accessible", "ChildCount"))

    def children(self) -> list["AtspiElement"]:
        """Returns the first `MAX_CHILDREN` children."""
        remote = self.remote
        if self.child_count > MAX_CHILDREN:
            # Ask for the children one by one, because a spreadsheet would really try to list all its cells.
            references = [remote.call("Accessible", "GetChildAtIndex", "i", index) for index in range(MAX_CHILDREN)]
        else:
            references = remote.call("Accessible", "GetChildren") if self.child_count else []
        return [AtspiElement(child) for child in map(remote.resolve_reference, references) if child]

    def parent(self) -> "AtspiElement":
        """Returns the parent, or the object itself if it has none."""
        return AtspiElement(self.remote.resolve_reference(self.remote.get("Accessible", "Parent")) or self.remote)

    def text(self, length: int) -> str:
        """Returns that many characters from the start of the object's text."""
        return str(self.remote.call("Text", "GetText", "ii", 0, length)) if length else ""

    def actions(self) -> list[str]:
        """Returns the untranslated names of the object's actions, in lower case."""
        count = self.remote.get("Action", "NActions") if "Action" in self.interfaces else 0
        return [self.remote.call("Action", "GetName", "i", index).lower() for index in range(count)]

    def to_node(self, node_id: str, parent: Node | None) -> Node:
        states, value = self.states, self._value()
        # GTK names a dropdown after its chosen item.
        needs_label = not self.name or (self.role == "dropdown" and self.name == value)
        is_shown = State.SHOWING in states and State.ICONIFIED not in states and bool(self.bounds.width)
        return Node(
            node_id,
            self.role,
            (self._label() if needs_label else "") or self.name,
            self.bounds,
            parent.id if parent else None,
            (*parent.within, parent.name) if parent else (),
            value,
            focused=State.FOCUSED in states,
            selected=self._is_selected(),
            checked=bool(states & (State.CHECKED | State.PRESSED)),
            enabled=State.SENSITIVE in states,
            visible=is_shown and (not parent or parent.visible),
        )

    def _value(self) -> str:
        length = min(self.text_length, _MAX_CHARACTERS)
        if self.role == "password":
            return PASSWORD_MASK * length
        if self.role in TEXT_FIELD_ROLES:
            return self.text(length)
        if "Value" in self.interfaces:
            return f"{self.remote.get('Value', 'CurrentValue'):.12g}"
        if self.role in SELECTION_ROLES and "Selection" in self.interfaces:
            chosen = self.remote.resolve_reference(self.remote.call("Selection", "GetSelectedChild", "i", 0))
            return AtspiElement(chosen).name if chosen else ""
        # A text that only repeats the name, as a label's does, is not a value.
        return "" if (text := self.text(length)) == self.name else text

    def _label(self) -> str:
        """Returns the text of the labels that the object is "labelled by"."""
        relations = dict(self.remote.call("Accessible", "GetRelationSet"))
        labels = map(self.remote.resolve_reference, relations.get(_LABELLED_BY_RELATION, []))
        return " ".join(AtspiElement(label).name for label in labels if label)

    def _is_selected(self) -> bool:
        """Returns whether an item is chosen, a window is active, or all of a field's text is selected."""
        if self.role not in TEXT_FIELD_ROLES:
            return (State.ACTIVE if self.is_window else State.SELECTED) in self.states
        if not self.text_length or not self.remote.call("Text", "GetNSelections"):
            return False
        return sorted(self.remote.call("Text", "GetSelection", "i", 0)) == [0, self.text_length]
