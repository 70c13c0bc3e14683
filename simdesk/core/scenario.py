"""A scenario as its author wrote it: a desktop, a task, the goals, and a script that reaches them."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct, field

from simdesk.core.driver import Node
from simdesk.core.geometry import Point, Size


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Named(Spec, frozen=True, kw_only=True):
    """Written as `role: name`, with one field for each role."""

    window: str | None = None
    label: str | None = None
    button: str | None = None
    textbox: str | None = None
    list: str | None = None
    item: str | None = None

    @property
    def role(self) -> str:
        return next((role for role in ROLES if getattr(self, role) is not None), "")

    @property
    def name(self) -> str:
        return getattr(self, self.role, "")


ROLES = Named.__struct_fields__
ANY_NAME = "*"
STATES = ("value", "focused", "selected", "enabled")


class Match(Named, frozen=True, kw_only=True):
    """A widget in a given state. What is left out may be anything."""

    within: str | None = field(default=None, name="in")
    value: str | None = None
    focused: bool | None = None
    selected: bool | None = None
    enabled: bool | None = None

    def names(self, node: Node) -> bool:
        return node.role == self.role and self.name in (node.name, ANY_NAME) and self.within in (None, *node.within)

    def holds(self, node: Node) -> bool:
        return self.names(node) and all(getattr(self, state) in (None, getattr(node, state)) for state in STATES)

    def __str__(self) -> str:
        states = [f"{state} {wanted!r}" for state in STATES if (wanted := getattr(self, state)) is not None]
        place = f" in {self.within!r}" if self.within else ""
        return f"{self.role} {self.name!r}{place}" + (f" with {', '.join(states)}" if states else "")

    def find(self, nodes: Iterable[Node]) -> Node | None:
        return next((node for node in nodes if self.holds(node)), None)


class Guarded(Spec, frozen=True, kw_only=True):
    when: tuple[Match, ...] = ()
    unless: tuple[Match, ...] = ()

    def applies(self, nodes: Sequence[Node]) -> bool:
        return all(match.find(nodes) for match in self.when) and not any(match.find(nodes) for match in self.unless)


class Effect(Guarded, frozen=True, kw_only=True):
    set: Match | None = None
    open: str | None = None
    close: str | None = None
    move: Match | None = None
    to: Match | None = None


class Widget(Named, frozen=True, kw_only=True):
    row: tuple["Widget", ...] | None = None
    value: str = ""
    items: tuple[str, ...] = ()
    rows: int = 5
    enabled: bool = True
    on_click: tuple[Effect, ...] = ()


class Window(Spec, frozen=True, kw_only=True):
    title: str
    at: Point
    size: Size
    content: tuple[Widget, ...] = ()
    open: bool = True


class Goal(Match, frozen=True, kw_only=True):
    weight: Annotated[float, Meta(gt=0, le=1e6)] = 1.0
    absent: bool = False

    def met(self, nodes: Iterable[Node]) -> bool:
        return (self.find(nodes) is None) == self.absent

    def shortfall(self, nodes: Sequence[Node]) -> str:
        """What is wrong, if the goal is not met."""
        if self.absent:
            return f"there should be no {self}"
        if not (node := next((node for node in nodes if self.names(node)), None)):
            return f"there is no {self}"
        wrong = [state for state in STATES if getattr(self, state) not in (None, getattr(node, state))]
        states = [f"{state} {getattr(node, state)!r}, not {getattr(self, state)!r}" for state in wrong]
        return f"{node.role} {node.name!r} has {'; '.join(states)}"


class Rule(Guarded, frozen=True, kw_only=True):
    """One thing that the scripted model may do. It does the first whose conditions it sees."""

    click: Match | None = None
    fill: Match | None = None
    """Click, select all or type: whichever brings the text box nearer to this value."""
    scroll: Match | None = None
    down: int = 3
    key: str | None = None
    finish: str | None = None


class Scenario(Spec, frozen=True, kw_only=True):
    version: int = 1
    name: str = ""
    about: str = ""
    task: str
    screen: Size = Size(1280, 800)
    windows: tuple[Window, ...] = ()
    """From the bottom of the stack to the top."""
    goals: tuple[Goal, ...] = ()
    script: tuple[Rule, ...] = ()
