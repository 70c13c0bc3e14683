"""Runs OSWorld's PromptAgent on screenshots, with the action space that `argv[1]` names."""

import sys

from osworld_loop import run

# isort: split
from mm_agents.agent import PromptAgent

run(PromptAgent(model="gpt-4o", action_space=sys.argv[1], observation_type="screenshot"))
