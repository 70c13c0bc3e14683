"""Runs cua-agent. The model's name in `argv[1]` picks the loop, and `argv[2]` is the `loop` of `cua_computer`."""

import asyncio
import os
import sys
from unittest.mock import Mock

# These keep cua-agent and LiteLLM off the network.
os.environ.update(CUA_TELEMETRY_ENABLED="false", LITELLM_LOCAL_MODEL_COST_MAP="True")
os.environ.update(LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
# The Qwen loop's helpers import these, but use them only for video.
sys.modules.update({name: Mock() for name in ("torch", "torchvision", "torchvision.transforms")})

from cua_agent import ComputerAgent  # noqa: E402
from simdesk_fakes.computers import cua_computer  # noqa: E402


async def main():
    agent = ComputerAgent(sys.argv[1], tools=[cua_computer(sys.argv[2])], telemetry_enabled=False)
    async for _step in agent.run(os.environ["SIMDESK_TASK"]):
        pass  # The agent advances as its steps are consumed. It has no step limit.


asyncio.run(main())
