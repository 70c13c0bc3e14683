"""Runs OSWorld's Qwen3-VL agent on an OpenAI-compatible endpoint."""

import sys

from mm_agents import uitars15_v2
from osworld_loop import run

# The wheel lacks this module of the repository. The agent needs only its `smart_resize`, which another module has too.
sys.modules["mm_agents.utils.qwen_vl_utils"] = uitars15_v2

from mm_agents.qwen3vl_agent import Qwen3VLAgent  # noqa: E402

run(Qwen3VLAgent(api_backend="openai"))
