"""Runs cua-agent under simdesk: `simdesk run -- python cua_launcher.py [IMAGES_TO_KEEP]`."""

import asyncio
import os
import sys

from simdesk_fakes.client import act, screenshot

os.environ["CUA_TELEMETRY_ENABLED"] = "false"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
computer = {
    "screenshot": screenshot,
    "dimensions": (int(os.environ["WIDTH"]), int(os.environ["HEIGHT"])),
    "click": lambda x, y, button: act("click", at=[x, y], button=button.replace("wheel", "middle")),
    "double_click": lambda x, y: act("click", at=[x, y], count=2),
    "move": lambda x, y: act("move", at=[x, y]),
    "drag": lambda path: act("drag", at=[path[0]["x"], path[0]["y"]], to=[path[-1]["x"], path[-1]["y"]]),
    "scroll": lambda x, y, left, up: act("scroll", at=[x, y], right=-left, down=-up),
    "type": lambda text: act("type", text=text),
    "keypress": lambda keys: act("press", keys=keys),
    "wait": lambda ms: act("wait", seconds=ms / 1000),
}


async def main(keep=None):
    from cua_agent import ComputerAgent

    settings = {"only_n_most_recent_images": keep, "screenshot_delay": 0, "telemetry_enabled": False}
    agent = ComputerAgent("anthropic/claude-sonnet-4-5", tools=[computer], **settings)
    async for _ in agent.run(os.environ["SIMDESK_TASK"]):
        pass


asyncio.run(main(*map(int, sys.argv[1:])))
