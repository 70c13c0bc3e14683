"""Implements Android's programs that read the screen: `screencap` and `uiautomator dump`."""

import io
import re
import struct
from xml.etree import ElementTree

import PIL.Image

from simdesk.core.computer.driver import TEXT_FIELD_ROLES, DriverError, Node
from simdesk.core.computer.geometry import Rect
from simdesk.core.scenario.faults import KEYBOARD_TITLE
from simdesk.core.scenario.match import roles_with
from simdesk.runner.adb.phone import (
    AndroidProgram,
    Phone,
    ProgramError,
    ProgramOutput,
    identifier_of,
    raise_transport_error,
)
from simdesk.runner.adb.system_programs import front_package

_DEFAULT_DUMP = "/sdcard/window_dump.xml"
_STANDARD_OUTPUTS = ("/dev/tty", "/dev/stdout", "/proc/self/fd/1")
_XML_DECLARATION = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>"
_NOT_IN_XML = re.compile("[\0-\b\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RGBA_8888, _SRGB = 1, 1
_CLASSES = {
    **dict.fromkeys(TEXT_FIELD_ROLES, "EditText"),
    **dict.fromkeys(("list", "table"), "ListView"),
    **dict.fromkeys(("button", "menu"), "Button"),
    "window": "FrameLayout",
    "checkbox": "CheckBox",
    "radio": "RadioGroup",
    "dropdown": "Spinner",
    "slider": "SeekBar",
    "scrollarea": "ScrollView",
    "tabs": "TabHost",
    "canvas": "ImageView",
}
"""Any other role is a TextView."""
_NAMED_BY_TEXT = ("button", "menu", "checkbox", "item", "tab")


def _screencap(phone: Phone, arguments: list[str], stdin: bytes) -> bytes | None:
    # The value of the option -d is a display's id.
    names = [each for each in arguments if not each.startswith("-") and not each.isdecimal()]
    try:
        picture = phone.driver.screenshot()
    except DriverError as error:
        raise_transport_error(error.receipt)
        raise ProgramError(f"Capturing failed: {error.receipt.message}") from None
    if "-p" not in arguments and not any(name.endswith(".png") for name in names):
        image = PIL.Image.open(io.BytesIO(picture))
        picture = struct.pack("<4I", *image.size, _RGBA_8888, _SRGB) + image.convert("RGBA").tobytes()
    if not names or names[0] in _STANDARD_OUTPUTS:
        return picture
    phone.store(names[0], picture)
    return None


def _uiautomator(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput | str:
    if arguments[:1] != ["dump"]:
        raise phone.unsupported(" ".join(["uiautomator", *arguments[:1]]))
    path = next((each for each in arguments[1:] if not each.startswith("--")), _DEFAULT_DUMP)
    try:
        xml = _XML_DECLARATION + _hierarchy(phone, phone.driver.tree().nodes)
    except DriverError as error:
        raise_transport_error(error.receipt)
        # The real program exits with 0 then, and leaves any earlier file as it is.
        return ProgramOutput(stderr=f"ERROR: {error.receipt.message}.\n")
    # Harnesses look for the real program's spelling.
    message = f"UI hierchary dumped to: {path}\n"
    if path in _STANDARD_OUTPUTS:
        return xml + message
    phone.store(path, xml.encode())
    return message


def _hierarchy(phone: Phone, nodes: list[Node]) -> str:
    """A dump has only what is on the screen in the active window, and the bars. It never has the keyboard."""
    device, window_manager = phone.device, phone.device.window_manager
    is_phone = window_manager.device_spec.kind == "phone"  # Any other scenario has its windows side by side.
    windows = [
        window
        for window in window_manager.shown_layers()
        if not is_phone or window.active or window is window_manager.panel or window.window_spec.kind == "notice"
        if window.window_spec.title != KEYBOARD_TITLE
    ]
    scrolling = {bar.widget.id for window in windows for bar in window.drawing.scrollbars}
    regions = {region.node.id: region for window in windows for region in window.drawing.regions}
    package = front_package(phone)
    hierarchy = ElementTree.Element("hierarchy", rotation=str(int(window_manager.is_rotated)))
    screen = Node("", "window", "", phone.driver.area)
    elements = {"": ElementTree.SubElement(hierarchy, "node", _attributes(screen, 0, package, set()))}
    for node in nodes:
        region = regions.get(node.id)
        parent = elements.get(node.parent or "")
        if region and region.visible_area and node.visible and parent is not None:
            left, top, right, bottom = device.canvas.pixel_box(region.visible_area)
            traits = {"scrollable": node.id in scrolling, "long-clickable": region.widget.context_menu is not None}
            traits |= {"focusable": region.widget.takes_focus, "radio": region.widget.spec.role == "radio"}
            traits |= {"clickable": bool(region.widget.spec.on_click)}
            attributes = _attributes(node, len(parent), package, {name for name, is_set in traits.items() if is_set})
            attributes["bounds"] = _bounds(Rect(left, top, right - left, bottom - top))
            elements[node.id] = ElementTree.SubElement(parent, "node", attributes)
    return _NOT_IN_XML.sub(".", ElementTree.tostring(hierarchy, encoding="unicode"))


def _bounds(rect: Rect) -> str:
    return f"[{rect.x},{rect.y}][{rect.right},{rect.bottom}]"


def _attributes(node: Node, index: int, package: str, traits: set[str]) -> dict[str, str]:
    is_radio_button, is_field = node.role == "item" and "radio" in traits, node.role in TEXT_FIELD_ROLES
    if node.role == "label":
        text = f"{node.name}: {node.value}" if node.value else node.name
    elif is_field:
        text = node.value or node.name  # An empty field shows its hint.
    else:
        text = node.name if node.role in _NAMED_BY_TEXT else node.value if node.role in ("cell", "dropdown") else ""
    has_id = node.name and node.role not in ("item", "cell", "label", "window")
    flags = {
        "checkable": node.role == "checkbox" or is_radio_button,
        "checked": node.checked or (is_radio_button and node.selected),
        "clickable": "clickable" in traits or (node.role in roles_with("press") and node.role != "label"),
        "enabled": node.enabled,
        "focusable": "focusable" in traits,
        "focused": node.focused,
        "scrollable": "scrollable" in traits,
        "long-clickable": "long-clickable" in traits or is_field,
        "password": node.role == "password",
        "selected": node.selected and node.role in ("item", "tab", "button"),
    }
    return {
        "index": str(index),
        "text": text,
        "resource-id": f"{package}:id/{identifier_of(node.name)}" if has_id else "",
        "class": f"android.widget.{'RadioButton' if is_radio_button else _CLASSES.get(node.role, 'TextView')}",
        "package": package,
        "content-desc": "" if node.role in (*_NAMED_BY_TEXT, "label", "cell") else node.name,
        **{name: str(bool(value)).lower() for name, value in flags.items()},
        "bounds": _bounds(node.bounds),
        "hint": node.name if is_field else "",
    }


PROGRAMS: dict[str, AndroidProgram] = {"screencap": _screencap, "uiautomator": _uiautomator}
