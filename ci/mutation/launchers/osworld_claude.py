"""Runs OSWorld's Claude agent, and prints how it ended.

The benchmark's own loop needs a virtual machine. This one also runs each command, waits and takes a screenshot, but in
this process. Like the benchmark's, it does not tell the agent how a command went, for the agent has no input for that.
"""

import contextlib
import io
import os
import sys
import time

import pyautogui
from mm_agents.anthropic.main import AnthropicAgent
from mm_agents.anthropic.utils import APIProvider


def observe():
    pyautogui.screenshot().save(file := io.BytesIO(), "PNG", compress_level=1)
    return {"screenshot": file.getvalue()}


def main():
    size = int(os.environ["WIDTH"]), int(os.environ["HEIGHT"])
    agent = AnthropicAgent(model="claude-4-sonnet-20250514", provider=APIProvider.ANTHROPIC, screen_size=size)
    agent.api_key = os.environ["ANTHROPIC_API_KEY"]
    while True:
        text, actions = agent.predict(os.environ["SIMDESK_TASK"], observe())
        for action in actions:
            if action in ("DONE", "FAIL"):
                print("returned:", action, text)
                sys.exit(0 if action == "DONE" else 1)
            with contextlib.suppress(Exception):
                exec(action["command"], {"pyautogui": pyautogui, "time": time})
            time.sleep(1)


if __name__ == "__main__":
    main()
