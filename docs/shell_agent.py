"""A whole harness on Anthropic's SDK, xdotool and scrot: `simdesk run -- python shell_agent.py "{task}"`."""

import base64
import os
import subprocess
import sys

import anthropic

WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
CLICKS = {
    "left_click": (1, 1),
    "middle_click": (2, 1),
    "right_click": (3, 1),
    "double_click": (1, 2),
    "triple_click": (1, 3),
}
TOOL = {"type": "computer_20250124", "name": "computer"}
TOOL |= {"display_width_px": int(os.environ["WIDTH"]), "display_height_px": int(os.environ["HEIGHT"])}


def xdotool_words(action, coordinate=None, text=None, **given):
    move = ["mousemove", *coordinate] if coordinate else []
    if action in CLICKS:
        button, count = CLICKS[action]
        return [*move, "click", "--repeat", count, button]
    if action == "scroll":
        return [*move, "click", "--repeat", given["scroll_amount"], WHEEL[given["scroll_direction"]]]
    if action == "left_click_drag":
        return ["mousemove", *given["start_coordinate"], "mousedown", 1, *move, "mouseup", 1]
    simple = {"mouse_move": move, "wait": ["sleep", given.get("duration")], "screenshot": []}
    return [action, "--", text] if action in ("key", "type") else simple[action]


def perform(call):
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        if words := xdotool_words(**call.input):
            subprocess.run(["xdotool", *map(str, words)], check=True, capture_output=True)
        png = subprocess.run(["scrot", "-"], check=True, capture_output=True).stdout
    except subprocess.CalledProcessError as error:
        return result | {"is_error": True, "content": f"Error: {error.stderr.decode()}"}
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
    return result | {"content": [{"type": "image", "source": source}]}


client = anthropic.Anthropic()
messages = [{"role": "user", "content": sys.argv[1]}]
while messages[-1]["content"]:
    reply = client.beta.messages.create(
        model="claude-sonnet-4-5",
        max_tokens=1024,
        betas=["computer-use-2025-01-24"],
        tools=[TOOL],
        messages=messages,
        extra_body={"cache_control": {"type": "ephemeral"}},
    )
    results = [perform(block) for block in reply.content if block.type == "tool_use"]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
