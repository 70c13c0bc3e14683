"""How a scenario names a widget and speaks of its state."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec import Struct, field

from simdesk.core.driver import Node


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Named(Spec, frozen=True, kw_only=True):
    """Written as `role: name`, with one field for each role."""

    example: ClassVar[str] = "button: Save"

    window: str | None = None
    label: str | None = None
    button: str | None = None
    textbox: str | None = None
    password: str | None = None
    textarea: str | None = None
    checkbox: str | None = None
    radio: str | None = None
    dropdown: str | None = None
    list: str | None = None
    table: str | None = None
    item: str | None = None
    cell: str | None = None
    tabs: str | None = None
    tab: str | None = None
    slider: str | None = None
    menu: str | None = None
    scrollarea: str | None = None
    canvas: str | None = None
    file: str | None = None

    @property
    def role(self) -> str:
        return next((role for role in ROLES if getattr(self, role) is not None), "")

    @property
    def name(self) -> str:
        return getattr(self, self.role, "")


ROLES = Named.__struct_fields__
ANY_NAME = "*"
STATES = ("value", "focused", "selected", "checked", "enabled", "visible")


class Match(Named, frozen=True, kw_only=True):
    """A widget in a given state. What is left out may be anything."""

    within: str | None = field(default=None, name="in")
    value: str | None = None
    contains: str | None = None
    focused: bool | None = None
    selected: bool | None = None
    checked: bool | None = None
    enabled: bool | None = None
    visible: bool | None = None

    def names(self, node: Node) -> bool:
        return getattr(self, node.role) in (node.name, ANY_NAME) and self.within in (None, *node.within)

    def holds(self, node: Node) -> bool:
        return self.names(node) and not self.differences(node)

    def differences(self, node: Node) -> list[str]:
        wrong = [state for state in STATES if getattr(self, state) not in (None, getattr(node, state))]
        lacking = [f"no {self.contains!r} in it"] * ((self.contains or "") not in node.value)
        return [f"{state} {getattr(node, state)!r}, not {getattr(self, state)!r}" for state in wrong] + lacking

    def find(self, nodes: Iterable[Node]) -> Node | None:
        return next(filter(self.holds, nodes), None)

    def __str__(self) -> str:
        states = [f"{key} {wanted!r}" for key in (*STATES, "contains") if (wanted := getattr(self, key)) is not None]
        place = f" in {self.within!r}" if self.within else ""
        return f"{self.role} {self.name!r}{place}" + (f" with {', '.join(states)}" if states else "")


class Guarded(Spec, frozen=True, kw_only=True):
    when: tuple[Match, ...] = ()
    unless: tuple[Match, ...] = ()

    def applies(self, nodes: Sequence[Node]) -> bool:
        return all(match.find(nodes) for match in self.when) and not any(match.find(nodes) for match in self.unless)
