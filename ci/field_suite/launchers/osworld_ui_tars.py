"""Runs OSWorld's UI-TARS agent on screenshots."""

import os

from mm_agents.uitars_agent import UITARSAgent
from osworld_desktop import HEIGHT, WIDTH
from osworld_loop import run

os.environ.update(DOUBAO_API_URL=os.environ["OPENAI_BASE_URL"], DOUBAO_API_KEY=os.environ["OPENAI_API_KEY"])
agent = UITARSAgent("ui-tars", observation_type="screenshot", max_trajectory_length=100)
agent.runtime_conf.update(screen_width=WIDTH, screen_height=HEIGHT)
run(agent)
