"""Runs Skyvern's agent in its embedded mode, in the browser at `argv[1]`."""

import asyncio
import os
import sys

os.environ |= {"SKYVERN_TELEMETRY": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}
os.environ |= {"ALLOWED_HOSTS": '["127.0.0.1"]', "ENABLE_OPENAI": "true", "LLM_KEY": "OPENAI_GPT4_1"}

from skyvern import Skyvern


async def main():
    skyvern = Skyvern.local(use_in_memory_db=True)
    page = await (await skyvern.connect_to_browser_over_cdp(sys.argv[1])).get_working_page()
    return await page.agent.run_task(os.environ["SIMDESK_TASK"], max_steps=50)


run = asyncio.run(main())
sys.exit(0 if run.status == "completed" else f"{run.status}: {run.failure_reason}")
