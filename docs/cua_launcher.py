import asyncio
import os
import sys

os.environ["CUA_TELEMETRY_ENABLED"] = "false"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"


async def main(images_to_keep=None):
    from cua_agent import ComputerAgent
    from simdesk_fakes.computers import cua_computer

    settings = {"only_n_most_recent_images": images_to_keep, "telemetry_enabled": False}
    agent = ComputerAgent("anthropic/claude-sonnet-4-5", tools=[cua_computer()], **settings)
    async for _ in agent.run(os.environ["SIMDESK_TASK"]):
        pass


asyncio.run(main(*map(int, sys.argv[1:])))
