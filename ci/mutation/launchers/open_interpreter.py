"""Runs the loop of Open Interpreter's OS mode, with the settings that its own command gives it."""

import asyncio
import importlib.util
import os
import sys

# The package's own `__init__` imports all of Open Interpreter, which this loop does not need.
sys.path += importlib.util.find_spec("interpreter").submodule_search_locations

from computer_use import loop


async def run():
    chunks = loop.sampling_loop(
        model=loop.PROVIDER_TO_DEFAULT_MODEL_NAME[loop.APIProvider.ANTHROPIC],
        provider=loop.APIProvider.ANTHROPIC,
        system_prompt_suffix="",
        messages=[{"role": "user", "content": [{"type": "text", "text": os.environ["SIMDESK_TASK"]}]}],
        output_callback=lambda block: None,
        tool_output_callback=lambda result, call_id: None,
        api_key=os.environ["ANTHROPIC_API_KEY"],
    )
    return [chunk["type"] async for chunk in chunks]


def main():
    print("\nreturned:", asyncio.run(run())[-1:])


if __name__ == "__main__":
    main()
