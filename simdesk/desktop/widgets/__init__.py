"""One class for each role that a scenario can declare."""

from simdesk.core import scenario
from simdesk.desktop.widgets import (
    button,
    checkbox,
    label,
    layout,
    listbox,
    painted,
    popups,
    radio,
    scrollarea,
    slider,
    table,
    tabs,
    textarea,
    textbox,
)
from simdesk.desktop.widgets.base import Widget

CLASSES: dict[str, type[Widget]] = {
    "": layout.Row,
    "label": label.Label,
    "button": button.Button,
    "textbox": textbox.TextBox,
    "password": textbox.Password,
    "textarea": textarea.TextArea,
    "checkbox": checkbox.CheckBox,
    "radio": radio.RadioGroup,
    "dropdown": popups.DropDown,
    "list": listbox.ListBox,
    "table": table.Table,
    "tabs": tabs.Tabs,
    "tab": tabs.Page,
    "slider": slider.Slider,
    "menu": popups.Menu,
    "item": popups.MenuItem,
    "scrollarea": scrollarea.ScrollArea,
    "canvas": painted.Painted,
}


def build(spec: scenario.Widget) -> Widget:
    widget = CLASSES[spec.role](spec, [build(child) for child in spec.row or spec.content])
    if spec.context_menu:
        items = [build(item) for item in spec.context_menu]
        widget.context_menu = popups.ContextMenu(scenario.Widget(menu="Context menu"), items)
    return widget
