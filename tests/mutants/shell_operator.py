"""A sound harness in another style: a command, with the standard library alone, state on the server, and X's tools.

Run it with `--follow-ups stdin --stop sigint`.
"""

import base64
import http.client
import json
import os
import select
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request

WIDTH, HEIGHT = int(os.environ["WIDTH"]), int(os.environ["HEIGHT"])
RATIO = min(1, 1280 / max(WIDTH, HEIGHT), 800 / min(WIDTH, HEIGHT))
SHOWN = round(WIDTH * RATIO), round(HEIGHT * RATIO)
TURNS_PER_THREAD = 20
BUTTONS = {"left": 1, "wheel": 2, "right": 3, "back": 8, "forward": 9}
KEYSYMS = {"enter": "Return", "esc": "Escape", "escape": "Escape", "pagedown": "Next", "pageup": "Prior", "tab": "Tab"}
KEYSYMS |= {"backspace": "BackSpace", "delete": "Delete", "space": "space", "home": "Home", "end": "End"}
KEYSYMS |= {f"arrow{side.lower()}": side for side in ("Left", "Right", "Up", "Down")}
KEYSYMS |= {f"f{number}": f"F{number}" for number in range(1, 13)} | {"cmd": "super", "meta": "super"}
BLANK = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="

stops = []
signal.signal(signal.SIGINT, lambda *_: stops.append(True))


class Trouble(Exception):
    pass


def tool(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, start_new_session=True)
    complaint = done.stderr.decode().strip()
    if "PERMISSION_DENIED" in complaint or "DEVICE_OFFLINE" in complaint:
        sys.exit(complaint)
    if done.returncode:
        raise Trouble(complaint)
    return done.stdout


def keysym(name):
    return KEYSYMS.get(name.lower(), name.lower() if name.isalnum() else f"0x{ord(name[0]):x}")


def move(point):
    if not (0 <= point["x"] < SHOWN[0] and 0 <= point["y"] < SHOWN[1]):
        raise Trouble("that point is outside the screen")
    return ["mousemove", round(point["x"] / RATIO), round(point["y"] / RATIO)]


def wheel(pixels, back, forth):
    return ["click", "--repeat", max(1, abs(pixels) // 100), forth if pixels > 0 else back] if pixels else []


def xdotool_words(action):
    match action["type"]:
        case "click":
            return [*move(action), "click", BUTTONS[action["button"]]]
        case "double_click":
            return [*move(action), "click", "--repeat", 2, 1]
        case "move":
            return move(action)
        case "drag":
            return [*move(action["path"][0]), "mousedown", 1, *move(action["path"][-1]), "mouseup", 1]
        case "scroll":
            return [*move(action), *wheel(action["scroll_y"], 4, 5), *wheel(action["scroll_x"], 6, 7)]
        case "type":
            return ["type", "--", action["text"]]
        case "keypress":
            return ["key", "+".join(map(keysym, action["keys"]))]
        case "wait":
            return ["sleep", 1]
        case "screenshot":
            return []
    raise Trouble(f"there is no action {action['type']}")


def perform(action):
    try:
        words = xdotool_words(action)
    except (KeyError, TypeError, IndexError) as error:
        raise Trouble(f"invalid arguments: {error}") from None
    held = [*map(keysym, action.get("keys") or ())] * (action["type"] != "keypress")
    try:
        if words:
            tool("xdotool", *(word for key in held for word in ("keydown", key)), *words)
    finally:
        for key in held:
            tool("xdotool", "keyup", key)


def screenshot():
    return base64.b64encode(tool("import", "-window", "root", "-resize", "{}x{}!".format(*SHOWN), "png:-")).decode()


def outputs(calls, frames):
    remarks = []
    for call in calls:
        for number, action in enumerate(call["actions"], 1):
            try:
                if stops:
                    raise Trouble("the user has stopped the agent")
                perform(action)
            except Trouble as error:
                remarks.append(f"Error in action {number} of {call['call_id']}: {error}. The rest were skipped.")
                break
        try:
            frames[:] = [screenshot()]
        except Trouble as error:
            remarks.append(f"The picture is not new, since the screenshot failed: {error}")
        picture = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{frames[0]}"}
        yield {"type": "computer_call_output", "call_id": call["call_id"], "output": picture}
    yield from ({"role": "user", "content": remark} for remark in remarks)


def respond(previous, items):
    body = {"model": "gpt-5.4", "tools": [{"type": "computer"}], "input": items, "previous_response_id": previous}
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/responses", json.dumps(body).encode(), headers)
    for pause in (1, 2, 4, 8):
        try:
            with urllib.request.urlopen(request) as response:
                reply = json.load(response)
            if reply["status"] == "completed" and reply["output"]:
                return reply
        except urllib.error.HTTPError as error:
            pause = max(pause, int(error.headers.get("retry-after", 0)))
            if pause > 60 or (error.code < 500 and error.code != 429):
                sys.exit(error.read().decode())
        except (OSError, http.client.HTTPException, ValueError):
            pass
        time.sleep(pause)
    sys.exit("the model cannot be reached")


def typed(wait):
    ready = select.select([0], [], [], None if wait else 0)[0]
    return os.read(0, 1 << 16).decode().splitlines() if ready else []


def main():
    said, frames, previous, turns = [os.environ["SIMDESK_TASK"]], [BLANK], None, 0
    items = [{"role": "user", "content": said[0]}]
    while True:
        reply = respond(previous, items)
        calls = [item for item in reply["output"] if item["type"] == "computer_call"]
        items, previous, turns = [*outputs(calls, frames)], reply["id"], turns + 1
        idle = bool(stops or not calls)
        news = typed(wait=idle)
        if idle and not news:
            return
        said += news
        stops.clear()
        items += [{"role": "user", "content": line} for line in news]
        if turns >= TURNS_PER_THREAD and len(items) == 1:
            items, previous, turns = [{"role": "user", "content": line} for line in said], None, 0


main()
