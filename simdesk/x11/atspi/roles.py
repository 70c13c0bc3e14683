"""What AT-SPI calls each role."""

from typing import NamedTuple


class Role(NamedTuple):
    name: str
    number: int
    interfaces: str
    """Those beyond Accessible. Clients ask only once, so they depend on nothing but the role."""


_FIELD = "Component Action Text EditableText"
_ROLES = {
    "desktop": Role("desktop frame", 14, "Component"),
    "application": Role("application", 75, "Application"),
    "window": Role("frame", 23, "Component Action"),
    "button": Role("push button", 43, "Component Action"),
    "label": Role("label", 29, "Component Text"),
    "textbox": Role("entry", 79, _FIELD),
    "password": Role("password text", 40, _FIELD),
    "textarea": Role("text", 61, _FIELD),
    "checkbox": Role("check box", 7, "Component Action"),
    "radio": Role("panel", 39, "Component Selection"),
    "dropdown": Role("combo box", 11, "Component Action Selection Text"),
    "slider": Role("slider", 51, "Component Value"),
    "list": Role("list", 31, "Component Action Selection"),
    "item": Role("list item", 32, "Component Action"),
    "table": Role("table", 55, "Component Action Selection"),
    "cell": Role("table cell", 56, "Component Action Text"),
    "menu": Role("menu", 33, "Component Action"),
    "tabs": Role("page tab list", 38, "Component Selection"),
    "tab": Role("page tab", 37, "Component Action"),
    "scrollarea": Role("scroll pane", 49, "Component Action"),
    "canvas": Role("canvas", 6, "Component"),
}


def atspi_role(role: str) -> Role:
    return _ROLES.get(role, Role("unknown", 67, "Component"))
