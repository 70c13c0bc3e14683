"""Runs OSWorld's OpenAI agent, which performs its own actions and so has a loop of its own."""

import os
import sys

from mm_agents.openai_cua_agent import OpenAICUAAgent
from osworld_desktop import HEIGHT, WIDTH, connect

os.environ["OPENAI_API_KEY_CUA"] = os.environ["OPENAI_API_KEY"]
desktop = connect()
agent = OpenAICUAAgent(desktop, observation_type="screenshot", screen_width=WIDTH, screen_height=HEIGHT)
observation = desktop._get_obs()
for _ in range(100):
    reply, actions = agent.predict(os.environ["SIMDESK_TASK"], observation)
    for action in actions:
        observation, _, _, outcome, _ = agent.step(action)
        if outcome.get("fail"):
            sys.exit("The agent gave up.")
    if not reply["state_correct"]:  # The reply held no computer call.
        sys.exit(0)
sys.exit("The agent reached the step limit.")
