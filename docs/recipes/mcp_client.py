import asyncio
import os

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp


async def main():
    set_tracing_disabled(True)
    async with MCPServerStreamableHttp({"url": os.environ["SIMDESK_URL"] + "/mcp"}) as desktop:
        agent = Agent(name="operator", model="gpt-5.4", mcp_servers=[desktop])
        await Runner.run(agent, os.environ["SIMDESK_TASK"], max_turns=200)


asyncio.run(main())
