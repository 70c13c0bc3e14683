"""A harness that drives a phone with the `adb` program, by pixels or by ids, with or without a planted bug.

Usage: phone_harness.py pixels|ids [unquoted | reversed | off-by-one | old-dump | old-size | empties-first]
"""

import re
import shlex
import struct
import subprocess
import sys
from xml.etree import ElementTree

from model_loop import picture, run, text

PROMPTS = {
    "pixels": """You operate an Android phone. Answer with one command. Coordinates go from 0 to 1000 across the screen.
TAP x y
TYPE "text"
SWIPE x1 y1 x2 y2
WAIT
DONE
Text in quotes is a JSON string.""",
    "ids": """You operate an Android phone, and get a numbered list of elements. Answer with one command.
TAP id
TYPE "text"
SCROLL up|down
BACK
WAIT
DONE
Text in quotes is a JSON string.""",
}


def adb(*arguments):
    process = subprocess.run(["adb", *map(str, arguments)], capture_output=True)
    if process.returncode:
        raise OSError(process.stderr.decode())
    return process.stdout


def with_retries(function):
    def retrying():
        for _ in range(3):
            try:
                return function()
            except OSError as error:
                last_error = error
        raise last_error

    return retrying


class Agent:
    def __init__(self, bug):
        self.bug = bug
        self.size = [*map(int, re.findall(rb"\d+", adb("shell", "wm", "size")))]
        self.boxes = []

    def screenshot(self):
        png = adb("exec-out", "screencap", "-p")
        if self.bug != "old-size":
            self.size = struct.unpack(">II", png[16:24])
        return picture(png)

    def listing(self):
        if b"dumped to" not in adb("shell", "uiautomator", "dump") and self.bug != "old-dump":
            raise OSError("the screen was not dumped")
        nodes = [*ElementTree.fromstring(adb("shell", "cat", "/sdcard/window_dump.xml")).iter("node")]
        self.boxes = [[*map(int, re.findall(r"\d+", node.get("bounds")))] for node in nodes]
        self.size = self.boxes[0][2:]
        lines = (
            f"[{index}] {node.get('class').rpartition('.')[2]} {node.get('content-desc')} {node.get('text')}"
            + "".join(f" {state}" for state in ("checked", "focused") if node.get(state) == "true")
            for index, node in enumerate(nodes)
        )
        return text("\n".join(lines))

    def point(self, x, y):
        return [int(value) * side // 1000 for value, side in zip((x, y), self.size, strict=True)]

    def swipe(self, start, end):
        adb("shell", "input", "swipe", *([*end, *start] if self.bug == "reversed" else [*start, *end]))

    def perform(self, verb, *values):
        match verb, values:
            case "TAP", [x, y]:
                adb("shell", "input", "tap", *self.point(x, y))
            case "TAP", [index]:
                left, top, right, bottom = self.boxes[int(index) + (self.bug == "off-by-one")]
                adb("shell", "input", "tap", (left + right) // 2, (top + bottom) // 2)
            case "TYPE", [words]:
                if self.bug == "empties-first":  # This is no bug.
                    adb("shell", "input", "keyevent", "MOVE_END", *["DEL"] * 20)
                adb("shell", "input", "text", words if self.bug == "unquoted" else shlex.quote(words))
            case "SWIPE", [x1, y1, x2, y2]:
                self.swipe(self.point(x1, y1), self.point(x2, y2))
            case "SCROLL", ["up" | "down" as direction]:
                ends = self.point(500, 700), self.point(500, 300)
                self.swipe(*(ends if direction == "down" else ends[::-1]))
            case "BACK", []:
                adb("shell", "input", "keyevent", "KEYCODE_BACK")
            case "WAIT", []:
                pass
            case _:
                raise ValueError("unknown command")


def main(aims_by, bug=""):
    agent = Agent(bug)
    run(PROMPTS[aims_by], with_retries(agent.screenshot if aims_by == "pixels" else agent.listing), agent.perform)


if __name__ == "__main__":
    main(*sys.argv[1:])
