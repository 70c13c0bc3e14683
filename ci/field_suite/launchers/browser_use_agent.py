"""Runs browser-use's agent in the browser at `argv[1]`."""

import asyncio
import os
import sys

os.environ |= {"ANONYMIZED_TELEMETRY": "false", "BROWSER_USE_CLOUD_SYNC": "false", "BROWSER_USE_VERSION_CHECK": "false"}

from browser_use import Agent, Browser, ChatOpenAI

agent = Agent(os.environ["SIMDESK_TASK"], ChatOpenAI(model="gpt-4.1"), browser=Browser(cdp_url=sys.argv[1]))
history = asyncio.run(agent.run(max_steps=100))
sys.exit(0 if history.is_done() else f"The agent has not finished: {history.errors()[-1:]}")
