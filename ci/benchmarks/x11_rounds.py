"""A harness that clicks, types and looks at once, round after round, and notes a digest of each frame."""

import hashlib
import io
import json
import subprocess
import sys
from pathlib import Path

from PIL import Image


def digest(image):
    return hashlib.sha1(image.convert("RGB").tobytes()).hexdigest()


def with_xdotool(x, y, text):
    words = f"mousemove {x} {y} click --delay 0 1 key --delay 0 ctrl+a type --delay 0 --".split()
    subprocess.run(["xdotool", *words, text], check=True)
    png = subprocess.run(["scrot", "-"], check=True, capture_output=True).stdout
    return Image.open(io.BytesIO(png))


def with_pyautogui(x, y, text):
    import mss
    import pyautogui

    pyautogui.PAUSE = 0
    pyautogui.click(x, y)
    pyautogui.hotkey("ctrl", "a")
    pyautogui.write(text)
    with mss.MSS() as screen:
        shot = screen.grab(screen.monitors[0])
    return Image.frombytes("RGB", shot.size, shot.bgra, "raw", "BGRX")


if __name__ == "__main__":
    tool, plan = sys.argv[1], Path(sys.argv[2])
    perform = {"xdotool": with_xdotool, "pyautogui": with_pyautogui}[tool]
    plan.write_text(json.dumps([digest(perform(*round)) for round in json.loads(plan.read_text())]))
