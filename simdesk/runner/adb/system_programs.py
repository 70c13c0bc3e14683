"""Implements Android's programs for apps, settings and input methods, and those that report the system's state."""

import base64
import binascii
from datetime import UTC, datetime

from simdesk.core.computer.actions import Press, Type
from simdesk.core.computer.clock import EPOCH
from simdesk.core.computer.driver import Operate
from simdesk.core.computer.geometry import Size
from simdesk.core.computer.keys import HOME_SCREEN
from simdesk.core.scenario.faults import KEYBOARD_TITLE
from simdesk.runner.adb.input_program import keys_of
from simdesk.runner.adb.phone import (
    ACTIVITY,
    ADB_KEYBOARD,
    EXCEPTION_STATUS,
    LAUNCHER,
    STOCK_KEYBOARD,
    AndroidProgram,
    Phone,
    ProgramError,
    ProgramOutput,
    package_of,
)

_BASE_DENSITY = 160
_NO_ACTIVITY_STATUS = 252
_KEYBOARDS = (STOCK_KEYBOARD, ADB_KEYBOARD)
_NO_RECEIVER = f"the harness broadcasts to the ADB keyboard, which gets nothing before `ime set {ADB_KEYBOARD}`"
_PROPERTIES = {
    "ro.build.version.release": "14",
    "ro.build.version.sdk": "34",
    "ro.product.brand": "simdesk",
    "ro.product.cpu.abi": "x86_64",
    "ro.product.device": "simdesk",
    "ro.product.manufacturer": "simdesk",
    "ro.product.model": "simdesk",
    "ro.product.name": "simdesk",
    "sys.boot_completed": "1",
}


def front_package(phone: Phone) -> str:
    layers = phone.device.window_manager.shown_layers()[:-1]
    titles = [window.window_spec.title for window in layers if window.window_spec.kind == "normal"]
    return package_of(titles[-1]) if titles else LAUNCHER


def _option(arguments: list[str], name: str) -> str:
    return arguments[arguments.index(name) + 1] if name in arguments[:-1] else ""


def _density(phone: Phone) -> int:
    return round(_BASE_DENSITY * phone.device.canvas.scale)


def _natural_size(phone: Phone) -> Size:
    width, height = phone.device.resolution
    return Size(height, width) if phone.device.window_manager.is_rotated else Size(width, height)


def _wm(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    match arguments:
        case ["size"]:
            return f"Physical size: {_natural_size(phone)}\n"  # A rotation does not change this.
        case ["density"]:
            return f"Physical density: {_density(phone)}\n"
        case ["dismiss-keyguard"]:
            return ""
    raise phone.unsupported(" ".join(["wm", *arguments]))


def _dumpsys(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    """Prints only the lines that harnesses read."""
    window_manager, (width, height) = phone.device.window_manager, phone.device.resolution
    package, rotation = front_package(phone), int(window_manager.is_rotated)
    record = f"ActivityRecord{{1 u0 {package}/{ACTIVITY} t1}}"
    has_keyboard = str(bool(window_manager.find_by_title(KEYBOARD_TITLE))).lower()
    is_locked = str(bool(window_manager.lock_screen)).lower()
    reports = {
        "window": [
            f"init={_natural_size(phone)} {_density(phone)}dpi cur={width}x{height} app={width}x{height}",
            f"mCurrentFocus=Window{{1 u0 {package}/{package}{ACTIVITY}}}",
            f"mFocusedApp={record}",
            f"mRotation={rotation} mCurrentRotation=ROTATION_{90 * rotation}",
            f"mShowingLockscreen={is_locked} mDreamingLockscreen={is_locked} mScreenOnFully=true",
        ],
        "activity": [f"topResumedActivity={record}", f"mResumedActivity: {record}"],
        "display": [
            f"mViewports=[DisplayViewport{{type=INTERNAL, valid=true, isActive=true, displayId=0, uniqueId='local:0', "
            f"orientation={rotation}, logicalFrame=Rect(0, 0 - {width}, {height}), deviceWidth={width}, "
            f"deviceHeight={height}}}]",
            f'mOverrideDisplayInfo=DisplayInfo{{"Built-in Screen", displayId 0, real {width} x {height}, '
            f"rotation {rotation}, density {_density(phone)}, state ON}}",
            f"mCurrentOrientation={rotation}",
            "mScreenState=ON",
        ],
        "input": [f"SurfaceOrientation: {rotation}"],
        "input_method": [
            f"mCurMethodId={phone.settings['default_input_method']}",
            f"mInputShown={has_keyboard} mIsInputViewShown={has_keyboard}",
        ],
        "power": ["mWakefulness=Awake", "Display Power: state=ON", "mHoldingDisplaySuspendBlocker=true"],
        "battery": ["AC powered: true", "level: 100", "scale: 100"],
        "package": [],
    }
    if (service := "".join(arguments[:1])) not in reports:
        raise phone.unsupported(f"dumpsys {service}".strip())
    return "".join(f"  {line}\n" for line in reports[service])


def _launch(phone: Phone, package: str) -> bool:
    """Brings an app to the front, and returns whether the phone has it."""
    if not (title := phone.apps.get(package)):
        return False
    desktop, window_manager = phone.simulation.desktop, phone.device.window_manager
    if not window_manager.find_by_title(title):
        desktop.open_by_title(title, None)
    if window := window_manager.find_by_title(title):
        phone.act(Operate(window.id, "activate"))
    return True


def _am(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput | str:
    match arguments:
        case ["start" | "start-activity", *options] if "android.intent.category.HOME" in options:
            phone.act(Press((HOME_SCREEN,)))
            return "Starting: Intent { act=android.intent.action.MAIN cat=[android.intent.category.HOME] }\n"
        case ["start" | "start-activity", *options] if {"-n", "-p"} & {*options} or not {"-a", "-d"} & {*options}:
            component = _option(options, "-n") or _option(options, "-p") or "".join(options[-1:])
            started = f"Starting: Intent {{ cmp={component} }}\n"
            if _launch(phone, component.partition("/")[0]):
                return started
            return ProgramOutput(started, f"Error: Activity class {{{component}}} does not exist.\n", 1)
        case ["force-stop", package]:
            if window := phone.device.window_manager.find_by_title(phone.apps.get(package, "")):
                phone.act(Operate(window.id, "close"))
            return ""
        case ["broadcast", *options]:
            action = _option(options, "-a")
            # A broadcast succeeds although nothing receives it.
            if phone.settings["default_input_method"] == ADB_KEYBOARD:
                _send_to_adb_keyboard(phone, action, options)
            elif action.startswith("ADB_") and _NO_RECEIVER not in phone.simulation.trace.notices:
                phone.simulation.trace.notices += (_NO_RECEIVER,)
            return f"Broadcasting: Intent {{ act={action} flg=0x400000 }}\nBroadcast completed: result=0\n"
    raise phone.unsupported(" ".join(["am", *arguments[:1]]))


def _send_to_adb_keyboard(phone: Phone, action: str, options: list[str]) -> None:
    text = _option(options, "msg")
    try:
        if action == "ADB_INPUT_B64":
            text = base64.b64decode(text).decode(errors="replace")
        elif action == "ADB_INPUT_CHARS":
            text = "".join(chr(int(code)) for code in _option(options, "chars").split(","))
    except (binascii.Error, ValueError, OverflowError):
        return
    if action in ("ADB_INPUT_TEXT", "ADB_INPUT_B64", "ADB_INPUT_CHARS") and text:
        phone.act(Type(text))
    elif action == "ADB_INPUT_CODE" and (chord := keys_of(_option(options, "code"))):
        phone.act(Press(chord))
    elif action == "ADB_EDITOR_CODE":
        phone.act(Press(("enter",)))
    elif action == "ADB_CLEAR_TEXT":
        for node in (node for node in phone.device.tree().nodes if node.focused and node.value):
            phone.act(Operate(node.id, "set_value", ""))


def _monkey(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    if not _launch(phone, _option(arguments, "-p")):
        raise ProgramError("** No activities found to run, monkey aborted.", _NO_ACTIVITY_STATUS)
    return "Events injected: 1\n"


def _pm(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput | str:
    system = [LAUNCHER, STOCK_KEYBOARD.partition("/")[0]]
    installed = [*phone.apps, ADB_KEYBOARD.partition("/")[0]]
    match arguments:
        case ["list", "packages", *options]:
            packages = installed if "-3" in options else system if "-s" in options else system + installed
            words = [each for each in options if not each.startswith("-") and not each.isdecimal()]
            return "".join(f"package:{each}\n" for each in packages if all(word in each for word in words))
        case ["path", package]:
            is_known = package in system + installed
            return f"package:/data/app/{package}/base.apk\n" if is_known else ProgramOutput(status=1)
        case ["resolve-activity", *_, package]:
            return f"{package}/{ACTIVITY}\n" if package in phone.apps else "No activity found\n"
        case ["grant" | "revoke", *_]:
            return ""
    raise phone.unsupported(" ".join(["pm", *arguments[:1]]))


def _ime(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    match arguments:
        case ["list", *_]:
            return "".join(f"{keyboard}\n" for keyboard in _KEYBOARDS)
        case ["enable" | "disable" | "set" as verb, keyboard] if keyboard not in _KEYBOARDS:
            raise ProgramError(f"Unknown input method {keyboard} cannot be {verb} for user #0", EXCEPTION_STATUS)
        case ["set", keyboard]:
            phone.settings["default_input_method"] = keyboard
            return f"Input method {keyboard} selected for user #0\n"
        case ["enable", keyboard]:
            return f"Input method {keyboard}: now enabled for user #0\n"
        case ["disable", _] | ["reset"]:
            if arguments[1:] in ([], [ADB_KEYBOARD]):
                phone.settings["default_input_method"] = STOCK_KEYBOARD
            return "".join(f"Input method {keyboard}: now disabled for user #0\n" for keyboard in arguments[1:])
    raise phone.unsupported(" ".join(["ime", *arguments[:1]]))


def _settings(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    match arguments:
        case ["get", _, name]:
            return f"{phone.settings.get(name, 'null')}\n"
        case ["put", _, name, value] if name != "user_rotation" or value == "0":
            phone.settings[name] = value
            return ""
    raise phone.unsupported(" ".join(["settings", *arguments[:1]]))


def _cmd(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput | str | bytes | None:
    services = {"package": _pm, "activity": _am, "window": _wm, "settings": _settings, "input_method": _ime}
    if (service := "".join(arguments[:1])) not in services:
        raise phone.unsupported(f"cmd {service}", lost_action=service == "input")
    return services[service](phone, arguments[1:], stdin)


def _content(phone: Phone, arguments: list[str], stdin: bytes) -> ProgramOutput:
    """The phone has no content provider. The real program then prints an error, and exits with 0."""
    authority = _option(arguments, "--uri").removeprefix("content://").partition("/")[0]
    return ProgramOutput(stderr=f"Error while accessing provider:{authority}\njava.lang.IllegalStateException\n")


def _getprop(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    if arguments:
        return f"{_PROPERTIES.get(arguments[0], '')}\n"
    return "".join(f"[{name}]: [{value}]\n" for name, value in _PROPERTIES.items())


def _date(phone: Phone, arguments: list[str], stdin: bytes) -> str:
    pattern = next((each[1:] for each in arguments if each.startswith("+")), "%a %b %e %H:%M:%S GMT %Y")
    return datetime.fromtimestamp(EPOCH + phone.simulation.clock.now, UTC).strftime(pattern) + "\n"


PROGRAMS: dict[str, AndroidProgram] = {
    "am": _am,
    "cmd": _cmd,
    "content": _content,
    "date": _date,
    "dumpsys": _dumpsys,
    "getprop": _getprop,
    "ime": _ime,
    "monkey": _monkey,
    "pm": _pm,
    "settings": _settings,
    "wm": _wm,
}
