"""Runs cua-agent with Claude, and prints the types of the items that it yields."""

import asyncio
import os

os.environ["CUA_TELEMETRY_ENABLED"] = "false"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

from cua_agent import ComputerAgent
from simdesk_fakes.computers import cua_computer


async def run():
    agent = ComputerAgent("anthropic/claude-sonnet-4-5", tools=[cua_computer()], telemetry_enabled=False)
    return [item.get("type") async for step in agent.run(os.environ["SIMDESK_TASK"]) for item in step["output"]]


def main():
    print("returned:", asyncio.run(run())[-3:])


if __name__ == "__main__":
    main()
