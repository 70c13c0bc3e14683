"""Runs Agent S3 through its Python API, since its command has a fixed limit of 15 steps and ends with a dialog."""

import io
import os
import sys
import time

import pyautogui
from gui_agents.s3.agents.agent_s import AgentS3
from gui_agents.s3.agents.grounding import OSWorldACI

planner = {"engine_type": "openai", "model": "gpt-5-2025-08-07", "base_url": os.environ["OPENAI_BASE_URL"]}
(picture := pyautogui.screenshot()).thumbnail((2400, 2400))  # UI-TARS-1.5 answers in the picture's pixels.
grounder = planner | {"model": "ui-tars-1.5-7b", "grounding_width": picture.width, "grounding_height": picture.height}
agent = AgentS3(planner, OSWorldACI(None, "linux", planner, grounder, *pyautogui.size()), platform="linux")
for _ in range(100):
    screenshot = pyautogui.screenshot()
    screenshot.thumbnail((2400, 2400))
    screenshot.save(file := io.BytesIO(), "PNG")
    _, (code,) = agent.predict(os.environ["SIMDESK_TASK"], {"screenshot": file.getvalue()})
    if code in ("DONE", "FAIL"):
        sys.exit(0 if code == "DONE" else "The agent gave up.")
    exec(code, {})  # As in the agent's own command, a failed action or screenshot ends the run.
    time.sleep(1)
sys.exit("The agent reached the step limit.")
