"""Holds the templates for a prompt that asks for code with a library that a model knows without being shown it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from simdesk.provider.inference.snippets import bracketed_spans

_PYAUTOGUI_CALLS = {
    "click": "pyautogui.click({x}, {y})",
    "double_click": "pyautogui.doubleClick({x}, {y})",
    "triple_click": "pyautogui.tripleClick({x}, {y})",
    "right_click": "pyautogui.rightClick({x}, {y})",
    "middle_click": "pyautogui.middleClick({x}, {y})",
    "move": "pyautogui.moveTo({x}, {y})",
    "drag": "pyautogui.dragTo({x}, {y}, duration=0.5)",
    "scroll": "pyautogui.scroll({amount:up:notches}, x={x}, y={y})",
    "hscroll": "pyautogui.hscroll({amount:right:notches}, x={x}, y={y})",
    # The library skips other characters, which is no fault of the harness.
    "type": "pyautogui.write('{text:ascii}')",
    "key": "pyautogui.press('{key}')",
    "hotkey": "pyautogui.hotkey({keys:arguments})",
    "wait": "time.sleep({seconds})",
}
_HELIUM_CALLS = {
    "click": 'click("{label}")',
    "double_click": 'doubleclick("{label}")',
    "right_click": 'rightclick("{label}")',
    "move": 'hover("{label}")',
    "scroll_down": "scroll_down(num_pixels={amount:pixels})",
    "scroll_up": "scroll_up(num_pixels={amount:pixels})",
    "fill": 'write("{text}", into="{label}")',
    "select_all": 'press(CONTROL + "a")',
    "press_enter": "press(ENTER)",
    "press_tab": "press(TAB)",
    "press_backspace": "press(BACK_SPACE)",
    "wait": "import time; time.sleep({seconds})",
}


class Library(NamedTuple):
    name: str
    calls: dict[str, str]

    def is_used_in(self, click_template: str) -> bool:
        return click_template.startswith(re.split(r"[.(]", self.calls["click"])[0]) or self.name in click_template


_LIBRARIES = Library("pyautogui", _PYAUTOGUI_CALLS), Library("helium", _HELIUM_CALLS)


def library_in(prompt: str) -> Library | None:
    """Returns the library with which the prompt asks for code, if it does."""
    asks_for_code = re.search(r"(?i)\b(code|python|script|program)", prompt)
    return next((library for library in _LIBRARIES if asks_for_code and library.name in prompt.lower()), None)


def screenshot_statements(prompt: str) -> list[str]:
    """Returns the statements with which the prompt says that a program shows the screen to the model."""
    statements = []
    for start, end in reversed(bracketed_spans(prompt)):
        callee = re.search(r"(?:await )?[A-Za-z_][\w.]*\Z", prompt[max(0, start - 60) : start])
        if callee and re.fullmatch(
            r"[\w .]*(\([\w.]*)?screenshot\w*\(\)\)?|\w+\(\)"
            if "screen" in callee[0]
            else r"\w+\([\w.]*screenshot\(\)\)",
            callee[0] + prompt[start:end],
        ):
            statements.append(callee[0] + prompt[start:end])
        elif callee and re.fullmatch(r"display|show\w*|emit\w*", callee[0]) and "pyautogui" in prompt:
            statements.append(f"{callee[0]}(pyautogui.screenshot())")
    # This one only returns a picture to the program.
    return [statement for statement in dict.fromkeys(statements) if statement != "pyautogui.screenshot()"][:2]


def program_envelopes(envelope: str, prompt: str) -> Iterator[str]:
    """Yields the envelope with what a program may need around its calls: a screenshot after, and imports before."""
    line_break = "\\n" if '"{calls}"' in envelope else "\n"
    imports = ["", f"import pyautogui, time{line_break}"] if "pyautogui" in prompt else [""]
    for before in imports:
        for after in [*(line_break + statement for statement in screenshot_statements(prompt)), ""]:
            yield envelope.replace("{calls}", f"{before}{{calls}}{after}")
