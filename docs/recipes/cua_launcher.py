import asyncio
import os

os.environ["CUA_TELEMETRY_ENABLED"] = "false"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
from cua_agent import ComputerAgent
from simdesk_fakes.computers import cua_computer


async def main():
    agent = ComputerAgent("anthropic/claude-sonnet-4-5", tools=[cua_computer()], telemetry_enabled=False)
    return [step async for step in agent.run(os.environ["SIMDESK_TASK"])]


asyncio.run(main())
