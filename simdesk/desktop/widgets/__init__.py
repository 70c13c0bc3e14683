"""One class for each role that a scenario can declare."""

from simdesk.core import scenario
from simdesk.desktop.widgets.base import Widget
from simdesk.desktop.widgets.button import Button
from simdesk.desktop.widgets.label import Label
from simdesk.desktop.widgets.layout import Row
from simdesk.desktop.widgets.listbox import ListBox
from simdesk.desktop.widgets.textbox import TextBox

CLASSES: dict[str, type[Widget]] = {"label": Label, "button": Button, "textbox": TextBox, "list": ListBox}


def build(spec: scenario.Widget) -> Widget:
    if spec.row is not None:
        return Row(spec, [build(child) for child in spec.row])
    return CLASSES[spec.role](spec, [])
