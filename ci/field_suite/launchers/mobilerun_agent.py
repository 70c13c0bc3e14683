"""Runs mobilerun's agent over plain adb, without its Portal app."""

import asyncio
import os
import sys

os.environ["MOBILERUN_TELEMETRY_ENABLED"] = "false"

from llama_index.llms.openai import OpenAI
from mobilerun import MobileAgent, MobileConfig


async def main():
    config = MobileConfig()
    config.agent.max_steps, config.device.auto_setup, config.telemetry.enabled = 100, False, False
    model = OpenAI("gpt-4.1", api_base=os.environ["OPENAI_BASE_URL"])
    return await MobileAgent(os.environ["SIMDESK_TASK"], config=config, llms=model).run()


result = asyncio.run(main())
sys.exit(0 if result.success else result.reason)
