"""Runs one of OSWorld's agents as the benchmark does. The benchmark's own loop is not in the package."""

import logging
import os
import sys

from osworld_desktop import connect


def run(agent):
    """Like the benchmark's loop, this ends on any exception, and does not tell the agent how an action went."""
    desktop = connect(agent.action_space)
    agent.reset(logging.getLogger("agent"))
    observation = desktop._get_obs()
    for _ in range(100):
        _, actions = agent.predict(os.environ["SIMDESK_TASK"], observation)
        for action in actions:
            observation, _, done, outcome = desktop.step(action)
            if done:
                sys.exit("The agent gave up." if outcome.get("fail") else 0)
    sys.exit("The agent reached the step limit.")
