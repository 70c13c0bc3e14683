"""Lists the names that computer tools use for actions, and defines `Verb`: one action as a particular tool offers it.

The dialects that take JSON arguments describe their tools as lists of verbs. The encoder and the decoder work from
those lists, so neither needs to know a particular vendor.
"""

from typing import NamedTuple

from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    Finish,
    KeyDown,
    KeyUp,
    Locate,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Unknown,
    Wait,
)
from simdesk.core.computer.geometry import Point, Size
from simdesk.provider.apis.fields import Json
from simdesk.provider.dialects.key_names import KeySpeller

TYPE_TEXT_AT = "type_text_at"
NO_SUCH_ACTION = "levitate"
"""The name that simdesk uses for an action or a tool that no harness has."""
_PLACEHOLDER_POINT = Point(0, 0)
_NAMES_BY_ACTION: dict[Action, str] = {
    Click(): "left_click click click_at mouse_click tap",
    Click(button="right"): "right_click",
    Click(button="middle"): "middle_click",
    Click(count=2): "double_click",
    Click(count=3): "triple_click",
    Move(_PLACEHOLDER_POINT): "mouse_move move move_mouse move_cursor move_to hover hover_at",
    ButtonDown(): "left_mouse_down mouse_down",
    ButtonUp(): "left_mouse_up mouse_up",
    Drag(None, _PLACEHOLDER_POINT): "left_click_drag drag drag_and_drop",
    Scroll(): "scroll scroll_at",
    Scroll(right=1): "hscroll",  # The 1 only marks the axis. The arguments give the amount.
    Unknown("it stands for several actions"): TYPE_TEXT_AT,
    Type(""): "type type_text write input_text",
    Press(()): "key keypress hotkey key_combination press_key key_press press_keys press hold_key",
    KeyDown(()): "key_down",
    KeyUp(()): "key_up",
    Wait(timed=False): "wait sleep",
    Wait(5): "wait_5_seconds",
    Wait(0, timed=False): "open_web_browser",
    Screenshot(): "screenshot take_screenshot get_screenshot zoom",
    Locate(): "cursor_position get_cursor_position",
    Finish(): "done finish finished terminate task_complete task_completed task_done complete_task finish_task "
    "final_answer attempt_completion",
    Finish(asks=True): "call_user",
}
ACTION_TEMPLATES = {name: action for action, names in _NAMES_BY_ACTION.items() for name in names.split()}
"""The action that each standard name stands for, before its arguments are applied.

If two names could express an action, the encoder uses the earlier one.
"""
FINISH_VERBS = frozenset(name for name, template in ACTION_TEMPLATES.items() if isinstance(template, Finish))


class CoordinateGrid(NamedTuple):
    """The coordinate system of a tool's points. The default is the pixels of the screenshot."""

    size: Size | None = None
    steps_per_unit: int = 1
    """The number of grid steps in one unit of an argument. Points are integers, so fractions need a finer grid."""
    ambiguity: str = ""
    """Why the coordinate system is unknown, so that no point can be encoded or decoded. Empty if it is known."""


class ActionContainer(NamedTuple):
    """A tool's parameter that holds one action as an object, or a list of such objects."""

    name: str
    is_list: bool
    other_required: dict[str, Json] = {}  # noqa: RUF012
    """The schemas of the tool's other required parameters."""


class Verb(NamedTuple):
    """One action as a particular tool offers it: its name, its parameters, and where they go in a call."""

    name: str
    """The action's standard name, which is a key of `ACTION_TEMPLATES` if simdesk knows the action."""
    parameters: dict[str, Json]
    """The JSON Schema of each parameter, by its standard name."""
    required: tuple[str, ...] = ()
    tool: str = ""
    selector: str = ""
    """The parameter whose value names the action. Empty if the tool's own name does that."""
    description: str = ""
    """The tool's description."""
    grid: CoordinateGrid = CoordinateGrid()
    container: ActionContainer | None = None
    toolset: str = ""
    """The Anthropic toolset that the tool belongs to, if any."""
    spell_key: KeySpeller | None = None
    """Spells the names of keys. If this is None, the type of the parameter decides the spelling."""
    declared_name: str = ""
    """The tool's own name for the action, where that may differ from the standard name."""
    declared_parameter_names: dict[str, str] = {}  # noqa: RUF012
    """The tool's own name for each parameter, by its standard name."""
    axes: dict[str, tuple[str, str] | None] = {}  # noqa: RUF012
    """The members that hold x and y, for each parameter that takes objects. None where simdesk cannot tell."""
    shares_parameters: bool = False
    """Whether the tool declares one set of parameters for this action and its other actions."""
    selector_description: str = ""
    """The description of the `selector` parameter."""

    @property
    def path(self) -> str:
        """Identifies the verb among a request's, as "TOOL/CONTAINER/ACTION/". The container is often empty."""
        return f"{self.tool}/{self.container.name if self.container else ''}/{self.declared_name or self.name}/"


def parse_parameter_list(names: str, schemas: dict[str, Json]) -> tuple[dict[str, Json], tuple[str, ...]]:
    """Return a verb's parameter schemas and required names, from a list like "x! y! keys" where ! marks required."""
    required = tuple(name.rstrip("!") for name in names.split() if name.endswith("!"))
    return {name: schemas.get(name, {}) for name in names.replace("!", "").split()}, required
