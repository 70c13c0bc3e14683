"""A sound harness in the streaming style: Anthropic's computer tool with zoom, and a batch tool of its own.

It drives xdotool and scrot, moves its cache markers, and prunes screenshots in batches:

    simdesk run -- python tests/styles/streaming_batches.py "{task}"
"""

import base64
import contextlib
import io
import json
import re
import string
import subprocess
import sys
import time

import anthropic
import httpx2
from PIL import Image

SYSTEM = "You are using a Linux desktop. Use computer_batch when you can plan several actions without looking."
MAX_TURNS, MAX_ATTEMPTS, MAX_BATCH, KEEP_IMAGES, PRUNE_AT = 600, 7, 50, 3, 16
CLICKS = {"left_click": (1, 1), "middle_click": (2, 1), "right_click": (3, 1)}
CLICKS |= {"double_click": (1, 2), "triple_click": (1, 3)}
WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
# The arguments of each action. A question mark makes one optional.
ACTIONS = {
    **dict.fromkeys(CLICKS, "coordinate? text? key?"),
    **dict.fromkeys(("left_mouse_down", "left_mouse_up"), "coordinate?"),
    **dict.fromkeys(("screenshot", "cursor_position"), ""),
    "mouse_move": "coordinate",
    "left_click_drag": "start_coordinate coordinate text? key?",
    "scroll": "scroll_direction scroll_amount coordinate? text?",
    "type": "text",
    "key": "text repeat?",
    "hold_key": "text duration",
    "wait": "duration",
    "zoom": "region",
}
POINT = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
STEP = {
    "action": {"type": "string", "enum": list(ACTIONS)},
    "coordinate": POINT,
    "start_coordinate": POINT,
    "region": POINT | {"minItems": 4, "maxItems": 4},
    "text": {"type": "string", "description": "Text to type, a chord to press, or keys to hold for a mouse action"},
    "scroll_direction": {"type": "string", "enum": list(WHEEL)},
    "scroll_amount": {"type": "integer", "description": "Wheel notches"},
    "duration": {"type": "number", "description": "Seconds"},
}
STEPS = {"type": "array", "items": {"type": "object", "properties": STEP, "required": ["action"]}}
BATCH_TOOL = {
    "name": "computer_batch",
    "description": f"Runs up to {MAX_BATCH} actions of the computer tool in order, and stops at the first that fails.",
    "input_schema": {"type": "object", "properties": {"actions": STEPS}, "required": ["actions"]},
}
PUNCTUATION = """exclam quotedbl numbersign dollar percent ampersand apostrophe parenleft parenright asterisk plus comma
    minus period slash colon semicolon less equal greater question at bracketleft backslash bracketright asciicircum
    underscore grave braceleft bar braceright asciitilde"""
NAMED = """ctrl alt shift super space Return Escape Tab BackSpace Delete Insert Home End Page_Up Page_Down Up Down Left
    Right Caps_Lock Num_Lock Scroll_Lock Print Pause Menu KP_Enter Control_L Control_R Shift_L Shift_R Alt_L Alt_R"""
SYNONYMS = """control:ctrl option:alt cmd:super command:super win:super windows:super meta:super enter:Return esc:Escape
    del:Delete ins:Insert pgup:Page_Up pgdn:Page_Down arrowup:Up arrowdown:Down arrowleft:Left arrowright:Right
    printscreen:Print contextmenu:Menu apps:Menu spacebar:space backquote:grave quote:apostrophe equals:equal"""
KEYSYMS = {name.lower().replace("_", ""): name for name in f"{NAMED} {PUNCTUATION}".split()}
KEYSYMS |= dict(zip(string.punctuation + " \t\n", [*PUNCTUATION.split(), "space", "Tab", "Return"], strict=True))
KEYSYMS |= dict(pair.split(":") for pair in SYNONYMS.split()) | {f"f{n}": f"F{n}" for n in range(1, 36)}
PERMANENT_ERRORS = ("invalid_request", "authentication", "permission", "billing", "not_found", "request_too_large")


class Rejected(Exception):
    """The action is invalid, and none of it was carried out."""


class DriverError(Exception):
    """A desktop program failed."""


def require(condition, message):
    if not condition:
        raise Rejected(message)


def number(args, name, low, high, types=(int,)):
    require(type(args[name]) in types and low <= args[name] <= high, f"{name} must be a number from {low} to {high}")
    return args[name]


def chord(spelled):
    names = [name.strip() or name for name in re.split(r"(?<=[^+])\+", spelled)]
    keysyms = []
    for name in names:
        folded = re.sub(r"[-_ ]", "", name).lower() if len(name) > 1 else name
        # In a chord, xdotool would take a capital letter to mean Shift.
        keysyms.append(KEYSYMS.get(folded, name.lower() if len(name) == 1 < len(names) else name))
        require(re.fullmatch(r"\w+", keysyms[-1]), f"{spelled!r} is not a key, or keys joined by +")
    return "+".join(keysyms)


def shell(*argv, attempts=1, timeout=30):
    """Returns a program's output. Only a call that is safe to repeat may have several attempts."""
    for attempt in range(attempts):
        if attempt:
            time.sleep(0.5)
        try:
            done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=timeout)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            problem = str(error)
            continue
        # Standard error may hold mere warnings. But xdotool also exits with 0 after it skips an unknown key.
        if done.returncode == 0 and b"No such key name" not in done.stderr:
            return done.stdout
        problem = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
    raise DriverError(f"{argv[0]}: {problem}")


def query_pair(command):
    numbers = re.findall(rb"-?\d+", shell("xdotool", command, attempts=3))
    if len(numbers) < 2:
        raise DriverError(f"xdotool {command} gave no answer")
    return int(numbers[0]), int(numbers[1])


def text(words):
    return {"type": "text", "text": words}


class Computer:
    def __init__(self):
        self.screen = width, height = query_pair("getdisplaygeometry")
        scale = min(1, 1456 / max(width, height), (1_100_000 / (width * height)) ** 0.5)
        self.view = max(1, round(width * scale)), max(1, round(height * scale))
        self.is_button_down, self.missed_pictures = False, 0

    def to_screen(self, values, offset):
        return [int((value + offset) * self.screen[i % 2] / self.view[i % 2]) for i, value in enumerate(values)]

    def integers(self, args, name, count):
        value = args[name]
        is_valid = type(value) is list and len(value) == count and all(type(item) is int for item in value)
        require(is_valid, f"{name} must be a list of {count} integers")
        return value

    def move(self, args, name):
        if name not in args:
            return []
        x, y = self.integers(args, name, 2)
        require(0 <= x < self.view[0] and 0 <= y < self.view[1], f"[{x}, {y}] lies outside the display {self.view}")
        return ["mousemove", *self.to_screen((x, y), 0.5)]

    def picture(self, region=None):
        if self.missed_pictures == 6:
            sys.exit("fatal: the display has stopped answering")
        self.missed_pictures += 1
        try:
            image = Image.open(io.BytesIO(shell("scrot", "-", attempts=2))).convert("RGB")
        except OSError as error:
            raise DriverError(f"scrot wrote an unreadable image: {error}") from error
        self.screen, size, self.missed_pictures = image.size, self.view, 0
        notes = [] if image.getbbox() else [text("Note: the screen came out entirely black. It may be asleep.")]
        if region:
            left, top, right, bottom = self.to_screen(region, 0)
            image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
            factor = min(self.view[0] / image.width, self.view[1] / image.height)
            size = max(1, round(image.width * factor)), max(1, round(image.height * factor))
        image = image.resize(size, Image.Resampling.LANCZOS)
        image.save(buffer := io.BytesIO(), "JPEG", quality=90)
        source = {"type": "base64", "media_type": "image/jpeg", "data": base64.b64encode(buffer.getvalue()).decode()}
        return [*notes, {"type": "image", "source": source}]

    def perform(self, args):
        """Checks one action in full, carries it out, and returns the content blocks that it produces."""
        require(type(args) is dict and args.get("action") in list(ACTIONS), f"action must be in {list(ACTIONS)}")
        action, usage = args["action"], ACTIONS[args["action"]].split()
        for name in usage:
            require(name.endswith("?") or name in args, f"{action} needs {name}")
        for name, value in args.items():
            require(name == "action" or name in usage or f"{name}?" in usage, f"{action} does not take {name}")
            require(name not in ("text", "key") or type(value) is str, f"{name} must be a string")
        if action == "screenshot":
            return self.picture()
        if action == "zoom":
            left, top, right, bottom = region = self.integers(args, "region", 4)
            is_inside = 0 <= left < right <= self.view[0] and 0 <= top < bottom <= self.view[1]
            require(is_inside, f"region must be the top left and bottom right corners of an area in {self.view}")
            return self.picture(region)
        if action == "cursor_position":
            x, y = (
                int((v + 0.5) * self.view[i] / self.screen[i]) for i, v in enumerate(query_pair("getmouselocation"))
            )
            return [text(f"X={x},Y={y}")]
        command, seconds, held = self.move(args, "coordinate"), 0, ""
        if "duration" in args:
            seconds = number(args, "duration", 0, 100, (int, float))
        if action == "hold_key":
            held = chord(args["text"])
        elif action not in ("type", "key"):
            held = "+".join(chord(args[name]) for name in ("text", "key") if args.get(name))
        if action in CLICKS:
            command += ["click", "--repeat", CLICKS[action][1], "--delay", 50, CLICKS[action][0]]
        elif action == "scroll":
            require(args["scroll_direction"] in list(WHEEL), f"scroll_direction must be in {list(WHEEL)}")
            if notches := number(args, "scroll_amount", 0, 1000):
                command += ["click", "--repeat", notches, "--delay", 10, WHEEL[args["scroll_direction"]]]
        elif action == "left_click_drag":
            command = [*self.move(args, "start_coordinate"), "mousedown", 1, *command, "mouseup", 1]
        elif action in ("left_mouse_down", "left_mouse_up"):
            command += ["mousedown" if action == "left_mouse_down" else "mouseup", 1]
        elif action == "key":
            command = ["key", "--repeat", number({"repeat": 1} | args, "repeat", 1, 100), chord(args["text"])]
        elif action == "type" and args["text"]:
            command = ["type", "--delay", 12, "--", args["text"]]
        self.send(command, held, seconds)
        return []

    def send(self, command, held, seconds):
        self.is_button_down |= "mousedown" in command[:-1]
        try:
            if held:
                shell("xdotool", "keydown", held)
            if command:
                shell("xdotool", *command, timeout=30 + len(str(command)) / 20)
            time.sleep(seconds)
            if held:
                shell("xdotool", "keyup", held, attempts=2)
        except DriverError as error:
            keys = command[-1] if command[:1] == ["key"] else held
            for release in [["mouseup", 1]] * self.is_button_down + [["keyup", keys]] * bool(keys):
                with contextlib.suppress(DriverError):
                    shell("xdotool", *release, attempts=2)
            note = " The mouse button was let go." if self.is_button_down else ""
            self.is_button_down = False
            raise DriverError(f"{error}. It may still have had an effect, so check the screen.{note}") from error
        self.is_button_down &= "mouseup" not in command[:-1]


def run_call(computer, call):
    """Returns a call's content blocks, and whether it failed."""
    is_batch, args = call["name"] == "computer_batch", call["input"]
    steps = args.get("actions") if is_batch else [args]
    if not is_batch and call["name"] != "computer":
        return [text(f"Error: there is no tool named {call['name']}.")], True
    if is_batch and (len(args) != 1 or type(steps) is not list or not 1 <= len(steps) <= MAX_BATCH):
        return [text(f"Error: nothing was run. Give only `actions`, a list of 1 to {MAX_BATCH} actions.")], True
    blocks = []
    for index, step in enumerate(steps, 1):
        label = f"Action {index} of {len(steps)}" if is_batch else "The action"
        try:
            blocks += [text(f"{label} completed."), *computer.perform(step)]
        except (Rejected, DriverError) as error:
            blocks.append(text(f"{label} {'was rejected' if isinstance(error, Rejected) else 'failed'}: {error}"))
            blocks += [
                text(f"Action {later} of {len(steps)} was not run.") for later in range(index + 1, len(steps) + 1)
            ]
            return blocks, True
    return blocks, False


def run_calls(computer, calls):
    """Returns the next user message's content: a result for each call, and one look at the final screen."""
    results, trailer, failed = [], [], False
    for call in calls:
        if failed:
            blocks = [text("Skipped: this call was not run, because an earlier one in your reply failed.")]
        else:
            blocks, failed = run_call(computer, call)
        if failed:  # An error result may hold only text, so its images follow the results.
            trailer += [block for block in blocks if block["type"] == "image"]
            blocks = [block for block in blocks if block["type"] == "text"]
        results.append({"type": "tool_result", "tool_use_id": call["id"], "content": blocks, "is_error": failed})
    if failed or blocks[-1]["type"] != "image":
        time.sleep(0.3)
        try:
            (trailer if failed else blocks).extend([text("The screen afterwards:"), *computer.picture()])
        except DriverError as error:
            (trailer if failed else blocks).append(text(f"The follow-up screenshot is unavailable ({error})."))
    return results + trailer


def prune(messages):
    """Drops old images once there are many. Returns the index of the last message that changed, if any."""
    slots = []
    for index, message in enumerate(messages):
        for blocks in (message["content"], *(b["content"] for b in message["content"] if b["type"] == "tool_result")):
            slots += [(index, blocks, i) for i, block in enumerate(blocks) if block["type"] == "image"]
    old = [slot for slot in slots[:-KEEP_IMAGES] if slot[0] < len(messages) - 1] if len(slots) >= PRUNE_AT else []
    for _, blocks, i in old:
        blocks[i] = text("[image removed to save space]")
    return [index for index, _, _ in old[-1:]]


def read_stream(events):
    """Returns a reply's blocks and stop reason. Raises EOFError unless the stream reaches its end."""
    blocks, arguments, reason = {}, {}, None
    for event in events:
        if event.type == "content_block_start":
            blocks[event.index] = event.content_block.to_dict()
        elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
            arguments[event.index] = arguments.get(event.index, "") + event.delta.partial_json
        elif event.type == "content_block_delta" and event.delta.type.removesuffix("_delta") in blocks[event.index]:
            name = event.delta.type.removesuffix("_delta")
            blocks[event.index][name] += getattr(event.delta, name)
        elif event.type == "message_delta":
            reason = event.delta.stop_reason or reason
        elif event.type == "message_stop":
            for index, source in arguments.items():
                blocks[index]["input"] = None  # Stays None if the arguments are cut short.
                with contextlib.suppress(ValueError):
                    blocks[index]["input"] = json.loads(source or "{}")
            return [block for block in blocks.values() if block["type"] != "text" or block["text"].strip()], reason
    raise EOFError("the stream ended early")


def request(client, tools, messages, markers):
    marked = list(messages)
    for index in markers:
        *rest, last = messages[index]["content"]
        marked[index] = messages[index] | {"content": [*rest, last | {"cache_control": {"type": "ephemeral"}}]}
    options = {"model": "claude-sonnet-4-6", "max_tokens": 4096, "betas": ["computer-use-2025-11-24"], "stream": True}
    for attempt in range(1, MAX_ATTEMPTS + 1):
        pause = min(2 ** (attempt - 1), 30)
        try:
            with client.beta.messages.create(system=SYSTEM, tools=tools, messages=marked, **options) as events:
                return read_stream(events)
        except anthropic.APIStatusError as error:
            problem, status = error, error.status_code
            with contextlib.suppress(ValueError):
                pause = max(pause, float(error.response.headers.get("retry-after", 0)))
            # An error inside a stream comes with status 200, so only its type tells whether to retry.
            is_permanent = (error.type or "").startswith(PERMANENT_ERRORS)
            if is_permanent or (400 <= status < 500 and status not in (408, 409, 429)) or pause > 300:
                break
        except (anthropic.APIError, httpx2.RequestError, EOFError, ValueError) as error:
            problem = error
        if attempt < MAX_ATTEMPTS:
            time.sleep(pause)
    sys.exit(f"fatal: the model request failed: {problem}")


def main(task):
    client, computer = anthropic.Anthropic(max_retries=0, timeout=180), Computer()
    display = {"display_width_px": computer.view[0], "display_height_px": computer.view[1], "enable_zoom": True}
    tools = [{"type": "computer_20251124", "name": "computer", **display}, BATCH_TOOL]
    messages, pruned_to, idle_turns = [{"role": "user", "content": [text(task)]}], [], 0
    for _ in range(MAX_TURNS):
        # Markers at the last two ends of pruning keep the settled history cached through the next pruning.
        pruned_to = (pruned_to + prune(messages))[-2:]
        newest = [index for index, message in enumerate(messages) if message["role"] == "user"][-2:]
        blocks, reason = request(client, tools, messages, pruned_to + newest)
        calls = [block for block in blocks if block["type"] == "tool_use"]
        said = [block for block in blocks if block["type"] == "text"]
        if reason in ("refusal", "model_context_window_exceeded"):
            sys.exit(f"fatal: the model's reply was cut short by the stop reason {reason}")
        if reason in ("end_turn", "stop_sequence") and said and not calls:
            return print("\n".join(block["text"] for block in said))
        is_whole = reason in ("tool_use", "end_turn", "stop_sequence", "pause_turn")
        if calls and is_whole and all(type(call["input"]) is dict for call in calls):
            messages.append({"role": "assistant", "content": blocks})
            messages.append({"role": "user", "content": run_calls(computer, calls)})
            idle_turns = 0
            continue
        if (idle_turns := idle_turns + 1) > 5:
            sys.exit(f"fatal: the model's replies remain empty, paused or cut short (stop reason {reason})")
        if reason == "pause_turn" and said and not calls:
            messages.append({"role": "assistant", "content": blocks})
            continue
        messages.append({"role": "assistant", "content": said or [text("[no usable reply]")]})
        notice = f"That reply was empty or incomplete (stop reason {reason}), so nothing in it was run. Please go on."
        messages.append({"role": "user", "content": [text(notice)]})
    sys.exit(f"fatal: reached the limit of {MAX_TURNS} steps")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except DriverError as error:
        sys.exit(f"fatal: cannot reach the display: {error}")
