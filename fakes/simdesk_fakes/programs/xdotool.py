"""Stands in for xdotool: runs its mouse, keyboard and window commands on the simulated desktop.

One command line may chain several commands. Each command's function removes its own arguments from the front of
`argv`, and leaves the rest for the next command.
"""

from __future__ import annotations

import re

from simdesk_fakes.client import DesktopError
from simdesk_fakes.programs import ProgramBackend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Options = dict[str, str]
    Command = Callable[[list[str], Options, ProgramBackend], None]

_WINDOW_ID_BASE = 0x200000
"""Added to a window's serial number, so that the result looks like an X window id."""
_BUTTONS = {1: "left", 2: "middle", 3: "right", 8: "back", 9: "forward"}
_WHEEL_BUTTONS = {4: ("down", -1), 5: ("down", 1), 6: ("right", -1), 7: ("right", 1)}
"""For each X button that turns the wheel, the field of the scroll action and the sign of its value."""
_VERSION = "3.20160805.1"
_OPTIONS = {
    "mousemove": "clearmodifiers sync screen= polar window=",
    "mousemove_relative": "clearmodifiers sync polar",
    "click": "clearmodifiers window= delay= repeat=",
    **dict.fromkeys(("mousedown", "mouseup"), "clearmodifiers window="),
    **dict.fromkeys(("key", "keydown", "keyup"), "clearmodifiers window= delay= repeat= repeat-delay="),
    "type": "clearmodifiers window= delay= file= args= terminator=",
    **dict.fromkeys(("getmouselocation", "getwindowgeometry"), "shell prefix="),
    "getdisplaygeometry": "shell screen=",
    "getwindowfocus": "f",
    "search": "name title onlyvisible all any sync limit= maxdepth= screen= desktop= "
    "class classname pid= shell prefix=",
    **dict.fromkeys(("windowactivate", "windowfocus", "windowminimize"), "sync"),
}
"""The options that each command of the real xdotool accepts. An option that ends in `=` takes a value."""
_MAX_REPEATS = 1000
_MAX_SYNC_SEARCHES = 300
"""How often `search --sync` tries. After the first few tries, simdesk lets one virtual second pass for each."""
_UNSUPPORTED_OPTIONS = ("window", "polar", "class", "classname", "pid", "help")
_UNSUPPORTED_COMMAND_PREFIXES = ("get", "set", "window", "behave", "selectwindow", "exec", "help", "-h", "--help")
"""The prefixes of the real xdotool's other commands."""


def main(argv: list[str], backend: ProgramBackend) -> None:
    if not argv:
        raise DesktopError("usage: xdotool <cmd> <args>")
    if argv[0] == "-" or (argv[0].lower() not in _COMMANDS and backend.exists(argv[0])):
        raise backend.unsupported("xdotool reading a script")
    while argv:
        name = argv.pop(0).lower()
        if name in _COMMANDS:
            options = _pop_options(argv, [*_OPTIONS.get(name, "").split(), "help"], backend)
            _COMMANDS[name](argv, options, backend)
        elif name.startswith(_UNSUPPORTED_COMMAND_PREFIXES):
            is_query = name.startswith(("get", "help", "-"))
            raise backend.unsupported(f"xdotool {name}", lost_action=not is_query)
        else:
            raise DesktopError(f"Unknown command: {name}")


def _pop_options(argv: list[str], known_options: list[str], backend: ProgramBackend) -> Options:
    """Removes the leading options from `argv`, and returns them.

    As with getopt_long_only, an option has one dash or two, and may be shortened to any unambiguous prefix.
    """
    options = {}
    while argv and argv[0].startswith("-") and argv[0] != "-":
        argument = argv.pop(0)
        if argument == "--":
            break
        prefix, equals, value = argument.lstrip("-").partition("=")
        exact = [option for option in known_options if option.rstrip("=") == prefix]
        matches = exact or [option for option in known_options if option.startswith(prefix)]
        if len(matches) != 1:
            # The real xdotool also fails on text or a number that starts with a dash, unless "--" comes before it.
            raise DesktopError(f"unrecognized option '{argument}'")
        name = matches[0].rstrip("=")
        takes_value = matches[0] != name
        options[name] = _pop_argument(argv) if takes_value and not equals else value
        # Window 0 means the focused window, which is supported.
        if name in _UNSUPPORTED_OPTIONS and (name, options[name]) != ("window", "0"):
            raise backend.unsupported(f"xdotool with {argument}")
    return options


def _pop_argument(argv: list[str]) -> str:
    if not argv:
        raise DesktopError("wrong number of arguments")
    return argv.pop(0)


def _atoi(argument: str) -> int:
    """Parses an integer like C's atoi, which the real xdotool uses: "12.7" is 12, and "left" is 0."""
    match = re.match(r"\s*[-+]?[0-9]+", argument)
    return int(match[0]) if match else 0


def _repeat_count(options: Options, backend: ProgramBackend) -> int:
    if (repeats := _atoi(options.get("repeat", "1"))) <= 0:
        raise DesktopError("invalid repeat value (must be >= 1)")
    if repeats > _MAX_REPEATS:
        raise backend.unsupported(f"xdotool with more than {_MAX_REPEATS} repeats")
    return repeats


def _print_for_shell(options: Options, backend: ProgramBackend, **values: object) -> None:
    """Prints the values as the `NAME=value` lines of `--shell`."""
    backend.print("\n".join(f"{options.get('prefix', '')}{name}={value}" for name, value in values.items()))


def _mousemove(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    if argv[:1] == ["restore"]:
        raise backend.unsupported("xdotool mousemove restore")
    backend.act("move", at=[_atoi(_pop_argument(argv)), _atoi(_pop_argument(argv))])


def _mousemove_relative(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    backend.act("move", at=[start + _atoi(_pop_argument(argv)) for start in backend.geometry()["pointer"]])


def _button_command(action_type: str) -> Command:
    """Returns the function for `click`, `mousedown` or `mouseup`. In X11, buttons 4 to 7 turn the wheel."""

    def command(argv: list[str], options: Options, backend: ProgramBackend) -> None:
        button, repeats = _atoi(_pop_argument(argv)), _repeat_count(options, backend)
        if button in _WHEEL_BUTTONS:
            axis, sign = _WHEEL_BUTTONS[button]
            # The wheel turns when its button is pressed, so the release does nothing.
            if action_type != "button_up":
                backend.act("scroll", **{axis: sign * repeats})
        elif button in _BUTTONS:
            backend.act(action_type, button=_BUTTONS[button], **({"count": repeats} if action_type == "click" else {}))
        else:
            raise DesktopError(f"BadValue: there is no button {button}")

    return command


def _key_command(action_type: str) -> Command:
    """Returns the function for `key`, `keydown` or `keyup`."""

    def command(argv: list[str], options: Options, backend: ProgramBackend) -> None:
        chords = [_pop_argument(argv)]
        while argv and argv[0].lower() not in _COMMANDS:
            chords.append(argv.pop(0))
        for _ in range(_repeat_count(options, backend)):
            for chord in chords:
                backend.act(action_type, keys=[name for name in chord.split("+") if name])

    return command


def _type(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    """Types all the remaining arguments, or only the first `--args` of them, or those before the `--terminator`."""
    if "file" in options:
        argv.insert(0, backend.read_text(options["file"]))
    end = argv.index(options["terminator"]) if options.get("terminator") in argv else len(argv)
    texts = argv[: _atoi(options["args"]) if "args" in options else end]
    del argv[: len(texts)]
    if "terminator" in options:
        del argv[:1]
    first_text = _pop_argument(texts)  # Raises if there is nothing to type.
    backend.act("type", text=first_text + "".join(texts))


def _sleep(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    try:
        backend.act("wait", seconds=float(_pop_argument(argv)))
    except ValueError:
        raise DesktopError("sleep takes a number of seconds") from None


def _version(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    backend.print(f"xdotool version {_VERSION}")


def _getmouselocation(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    x, y = backend.geometry()["pointer"]
    if "shell" in options:
        _print_for_shell(options, backend, X=x, Y=y, SCREEN=0, WINDOW=0)
    else:
        backend.print(f"x:{x} y:{y} screen:0 window:0")


def _getdisplaygeometry(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    _, _, width, height = backend.geometry()["area"]
    backend.print(f"WIDTH={width}\nHEIGHT={height}" if "shell" in options else f"{width} {height}")


def _x_window_id(window: dict[str, Any]) -> int:
    # simdesk's id of a window starts with its serial number, as in "3.0".
    return _WINDOW_ID_BASE + int(window["id"].partition(".")[0])


def _set_window_stack(found: list[dict[str, Any]], argv: list[str], backend: ProgramBackend) -> None:
    """Keeps the windows for the next command, or prints their ids if none follows. Exits if there are no windows."""
    if not found:
        raise SystemExit(1)
    backend.window_stack = found
    if not argv:
        backend.print("\n".join(str(_x_window_id(window)) for window in found))


def _getactivewindow(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    _set_window_stack([window for window in backend.windows() if window["active"]], argv, backend)


def _search(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    source = _pop_argument(argv)
    if "[:" in source or "shell" in options:
        raise backend.unsupported("xdotool search with a POSIX class or --shell", lost_action=False)
    try:
        pattern = re.compile(source, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError):
        raise DesktopError(f"Failed to compile regex: {source!r}") from None
    for _ in range(_MAX_SYNC_SEARCHES):
        found = [window for window in backend.windows() if pattern.search(window["name"])]
        found = [window for window in found if window["visible"] or "onlyvisible" not in options]
        if found or "sync" not in options:
            break
    else:
        raise DesktopError(f"no window matches {source!r}; the real xdotool would wait for ever")
    limit = _atoi(options.get("limit", "0")) or None  # 0 means no limit.
    _set_window_stack(found[:limit], argv, backend)


def _pop_window(argv: list[str], backend: ProgramBackend) -> dict[str, Any]:
    """Returns the window that the next argument names: an X window id, or `%N` for the stack. The default is `%1`."""
    name = argv.pop(0) if argv and argv[0].lower() not in _COMMANDS else "%1"
    # `%@` means the whole stack. With one window it works below: its number parses as 0, which gives `[-1:]`.
    if name == "%@" and len(backend.window_stack) > 1:
        raise backend.unsupported("an xdotool command on several windows")
    if name.startswith("%"):
        candidates = backend.window_stack[_atoi(name[1:]) - 1 :]
    else:
        candidates = [window for window in backend.windows() if _x_window_id(window) == int(name, 0)]
    if not candidates:
        raise DesktopError(f"BadWindow: there is no window {name}")
    return candidates[0]


def _getwindowname(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    backend.print(_pop_window(argv, backend)["name"])


def _getwindowgeometry(argv: list[str], options: Options, backend: ProgramBackend) -> None:
    window = _pop_window(argv, backend)
    window_id = _x_window_id(window)
    x, y, width, height = window["bounds"]
    if "shell" in options:
        _print_for_shell(options, backend, WINDOW=window_id, X=x, Y=y, WIDTH=width, HEIGHT=height, SCREEN=0)
    else:
        backend.print(f"Window {window_id}\n  Position: {x},{y} (screen: 0)\n  Geometry: {width}x{height}")


def _window_command(verb: str) -> Command:
    """Returns the function for a command that applies `verb`, such as `close`, to a window."""
    return lambda argv, options, backend: backend.act("operate", node=_pop_window(argv, backend)["id"], verb=verb)


_COMMANDS: dict[str, Command] = {
    "mousemove": _mousemove,
    "mousemove_relative": _mousemove_relative,
    "click": _button_command("click"),
    "mousedown": _button_command("button_down"),
    "mouseup": _button_command("button_up"),
    "key": _key_command("press"),
    "keydown": _key_command("key_down"),
    "keyup": _key_command("key_up"),
    "type": _type,
    "sleep": _sleep,
    **dict.fromkeys(("version", "--version", "-v"), _version),
    "getmouselocation": _getmouselocation,
    "getdisplaygeometry": _getdisplaygeometry,
    "getactivewindow": _getactivewindow,
    "getwindowfocus": _getactivewindow,
    "search": _search,
    "getwindowname": _getwindowname,
    "getwindowgeometry": _getwindowgeometry,
    "windowactivate": _window_command("activate"),
    "windowfocus": _window_command("activate"),
    "windowraise": _window_command("activate"),
    "windowminimize": _window_command("minimise"),
    "windowclose": _window_command("close"),
}
